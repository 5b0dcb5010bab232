"""The Additive model (Eq. 3 to 7), after Van Hautte et al. 2019."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from fsldep.core.settings import Count, NonNegative, Positive
from fsldep.core.vocabulary import UNKNOWN, noise_distribution
from fsldep.fewshot.arrays import HostArrays
from fsldep.fewshot.base import FewShotMethod
from fsldep.space import CONTEXT_VECTORS, VectorSpace
from fsldep.uses.contexts import NO_SLOT, Contexts


def window_weights(distances: np.ndarray, window: int | None) -> np.ndarray:
    """Eq. 4: r = max(0, (n - m + 1) / n). It is 1 with no window, or with no slot to measure to."""
    if window is None:
        return np.ones(len(distances))
    return np.where(distances == NO_SLOT, 1, np.maximum(0, (window - distances + 1) / window))


def noise_means(table: np.ndarray, counts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Eq. 7's sum of n(w) v_w, for each of some distinct targets: (targets, width).

    A target counts as outside the vocabulary. Its term is never added, rather than taken away
    again, so that not even a rounding error depends on its stored vector.
    """
    chances = noise_distribution(counts)
    own = np.where(targets == UNKNOWN, 0, chances[targets])[:, None]
    cuts, weights = np.sort(targets[targets != UNKNOWN]).tolist(), chances.astype(table.dtype)
    between = [slice(a + 1, b) for a, b in pairwise([-1, *cuts, len(table)])]
    rest = np.sum([weights[rows] @ table[rows] for rows in between], axis=0, dtype=np.float64)
    terms = np.pad(np.where(own > 0, own * table[targets], 0), [(1, 1), (0, 0)])
    earlier, later = terms[:-2].cumsum(0), terms[:1:-1].cumsum(0)[::-1]
    return ((rest + earlier + later) / np.where(own < 1, 1 - own, 1)).astype(table.dtype)


@dataclass(kw_only=True, eq=False)
class Additive(FewShotMethod):
    """v_t = sum over non-stop context words c of s(c) r(c) (v_c - k mean).

    Args:
        threshold: tau in Eq. 3. None weighs all frequencies alike.
        window: n in Eq. 4. None weighs all positions alike.
        negatives: k in Eq. 7.
        vectors: The table that is summed, and among which the result lies. `both` concatenates
            the target and the context vectors.
        pooling: `mean` divides by the total weight, which changes only the vector's length.
    """

    name = "additive"
    arrays = HostArrays()

    threshold: Positive | None = 1e-4
    window: Count | None = None
    negatives: NonNegative = 0.75
    vectors: Literal["target", "context", "both"] = "target"
    pooling: Literal["sum", "mean"] = "sum"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vectors != "target":
            self.needs |= {CONTEXT_VECTORS}

    def to(self, device: object) -> Self:
        self.arrays = import_module("fsldep.fewshot.tensors").Tensors(str(device))
        return super().to(device)

    def table(self, space: VectorSpace) -> np.ndarray:
        if self.vectors == "target":
            return space.vectors
        assert space.context_vectors is not None
        if self.vectors == "context":
            return space.context_vectors
        return np.hstack([space.vectors, space.context_vectors])

    def weights(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        """s(c) r(c) for each token, and 0 for stop words, unknown words and the target."""
        vocabulary = space.vocabulary
        of_word = vocabulary.subsampling_weights(self.threshold) * ~vocabulary.is_stop_word
        of_token = np.append(of_word, 0)[contexts.words]  # UNKNOWN finds the 0
        return of_token * window_weights(contexts.text_distance, self.window)

    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        """Each sentence's share of Eq. 6, followed by its total weight."""
        table = self.table(space)
        weights = self.weights(space, contexts).astype(np.float32)
        targets, target_of = np.unique(contexts.targets, return_inverse=True)
        shifts = (self.negatives * noise_means(table, space.vocabulary.counts, targets))[target_of]
        totals = np.bincount(contexts.sentence, weights, len(contexts)).astype(np.float32)
        return np.column_stack([self.add_up(space, contexts, weights, shifts), totals])

    def add_up(
        self, space: VectorSpace, contexts: Contexts, weights: np.ndarray, shifts: np.ndarray
    ) -> np.ndarray:
        """Eq. 6 and 7: each sentence's sum of weight * (v_c - shift)."""
        used, arrays = np.flatnonzero(weights), self.arrays
        sentences, table = contexts.sentence[used], arrays.put(self.table(space))
        sizes, totals = (np.bincount(sentences, w, len(contexts)) for w in (None, weights[used]))
        sums = arrays.sums(table, contexts.words[used], arrays.put(weights[used]), sizes)
        return arrays.get(
            sums - arrays.put(totals.astype(np.float32))[:, None] * arrays.put(shifts)
        )

    def decode(self, sums: np.ndarray, words: Sequence[str] = ()) -> np.ndarray:
        vectors, totals = sums[:, :-1], sums[:, -1:]
        return vectors if self.pooling == "sum" else vectors / np.where(totals > 0, totals, 1)
