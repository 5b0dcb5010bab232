"""Measure how far apart a word's uses are in some periods.

The benchmark of change and `fsldep change` share this. It imports no PyTorch, as the latter needs
none. `periods` has a number below `count` for each use.
"""

import numpy as np

from fsldep.space import unit


def compute_group_means(vectors: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Average the vectors of each group, such as a period, as (count, dim). An empty one gets 0."""
    members = (groups == np.arange(count)[:, None]).astype(np.float32)
    return members @ vectors / members.sum(1, keepdims=True).clip(1)


def centre_periods(vectors: np.ndarray, periods: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Take from each vector its period's centre, such as its style, and scale it to length 1."""
    return unit(vectors - centres[periods])


def measure_period_distances(vectors: np.ndarray, periods: np.ndarray, count: int) -> np.ndarray:
    """Give the mean cosine distance between the uses of each two periods, as (count, count)."""
    means = compute_group_means(vectors, periods, count)
    return 1 - means @ means.T
