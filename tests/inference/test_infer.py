"""From sentences to vectors: in Python, on the command line, and inside spaCy."""

import dataclasses
import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import spacy
import toy
from conftest import LEARNED, METHODS, PARSER, command, space_of

import fsldep
import fsldep.component
from fsldep.core.sentence import Sentence
from fsldep.parsing.spacy_parser import SpacyParser

ANIMAL, VEHICLE = (
    "The furry {} chases a cat near the horse.",
    "The rusty {} tows a bus near the tram.",
)
WUG = ANIMAL.format("wug")
ODD = ["<script>", "=1+1", "café", "don't", "[/b]", "e-wug", "wug tree", "a&b"]


@pytest.fixture(scope="module")
def space(learned_run):
    return fsldep.load(learned_run)


@pytest.fixture(scope="module")
def nlp():
    return spacy.load(PARSER)


def topic(result):
    return next(
        toy.TOPIC_OF[word] for word, _ in result.neighbours(raw=True) if word in toy.TOPIC_OF
    )


def printed_json(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("method", METHODS + LEARNED)
def test_each_method_places_a_word_by_its_sentence_at_a_usual_length(space, method):
    results = space.infer_many({"wug": [WUG], "dax": VEHICLE.format("dax")}, method)
    assert [(each.status, topic(each)) for each in results] == [("ok", 0), ("ok", 1)]
    usual = np.linalg.norm(space.vectors, axis=1).mean()
    assert np.linalg.norm(results[0].vector) == pytest.approx(usual, rel=1e-4)


def test_the_default_is_the_best_method_that_the_space_holds(space, runs):
    assert space.infer("wug", WUG).method == max(space.fits, key=space.fits.priority)
    assert fsldep.load(runs["skipgram"]).infer("wug", WUG).method == "dep_additive"


def test_every_kind_of_input_gives_the_same_vector(space, nlp, tmp_path):
    doc = nlp(f"It rained. {WUG}")
    (tmp_path / "parse").write_text(toy.to_conllu(SpacyParser(PARSER).parse_text([WUG])))
    inputs = [ANIMAL.format("___"), [doc], doc, doc[3:], nlp.make_doc(WUG), iter([WUG])]
    inputs += [fsldep.read_conllu(tmp_path / "parse"), f"\ufeff {WUG}\r\n"]
    expected = space.infer("wug", [WUG], "dep_additive").vector
    for sentences in inputs:
        assert space.infer("wug", sentences, "dep_additive").vector == pytest.approx(expected)


@pytest.mark.parametrize("word", ["Wug", "cafe\u0301", *ODD])
def test_any_word_or_phrase_is_found_as_one_token(space, word):
    for filler in (word.upper(), "___"):
        result = space.infer(word, ANIMAL.format(filler), "dep_additive")
        assert (result.status, topic(result)) == ("ok", 0)
        (words,) = result.explain().contributions
        assert [token.lower() for token, _ in words[1:4]] == [
            "furry",
            result.word.lower(),
            "chases",
        ]


@pytest.mark.parametrize("method", METHODS + LEARNED)
@pytest.mark.parametrize("word", ["dog", "the"])
def test_a_known_word_never_leaks_its_own_vector(space, method, word):
    sentence, vectors = f"{word.title()} saw a {word} near one furry cat.", space.vectors.copy()
    vectors[space.row(word)] = 1000
    changed = dataclasses.replace(space, vectors=vectors)
    results = [each.infer(word, sentence, method) for each in (space, changed)]
    assert np.array_equal(results[0].vector, results[1].vector)
    assert word not in dict(results[0].neighbours(100))


def test_one_bad_word_does_not_stop_a_batch_and_none_gets_a_zero(space):
    words = [("wug", "wug zzz qqq"), ("wug", "A cat."), ("", WUG), ("...", WUG), (7, WUG)]
    words += [("wug", [7]), ("x" * 999, WUG), ("wug", []), ("wug", [WUG, "A cat.", ""])]
    *bad, good = space.infer_many(words, "dep_additive")
    statuses = ["no_known_context", "word_not_found", *["bad_input"] * 5, "word_not_found"]
    assert [(each.status, each.vector) for each in bad] == [(each, None) for each in statuses]
    assert (good.status, good.skipped, len(good.sentences)) == ("ok", ["A cat."], 1)
    assert good.vector == pytest.approx(space.infer("wug", WUG, "dep_additive").vector)
    with pytest.raises(fsldep.FsldepError, match="no_known_context"):
        space.infer("wug", "wug zzz qqq", "dep_additive")
    assert space.infer_many([]) == []


def test_a_vector_from_spelling_alone_says_so(space):
    assert space.infer("horses", method="dep_alacarte_spelling").status == "spelling_only"
    assert (
        space.infer_many({"qq": "qq zzz"}, "dep_alacarte_spelling")[0].status == "no_known_context"
    )


def test_a_parse_in_another_scheme_is_pointed_out(space):
    parse = Sentence(["wug", "chases", "cat"], [1, 1, 1], ["agens", "root", "patiens"])
    assert "labels are unknown" in space.infer("wug", parse, "dep_alacarte").message
    assert not space.infer("wug", parse, "dep_additive").message


def test_what_was_made_for_one_space_is_refused_by_another_of_its_size(space, runs):
    other = dataclasses.replace(fsldep.load(runs["skipgram"]), fits=space.fits)
    with pytest.raises(fsldep.FsldepError, match="fitted to another space"):
        other.infer("wug", WUG)
    with pytest.raises(fsldep.FsldepError, match="inferred in another space"):
        other.extended([space.infer("wug", WUG)])


def test_neighbours_are_right_after_adding_saving_and_loading(space, tmp_path):
    result = space.infer("Wug", WUG)
    ((nearest, cosine),) = result.neighbours(1)
    extended = space.extended([result, space.infer("dog", VEHICLE.format("dog"))])
    extended.save(tmp_path / "extended")
    for each in (extended, fsldep.load(tmp_path / "extended")):
        assert each.words == [*space.words, "wug"]
        assert np.array_equal(each.vectors[:-1], space.vectors)
        assert dict(each.neighbours(nearest, 200))["wug"] == pytest.approx(cosine)
        assert np.array_equal(
            each.infer("dax", f"A dax {WUG}").vector, space.infer("dax", f"A dax {WUG}").vector
        )
    with pytest.raises(fsldep.FsldepError, match="exists"):
        space.save(tmp_path / "extended")


def test_a_space_shares_what_it_was_made_of():
    plain = space_of({"barks": [1, 0], "dog": [0, 1]})
    assert plain.trained is plain and plain.method_cache == {}
    space = fsldep.Space.of(plain)
    assert space.vectors is plain.vectors and space.method_cache is plain.method_cache
    assert space.trained is space


def test_dependents_follow_the_matrices():
    arrays = {"labels": ["nsubj"], "matrices": [[[0, 1], [0, 0]], [[0, 0], [2, 0]]]}
    space = fsldep.Space.of(space_of({"barks": [1, 0], "dog": [0, 1]}, **arrays))
    assert space.dependents("barks", "nsubj", 1) == [("dog", 1)]
    assert space.dependents("dog", "nsubj^-1", 1) == [("barks", 2)]


def test_a_contribution_is_how_far_the_vector_moves_without_the_word():
    space = fsldep.Space.of(space_of({"a": [3, 0], "b": [0, 4], "big": [0, 0]}, [1, 1, 10**12]))
    parse = Sentence(["a", "wug", "b", "zzz"], [1] * 4, ["dep"] * 4)
    (shares,) = space.infer("wug", parse, "additive").explain().contributions
    moves = np.linalg.norm(np.array([[0, 1], [1, 0]]) - [0.6, 0.8], axis=1)
    a, b = moves / moves.sum()
    assert dict(shares) == pytest.approx({"a": a, "wug": 0, "b": b, "zzz": 0}, abs=1e-3)


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.seen = set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.seen.add(tag)


@pytest.mark.parametrize("word", ODD)
def test_odd_words_stay_text_in_every_output(learned_run, tmp_path, capsys, word):
    shared = ["infer", learned_run, word, ANIMAL.format("___ \x1b[2J"), "--method", "additive"]
    command(*shared, "--explain", "--picture", tmp_path / "why.svg")
    shown = capsys.readouterr().out
    assert f"[{word}]" in shown
    assert "\x1b" not in shown
    assert word in ElementTree.parse(tmp_path / "why.svg").getroot().itertext()
    command(*shared, "--json", "--picture", tmp_path / "why.html")
    assert printed_json(capsys)[0]["word"] == word
    drawing = {"html", "head", "meta", "title", "body", "div", "svg", "rect", "path", "text"}
    assert Tags((tmp_path / "why.html").read_text()).seen == drawing
    (tmp_path / "words").write_text(f"{word}\t{ANIMAL.format(word)}")
    command("infer", learned_run, "--input", tmp_path / "words", "--method", "additive")
    assert f"\n{word} " in capsys.readouterr().out


def test_a_very_long_sentence_is_drawn_near_its_word(space):
    words = ["cat"] * 500 + ["wug"] + ["dog"] * 500
    explanation = space.infer("wug", Sentence(words, [0, *range(1000)], ["conj"] * 1001)).explain()
    assert len(explanation.contributions[0]) == 81
    assert "only the part near the word" in explanation._repr_html_()


@pytest.mark.parametrize(
    "text",
    [
        f"wug\t{WUG}\nbroken\ndax\tA dax tows a bus.\nwug\tA wug bites a fox.\n",
        f'\ufeffWord\tSentence\r\n\r\n"wug"\t"{WUG}"\tA wug bites a fox.\r\n'
        "broken\r\ndax\tA dax tows a bus.",
        f'\n{{"word": "wug", "sentences": ["{WUG}", "A wug bites a fox."]}}\n{{broken\n'
        '{"word": "dax", "sentence": "A dax tows a bus."}\n',
    ],
)
def test_a_file_of_words_gets_a_status_for_each(space, learned_run, tmp_path, capsys, text):
    (tmp_path / "words").write_bytes(text.encode())
    command("infer", learned_run, "--input", tmp_path / "words", "--json")
    wug, broken, dax = printed_json(capsys)
    assert wug["vector"] == pytest.approx(
        space.infer("wug", [WUG, "A wug bites a fox."]).vector, abs=1e-5
    )
    assert (broken["status"], broken["vector"], dax["status"]) == ("bad_input", None, "ok")
    assert "words, line " in broken["message"]


@pytest.mark.slow
def test_standard_input_without_lightning_or_hydra(learned_run):
    code = "import sys; sys.modules.update(lightning=None, hydra=None); "
    code += "from fsldep.apps.cli import main; main()"
    arguments = [sys.executable, "-c", code, "infer", learned_run, "--input", "-", "--json"]
    done = subprocess.run(arguments, input=f"wug\t{WUG}", capture_output=True, text=True)
    assert json.loads(done.stdout)["status"] == "ok", done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give either a word"),
        (["wug", "A cat."], "word_not_found"),
        (["wug", WUG, "--method", "best"], "Choose from: additive"),
        (["wug", WUG, "--method", "alacarte"], "has not been fitted.*fsldep evaluate"),
        (["wug", WUG, "--picture", "why.png"], r"\.html or \.svg"),
        (["wug", WUG, "--neighbours", "0"], "whole number"),
        (["wug", WUG, "--parser", "xx_none"], "is not installed"),
        (["--input", "missing.tsv"], "does not exist"),
        (["--input", "commas.txt"], "Commas and semicolons"),
    ],
)
def test_bad_commands_get_a_message(runs, environment, arguments, message):
    (environment / "commas.txt").write_text("wug,A wug bites.\n")
    with pytest.raises(SystemExit, match=message):
        command("infer", runs["skipgram"], *arguments)


