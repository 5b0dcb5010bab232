"""Ranks and correlations, and their sampling error by the bootstrap over a benchmark's items.

The functions that estimate a score take `groups`, which has a label for each item. Items of one
group, such as the pairs of one rare word, are not independent, and so are resampled together.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Self, cast

import numpy as np
import torch
from scipy.stats import rankdata
from scipy.stats import t as student_t
from torch import Tensor
from torch.nn.functional import normalize

from fsldep.fewshot.tensors import choose_float64_device, to_tensor, use_tf32
from fsldep.space import unit

Scores = dict[str, float]  # a score is an Estimate; counts and coverage are plain

_MAX_COSINES = 20_000_000  # that a search for the nearest words holds at once
_ROUNDING = 5e-7  # cosines that differ by less are tied
_CPU_BLOCK, _GPU_BLOCK = (512, 1024), (4096, 32768)  # of cosines, to suit each one's caches

RESAMPLES = 1000  # of the bootstrap
_SIGNIFICANCE = 0.05


class Estimate(float):
    """A score, with its value in each resample.

    Scores of the same items share their resamples. So differences between replicates are paired,
    and a mean over runs has the means of their replicates.
    """

    replicates: np.ndarray
    items: np.ndarray | None  # the values that it sums up, if they are worth plotting

    def __new__(cls, value: float, replicates: np.ndarray, items: np.ndarray | None = None) -> Self:
        estimate = super().__new__(cls, value)
        estimate.replicates, estimate.items = replicates.astype(np.float32), items
        return estimate

    def __getnewargs__(self) -> tuple:
        return float(self), self.replicates, self.items

    def subtract(self, other: "Estimate") -> "Estimate":
        """Give the paired difference from another score of the same items."""
        return Estimate(self - other, self.replicates - other.replicates)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval, which holds the central replicates."""
        low, high = np.quantile(self.replicates, [0.025, 0.975])
        return float(low), float(high)


def rank_true_words(
    vectors: np.ndarray, gold: np.ndarray, table: np.ndarray, device: str = "cpu"
) -> np.ndarray:
    """Rank row `gold[i]` among all rows, by cosine to `vectors[i]`. Ties count against us."""
    queries, words = (normalize(to_tensor(device, each), eps=1e-30) for each in (vectors, table))
    own = (queries * words[to_tensor(device, gold, np.int64)]).sum(1, keepdim=True) - _ROUNDING
    rows, columns = _CPU_BLOCK if device == "cpu" else _GPU_BLOCK
    below = []
    with use_tf32(device, allowed=False):  # whose rounding would decide between close words
        for some, limits in zip(queries.split(rows), own.split(rows), strict=True):
            counts = [(some @ part.T).lt_(limits).sum(1) for part in words.split(columns)]
            below.append(torch.stack(counts).long().sum(0))
    return (len(table) - torch.cat(below).cpu().numpy()).clip(1)


