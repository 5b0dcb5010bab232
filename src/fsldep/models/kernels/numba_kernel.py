"""The training step on the CPU: `torch_kernel`'s gradients, worked out by hand and compiled.

Each tile takes one Adagrad step, on threads that share the tables without locks. A name such as
`d_queries` is the gradient of the loss with respect to `queries`. `bands` says how a dependency
matrix T is stored, as `Tables` explains.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from numpy import float32
from torch import Tensor

from fsldep.models.feed.base import Batch
from fsldep.models.kernels.base import EPSILON, Table, Tables
from fsldep.models.kernels.numba_intrinsics import (
    BLOCK_ROWS,
    WIDEST_BLOCK,
    add_row,
    dot_rows,
    multiply_1,
    multiply_4,
    multiply_16,
    multiply_widest,
    prefetch_row,
    set_row,
)

_SHARES_PER_THREAD = 12  # several, so that a thread that has lost its core holds up no other
_PREFETCH_DISTANCE = 6  # rows between asking for a row and using it
_HASH_FACTOR = 2654435761  # Knuth's multiplicative hash: about 2^32 over the golden ratio

# All of fastmath but the promise that there is no NaN: a diverged run must still show as one.
_FLAGS = {"reassoc", "contract", "arcp", "nsz", "afn"}
compiled: Any = numba.njit(nogil=True, cache=True, fastmath=_FLAGS, error_model="numpy")


@dataclass(frozen=True)
class NumbaKernel:
    """The `Kernel` for the CPU, which deals a batch's tiles out to its threads."""

    threads: int

    def __call__(self, tables: Tables, batch: Batch, negatives: int) -> Tensor:
        arguments = (
            _to_arrays(tables.targets),
            _to_arrays(tables.contexts),
            _to_arrays(tables.matrices),
            tables.tied,
            tables.bands,
            *(ids.int().contiguous().numpy() for ids in batch.tensors()),
            batch.tile_size,
            negatives,
        )
        shares = 1 if self.threads == 1 else _SHARES_PER_THREAD * self.threads
        with ThreadPoolExecutor(self.threads) as pool:
            losses = pool.map(lambda share: train_tiles(*arguments, share, shares), range(shares))
            return torch.tensor(sum(losses))


# Numba's cache on users' disks names the two classes below, and is read even when it is stale.
# If you rename or move either, rename this file too, which gives the cache another name.
class Arrays(NamedTuple):
    """A `Table` as NumPy arrays that share its memory, with a row for each word or matrix."""

    weight: np.ndarray
    accumulator: np.ndarray
    rate: float32


class Sums(NamedTuple):
    """The summed gradient of each row of a table that a tile touches."""

    gradients: np.ndarray
    rows: np.ndarray
    places: np.ndarray  # an open-addressed hash table, from a row to its place in the other two


def _to_arrays(table: Table | None) -> Arrays:
    if table is None:
        return Arrays(np.empty((0, 0), float32), np.empty((0, 0), float32), float32(0))
    weight, accumulator = table.weight.detach().flatten(1), table.accumulator.flatten(1)
    return Arrays(weight.numpy(), accumulator.numpy(), float32(table.rate))


