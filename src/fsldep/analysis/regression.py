"""Regress uses' vectors on covariates (Rodriguez, Spirling and Stewart 2023; Green et al. 2025).

There are n uses, k coefficients and D dimensions. X is the design, Y has the vectors, and W has the
weights. A *cluster* is a set of uses that are not independent, such as one speaker's. A use weighs
1 / (the size of its cluster). X'WX is called the *Gram matrix*.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array
from scipy import stats

LEVEL = 0.05  # a p below this is a finding
_ENOUGH_CLUSTERS = 12  # for permutations to give a small p, whatever the design
_ROUNDING = 1e-5  # statistics that differ by less than this share are tied
_CELLS = 2**22  # numbers that are in memory for one chunk of clusters
_FULL_LEVERAGE = 1 - 1e-7  # which is 1, but for rounding
# The plain sandwich estimator misses about 1 / g of the variance of a group of g clusters. This
# is the leverage of one cluster in a group of ten, with room for rounding.
_SANDWICH_LEVERAGE = 0.101


class Effects(NamedTuple):
    """The sizes of some contrasts. Each field has a value for each contrast."""

    effect: np.ndarray  # the contrast's squared length
    debiased: np.ndarray  # less the sum of its variances
    low: np.ndarray  # of the debiased effect's 95% interval
    high: np.ndarray


class _Clusters(NamedTuple):
    """Some clusters of one size. Their rows are multiplied by the roots of their weights.

    A cluster with more than k uses is reduced to k rows, which have the same X'WX and X'WY.
    """

    labels: np.ndarray
    design: np.ndarray  # (clusters, rows, k)
    residuals: np.ndarray  # (clusters, rows, D)


class Regression:
    """Weighted least squares of vectors on a design, with errors and tests by cluster.

    Args:
        design: X, which is (n, k) and has full rank.
        vectors: Y, which is (n, D).
        clusters: A whole number for each use.
    """

    def __init__(self, design: np.ndarray, vectors: np.ndarray, clusters: np.ndarray) -> None:
        self.labels, cluster_of, self.sizes = np.unique(
            clusters, return_inverse=True, return_counts=True
        )
        self.order = np.argsort(cluster_of, kind="stable")  # the uses, cluster by cluster
        self.bounds = np.append(0, self.sizes.cumsum())  # of each cluster in that order
        self.weights = 1 / self.sizes[cluster_of]
        self.vectors = vectors
        # Columns of one size keep the arithmetic exact. Results are scaled back.
        self.scales = np.sqrt((design**2).mean(0))
        self.design = design / self.scales
        self.n, self.k = design.shape
        self.gram = self.design.T @ (self.design * self.weights[:, None])
        self.inverse = np.linalg.inv(self.gram)
        # The coefficients of the scaled design, as (k, D).
        parts = np.array_split(np.arange(self.n), vectors.size // _CELLS + 1)
        moments = sum((self.design[at].T * self.weights[at]) @ vectors[at] for at in parts)
        self.betas = self.inverse @ moments

    @property
    def coefficients(self) -> np.ndarray:
        """The coefficients as (k, D), in the units of the design that was given."""
        return self.betas / self.scales[:, None]

    def _batch_clusters(self) -> Iterator[_Clusters]:
        """Yield all the clusters, a batch at a time."""
        for size in np.unique(self.sizes):
            members = np.flatnonzero(self.sizes == size)
            step = max(1, _CELLS // (max(size, self.k) * (self.vectors.shape[1] + self.k)))
            for batch in np.split(members, range(step, len(members), step)):
                uses = self.order[self.bounds[batch, None] + np.arange(size)]
                design = self.design[uses] / np.sqrt(size)
                residuals = self.vectors[uses] / np.sqrt(size) - np.tensordot(design, self.betas, 1)
                if size > self.k:
                    basis, design = np.linalg.qr(design)
                    residuals = basis.mT @ residuals
                yield _Clusters(self.labels[batch], design, residuals)

    @cached_property
    def leverages(self) -> np.ndarray:
        """For each cluster, how many coefficients' worth of the fit it decides."""
        of_uses = self.weights * ((self.design @ self.inverse) * self.design).sum(1)
        return np.add.reduceat(of_uses[self.order], self.bounds[:-1])

    def find_lone_cluster(self) -> int | None:
        """Find a cluster that alone decides some coefficient, and return one of its uses.

        The error of such a coefficient cannot be estimated.
        """
        for at in np.flatnonzero(self.leverages > _FULL_LEVERAGE):
            uses = self.order[self.bounds[at] : self.bounds[at + 1]]
            gram = self.design[uses].T @ self.design[uses] / len(uses)
            if np.linalg.eigvals(self.inverse @ gram).real.max() > _FULL_LEVERAGE:
                return int(uses[0])
        return None

    def effects(self, contrasts: np.ndarray | None = None, *, sandwich: bool = False) -> Effects:
        """Measure the squared lengths of some contrasts, which are sums of coefficients.

        The variance that debiasing takes away is a sum over clusters: each one's share of the
        coefficients' error, times what they lose without that cluster. Between groups this is the
        estimator HC2, which is unbiased even for a group of two. The interval is from the
        jackknife over clusters.

        Args:
            contrasts: (contrasts, rows, k). The squared lengths of a contrast's rows are added
                up. By default each coefficient is a contrast.
            sandwich: Where no group is small, take the plain cluster-robust sandwich estimator
                instead, as the R package conText does.
        """
        contrasts = (np.eye(self.k)[:, None] if contrasts is None else contrasts) / self.scales
        owners, places = np.nonzero(contrasts.any(2))
        lines = contrasts[owners, places]  # the rows of all the contrasts: (lines, k)
        add_up = np.eye(len(contrasts))[owners]  # (lines, contrasts)
        estimates = lines @ self.betas  # (lines, D)

        count = len(self.sizes)
        variance = np.zeros(len(contrasts))
        changes = []  # in the debiased effect, when each cluster is left out
        sandwich = sandwich and self.leverages.max() <= _SANDWICH_LEVERAGE
        correction = count / (count - 1) * (self.n - 1) / (self.n - self.k)
        for _, design, residuals in self._batch_clusters():
            # A cluster's part of an estimate's error is a weighted sum of its residuals, and so is
            # what the estimate loses without it. These are the weights: (clusters, rows, lines).
            shares = np.tensordot(design, self.inverse @ lines.T, 1)
            hat = np.tensordot(design, self.inverse, 1) @ design.mT
            lost = np.linalg.solve(np.eye(design.shape[1]) - hat, shares)
            # Inner products of such sums need only those of the residuals.
            products = residuals @ residuals.mT
            paired = correction * shares if sandwich else lost
            variance += (products @ shares * paired).sum((0, 1)) @ add_up
            moved = 2 * np.tensordot(residuals, estimates.T, 1) - products @ (lost + shares)
            changes.append((moved * lost).sum(1) @ add_up)
        effect = (estimates**2).sum(1) @ add_up
        margin = stats.t.ppf(0.975, count - 1) * np.sqrt((count - 1) * np.vstack(changes).var(0))
        debiased = effect - variance
        return Effects(effect, debiased, debiased - margin, debiased + margin)

    def permute(self, terms: list[list[int]], permutations: int, seed: int) -> np.ndarray:
        """Test that some coefficients are all 0, for each of `terms`.

        A term is a list of the design's columns. Returns (terms, 1 + permutations): the statistic
        as observed, and then with the signs of whole clusters' residuals flipped at random. The
        residuals are those of the *null model*, which lacks the term. Each statistic is divided by
        how much of the flipped term that model leaves unexplained (De Santis et al. 2025).
        """
        dim = self.vectors.shape[1]
        columns = [(term, column) for term in terms for column in term]
        contrasts, nulls = zip(*(self._partial_out(*each) for each in columns), strict=True)
        width = dim + self.k  # for each column: its scores, and its overlaps with all columns
        sums = np.zeros((1 + permutations, len(columns) * width), np.float32)
        for labels, design, residuals in self._batch_clusters():
            # This is (clusters, rows, columns).
            partialled = np.tensordot(design, np.transpose(contrasts), 1)
            both = np.concatenate([residuals, design], 2, dtype=np.float32)
            stacked = (partialled.mT.astype(np.float32) @ both).reshape(len(labels), -1)
            step = max(1, _CELLS // permutations)
            for at in range(0, len(labels), step):
                signs = draw_signs(labels[at : at + step], permutations, seed)
                sums += signs @ stacked[at : at + step]
        statistics = np.zeros((len(terms), 1 + permutations))
        owners = [owner for owner, term in enumerate(terms) for _ in term]
        for owner, contrast, null, part in zip(
            owners, contrasts, nulls, np.hsplit(sums.astype(float), len(columns)), strict=True
        ):
            overlaps = part[:, dim:]
            # The null model's residuals are the full model's, plus what the term explains.
            scores = part[:, :dim] + overlaps @ (self.betas - null @ self.gram @ self.betas)
            whole = contrast @ self.gram @ contrast
            unexplained = whole - ((overlaps @ null) * overlaps).sum(1)
            # Where the other covariates take all of the flipped term, only rounding is left.
            statistics[owner] += (scores**2).sum(1) / unexplained.clip(1e-4 * whole)
        return statistics

    def find_least_p(self, term: list[int], permutations: int, seed: int) -> float:
        """Find the p that a difference with no noise would get. Few clusters keep it far from 0."""
        if len(self.labels) >= _ENOUGH_CLUSTERS:
            return 0.0
        clusters = np.repeat(self.labels, self.sizes)[self.order.argsort()]
        noiseless = Regression(self.design, self.design[:, term], clusters)
        return float(compute_p_values(noiseless.permute([term], permutations, seed))[0])

    def _partial_out(self, term: list[int], column: int) -> tuple[np.ndarray, np.ndarray]:
        """Take from a column what the covariates outside its term explain.

        Returns the rest as a combination of the k columns, and the inverse of the null model's Gram
        matrix, which is padded to (k, k) with zeros in the term's rows and columns.
        """
        others = np.ix_(*[[at for at in range(self.k) if at not in term]] * 2)
        null = np.zeros_like(self.gram)
        null[others] = np.linalg.inv(self.gram[others])
        return np.eye(self.k)[column] - null @ self.gram[column], null


def draw_signs(labels: np.ndarray, permutations: int, seed: int) -> np.ndarray:
    """Give a row of ones, and then random signs of ±1, as (1 + permutations, clusters).

    A cluster's signs depend only on its label and the seed. So it is flipped alike in every word's
    test, and the correction for many tests sees how they go together.
    """
    # Each key gives a cluster 64 random bits.
    keys = np.random.default_rng(seed).integers(2**64, size=permutations // 64 + 1, dtype=np.uint64)
    mixed = hash_array(labels.astype(np.uint64))[:, None] ^ keys
    bits = np.unpackbits(hash_array(mixed.ravel()).view(np.uint8)).reshape(len(labels), -1)
    bits[:, 0] = 0
    return 1 - 2 * bits[:, : 1 + permutations].T.astype(np.float32)


def compute_p_values(statistics: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Give each test's p: the share of its permutations that reach its observed statistic.

    `statistics` is what `Regression.permute` gave. The observed one counts among the permutations,
    so no p is 0. A `reference` takes the place of the permutations.
    """
    reference = statistics if reference is None else reference
    observed = statistics[:, :1]
    return (reference >= observed - _ROUNDING * np.abs(observed)).mean(1)


def correct_p_values(statistics: np.ndarray) -> np.ndarray:
    """Correct p for testing all rows, by the method of Westfall and Young 1993.

    Each row is compared with the largest of all rows in each permutation.
    """
    spread = statistics.std(1, keepdims=True).clip(1e-12)
    standard = (statistics - statistics.mean(1, keepdims=True)) / spread
    corrected = compute_p_values(standard, standard.max(0, keepdims=True))
    # Ties are rounded differently in the two, and a correction must never lower p.
    return np.maximum(corrected, compute_p_values(statistics))
