"""The compiled inside of the CPU step: `torch_kernel`'s gradients, worked out by hand."""

from typing import NamedTuple

import numba
import numpy as np
from numpy import float32

from fsldep.kernels.base import EPSILON

# All of fastmath but the promise that there is no NaN: a diverged run must still show as one.
_FLAGS = {"reassoc", "contract", "arcp", "nsz", "afn"}
compiled = numba.njit(nogil=True, cache=True, fastmath=_FLAGS, error_model="numpy")


class Arrays(NamedTuple):
    """A `Table`, with a row for each word or matrix."""

    weight: np.ndarray
    squares: np.ndarray
    rate: float32


@compiled
def train_tiles(
    target_table: Arrays,
    context_table: Arrays,
    matrix_table: Arrays,
    tied: bool,
    targets: np.ndarray,
    contexts: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    labels: np.ndarray,
    noise: np.ndarray,
    tile_size: int,
    negatives: int,
    thread: int,
    threads: int,
) -> float:
    """Train on every `threads`th tile from `thread` on, and return the summed loss."""
    dim, shared = target_table.weight.shape[1], noise.shape[1]
    has_matrices = len(matrix_table.weight) > 0
    context_vectors = context_table.weight

    # Neighbouring triples with one target, such as a window, share a row of these.
    run_of = np.empty(tile_size, np.int32)
    run_targets = np.empty(tile_size, np.int32)
    run_weights = np.empty(tile_size, float32)
    vectors = np.empty((tile_size, dim), float32)
    d_vectors = np.empty_like(vectors)
    queries = np.empty_like(vectors) if has_matrices else vectors
    d_queries = np.empty_like(vectors) if has_matrices else d_vectors
    scores = np.empty((tile_size, shared), float32)
    noise_losses = np.empty_like(scores)

    positive = np.empty(tile_size, float32)
    positive_losses = np.empty_like(positive)
    noise_vectors = np.empty((shared, dim), float32)
    d_noise = np.empty_like(noise_vectors)
    d_matrix = np.empty((dim, dim), float32)

    # The summed gradient of each row that the tile touches. Keys are 2 * row + table.
    capacity = 2 * tile_size + shared
    sums = np.empty((capacity, dim), float32)
    keys = np.empty(capacity, np.int64)
    index = np.empty(4 << int(np.log2(capacity)), np.int32)
    context_side = 0 if tied else 1

    total = 0.0
    for tile in range(thread, len(starts), threads):
        start, size = starts[tile], sizes[tile]
        if size == 0:
            continue
        runs = 0
        for i in range(size):
            target = targets[start + i]
            if i == 0 or target != run_targets[runs - 1]:
                run_targets[runs], run_weights[runs] = target, 0
                _copy(vectors, runs, target_table.weight, target)
                runs += 1
            run_of[i] = runs - 1
            run_weights[runs - 1] += negatives / shared
        for j in range(shared):
            _copy(noise_vectors, j, context_vectors, noise[tile, j])

        if has_matrices:
            np.dot(
                vectors[:runs], matrix_table.weight[labels[tile]].reshape(dim, dim), queries[:runs]
            )
        np.dot(queries[:runs], noise_vectors.T, scores[:runs])
        for i in range(size):
            positive[i] = -_dot(queries, run_of[i], context_vectors, contexts[start + i])

        # Both kinds of score turn into the loss's slope, in place.
        _softplus(scores[:runs].reshape(-1), noise_losses.reshape(-1))
        _softplus(positive[:size], positive_losses)
        for run in range(runs):
            weight, loss = run_weights[run], float32(0)
            for j in range(shared):
                scores[run, j] *= weight
                loss += noise_losses[run, j]
            total += weight * loss

        index[:] = -1
        used = 0
        np.dot(scores[:runs], noise_vectors, d_queries[:runs])
        np.dot(scores[:runs].T, queries[:runs], d_noise)
        for i in range(size):
            total += positive_losses[i]
            context = contexts[start + i]
            _add(d_queries, run_of[i], -positive[i], context_vectors, context)
            slot, used = _slot(2 * context + context_side, index, keys, sums, used)
            _add(sums, slot, -positive[i], queries, run_of[i])
        for j in range(shared):
            slot, used = _slot(2 * noise[tile, j] + context_side, index, keys, sums, used)
            _add(sums, slot, float32(1), d_noise, j)
        if has_matrices:
            matrix = matrix_table.weight[labels[tile]].reshape(dim, dim)
            np.dot(d_queries[:runs], matrix.T, d_vectors[:runs])
            np.dot(vectors[:runs].T, d_queries[:runs], d_matrix)
            _adagrad(matrix_table, labels[tile], d_matrix.reshape(1, -1), 0)
        for run in range(runs):
            slot, used = _slot(2 * run_targets[run], index, keys, sums, used)
            _add(sums, slot, float32(1), d_vectors, run)

        for slot in range(used):
            if keys[slot] & 1:
                _adagrad(context_table, keys[slot] >> 1, sums, slot)
            else:
                _adagrad(target_table, keys[slot] >> 1, sums, slot)
    return total