@compiled
def train_tiles(
    target_table: Arrays,
    context_table: Arrays,
    matrix_table: Arrays,
    tied: bool,
    bands: int,
    targets: np.ndarray,
    contexts: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    labels: np.ndarray,
    negative_ids: np.ndarray,
    tile_size: int,
    negatives: int,
    share: int,
    shares: int,
) -> float:
    """Train on every `shares`th tile from `share` on, and return the summed loss.

    The arguments from `targets` to `tile_size` are the fields of a `Batch`.
    """
    target_vectors, context_vectors = target_table.weight, context_table.weight
    dim, shared = target_vectors.shape[1], negative_ids.shape[1]
    has_matrices = len(matrix_table.weight) > 0

    # A run is neighbouring triples with one target, such as a window. They all have the same
    # query and the same scores for the negatives, so a run has one row in these buffers.
    run_of = np.empty(tile_size, np.int32)  # each triple's run
    run_targets = np.empty(tile_size, np.int32)
    run_weights = np.empty(tile_size, float32)  # how much each negative counts for the run
    vectors = np.empty((tile_size, dim), float32)
    d_vectors = np.empty_like(vectors)
    queries = np.empty_like(vectors) if has_matrices else vectors
    d_queries = np.empty_like(vectors) if has_matrices else d_vectors
    negative_scores = np.empty((tile_size, shared), float32)
    negative_losses = np.empty_like(negative_scores)

    positive_scores = np.empty(tile_size, float32)
    positive_losses = np.empty_like(positive_scores)
    negative_vectors = np.empty((shared, dim), float32)
    d_negatives = np.empty_like(negative_vectors)
    negative_columns = np.empty((dim, shared), float32)
    d_matrix = np.empty((bands or dim, dim), float32)
    transposed = np.empty_like(d_matrix)
    matrix = np.empty((1, d_matrix.size), float32)

    capacity = 2 * tile_size + shared  # a tile's targets, contexts and negatives
    sums = Sums(
        np.empty((capacity, dim), float32),
        np.empty(capacity, np.int32),
        np.empty(8 << int(np.log2(capacity)), np.int32),  # a power of two, and mostly empty
    )

    total = 0.0
    for tile in range(share, len(starts), shares):
        start, size, label = starts[tile], sizes[tile], labels[tile]
        if size == 0:
            continue
        tile_contexts = contexts[start : start + size]
        runs = 0
        for i in range(size):
            if i == 0 or targets[start + i] != run_targets[runs - 1]:
                run_targets[runs], run_weights[runs] = targets[start + i], 0
                runs += 1
            run_of[i] = runs - 1
            run_weights[runs - 1] += negatives / shared
        _gather(vectors, target_vectors, run_targets[:runs])
        _gather(negative_vectors, context_vectors, negative_ids[tile])

        # Forward: score the negatives and the true contexts.
        if has_matrices:
            # Work on a copy of the matrix, which no other thread will change.
            set_row(matrix, 0, 1, matrix_table.weight, label)
            _transform(queries, vectors[:runs], matrix.reshape(-1, dim), bands)
        _transpose(negative_columns, negative_vectors)
        _multiply(negative_scores, queries[:runs], negative_columns)
        for i in range(size):
            prefetch_row(context_vectors, tile_contexts[min(i + _PREFETCH_DISTANCE, size - 1)])
            positive_scores[i] = -dot_rows(queries, run_of[i], context_vectors, tile_contexts[i])

        # The loss is softplus of a negative's score, and of minus a true one. From here on,
        # both arrays of scores hold its derivatives.
        _apply_softplus(negative_scores[:runs].reshape(-1), negative_losses.reshape(-1))
        _apply_softplus(positive_scores[:size], positive_losses)
        total += positive_losses[:size].sum()
        for run in range(runs):
            total += run_weights[run] * _sum_row(negative_losses, run)
            set_row(negative_scores, run, run_weights[run], negative_scores, run)

        # Backward: the gradients of the queries, the negatives, the targets and the matrix.
        _multiply(d_queries, negative_scores[:runs], negative_vectors)
        _multiply(d_negatives, negative_scores[:runs].T, queries)
        for i in range(size):
            add_row(d_queries, run_of[i], -positive_scores[i], context_vectors, tile_contexts[i])
        if has_matrices:
            _transpose_stored(transposed, matrix.reshape(-1, dim), bands)
            _transform(d_vectors, d_queries[:runs], transposed, bands)
            _compute_matrix_gradient(d_matrix, vectors[:runs], d_queries, bands)
            _apply_elementwise_adagrad(matrix_table, label, d_matrix.reshape(-1))

        # Update: sum the gradients of each distinct row, and take one step for it.
        used = _add_gradients(sums, 0, tile_contexts, queries, run_of, -positive_scores[:size])
        used = _add_gradients(sums, used, negative_ids[tile], d_negatives, None, None)
        if not tied:
            _apply_adagrad(context_table, sums, used)
            used = 0
        used = _add_gradients(sums, used, run_targets[:runs], d_vectors, None, None)
        _apply_adagrad(target_table, sums, used)
    return total


@compiled
def _add_gradients(
    sums: Sums,
    used: int,
    rows: np.ndarray,
    source: np.ndarray,
    source_rows: np.ndarray | None,
    scales: np.ndarray | None,
) -> int:
    """Add scales[i] * source[source_rows[i]] to the sum for rows[i], and count the sums in use.

    With `used` 0, the sums start afresh. None stands for source row i, or for a scale of 1.
    """
    gradients, sum_rows, places = sums
    mask = len(places) - 1
    if used == 0:
        places[:] = -1
    for i in range(len(rows)):
        source_row = i if source_rows is None else source_rows[i]
        scale = float32(1) if scales is None else scales[i]
        cell = (rows[i] * _HASH_FACTOR >> 16) & mask
        while places[cell] >= 0 and sum_rows[places[cell]] != rows[i]:
            cell = (cell + 1) & mask
        if places[cell] >= 0:
            add_row(gradients, places[cell], scale, source, source_row)
        else:
            set_row(gradients, used, scale, source, source_row)
            places[cell], sum_rows[used] = used, rows[i]
            used += 1
    return used


@compiled
def _apply_adagrad(table: Arrays, sums: Sums, used: int) -> None:
    """Take one step for each of the first `used` rows in `sums`."""
    weight, accumulator, rate = table
    gradients, rows, _ = sums
    if accumulator.shape[1] > 1:
        for i in range(used):
            _apply_elementwise_adagrad(table, rows[i], gradients[i])
        return
    steps = np.empty(used, float32)
    for i in range(used):
        mean_square = dot_rows(gradients, i, gradients, i) / float32(weight.shape[1])
        square = accumulator[rows[i], 0] + mean_square
        accumulator[rows[i], 0] = square
        steps[i] = -rate / (np.sqrt(square) + float32(EPSILON))
    for i in range(used):
        add_row(weight, rows[i], steps[i], gradients, i)


