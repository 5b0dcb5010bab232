"""The words that are nearest to a vector."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from fsldep.core.vocabulary import UNKNOWN, Vocabulary, normalise

Neighbours = list[tuple[str, float]]

_CELLS = 30_000_000  # cosines in memory at once
_SAMPLE = 4000  # words, for the mean and the spread


class Nearest(NamedTuple):
    rows: np.ndarray  # the nearest first
    cosines: np.ndarray
    mean: float  # of the cosines to all words
    spread: float


def search(
    table: np.ndarray, lengths: np.ndarray, queries: np.ndarray, own: np.ndarray, count: int
) -> Iterator[Nearest]:
    """For each of some unit vectors. Its `own` row is left out, and decides nothing."""
    step, stride = max(1, _CELLS // len(table)), len(table) // _SAMPLE + 1
    for start in range(0, len(own), step):
        products = queries[start : start + step] @ table.T
        for cosines, row in zip(products, own[start:], strict=False):
            cosines /= lengths
            if row != UNKNOWN:
                cosines[row] = 0
            best = np.sort(np.argpartition(-cosines, min(count, len(cosines) - 1))[: count + 1])
            best = best[np.argsort(-cosines[best], kind="stable")]
            best, sample = best[best != row][:count], cosines[::stride]
            yield Nearest(best, cosines[best], float(sample.mean()), float(sample.std()))


def distinct(
    vocabulary: Vocabulary, found: Nearest, avoided: Collection[str], *, stop_words: bool
) -> Neighbours:
    """Each word once, in its nearest letter case, less the `avoided` ones in any."""
    seen, kept = {normalise(word, True) for word in avoided}, []
    for row, cosine in zip(found.rows.tolist(), found.cosines.tolist(), strict=True):
        key = normalise(word := vocabulary.words[row], True)
        if key not in seen and (stop_words or not vocabulary.is_stop(key)):
            seen.add(key)
            kept.append((word, cosine))
    return kept
