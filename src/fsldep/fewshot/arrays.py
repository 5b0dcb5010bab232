"""The few array operations that are most of the additive methods' work, in NumPy.

`tensors.py` has the same for a PyTorch device. With these, inference needs no PyTorch.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

Array: TypeAlias = Any  # a NumPy array here, and a tensor in the subclass for PyTorch


class NumpyArrays:
    """Computes in main memory. Row numbers are always NumPy arrays, in the subclass too."""

    chunk = 32_768  # context words whose vectors are in memory at once

    def put(self, array: np.ndarray) -> Array:
        """Move an array to where the work is done."""
        return array

    def get(self, array: Array) -> np.ndarray:
        """Bring an array back from there."""
        return array

    def take(self, table: Array, rows: np.ndarray) -> Array:
        return table[rows]

    def measure_lengths(self, vectors: Array) -> Array:
        return np.linalg.norm(vectors, axis=1)

    def multiply(self, left: Array, right: Array, out: Array) -> None:
        np.matmul(left, right, out=out)

    def sum_runs(self, table: Array, rows: np.ndarray, weights: Array, sizes: np.ndarray) -> Array:
        """Sum weights * table[rows] over consecutive runs of the given sizes, as (runs, width)."""
        bounds = np.append(0, sizes.cumsum())
        return csr_array((weights, rows, bounds), shape=(len(sizes), len(table))) @ table
