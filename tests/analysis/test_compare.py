"""`compare`, from a user's table to the results."""

import csv
import dataclasses
import json
import random
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import toy
from conftest import command, space_of

import fsldep
from fsldep.fewshot import DependencyAdditive, additive
from fsldep.space.fits import LOST

ANIMALS, VEHICLES, FRUIT = range(3)
COLUMNS = ["word", "term", "comparison", "uses", "clusters", "effect", "debiased", "low", "high"]
COLUMNS += ["p", "p_uncorrected", "p_controls"]


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


def said(rng, topic, word):
    return " ".join(toy.sentence(rng, topic, word).words)


@pytest.fixture(scope="module")
def talks():
    """A wug is an animal to one party and a vehicle to the other. A dax is a fruit to both."""
    rng, rows = random.Random(0), []
    for speaker in range(24):
        party = "DR"[speaker % 2]
        uses = [(party == "R", "wug"), (FRUIT, "dax"), (party == "R", "Wug")]
        text = " ".join(said(rng, *use) for use in uses)
        rows.append(
            {
                "speaker": f"s{speaker // 4}{party}",
                "party": party,
                "age": 30.5 + rng.randrange(40),
                "text": text,
            }
        )
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def expected(space, talks):
    return space.compare(talks, ["wug", "dax"], formula="party + age")


def topics(words):
    return {toy.TOPIC_OF.get(word) for word in words}


def test_a_planted_difference_is_found_and_described(expected):
    assert expected.columns.tolist() == COLUMNS
    assert expected.comparison[:2].tolist() == ["party: R against D", "age: one unit more"]
    assert expected.uses.tolist() == [48, 48, 24, 24]
    assert expected[expected.p < 0.01][["word", "term"]].to_numpy().tolist() == [
        ["wug", "party[T.R]"]
    ]
    assert 0 < expected.low[0] < expected.debiased[0] < expected.effect[0]
    for group, topic in zip(expected.attrs["groups"], [ANIMALS, VEHICLES], strict=False):
        assert topics(group["nearest"][:3]) == topics(group["separating"][:3]) == {topic}
        assert "[wug]" in group["typical"][0].lower()


def test_clusters_widen_what_copies_would_narrow(space, talks):
    copied = pd.concat([talks.assign(row=range(24))] * 4)
    alone, clustered = (
        space.compare(table, "dax", formula="party", cluster="row")
        for table in (copied[:24], copied)
    )
    assert clustered.p[0] == alone.p[0]
    independent = space.compare(copied, "dax", formula="party", cluster=False)
    assert (independent.clusters[0], clustered.clusters[0]) == (96, 24)
    assert independent.debiased[0] > clustered.debiased[0]


