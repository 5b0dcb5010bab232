"""Under their defaults, `compare` and `change` report only differences that are there.

Each use's vector is made to order: it is the vector of the one word that follows it, which the
identity matrix with a window of one word passes on unchanged.
"""

import numpy as np
import pandas as pd
import pytest
from conftest import command, space_of

import fsldep

pytestmark = pytest.mark.slow

DIM = 40
ORDINARY = [f"word{chr(97 + at // 26)}{chr(97 + at % 26)}" for at in range(30)]


class Corpus:
    """Rows that are added one by one, with the vectors that their words are to get."""

    def __init__(self, seed=0):
        self.random, self.rows, self.vectors = np.random.default_rng(seed), [], {}

    def noise(self, length=1):
        return self.random.normal(size=DIM) * length / DIM**0.5

    def add(self, words, mean=0, **cells):
        tokens = []
        for word in words:
            self.vectors[context := f"c{len(self.vectors)}"] = mean + self.noise()
            tokens += [word, context, "."]
        self.rows.append(cells | {"text": " ".join(tokens)})

    def study(self, name, words, **options):
        space, table = fsldep.Space.of(space_of(self.vectors)), pd.DataFrame(self.rows)
        options |= {"formula" if name == "compare" else "by": options.pop("groups", "party")}
        recipe = {"matrix": np.eye(DIM), "window": 1, "tokenised": True, "permutations": 199}
        return getattr(space, name)(table, words, **recipe | options)


def speeches(speakers=12, difference=0.0, **columns):
    """Each speaker has a manner of their own, three speeches, and two rows in each speech."""
    corpus = Corpus()
    apart = corpus.noise(difference)
    for speaker in range(speakers):
        mean = corpus.noise() + speaker % 2 * apart
        for row in range(6):
            cells = {"speaker": f"s{speaker}", "speech": f"{speaker}-{row // 2}"}
            cells |= {name: make(speaker, row) for name, make in columns.items()}
            corpus.add(["wug"] * 2, mean, party="DR"[speaker % 2], **cells)
    return corpus


@pytest.mark.parametrize("name", ["compare", "change"])
def test_speakers_manners_do_not_pass_for_their_partys(name, caplog):
    found = speeches().study(name, "wug")
    assert (found.clusters[0], found.p[0] > 0.05) == (12, True)
    assert "the same 'speaker' count as one cluster" in caplog.text
    assert "clustered by speaker, which has 12 values" in " ".join(found.attrs["design"])
    for cluster, count in [("speech", 36), (False, 144)]:
        found = speeches().study(name, "wug", cluster=cluster)
        assert (found.clusters[0], found.p[0] < 0.05) == (count, True)
    assert speeches(difference=2).study(name, "wug").p[0] < 0.05


@pytest.mark.parametrize("name", ["compare", "change"])
def test_the_uses_in_one_row_go_together(name):
    corpus = Corpus()
    for row in range(12):
        corpus.add(["wug"] * 10, corpus.noise(), party="DR"[row % 2])
    found = corpus.study(name, "wug")
    assert (found.uses[0], found.clusters[0], found.p[0] > 0.05) == (120, 12, True)


def test_a_speaker_who_changes_party_or_has_no_name_leaves_the_others_clustered():
    corpus = speeches(20)
    corpus.rows[0]["party"], corpus.rows[-1]["speaker"] = "R", None
    found = corpus.study("compare", "wug")
    assert (found.uses[0], found.clusters[0]) == (240, 21)
    assert "has 20 values and 1 empty cell(s)" in " ".join(found.attrs["design"])


def test_a_column_that_renames_or_crosses_the_covariate_is_no_cluster(caplog):
    corpus = speeches(code=lambda speaker, row: speaker % 2, topic=lambda speaker, row: row)
    assert corpus.study("compare", "wug").clusters[0] == 12
    assert "'code' splits the rows as 'party' does" in caplog.text
    assert "'speaker' splits the rows" in speeches(2).study("compare", "wug").attrs["findings"][0]


def test_each_term_has_the_clusters_that_its_covariate_needs():
    corpus = speeches(
        age=lambda speaker, row: 30 + 3 * speaker + row / 10,
        debate=lambda speaker, row: f"d{row}",
        heated=lambda speaker, row: row < 3,
    )
    found = corpus.study("compare", "wug", groups="party + age + heated")
    assert found.clusters.tolist() == [12, 12, 6]