def find_nearest_rows(
    vectors: np.ndarray, table: np.ndarray, count: int, device: str = "cpu"
) -> np.ndarray:
    """Find the rows with the highest cosines to each vector, as (vectors, count)."""
    words = normalize(to_tensor(device, table), eps=1e-30)
    with use_tf32(device, allowed=False):
        nearest = [
            (some @ words.T).topk(min(count, len(words))).indices
            for some in to_tensor(device, vectors).split(max(1, _MAX_COSINES // len(words)))
        ]
    return torch.cat(nearest).cpu().numpy()


def score_ranks(name: str, ranks: np.ndarray, gold: np.ndarray, device: str = "cpu") -> Scores:
    """Sum up some ranks as NAME/mrr and NAME/median_rank, with their intervals."""
    return {
        f"{name}/mrr": estimate_mean(1 / ranks, gold, device),
        f"{name}/median_rank": estimate_median(ranks, gold, device),
    }


def cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (unit(left) * unit(right)).sum(-1)


def spearman(predicted: np.ndarray, human: np.ndarray) -> np.ndarray:
    """Compute Spearman's correlation along the last axis. A constant prediction scores 0."""
    return cosines(_centre_ranks(predicted), _centre_ranks(human))


def _centre_ranks(values: np.ndarray) -> np.ndarray:
    """Rank values along the last axis, and take away their mean rank. Ties share a rank."""
    return rankdata(values, axis=-1) - (np.shape(values)[-1] + 1) / 2


def _count_draws(groups: np.ndarray, device: str = "cpu") -> Tensor:
    """Count how often each item is drawn in each resample, as (RESAMPLES, items)."""
    _, group_of = np.unique(groups, return_inverse=True)
    return _draw_resamples(tuple(group_of.tolist()), choose_float64_device(device))


@lru_cache(maxsize=24)
def _draw_resamples(group_of: tuple[int, ...], device: str) -> Tensor:
    count = max(group_of) + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return to_tensor(device, draws[:, group_of], np.float64)


def estimate_mean(values: np.ndarray, groups: np.ndarray, device: str = "cpu") -> Estimate:
    """Compute the mean of the items' values, and that of each resample."""
    counts = _count_draws(groups, device)
    means = counts @ to_tensor(counts.device, values, np.float64) / counts.sum(1)
    return Estimate(float(values.mean()), means.cpu().numpy())


def estimate_median(values: np.ndarray, groups: np.ndarray, device: str = "cpu") -> Estimate:
    """Compute the median of the items' values, and that of each resample."""
    order = np.argsort(values)
    counts = _count_draws(groups, device)
    passed = counts[:, to_tensor(counts.device, order, np.int64)].cumsum(1)
    places = [torch.searchsorted(passed, passed[:, -1:] / 2, right=side) for side in (False, True)]
    middles = values[order][torch.cat(places, 1).cpu().numpy()]
    return Estimate(float(np.median(values)), middles.mean(1), values)


def estimate_spearman(
    predicted: np.ndarray, human: np.ndarray, groups: np.ndarray, device: str = "cpu"
) -> Estimate:
    """Compute the mean of `spearman` over the rows of `predicted`, and that of each resample.

    A resample keeps the ranks that its items have among all.
    """
    counts = _count_draws(groups, device)
    x = to_tensor(counts.device, _centre_ranks(np.atleast_2d(predicted)).T, np.float64)
    y = to_tensor(counts.device, _centre_ranks(np.atleast_2d(human)).T, np.float64)
    # Pearson's formula needs only the means of these, which one product gives for all resamples.
    terms = [x, y, x * x, y * y, x * y, torch.ones_like(y)]
    table = torch.cat(terms, 1)
    sums = torch.cat([table.sum(0, keepdim=True), counts @ table])  # the first has each item once
    x, y, xx, yy, xy, _ = (sums / sums[:, -1:]).split([term.shape[1] for term in terms], 1)
    spread = (xx - x * x) * (yy - y * y)
    each = ((xy - x * y) / spread.where(spread > 1e-9, torch.inf).sqrt()).mean(1).cpu().numpy()
    return Estimate(float(each[0]), each[1:])


def average_scores(scores: Sequence[float]) -> float:
    """Take the mean of some scores. It is an Estimate if they all are."""
    value = float(np.mean(scores))
    estimates = [score for score in scores if isinstance(score, Estimate)]
    if len(estimates) < len(scores):
        return value
    return Estimate(value, np.mean([each.replicates for each in estimates], 0))


def average_seeds(scores: Sequence[float], names: Iterable[object]) -> float:
    """Take the mean over some runs, with resamples that draw the runs as well as the items.

    This is the Multi-Bootstrap of Sellam et al. 2022. Means over runs with the same `names` share
    their draws, and so stay paired.
    """
    mean = average_scores(scores)
    if not isinstance(mean, Estimate):
        return mean
    random = np.random.default_rng(list(repr(sorted(map(str, names))).encode()))
    replicates = np.array([cast(Estimate, score).replicates for score in scores]).T
    drawn = random.integers(len(scores), size=replicates.shape)
    return Estimate(mean, np.take_along_axis(replicates, drawn, axis=1).mean(1))


def compute_paired_p(first: Estimate, second: Estimate) -> float:
    """Test a difference: p is twice the share of resamples in which it has the rarer sign."""
    differences = first.replicates - second.replicates
    rarer = min(np.count_nonzero(differences <= 0), np.count_nonzero(differences >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / (len(differences) + 1))


def is_clear_gain(gains: np.ndarray) -> bool:
    """Whether the mean of paired differences is above 0, by a one-sided t-test."""
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > student_t.ppf(1 - _SIGNIFICANCE, len(gains) - 1) * standard_error)