def test_interactions_and_numbers_as_categories(space, talks):
    table = talks.assign(wave=np.arange(24) // 2 % 2).rename(columns={"party": "my party"})
    found = space.compare(table, "wug", formula="`my party` * C(wave)")
    assert found.term.tolist() == ["my party[T.R]", "C(wave)[T.1]", "my party[T.R]:C(wave)[T.1]"]
    assert found.comparison.tolist() == [
        "my party: R against D, where wave is 0",
        "wave: 1 against 0, where my party is D",
        "the interaction of (my party: R against D) and (wave: 1 against 0)",
    ]


def test_spelling_and_inflection_do_not_pass_for_a_difference(space, talks):
    one = talks.assign(party="D", text=talks.text.str.replace("dax", "knife with a knife"))
    both = pd.concat([one, one.assign(party="R", text=one.text.str.replace("knife", "Knives"))])
    aliases = {"knives": space.row("violin")}  # which would show, if the other use were read
    space = dataclasses.replace(
        space, vocabulary=dataclasses.replace(space.vocabulary, aliases=aliases)
    )
    found = space.compare(both, "knife", formula="party", inflections=True, method="additive")
    assert (found.uses[0], found.effect[0]) == (96, pytest.approx(0, abs=1e-10))


def test_with_no_word_each_text_is_the_unit(space, talks):
    found = space.compare(talks, formula="party")
    assert (found.uses[0], found.p[0] < 0.01) == (24, True)


def test_marked_uses_are_those_that_a_search_finds(space, talks, expected, tmp_path):
    starts = talks.text.str.index("dax") + 2
    marked = talks.assign(word="dax", text="  " + talks.text, start=starts, end=starts + 3)
    marked.to_csv(tmp_path / "marked.csv", index=False)
    found = space.compare(tmp_path / "marked.csv", formula="party + age")
    assert found.effect.tolist() == pytest.approx(expected.effect[2:].tolist())
    with pytest.raises(fsldep.FsldepError, match=r"row 1 .* offsets"):
        space.compare(marked.assign(end=9999), formula="party")


SAVERS = {
    "a.csv": lambda t, p: t.to_csv(p, encoding="utf-8-sig", lineterminator="\r\n"),
    "b.CSV": lambda t, p: t.to_csv(p, sep=";", decimal=",", index=False),
    "c.tsv": lambda t, p: t.rename(columns=str.title).to_csv(p, sep="\t", index=False),
    "d.xlsx": lambda t, p: t.to_excel(p, index=False),
    "e.parquet": lambda t, p: t.to_parquet(p),
    "f.jsonl.gz": lambda t, p: t.to_json(p, orient="records", lines=True),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_kind_of_table_gives_the_same(space, talks, expected, tmp_path, name):
    SAVERS[name](talks, tmp_path / name)
    found = space.compare(tmp_path / name, ["wug", "dax"], formula="party + age")
    pd.testing.assert_frame_equal(found, expected)


def test_contexts_recipe_by_hand():
    """Unknown tokens keep their places, and the word is context like any other."""
    space = fsldep.Space.of(space_of({"a": [1, 0], "b": [0, 1], "wug": [2, 2]}))
    texts = ["b a _ wug b", "a a WUG", "wug _ _ b", "wug wug", "b wug", "wugs b"]
    table, matrix = (
        pd.DataFrame({"text": texts, "g": [0, 0, 0, 1, 1, 1]}),
        np.array([[1, 2], [0, 3]]),
    )
    recipe = {"matrix": matrix, "window": 2, "tokenised": True, "cluster": False}
    found = space.compare(table, "wug", formula="g", **recipe)
    apart = matrix @ (np.array([4, 5]) / 3 - np.array([1.5, 0.5]) / 2)
    assert (found.uses[0], found.effect[0]) == (5, pytest.approx(apart @ apart))


@pytest.mark.parametrize(
    ("word", "formula", "cluster", "values"),
    [
        ("immigration", "party + gender", False, [10.139940, 8.668252, 6.908762, 5.154713]),
        ("immigration", "party + gender", "speech", [13.148759, 9.826003, 5.041783, 1.591308]),
        ("immigration", "nominate_dim1", False, [12.555897, 10.780468]),
        ("vulnerable", "party", False, [70.266830, 13.247974]),
    ],
)
def test_the_values_of_the_r_package_context_3(real_data, word, formula, cluster, values):
    folder = real_data / "context"
    recipe = {"matrix": folder / "transform.txt", "tokenised": True, "cluster": cluster}
    space = fsldep.load(folder / "glove.txt")
    found = space.compare(folder / "speeches.cleaned.csv", word, formula=formula, **recipe)
    assert found[["effect", "debiased"]].to_numpy().ravel() == pytest.approx(values, rel=1e-6)


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({}, {"formula": "partie"}, "no column 'partie'.*'speaker', 'party', 'age', 'text'"),
        ({}, {"text": "body"}, "no column 'body'.*'speaker'"),
        ({}, {"cluster": "who"}, "no column 'who'"),
        ({}, {"text": "age"}, "holds no text"),
        ({}, {"formula": "party +"}, "formula 'party \\+' is wrong"),
        ({}, {"formula": "1"}, "must name covariates"),
        ({}, {"permutations": 0}, "permutations is 0"),
        ({}, {"permutatoins": 9}, "not a setting"),
        ({}, {"matrix": np.eye(3)}, "20 by 20"),
        ({}, {"report": "report.pdf"}, "End the name"),
        ({"party": "D"}, {}, "all its uses have the party 'D'"),
        ({"party": None}, {}, "Every row has an empty cell"),
        ({"party": ["I"] + ["D"] * 23}, {}, "party 'I' is a group of one cluster"),
        ({}, {"formula": "0 + party"}, "has no intercept"),
        ({}, {"controls": -1}, "controls is -1"),
        ({}, {"cluster": "party"}, "group of one cluster"),
        ({"age": ["1,2", "39.5"] * 12}, {"formula": "age"}, "one decimal sign"),
        ({"side": [0, 1] * 12}, {"formula": "party + side"}, "side is collinear with party"),
        ({"x": [1, 0, 0, 0] + [0, 1] * 10}, {"formula": "party * x"}, "group of one"),
        ({"age": [*map(str, range(23)), "old"]}, {"formula": "age"}, "numbers, but also 'old'"),
    ],
)
def test_bad_input_is_named(space, talks, changes, arguments, message):
    with pytest.raises(fsldep.FsldepError, match=message):
        space.compare(talks.assign(**changes), "dax", **{"formula": "party"} | arguments)