@pytest.mark.parametrize("name", ["compare", "change"])
def test_too_few_clusters_are_said_to_be_so(name, caplog):
    found = speeches(5, difference=9).study(name, "wug")
    assert found.p[0] > 0.05
    assert "too few clusters for p to reach .05" in caplog.text
    assert "too few clusters" in found.attrs["findings"][-1]
    with pytest.raises(fsldep.FsldepError, match=r"too few clusters.*--cluster"):
        speeches(3).study(name, "wug")


@pytest.mark.parametrize("name", ["compare", "change"])
def test_a_larger_cluster_that_crosses_the_speakers_does_not_replace_them(name):
    corpus = speeches(16, year=lambda speaker, row: 1990 + 6 * (speaker % 2) + row)
    found = corpus.study(name, "wug")
    assert (found.clusters[0], found.p[0] > 0.05) == (12, True)
    assert corpus.study(name, "wug", cluster="year").p[0] < 0.05
    assert "must also hold where the uses are clustered by speaker" in found.attrs["design"][-2]


@pytest.mark.parametrize("name", ["compare", "change"])
def test_speakers_of_whom_some_are_in_both_groups_are_still_clusters(name):
    corpus = speeches(20)
    for speaker in range(6):
        for row in corpus.rows[6 * speaker :][:2]:
            row["party"] = "RD"[speaker % 2]
    found = corpus.study(name, "wug")
    assert (found.clusters[0], found.p[0] > 0.05) == (20, True)


@pytest.mark.parametrize("books_in_year", [1, 2])
def test_authors_are_clusters_although_few_have_a_second_book(books_in_year):
    """Nine of them do, and two of those write it in the other period."""
    corpus = Corpus()
    books = [(author, author % 2) for author in range(24)]
    books += [(author, (author + (author < 2)) % 2) for author in range(9)]
    for book, (author, period) in enumerate(books):
        year = 1800 + 100 * period + book // (2 * books_in_year)
        for _ in range(3):
            corpus.add(["wug"], party="DR"[period], author=f"a{author}", year=year)
    assert "clustered by author" in " ".join(corpus.study("change", "wug").attrs["design"])


def test_a_column_that_goes_with_the_covariate_by_chance_does_not_merge_many_speakers():
    regions = [0, 1, 0, 1, 2, 3, 2, 3, 4, 4, 5, 5, 6, 6, 7, 7, 0, 1, 2, 4, 5, 6, 7, 3]
    corpus = speeches(24, region=lambda speaker, row: f"r{regions[speaker]}")
    assert corpus.study("compare", "wug").clusters[0] == 24


def test_a_rating_that_goes_with_the_covariate_is_no_cluster():
    corpus = Corpus()
    for row in range(200):
        corpus.add(["wug"], party="DR"[row % 2], warmth=corpus.random.integers(8) + 3 * (row % 2))
    assert corpus.study("compare", "wug").clusters[0] == 200


def test_a_column_of_lists_may_give_the_clusters():
    corpus = speeches()
    for row in corpus.rows:
        row["speaker"] = [row["speaker"], "and staff"]
    assert corpus.study("compare", "wug").clusters[0] == 12


def unchanged(seed, periods=2, rows=12, words=ORDINARY, style=0.0):
    """Each word has a meaning of its own, and each period a style."""
    corpus = Corpus(seed)
    styles = [corpus.noise(style) for _ in range(periods)]
    for word in words:
        meaning = corpus.noise()
        for row in range(periods * rows):
            corpus.add([word], meaning + styles[row % periods], party=f"p{row % periods}")
    return corpus


@pytest.mark.parametrize("name", ["compare", "change"])
def test_p_is_corrected_for_all_the_words(name):
    found = [unchanged(seed).study(name, ORDINARY) for seed in range(12)]
    assert sum(each.p_uncorrected.min() < 0.05 for each in found) >= 6
    assert sum(each.p.min() < 0.05 for each in found) <= 2
    assert all((each.p >= each.p_uncorrected).all() for each in found)


def test_a_topic_that_all_words_share_is_told_from_a_second_sense():
    """The second sense pulls against the topic, so it stands out only once groups are centred."""
    corpus = Corpus()
    topic = corpus.noise(2)
    for word in [*ORDINARY, "already", "virus"]:
        for row in range(24):
            sense = -1.5 * topic * (word == "virus")
            corpus.add([word], row % 2 * (topic + sense), party="ST"[row % 2])
    found = corpus.study("compare", ["already", "virus"])
    assert (found.p < 0.05).all()
    assert found.debiased[0] > found.debiased[1]
    assert found.p_controls[0] > 0.1
    assert found.p_controls[1] == 1 / 31
    first, second = found.attrs["findings"]
    assert first.startswith("'virus' may differ more than ordinary words do (party: T against S)")
    assert "among 2 findings that can happen by chance" in first
    assert corpus.study("compare", "virus").attrs["findings"][0].startswith("'virus' differs more")
    assert second.startswith("'already' differs, but not clearly more than ordinary words do")
    assert corpus.study("compare", "virus", controls=9).p_controls[0] == 1 / 10
    assert corpus.study("compare", "virus", controls=0).p_controls.isna().all()


