"""The statistics of embedding regression, against their definitions and in simulation."""

import numpy as np
import pytest

from fsldep.analysis import regression
from fsldep.analysis.regression import Regression, compute_p_values, correct_p_values, draw_signs


def by_definition(design, vectors, clusters):
    """The effects and the debiased effects."""
    names, of, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    weighted, (n, k), count = design / sizes[of, None], design.shape, len(names)
    bread = np.linalg.inv(weighted.T @ design)
    betas = bread @ weighted.T @ vectors
    residuals = vectors - design @ betas
    parts = np.array([bread @ weighted[of == c].T @ residuals[of == c] for c in range(count)])
    errors = (parts**2).sum((0, 2)) * count / (count - 1) * (n - 1) / (n - k)
    return (betas**2).sum(1), (betas**2).sum(1) - errors


def simulated(random, clusters=60, share=0.5, effect=0.0, dim=20):
    """Uses that share much with their cluster. The smaller group is the noisier, and a second
    covariate has a large effect and goes with the group."""
    of = np.repeat(np.arange(clusters), random.integers(1, 6, clusters))
    group = (np.arange(clusters) < share * clusters)[of]
    other = group + random.normal(size=len(of))
    noise = random.normal(size=(clusters, dim))[of] + random.normal(size=(len(of), dim))
    vectors = (
        noise * (1 + group[:, None] / 2) + other[:, None] + group[:, None] * (effect / dim) ** 0.5
    )
    return np.column_stack([np.ones(len(of)), group, other]), vectors, of


@pytest.mark.parametrize("clustered", [True, False])
def test_the_sandwich_is_that_of_its_definition(clustered, monkeypatch):
    monkeypatch.setattr(regression, "_CELLS", 500)  # for several chunks
    design, vectors, of = simulated(np.random.default_rng(0), clusters=150, effect=4)
    design[:, 2], of = 1990 + 5 * design[:, 2], -of if clustered else np.arange(len(of))
    found = Regression(design, vectors, of).effects(sandwich=True)
    assert np.array(found[:2]) == pytest.approx(
        np.array(by_definition(design, vectors, of)), rel=1e-5
    )


@pytest.mark.parametrize("sandwich", [True, False])
def test_a_small_groups_noise_is_taken_away_in_full(sandwich):
    """The variance of a group's mean is its unbiased sample variance over its size."""
    vectors, small = np.random.default_rng(0).normal(size=(30, 8)), np.arange(30) < 2
    fitted = Regression(np.column_stack([np.ones(30), small]), vectors, np.arange(30))
    found = fitted.effects(sandwich=sandwich)
    noise = sum(each.var(0, ddof=1).sum() / len(each) for each in (vectors[small], vectors[~small]))
    assert found.effect[1] - found.debiased[1] == pytest.approx(noise)


def test_the_interval_is_about_as_wide_as_the_estimates_vary():
    random = np.random.default_rng(0)
    found = [Regression(*simulated(random, 100, effect=30)).effects() for _ in range(200)]
    margin = np.mean([each.high[1] - each.debiased[1] for each in found])
    assert margin == pytest.approx(2 * np.std([each.debiased[1] for each in found]), rel=0.2)


def test_few_clusters_in_many_dimensions_give_no_false_findings():
    """The intercept takes a part of each flipped term. Unless the statistic is standardised for
    that, the observed one is nearly always among the largest."""
    random, design = np.random.default_rng(0), np.column_stack([np.ones(12), np.arange(12) < 4])
    fits = (Regression(design, random.normal(size=(12, 300)), np.arange(12)) for _ in range(200))
    found = np.array(
        [compute_p_values(each.permute([[1]], 199, seed)) for seed, each in enumerate(fits)]
    )
    assert (found <= 0.05).mean() <= 0.08


def test_a_cluster_has_the_same_fair_signs_among_any_others():
    signs = draw_signs(np.arange(200), 1000, 0)
    assert np.array_equal(signs[:, [7, 150]], draw_signs(np.array([7, 150]), 1000, 0))
    assert (signs[0] == 1).all()
    assert np.abs(signs[1:].T @ signs[1:] / 1000 - np.eye(200)).max() < 0.16
    assert not np.array_equal(signs, draw_signs(np.arange(200), 1000, 1))


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_p_is_under_5_percent_about_as_often_where_there_is_no_effect(share):
    random = np.random.default_rng(0)
    fits = (Regression(*simulated(random, 100, share)) for _ in range(400))
    chances = np.array(
        [compute_p_values(each.permute([[1]], 199, seed)) for seed, each in enumerate(fits)]
    )
    assert 0.02 <= (chances <= 0.05).mean() <= 0.09


@pytest.mark.parametrize(("share", "effect"), [(0.5, 0), (0.5, 3), (0.1, 3), (0.1, 30)])
def test_intervals_cover_the_truth(share, effect):
    random = np.random.default_rng(0)
    found = [Regression(*simulated(random, 100, share, effect)).effects() for _ in range(200)]
    assert np.mean([each.low[1] <= effect <= each.high[1] for each in found]) >= 0.9


def test_a_strong_effect_has_the_least_p_and_never_0():
    fitted = Regression(*simulated(np.random.default_rng(0), effect=30))
    assert compute_p_values(fitted.permute([[1], [2]], 99, 0)).tolist() == [0.01, 0.01]


def test_the_correction_keeps_the_chance_of_any_false_find_and_spares_a_true_one():
    statistics = np.random.default_rng(0).chisquare(5, (300, 30, 200)) * np.arange(1, 31)[:, None]
    assert 0.02 < np.mean([correct_p_values(each).min() <= 0.05 for each in statistics]) < 0.09
    statistics[0, 0, 0] = 100
    assert correct_p_values(statistics[0])[0] == 1 / 200
