import dataclasses

import numpy as np
import pytest
from conftest import PARSER, space_of
from scipy.stats import spearmanr

from fsldep import FsldepError
from fsldep.evaluation.benchmarks import HeldoutWords, Split, chimera, crw, definitions, pairs
from fsldep.evaluation.statistics import rank_true_words, spearman
from fsldep.fewshot import Additive
from fsldep.parsing.spacy_parser import SpacyParser

SUM = Additive(threshold=None, window=None, negatives=0, vectors="target", pooling="sum")
SPACE = space_of({"east": [1, 0], "dawn": [3, 1], "north": [0, 1], "west": [-1, 0]})
SPLIT = Split(SPACE.vocabulary, SpacyParser(PARSER), SPACE.heldout)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Supply a benchmark's file."""
    monkeypatch.setenv("FSLDEP_DATA", str(tmp_path))

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return str(tmp_path / name)

    return write


def test_ties_and_zero_vectors_count_against_us():
    table = np.array([[1.0, 0], [2, 0], [0, 1]])
    vectors = np.array([[1.0, 0], [0, 1], [0, 0]])
    assert rank_true_words(vectors, np.array([0, 2, 2]), table).tolist() == [2, 1, 3]


def test_ranks_go_by_cosine_and_not_by_length():
    table = np.array([[1.0, 0], [9, 9]])
    assert rank_true_words(np.array([[1, 0.1]]), np.array([0]), table).tolist() == [1]


def test_spearman_is_scipys_and_zero_for_a_constant():
    left, right = np.random.default_rng(0).integers(5, size=(2, 40))
    assert spearman(left, right) == pytest.approx(spearmanr(left, right).statistic)
    assert spearman(np.zeros(40), right) == 0


def test_dn_by_hand(write):
    text = "#header\n\neast\t___ dawn east\nwest\t(___) dawn\nsouth\t___ north\n"
    write("dn/n2v.definitional.dataset.test.txt", text)
    test = definitions.DefinitionalNonce()
    assert test.load(SPLIT) == {"dn": 2 / 3}
    assert test.score(SPACE, SUM) == {"dn/mrr": (1 / 2 + 1 / 4) / 2, "dn/median_rank": 3}


def test_chimera_by_hand(write):
    text = (
        "1\t___ east \x85 @@ dawn\teast,north,west,moon\t3,2,1,5\n"
        "2\t___ west @@ ___\teast,north,west\t2,1,3\n"
        "3\t___ west @@ ___\teast,moon,star\t2,1,3\n"
    )
    for length in chimera.LENGTHS:
        write(f"chimera/dataset.l{length}.fixed.test.txt", text)
    test = chimera.Chimera()
    assert test.load(SPLIT)["chimera/l2"] == 6 / 10
    assert test.score(SPACE, SUM)["chimera/l2"] == pytest.approx((1 + 0.5) / 2)


def test_crw_by_hand(write):
    write("crw/CRW-562.txt", "east\twug\t9\nnorth\twug\t1\nwest\twug\t5\nx\twug\t5\n")
    write("crw/context/wug.txt", "wug east\nthe wug east\neast wug")
    test = crw.ContextualRareWords(sentences=3, dev_sentences=1, draws=2)
    assert test.load(SPLIT) == {"crw": 3 / 4}
    scores = test.score(SPACE, SUM)
    assert (scores["crw/1"], scores["crw/2"]) == pytest.approx((0.5, 0.5))


@pytest.fixture
def crw_of_two_words(write):
    """wug is like east, and dax like north. Both are rated as unlike west."""
    rated = {"wug": {"east": 9, "north": 5, "west": 1}, "dax": {"east": 5, "north": 9, "west": 1}}
    pairs = [f"{known}\t{rare}\t{n}\n" for rare, own in rated.items() for known, n in own.items()]
    write("crw/CRW-562.txt", "".join(pairs))
    write("crw/context/wug.txt", "wug east")
    write("crw/context/dax.txt", "dax north")
    test = crw.ContextualRareWords(sentences=1, draws=2)
    test.load(SPLIT)
    return test


RATINGS = [9, 5, 1, 5, 9, 1]