def test_controls_are_common_words_of_like_frequency_that_both_groups_use():
    """Every word that is unfit as a control differs more than the wug."""
    corpus = unchanged(0, words=ORDINARY[:20])
    kinds = [("wug", 24, 2), ("wugs", 24, 9), ("Smith", 24, 9), ("rare", 6, 9), ("often", 200, 9)]
    for word, count, difference in kinds:
        apart = corpus.noise(difference)
        for row in range(count):
            corpus.add([word], row % 2 * apart, party=f"p{row % 2}")
    for row in range(32):
        corpus.add(["onesided"], corpus.noise(9), party=f"p{int(row < 2)}")
    assert corpus.study("compare", "wug", controls=20).p_controls[0] == 1 / 21


def test_a_control_that_lacks_a_small_group_still_serves_the_other_terms():
    corpus = unchanged(0, words=[*ORDINARY, "wug"])
    for _ in range(3):
        corpus.add(["wug"], party="p2")
    found = corpus.study("compare", "wug")
    assert found.p_controls.notna().tolist() == [True, False]


def test_a_periods_style_is_no_change_although_its_centre_is_noisy():
    """Two control words give a centre that is about as uncertain as the word's own mean."""
    runs = (unchanged(seed, rows=30, words=ORDINARY[:3], style=1) for seed in range(30))
    found = pd.concat(each.study("change", ORDINARY[0]) for each in runs)
    assert (found.p < 0.05).sum() <= 3
    assert abs(found["shift"].mean()) < 0.01


def test_with_no_other_words_the_tested_ones_give_the_style_or_its_lack_is_told():
    assert unchanged(0, style=1).study("change", ORDINARY).p.min() > 0.05
    alone = unchanged(0, words=["wug"], style=1).study("change", "wug")
    assert "too few other words to measure its style" in alone.attrs["findings"][0]


def test_a_shown_change_comes_before_the_noise_of_rare_words():
    corpus = unchanged(0, rows=3, words=[word + end for word in ORDINARY for end in "xyz"])
    apart = corpus.noise(0.4)
    for row in range(400):
        corpus.add(["wug"], apart * (row % 2), party=f"p{row % 2}")
    found = corpus.study("change", None, min_count=6)
    assert (found.word[0], found["shift"].idxmax()) == ("wug", 1)
    assert found["shift"][1:].is_monotonic_decreasing


def test_a_word_that_alone_stays_the_same_has_not_changed():
    corpus = unchanged(0, style=2)
    for row in range(24):
        corpus.add(["wug"], party=f"p{row % 2}")
    found = corpus.study("change", "wug")
    assert (found.p[0] > 0.05, found.low[0] < 0) == (True, True)


@pytest.mark.parametrize("periods", [2, 6])
def test_the_shift_is_0_where_nothing_changed_and_ranks_no_word_for_its_variety(periods):
    corpus = unchanged(0, periods, rows=6)
    steady, apart = corpus.noise(5), corpus.noise(3)
    for row in range(periods * 6):
        corpus.add(["wug"], steady + apart * (row % periods == 0), party=f"p{row % periods}")
    found = corpus.study("change", [*ORDINARY, "wug"]).set_index("word")
    assert found.change.idxmin() == found.index[0] == "wug"
    assert abs(found["shift"][1:].mean()) < 0.015
    assert ((found.low < 0) & (found.high > 0))[1:].mean() > 0.9


def test_the_commands_take_no_cluster_and_controls(tmp_path, capsys):
    corpus = speeches()
    fsldep.Space.of(space_of(corpus.vectors)).save(tmp_path / "space")
    pd.DataFrame(corpus.rows).to_csv(tmp_path / "t.csv", index=False)
    np.save(tmp_path / "a.npy", np.eye(DIM))
    given = [tmp_path / "space", tmp_path / "t.csv", "--words", "wug", "--tokenised", "--json"]
    given += ["--matrix", tmp_path / "a.npy", "--no-cluster"]
    command("compare", *given, "--formula", "party", "--controls", 0)
    command("change", *given, "--by", "party")
    shown = capsys.readouterr().out
    assert (shown.count('"clusters": 144'), shown.count('"p_controls": null')) == (2, 1)
