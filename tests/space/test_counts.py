"""The counts that are estimated for another tool's vectors."""

import pytest
from conftest import write

import fsldep
from fsldep.core.vocabulary import compute_noise_distribution
from fsldep.space.formats.counts import estimate_counts_by_frequency, estimate_counts_by_rank


def test_the_tail_of_a_large_table_is_a_small_part_of_the_noise():
    assert compute_noise_distribution(estimate_counts_by_rank(400_000))[50_000:].sum() < 0.2


def test_a_words_other_letter_cases_are_rarer():
    counts = estimate_counts_by_frequency(["Paris", "the", "paris", "zqzq"], "en")
    assert counts["the"] > counts["Paris"] > 5 * counts["paris"] > counts["zqzq"] == 1


@pytest.mark.parametrize(
    ("word", "language"), [("Straße", "de"), ("1990", "en"), ("κόσμος", "el"), ("kuća", "hr")]
)
def test_words_are_looked_up_as_wordfreq_spells_them(word, language):
    assert estimate_counts_by_frequency([word], language)[word] > 500


def load_keys(folder, keys):
    rows = "".join(f"{key} {at + 1} 1\n" for at, key in enumerate(keys))
    return fsldep.load(write(folder / "v.txt", rows))


def test_the_order_of_the_alphabet_is_no_order_of_frequency(tmp_path):
    keys = ["aardvark", "abacus", "basalt", "cobalt", "dahlia", "egret", "fjord", "people", "the"]
    counts = load_keys(tmp_path, keys).vocabulary.counts
    assert counts[-1] > counts[-2] > 100 * counts[0]


@pytest.mark.parametrize("shape", ["{}_NOUN", "/c/en/{}", "{}.n.01", "\u2581{}", "b'{}'"])
def test_decorated_keys_are_found_as_plain_words(tmp_path, shape):
    space = load_keys(tmp_path, [shape.format(word) for word in ("dog", "cat", "bus")])
    assert space.words == ["dog", "cat", "bus"]
    assert space.row(shape.format("cat")) == 1


def test_keys_that_no_word_could_match_are_refused(tmp_path):
    with pytest.raises(fsldep.FsldepError, match="not plain words"):
        load_keys(tmp_path, [f"<urn:{at}>" for at in range(4)])