@pytest.fixture
def letters(tmp_path):
    lines = [f"{WUG} A dog bites a cat. The Wug's fox sniffs a goat.", VEHICLE.format("dax tree")]
    (tmp_path / "letters.txt").write_text(
        "\n".join([*lines, "A cat chases a wug.", "A fox bites."])
    )
    return tmp_path / "letters.txt"


def test_harvest_adds_the_unknown_words_and_parses_only_their_sentences(
    learned_run, letters, tmp_path, monkeypatch
):
    parsed, parse = [], SpacyParser.parse_each
    monkeypatch.setattr(
        SpacyParser, "parse_each", lambda self, t: parsed.extend(t) or parse(self, t)
    )
    command("harvest", learned_run, letters, "--min-count", 3, "--out", tmp_path / "out")
    assert parsed == [WUG, "The Wug's fox sniffs a goat.", "A cat chases a wug."]
    extended = fsldep.load(tmp_path / "out")
    assert extended.words[len(fsldep.load(learned_run).words) :] == ["wug"]
    assert toy.TOPIC_OF[extended.neighbours("wug")[0][0]] == 0


def test_harvest_takes_a_list_with_phrases_and_reports_each_word(
    learned_run, letters, tmp_path, capsys
):
    (tmp_path / "list").write_bytes("\ufeffDax Tree\r\n\r\nqq\r\ndog\r\nwug".encode())
    shared = [
        "harvest",
        learned_run,
        letters,
        "--words",
        tmp_path / "list",
        "--out",
        tmp_path / "out",
    ]
    command(*shared, "--json", "--max-sentences", 2)
    found = [
        (each["word"], each["status"], len(each["sentences"])) for each in printed_json(capsys)
    ]
    assert found == [
        ("dax tree", "ok", 1),
        ("qq", "word_not_found", 0),
        ("dog", "ok", 1),
        ("wug", "ok", 2),
    ]
    assert fsldep.load(tmp_path / "out").words[-2:] == ["dax tree", "wug"]
    with pytest.raises(SystemExit, match="exists"):
        command(*shared)


