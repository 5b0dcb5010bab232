"""Centre and whiten trained vectors, so that a few directions do not decide every cosine."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fsldep.core.vocabulary import compute_noise_distribution

_CHUNK = 50_000  # vectors in memory at once, as float64
# No axis counts as having less than this share of the mean variance. With fewer words than
# dimensions some axes have none, and would be stretched without limit.
_VARIANCE_FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class Whitening:
    """The map from a vector as it was trained to the vector that a space has: (v - mean) matrix."""

    mean: np.ndarray  # (dim,)
    matrix: np.ndarray  # (dim, dim), symmetric

    @classmethod
    def fit(
        cls,
        vectors: np.ndarray,
        counts: np.ndarray,
        strength: float,
        floor: float = _VARIANCE_FLOOR,
    ) -> Self | None:
        """Take the vectors' mean, and their covariance to the power -strength / 2.

        Each word weighs as in Eq. 5. A strength of 0 only centres, and 1 gives every axis the same
        variance. The total variance stays as it is. All axes with less than `floor` times the mean
        variance are scaled alike. The result is None if the vectors do not vary, or are not finite.
        """
        weights = compute_noise_distribution(counts)
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(vectors), _CHUNK)]
        mean = np.sum([weights[rows] @ vectors[rows] for rows in chunks], axis=0)
        covariance = np.zeros((len(mean), len(mean)))
        for rows in chunks:
            centred = vectors[rows] - mean
            covariance += (centred.T * weights[rows]) @ centred
        if not 0 < covariance.trace() < np.inf:
            return None
        variances, axes = np.linalg.eigh(covariance)
        variances = variances.clip(floor * variances.mean())
        scales = variances ** (-strength / 2)
        scales *= np.sqrt(variances.sum() / (variances * scales**2).sum())
        return cls(mean.astype(np.float32), ((axes * scales) @ axes.T).astype(np.float32))

    @cached_property
    def inverse(self) -> np.ndarray:
        """The inverse of `matrix`."""
        return np.linalg.inv(self.matrix.astype(np.float64)).astype(np.float32)

    @property
    def offset(self) -> np.ndarray:
        """What centring took from each vector, as it lies among the whitened ones."""
        return self.mean @ self.matrix

    def apply(self, trained: np.ndarray) -> np.ndarray:
        """Centre and whiten vectors."""
        return (trained - self.mean) @ self.matrix

    def undo(self, whitened: np.ndarray) -> np.ndarray:
        """Give whitened vectors as they were trained."""
        return whitened @ self.inverse + self.mean

    def widen(self, extra: int) -> "Whitening":
        """Make the map for vectors with `extra` further columns, which it leaves as they are."""
        matrix = np.eye(len(self.mean) + extra, dtype=np.float32)
        matrix[: len(self.mean), : len(self.mean)] = self.matrix
        return Whitening(np.pad(self.mean, (0, extra)), matrix)
