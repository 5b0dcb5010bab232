"""The Dependency Matrix Additive model (Eq. 10)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fsldep.core.sentence import directed_labels
from fsldep.core.settings import Count, Flag, NonNegative
from fsldep.fewshot.additive import Additive
from fsldep.fewshot.arrays import HostArrays
from fsldep.space import MATRICES, VectorSpace
from fsldep.uses.contexts import Contexts

_ARRIVED = np.iinfo(np.int16).max  # above any arc


def carry_to_target(
    vectors: Any,
    tokens: np.ndarray,
    contexts: Contexts,
    matrices: dict[int, Any],
    arrays: HostArrays,
) -> np.ndarray:
    """Eq. 10: T_d1 ... T_dn v for each token, where d1 .. dn lead from the target to it. The
    products replace the vectors in another order, so this returns each token's row.

    All tokens walk toward their targets together, so T_dn comes first. A label with no matrix
    acts as the identity. Concatenated vectors are multiplied half by half.
    """
    owners, places = np.arange(len(tokens)), tokens
    while True:
        # Those with one label stand together, and those that have arrived stand last.
        arcs = np.where(contexts.tree_distance[places] > 0, contexts.arc[places], _ARRIVED)
        order = np.argsort(arcs, kind="stable")
        if not (walking := np.count_nonzero(arcs != _ARRIVED)):
            return np.argsort(owners)
        owners[: len(order)], before = owners[order], arrays.take(vectors, order)
        vectors[: len(order)] = before
        labels, starts, counts = np.unique(arcs[order], return_index=True, return_counts=True)
        for arc, start, end in zip(labels.tolist(), starts, starts + counts, strict=True):
            if (matrix := matrices.get(arc)) is not None:
                source, out = (x[start:end].reshape(-1, len(matrix)) for x in (before, vectors))
                arrays.multiply(source, matrix.T, out)
        places = contexts.toward[places[order[:walking]]]


@dataclass(kw_only=True, eq=False)
class MatrixAdditive(Additive):
    """The Additive model, with each word multiplied by the matrices on its path to the target.

    Long products grow until they drown the nearest words. Three departures from the paper hold
    them back.

    Args:
        max_path: Words that are more arcs away are left out. None keeps all.
        renormalise: Whether each product gets its vector's length again.
        decay: A word d arcs away weighs 1 / d ** decay.
    """

    name = "dm_additive"
    needs = frozenset({MATRICES})

    max_path: Count | None = 3
    renormalise: Flag = True
    decay: NonNegative = 0.5

    def weights(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        distances = np.arange(contexts.tree_distance.max(initial=0) + 1).clip(1)
        factors = (distances <= (self.max_path or np.inf)) / distances**self.decay
        return super().weights(space, contexts) * factors[contexts.tree_distance.clip(0)]

    def add_up(
        self, space: VectorSpace, contexts: Contexts, weights: np.ndarray, shifts: np.ndarray
    ) -> np.ndarray:
        assert space.matrices is not None
        arrays, sums = self.arrays, np.zeros_like(shifts)
        table, shifts, stored = map(arrays.put, (self.table(space), shifts, space.matrices))
        known = {label: index for index, label in enumerate(directed_labels(space.labels))}
        arcs = enumerate(directed_labels(contexts.labels))
        matrices = {arc: stored[known[label]] for arc, label in arcs if label in known}
        used = np.flatnonzero(weights)
        for start in range(0, len(used), arrays.chunk):
            tokens = used[start : start + arrays.chunk]
            sentences, scales = contexts.sentence[tokens], arrays.put(weights[tokens])
            vectors = arrays.take(table, contexts.words[tokens])
            vectors -= arrays.take(shifts, sentences)
            lengths = arrays.lengths(vectors)
            rows = carry_to_target(vectors, tokens, contexts, matrices, arrays)
            if self.renormalise:
                grown = arrays.take(arrays.lengths(vectors), rows)
                scales = scales * lengths / (grown + (grown == 0))
            sizes = np.bincount(sentences - sentences[0])
            added = arrays.get(arrays.sums(vectors, rows, scales, sizes))
            sums[sentences[0] : sentences[-1] + 1] += added
        return sums