def test_harvest_keeps_a_parsed_corpuss_own_parses(space, toy_file, monkeypatch):
    monkeypatch.setattr(SpacyParser, "parse_each", lambda *_: pytest.fail("parsed again"))
    (result,) = space.harvest(toy_file, ["violin"])
    assert (len(result.sentences), topic(result)) == (32, 3)


@pytest.mark.slow
def test_the_component_survives_to_disk_without_its_space(space, learned_run, tmp_path):
    nlp, source = spacy.load(PARSER), shutil.copytree(learned_run / "space", tmp_path / "space")
    nlp.add_pipe("fsldep", config={"space": str(source), "method": "dep_alacarte"})
    doc = nlp(text := f"{WUG} Qqq!")
    assert doc[2].vector == pytest.approx(space.infer("wug", doc, "dep_alacarte").vector, abs=1e-5)
    assert np.array_equal(doc[5].vector, space.vectors[space.row("cat")])
    assert [doc[2].has_vector, doc[-2].has_vector] == [True, False]
    assert doc[2:3].vector == pytest.approx(doc[2].vector)
    assert doc.similarity(doc[2]) > 0
    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(source)
    spacy.load(tmp_path / "pipeline").to_disk(tmp_path / "pipeline")
    code = f"import spacy; nlp = spacy.load({str(tmp_path / 'pipeline')!r}); "
    code += f"print(nlp({text!r})[2].vector.tolist())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == pytest.approx(doc[2].vector, abs=1e-5)


def test_the_component_can_use_the_pipelines_own_vectors(space, tmp_path):
    space.export(tmp_path / "blank", "spacy")
    nlp = spacy.load(tmp_path / "blank")
    nlp.add_pipe("fsldep")
    nlp.to_disk(tmp_path / "pipeline")
    doc = spacy.load(tmp_path / "pipeline")(f"{WUG} bus")
    assert doc[2].similarity(doc[5]) > doc[2].similarity(doc[-1])