@compiled
def _apply_elementwise_adagrad(table: Arrays, row: int, gradient: np.ndarray) -> None:
    """Take one step for a row that has an accumulator for each element."""
    weight, accumulator, rate = table.weight[row], table.accumulator[row], table.rate
    for j in range(len(gradient)):
        square = accumulator[j] + gradient[j] * gradient[j]
        accumulator[j] = square
        weight[j] -= rate * gradient[j] / (np.sqrt(square) + float32(EPSILON))


@compiled
def _gather(into: np.ndarray, table: np.ndarray, rows: np.ndarray) -> None:
    """Copy table[rows] into the first rows of `into`."""
    for i in range(len(rows)):
        prefetch_row(table, rows[min(i + _PREFETCH_DISTANCE, len(rows) - 1)])
        set_row(into, i, 1, table, rows[i])


@compiled
def _sum_row(matrix: np.ndarray, row: int) -> float32:
    total = float32(0)
    for j in range(matrix.shape[1]):
        total += matrix[row, j]
    return total


@compiled
def _apply_softplus(scores: np.ndarray, losses: np.ndarray) -> None:
    """Put log(1 + e^x) in `losses`, and replace x by the derivative, sigmoid(x).

    Series stand in for exp and log, which Numba cannot vectorise. They are good to about 1e-6.
    """
    one = float32(1)
    for i in range(len(scores)):
        x = scores[i]
        # e^-|x| is the 16th power of a Taylor series at -|x| / 16. Past 24 it is as good as 0.
        y = (abs(x) if abs(x) < float32(24) else float32(24)) * float32(-1 / 16)
        e = one
        for n in range(8, 0, -1):
            e = one + e * y * float32(1 / n)
        for _ in range(4):
            e *= e
        # log(1 + e) = 2 atanh(z), by that function's series.
        z = e / (e + float32(2))
        series = float32(0)
        for n in range(9, 0, -2):
            series = float32(2 / n) + series * z * z
        losses[i] = (x + abs(x)) * float32(0.5) + z * series
        scores[i] = (one if x > 0 else e) / (one + e)


@compiled
def _multiply(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Set out = left @ right. `out` and `right` may have spare rows.

    The columns are covered by the widest blocks that fit, and then by narrower ones. For a power
    of two n, `width & -n` is the width rounded down to a multiple of n.
    """
    width = right.shape[1]
    # Columns outermost, so that a strip of `right` stays in the first-level cache.
    for column in range(0, width & -WIDEST_BLOCK, WIDEST_BLOCK):
        for row in range(0, len(left), BLOCK_ROWS):
            multiply_widest(out, left, right, row, column)
    for row in range(0, len(left), BLOCK_ROWS):
        for column in range(width & -WIDEST_BLOCK, width & -16, 16):
            multiply_16(out, left, right, row, column)
        for column in range(width & -16, width & -4, 4):
            multiply_4(out, left, right, row, column)
        for column in range(width & -4, width):
            multiply_1(out, left, right, row, column)


@compiled
def _transpose(out: np.ndarray, matrix: np.ndarray) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = matrix[j, i]


@compiled
def _transform(out: np.ndarray, vectors: np.ndarray, matrix: np.ndarray, bands: int) -> None:
    """Set out = vectors @ T."""
    if not bands:
        _multiply(out, vectors, matrix)
        return
    for i in range(len(vectors)):
        for j in range(out.shape[1]):
            out[i, j] = vectors[i, j] * matrix[0, j]
        if bands == 2:
            for j in range(out.shape[1] // 2):
                out[i, 2 * j] += vectors[i, 2 * j + 1] * matrix[1, 2 * j]
                out[i, 2 * j + 1] += vectors[i, 2 * j] * matrix[1, 2 * j + 1]


@compiled
def _transpose_stored(out: np.ndarray, matrix: np.ndarray, bands: int) -> None:
    """Set `out` to the transpose of T, stored in the same form as T."""
    if not bands:
        _transpose(out, matrix)
    for band in range(bands):
        for j in range(out.shape[1]):
            out[band, j] = matrix[band, j ^ band]


@compiled
def _compute_matrix_gradient(
    out: np.ndarray, vectors: np.ndarray, d_queries: np.ndarray, bands: int
) -> None:
    """Set `out` to T's gradient, which is the stored entries of vectors.T @ d_queries."""
    if not bands:
        _multiply(out, vectors.T, d_queries)
        return
    out[:] = 0
    for i in range(len(vectors)):
        for j in range(out.shape[1]):
            out[0, j] += vectors[i, j] * d_queries[i, j]
        if bands == 2:
            for j in range(out.shape[1] // 2):
                out[1, 2 * j] += vectors[i, 2 * j + 1] * d_queries[i, 2 * j]
                out[1, 2 * j + 1] += vectors[i, 2 * j] * d_queries[i, 2 * j + 1]