@pytest.mark.parametrize("sign", [1, -1])
def test_crws_constant_takes_the_better_sign(crw_of_two_words, sign):
    vectors = SPACE.vectors.copy()
    vectors[1] = [sign * 3, sign * 3 - 1]  # so that the mean is (1, 1) or its opposite
    vectors[1, 0] -= 0.5
    scores = crw_of_two_words.score_space(dataclasses.replace(SPACE, vectors=vectors))
    order = [2, 3, 1] if sign == 1 else [3, 2, 1]  # of the cosines to east, north and west
    assert scores["constant_crw"] == pytest.approx(spearmanr(order * 2, RATINGS).statistic)


def test_centring_does_not_hide_crws_constant(crw_of_two_words):
    vectors = {"east": [2, 1], "dawn": [0, 0], "north": [1, 2], "west": [-1, -1]}
    centred = space_of(vectors, counts=[1, 625, 1, 3 ** (4 / 3)])  # by the weights of Eq. 5
    best = spearmanr([1, 1, 0] * 2, RATINGS).statistic
    assert crw_of_two_words.score_space(centred)["constant_crw"] == pytest.approx(best)


def test_crws_margin_is_over_the_better_of_its_controls(crw_of_two_words):
    scores = crw_of_two_words.score(SPACE, SUM) | crw_of_two_words.score_space(SPACE)
    own, swapped = [1, 0, -1, 0, 1, 0], [0, 1, 0, 1, 0, -1]
    assert scores["crw/1"] == pytest.approx(spearmanr(own, RATINGS).statistic)
    assert scores["crw/shuffled/1"] == pytest.approx(spearmanr(swapped, RATINGS).statistic)
    assert scores["constant_crw"] > scores["crw/shuffled/1"]
    assert scores["crw/margin/1"] == pytest.approx(scores["crw/1"] - scores["constant_crw"])


def test_a_method_that_reads_nothing_has_no_margin(crw_of_two_words):
    class Constant(Additive):
        def decode(self, sums, words=()):
            return np.ones((len(sums), 2), np.float32)

    skewed = dataclasses.replace(SPACE, vectors=SPACE.vectors * [[1], [0], [1], [1]])
    scores = crw_of_two_words.score(skewed, Constant()) | crw_of_two_words.score_space(skewed)
    assert scores["crw/1"] > scores["constant_crw"] > 0
    assert scores["crw/margin/1"] == 0


def test_no_word_keeps_its_own_sentences_in_a_shuffle():
    donors = crw.draw_other_words(5, 30)
    assert (donors != np.arange(5)[:, None]).all()
    assert (np.sort(donors, axis=0) == np.arange(5)[:, None]).all()
    assert len({tuple(draw) for draw in donors.T}) > 5


def test_development_splits_share_no_item_with_test_splits(toy_corpus):
    kinds = [definitions.DefinitionalNonce(), chimera.Chimera(), HeldoutWords()]
    kinds.append(crw.ContextualRareWords(sentences=3, dev_sentences=3, draws=1))
    for benchmark in kinds:
        texts = []
        for dev in (False, True):
            benchmark.load(Split(toy_corpus.vocabulary, SPLIT.parser, toy_corpus.heldout, dev))
            listed = benchmark.contexts.texts()
            used = np.ravel(getattr(benchmark, "sentences", range(len(listed))))
            texts.append({tuple(listed[index].tokens) for index in used})
        assert texts[0] and texts[1] and not texts[0] & texts[1]


def test_a_disguised_target_never_reaches_the_parser(monkeypatch):
    seen, parse = [], SpacyParser.parse_tokens
    monkeypatch.setattr(SpacyParser, "parse_tokens", lambda *a: seen.extend(a[1]) or parse(*a))
    split = dataclasses.replace(SPLIT, disguise=True)
    contexts = split.contexts("disguised", ["East meets ___ at dawn"], ["east"], tokenised=True)
    assert seen == [["blicket", "meets", "blicket", "at", "dawn"]]
    assert contexts.targets.tolist() == [0]