@compiled
def _softplus(scores: np.ndarray, losses: np.ndarray) -> None:
    """Put log(1 + e^x) in `losses`, and replace x by the derivative, sigmoid(x).

    Series stand in for exp and log, which Numba cannot vectorise. They are good to about 1e-6.
    """
    one = float32(1)
    for i in range(len(scores)):
        x = scores[i]
        y = min(abs(x), float32(24)) * float32(-1 / 16)
        e = one
        for n in range(8, 0, -1):
            e = one + e * y * float32(1 / n)
        for _ in range(4):
            e *= e  # e^-|x|
        z = e / (e + float32(2))
        series = float32(0)
        for n in range(9, 0, -2):
            series = float32(2 / n) + series * z * z
        losses[i] = (x + abs(x)) * float32(0.5) + z * series
        scores[i] = (one if x > 0 else e) / (one + e)


@compiled
def _adagrad(table: Arrays, row: int, sums: np.ndarray, slot: int) -> None:
    weight, squares, rate = table
    if squares.shape[1] == 1:
        squares[row, 0] += _dot(sums, slot, sums, slot) / float32(sums.shape[1])
        _add(weight, row, -rate / (np.sqrt(squares[row, 0]) + float32(EPSILON)), sums, slot)
    else:
        for j in range(sums.shape[1]):
            gradient = sums[slot, j]
            square = squares[row, j] + gradient * gradient
            squares[row, j] = square
            weight[row, j] -= rate * gradient / (np.sqrt(square) + float32(EPSILON))


@compiled
def _slot(
    key: int, index: np.ndarray, keys: np.ndarray, sums: np.ndarray, used: int
) -> tuple[int, int]:
    """Find a key's row of `sums` in an open-addressed hash table, or start one at zero."""
    mask = len(index) - 1
    place = (key * 2654435761 >> 16) & mask
    while index[place] >= 0:
        if keys[index[place]] == key:
            return index[place], used
        place = (place + 1) & mask
    index[place], keys[used] = used, key
    for j in range(sums.shape[1]):
        sums[used, j] = 0
    return used, used + 1


@compiled
def _copy(into: np.ndarray, row: int, source: np.ndarray, source_row: int) -> None:
    for j in range(into.shape[1]):
        into[row, j] = source[source_row, j]


@compiled
def _add(into: np.ndarray, row: int, scale: float32, source: np.ndarray, source_row: int) -> None:
    for j in range(into.shape[1]):
        into[row, j] += scale * source[source_row, j]


@compiled
def _dot(left: np.ndarray, row: int, right: np.ndarray, right_row: int) -> float32:
    total = float32(0)
    for j in range(left.shape[1]):
        total += left[row, j] * right[right_row, j]
    return total