def test_small_faults_are_told_and_the_rest_goes_on(space, talks, caplog):
    parties = ["", " ", None, "D ", "d", "d", *talks.party[6:]]
    found = space.compare(talks.assign(party=parties), ["fep", "dax"], formula="party")
    assert found[["word", "uses"]].to_numpy().tolist() == [["dax", 21]]
    for told in ["Dropped 3 of 24 rows", "'fep' was left out, as it has too few"]:
        assert told in caplog.text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_command_keeps_users_text_as_text(runs, talks, tmp_path, capsys):
    code, markup = f"=open({str(tmp_path / 'ran')!r}, 'w')", "<script>$x^$</script>"
    odd = talks.assign(party=talks.party.map({"D": "+1", "R": markup}), **{code: code})
    odd.assign(text=odd.text.str.replace("dax", "dax <img> =sum")).to_csv(tmp_path / "t.csv")
    files = ["--report", tmp_path / "r.html", "--out", tmp_path / "r.csv"]
    given = ["compare", runs["skipgram"], tmp_path / "t.csv", "--words", "dax", "=sum", *files]
    command(*given, "--formula", "party", "--json")
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [list(row) for row in rows] == [COLUMNS] * 2
    page = Page(tmp_path / "r.html")
    assert "svg" in page.tags
    assert not {"script", "img", "link"} & page.tags
    assert markup in page.text
    assert "[dax] <img>" in page.text
    with (tmp_path / "r.csv").open(encoding="utf-8-sig") as file:
        assert [row[0] for row in csv.reader(file)] == ["word", "dax", "'=sum"]
    with pytest.raises(SystemExit, match="exists"):
        command(*given, "--formula", "party")
    with pytest.raises(SystemExit, match="all its uses have"):
        command(*given, "--formula", f"`{code}`", "--overwrite")
    assert not (tmp_path / "ran").exists()


def test_the_report_leads_with_findings_and_quotes_whole_sentences(space, talks, tmp_path):
    opening = "As Sen. Wolf, Mrs. Fox and " + "all of us here have long known, " * 4 + "the"
    named = talks.assign(
        party=talks.party.map({"D": "Democratic", "R": "Republican"}),
        text=talks.text.str.replace("The", opening),
    )
    found = space.compare(named, "wug", formula="party", report=tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    lead = "'wug' differs (party: Republican against Democratic). Whether it"
    assert 0 < text.index(lead) < text.index("clustered by speaker, which has 12 values")
    assert "24 texts" in text
    quotations = [each for group in found.attrs["groups"] for each in group["quotations"]]
    assert (tmp_path / "r.html").read_text().count("<blockquote>") == len(quotations) == 6
    for quotation in quotations:
        row, sentence = named.iloc[quotation["row"] - 1], quotation["text"]
        assert (sentence.count(opening), sentence.startswith(opening), sentence[-1]) == (1, 1, ".")
        assert sentence.replace("[", "").replace("]", "") in row.text
        assert (
            f"{sentence}\nRow {quotation['row']}, party: {row.party}, speaker: {row.speaker}"
            in text
        )


def test_an_output_never_replaces_the_table_or_the_words(runs, space, talks, tmp_path):
    talks.to_csv(table := tmp_path / "t.csv", index=False)
    (words := tmp_path / "words.csv").write_text("word\nwug\n")
    (page := tmp_path / "t.html").symlink_to(table)
    before = table.read_bytes(), words.read_bytes()
    for name, groups in [("compare", "--formula"), ("change", "--by")]:
        for out in (table, words):
            given = [groups, "party", "--words", words, "--out", out, "--overwrite"]
            with pytest.raises(SystemExit, match="would replace the input"):
                command(name, runs["skipgram"], table, *given)
    with pytest.raises(fsldep.FsldepError, match="would replace the input"):
        space.compare(table, "wug", formula="party", report=page, overwrite=True)
    assert (table.read_bytes(), words.read_bytes()) == before


def test_a_fit_that_lost_to_the_default_is_not_taken(learned_run, talks):
    space = fsldep.load(learned_run)
    won = space.fits["dep_alacarte"]._replace(priority=1)
    space = dataclasses.replace(space, fits={})
    lost = space.with_fit("dep_alacarte", won._replace(priority=LOST))
    spaces = [space.with_fit("dep_alacarte", won), lost, lost.with_fit("dep_alacarte_earlier", won)]
    found = [each.compare(talks, "dax", formula="party", controls=0) for each in spaces]
    methods = ["dep_alacarte", "dep_additive", "dep_alacarte_earlier"]
    assert [each.attrs["method"] for each in found] == methods


def test_another_tools_vectors_are_compared_by_plain_sums(space, talks, monkeypatch):
    monkeypatch.setattr(additive, "_WORDS_PER_DIMENSION", 0)
    imported = dataclasses.replace(space, corpus="", whitening=None)
    auto, plain, whitened = (
        imported.compare(talks, "wug", formula="party", controls=0, method=method).effect[0]
        for method in (None, *(DependencyAdditive(whiten_sum=each) for each in (False, True)))
    )
    assert auto == plain != whitened
    assert DependencyAdditive().read_setting("whiten_sum", imported)