def test_a_crw_draw_uses_each_of_255_sentences_once():
    draws = crw.draw_sentences(255, 3)
    assert [runs.shape for runs in draws.values()] == [(3, 2**power) for power in range(8)]
    joined = np.hstack(list(draws.values()))
    assert (np.sort(joined) == np.arange(255)).all()
    assert (joined[0] != joined[1]).any()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a", "\ufeffEast dawn 9\r\n\r\neast north 1\r\neast west 5\r\neast moon 2"),
        (
            "a.tsv",
            "w1\tw2\tscore\neast\tdawn\t9\neast\tnorth\t1\neast\twest\t5\neast\tfull moon\t2\t\n",
        ),
        (
            "a.csv",
            'One,Two,Rating\n"east", dawn,9.0\n,,\neast,north,1\neast,west,5\neast,"a,b",2\n',
        ),
        ("a.CSV", "# ours\neast;dawn;9,5\neast;north;1,25\neast;west;5\neast;moon;2\n"),
    ],
    ids=["spaces", "tabs", "commas", "semicolons"],
)
def test_word_pairs_by_hand(write, name, text):
    test = pairs.WordPairs(path=write(name, text))
    assert test.load(SPLIT) == {"similarity/pairs": 3 / 4}
    assert test.score_space(SPACE) == {"similarity/pairs": pytest.approx(0.5)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.tsv",
            "east\tThe East: dawn, surely.\nwest\t(___) dawn.\nfar south\tFar south, north\n",
        ),
        (
            "a.csv",
            'Word,Definition\r\neast,"The east:\r\ndawn, surely."\r\nwest,dawn\r\nfar south,north',
        ),
        ("a.txt", "east At dawn, ___.\nwest Dawn!\nsouth North\n"),
    ],
    ids=["tabs", "commas", "spaces"],
)
@pytest.mark.parametrize("disguise", [False, True])
def test_a_users_definitions_are_tokenised_and_masked(write, name, text, disguise):
    test = definitions.Definitions(path=write(name, text))
    assert test.load(dataclasses.replace(SPLIT, disguise=disguise)) == {"definitions": 2 / 3}
    assert test.targets()[:2] == ["east", "west"]
    assert test.score(SPACE, SUM)["definitions/mrr"] == (1 / 2 + 1 / 4) / 2


@pytest.mark.parametrize(
    "read",
    [
        definitions.DefinitionalNonce().read,
        definitions.Definitions().read,
        chimera.read_trials,
        pairs.read_pairs,
    ],
)
def test_a_broken_benchmark_line_is_named(tmp_path, read):
    (tmp_path / "file").write_text("\nnot,what,was,expected\n")
    with pytest.raises(FsldepError, match="file, line 2: expected"):
        read(tmp_path / "file")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,1\nc,d,high\n", "line 2: expected two words"),
        ("a,b,1\nc,d,2,5\n", "line 2: expected 3 cells"),
        ('a,b,1\n"c,d,2\ne,f,3\n', "line 2: a cell's quotation marks"),
        ("\n", "holds no pair"),
    ],
)
def test_pairs_that_could_be_misread_are_refused(write, text, cause):
    with pytest.raises(FsldepError, match=cause):
        pairs.WordPairs(path=write("a.csv", text)).locate(dev=False)


def test_parses_are_cached(monkeypatch):
    given = "test", ["___ hunt mice"], ["owls"]
    first = SPLIT.contexts(*given, tokenised=True)
    monkeypatch.delattr(SpacyParser, "parse_tokens")
    again = SPLIT.contexts(*given, tokenised=True)
    assert (again.texts(), again.toward.tolist()) == (first.texts(), first.toward.tolist())


def test_a_disguised_word_keeps_its_spelling_from_the_parser():
    def parse(text, disguise):
        split = dataclasses.replace(SPLIT, disguise=disguise)
        contexts = split.contexts("test", [text], ["quickly"], tokenised=True)
        return contexts.strings, contexts.toward.tolist(), contexts.labels

    assert parse("they Quickly left", True) == parse("they ___ left", True)
    assert parse("they Quickly left", True)[0][1] == "blicket"
    assert parse("they Quickly left", False)[0][1] == "Quickly"


def test_the_real_files_read_whole(real_data):
    for split, defined, trials in [("train", 700, 220), ("test", 300, 110)]:
        path = real_data / "dn" / f"n2v.definitional.dataset.{split}.txt"
        assert len(definitions.DefinitionalNonce().read(path)) == defined
        for length in chimera.LENGTHS:
            path = real_data / "chimera" / f"dataset.l{length}.fixed.{split}.txt"
            assert [len(trial.sentences) for trial in chimera.read_trials(path)] == [
                length
            ] * trials
    assert len(pairs.read_pairs(real_data / "crw" / "CRW-562.txt")[2]) == 562
    assert len(pairs.read_pairs(real_data / "similarity" / "SimLex-999.txt", 4)[2]) == 999
