"""The counts that are estimated for another tool's vectors."""

from fsldep.core.vocabulary import compute_noise_distribution
from fsldep.space.formats.conversion import estimate_counts_by_frequency, estimate_counts_by_rank


def test_the_tail_of_a_large_table_is_a_small_part_of_the_noise():
    assert compute_noise_distribution(estimate_counts_by_rank(400_000))[50_000:].sum() < 0.2


def test_a_words_other_letter_cases_are_rarer():
    counts = estimate_counts_by_frequency(["Paris", "the", "paris", "zqzq"], "en")
    assert counts["the"] > counts["Paris"] > 5 * counts["paris"] > counts["zqzq"] == 1
