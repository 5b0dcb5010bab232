"""The paper's three additive methods, which sum the vectors of a word's context words.

- `Additive` is the baseline of Van Hautte et al. 2019 (Eq. 3 to 7).
- `DependencyAdditive` also weighs each word by its distance from the target in the parse (Eq. 8).
- `MatrixAdditive` multiplies each word by the matrices of the arcs that lead to it (Eq. 10).
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from fsldep.core.sentence import list_directed_labels
from fsldep.core.settings import Auto, Count, Flag, NonNegative, Positive
from fsldep.core.vocabulary import UNKNOWN, compute_noise_distribution
from fsldep.errors import FsldepError
from fsldep.fewshot.arrays import Array, NumpyArrays
from fsldep.fewshot.base import FewShotMethod, with_settings
from fsldep.space import CONTEXT_VECTORS, MATRICES, VectorSpace, unit
from fsldep.space.whitening import Whitening
from fsldep.uses.contexts import NO_SLOT, Contexts

_ARRIVED = np.iinfo(np.int16).max  # marks a token that has reached the target; above any arc
# What a setting of "auto" stands for, by whether the summed vectors are whitened. Both sets were
# chosen on the development splits. A path of 100 arcs is past any real sentence's, and that limit
# only keeps the cost of an endless list from growing with its square.
_AUTO: dict[bool, dict[str, Any]] = {
    False: {"negatives": 0.75, "max_path": 3},
    True: {"negatives": 1, "max_path": 100},
}
_COMMON = 50_000  # the words whose covariance `whiten_sum` takes
_WORDS_PER_DIMENSION = 20  # fewer give too poor an estimate of it for `auto`


def compute_window_weights(distances: np.ndarray, window: int | None) -> np.ndarray:
    """Eq. 4: r = max(0, (n - m + 1) / n). It is 1 with no window, or with no slot."""
    if window is None:
        return np.ones(len(distances))
    return np.where(distances == NO_SLOT, 1, np.maximum(0, (window - distances + 1) / window))


def compute_noise_means(table: np.ndarray, counts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Eq. 7: compute the sum of n(w) v_w for each of some distinct targets, as (targets, width).

    A target counts as outside the vocabulary. Its term is never added, rather than taken away
    again, so that not even a rounding error depends on its stored vector.
    """
    probabilities = compute_noise_distribution(counts)
    weights = probabilities.astype(table.dtype)
    target_rows = np.sort(targets[targets != UNKNOWN]).tolist()
    gaps = [slice(a + 1, b) for a, b in pairwise([-1, *target_rows, len(table)])]
    non_targets = np.sum([weights[rows] @ table[rows] for rows in gaps], axis=0, dtype=np.float64)

    # Each target also gets the terms of the targets before it, and of those after it.
    own = np.where(targets == UNKNOWN, 0, probabilities[targets])[:, None]
    terms = np.pad(np.where(own > 0, own * table[targets], 0), [(1, 1), (0, 0)])
    earlier = terms[:-2].cumsum(0)
    later = terms[:1:-1].cumsum(0)[::-1]
    return ((non_targets + earlier + later) / np.where(own < 1, 1 - own, 1)).astype(table.dtype)


def compute_means_of_others(vectors: np.ndarray, own_rows: np.ndarray) -> np.ndarray:
    """For each of `own_rows`, average all the other vectors. For UNKNOWN, none is left out."""
    distinct, index = np.unique(own_rows, return_inverse=True)
    return compute_noise_means(vectors, np.ones(len(vectors)), distinct)[index]


def _compute_sum_whitening(space: VectorSpace, half: int) -> np.ndarray:
    """Compute C^(-1/2), for the unit vectors of the even or of the odd ones of the common words."""
    rows = space.vocabulary.list_commonest_rows()[:_COMMON]
    vectors = unit(space.vectors[rows[rows % 2 == half]])
    whitening = Whitening.fit(vectors, np.ones(len(vectors)), 1) if len(vectors) else None
    return whitening.matrix if whitening else np.eye(vectors.shape[1], dtype=np.float32)


def whiten_sums(space: VectorSpace, sums: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Shrink some sums along the directions that all words share, which say little about any one.

    A target's own vector is not read: one in an even row gets the covariance of the odd rows.
    """
    halves = (targets + 1) % 2  # UNKNOWN gets 0
    whitened = np.empty_like(sums)
    for half in np.unique(halves).tolist():
        if half not in space.sum_whitenings:
            space.sum_whitenings[half] = _compute_sum_whitening(space, half)
        whitened[halves == half] = sums[halves == half] @ space.sum_whitenings[half]
    return whitened


@with_settings
class Additive(FewShotMethod):
    """Eq. 6 and 7: v_t is the sum of s(c) r(c) (v_c - k mean) over the context words c.

    Stop words are left out. The mean is that of the vocabulary, under the noise distribution.
    In a whitened space, the sum is that of the vectors as they were trained, and is then whitened.

    Args:
        threshold: tau in Eq. 3. None weighs all frequencies alike.
        window: n in Eq. 4. None weighs all positions alike.
        negatives: k in Eq. 7. `auto` is 1 for whitened vectors, and 0.75 for others.
        vectors: The table that is summed, and among which the result lies. `both` concatenates
            the target and the context vectors.
        whiten_sum: Whether the sum is multiplied by C^(-1/2), where C is the covariance of the
            common words' unit vectors. `auto` does that for another tool's vectors, whose own table
            must stay as it is, if they have enough words.
        pooling: `mean` divides by the total weight, which changes only the vector's length.
    """

    name = "additive"
    arrays = NumpyArrays()

    threshold: Positive | None = 1e-4
    window: Count | None = None
    negatives: NonNegative | Auto = "auto"
    vectors: Literal["target", "context", "both"] = "target"
    whiten_sum: Flag | Auto = "auto"
    pooling: Literal["sum", "mean"] = "sum"

    def __post_init__(self) -> None:
        self._check_fields()
        if self.vectors != "target":
            self.needs |= {CONTEXT_VECTORS}
            if self.whiten_sum is True:
                raise FsldepError(f"fewshot.{self.name}.whiten_sum needs vectors=target.")

    def to(self, device: object) -> Self:
        from fsldep.fewshot.tensors import TorchArrays  # only now, as it imports PyTorch

        self.arrays = TorchArrays(str(device))
        return super().to(device)

    def table(self, space: VectorSpace) -> np.ndarray:
        if self.vectors == "target":
            return space.vectors
        assert space.context_vectors is not None
        if self.vectors == "context":
            return space.context_vectors
        return np.hstack([space.vectors, space.context_vectors])

    def find_whitening(self, space: VectorSpace) -> Whitening | None:
        """Give the whitening that `table` has had. Context vectors never have any."""
        if not space.whitening or self.vectors == "context":
            return None
        if self.vectors == "both":
            return space.whitening.widen(space.vectors.shape[1])
        return space.whitening

    def choose_settings(self, space: VectorSpace) -> dict[str, Any]:
        words, dim = space.vectors.shape
        is_large = min(words, _COMMON) >= _WORDS_PER_DIMENSION * dim
        is_imported = not space.corpus and not space.whitening and self.vectors == "target"
        chosen = _AUTO[self.find_whitening(space) is not None]
        chosen = chosen | {"whiten_sum": is_imported and is_large}
        return {key: value for key, value in chosen.items() if getattr(self, key, None) == "auto"}

    def read_setting(self, name: str, space: VectorSpace) -> Any:
        """Give a setting's value, or what `auto` stands for in this space."""
        return self.choose_settings(space).get(name, getattr(self, name))

    def weigh_tokens(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        """Eq. 3 and 4: give each token s(c) r(c). Stop words, unknown words and slots get 0."""
        vocabulary = space.vocabulary
        of_word = vocabulary.subsampling_weights(self.threshold) * ~vocabulary.is_stop_word
        of_token = np.append(of_word, 0)[contexts.words]  # UNKNOWN finds the 0
        return of_token * compute_window_weights(contexts.text_distance, self.window)

    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        """Give each sentence's share of Eq. 6, followed by its total weight."""
        weights = self.weigh_tokens(space, contexts).astype(np.float32)
        targets, target_of = np.unique(contexts.targets, return_inverse=True)
        means = compute_noise_means(self.table(space), space.vocabulary.counts, targets)
        negatives = self.read_setting("negatives", space)
        shifts = (negatives * means)[target_of]  # (sentences, width)
        if whitening := self.find_whitening(space):  # whose centring took one mean away already
            shifts += (negatives - 1) * whitening.offset
        totals = np.bincount(contexts.sentence, weights, len(contexts)).astype(np.float32)
        sums = self.sum_sentences(space, contexts, weights, shifts)
        if self.read_setting("whiten_sum", space):
            sums = whiten_sums(space, sums, contexts.targets)
        return np.column_stack([sums, totals])

    def sum_sentences(
        self, space: VectorSpace, contexts: Contexts, weights: np.ndarray, shifts: np.ndarray
    ) -> np.ndarray:
        """Eq. 6 and 7: sum weight * (v_c - shift) over the tokens of each sentence."""
        arrays = self.arrays
        used = np.flatnonzero(weights)
        sizes = np.bincount(contexts.sentence[used], minlength=len(contexts))
        totals = np.bincount(contexts.sentence[used], weights[used], len(contexts))
        table = arrays.put(self.table(space))
        sums = arrays.sum_runs(table, contexts.words[used], arrays.put(weights[used]), sizes)
        total_shifts = arrays.put(totals.astype(np.float32))[:, None] * arrays.put(shifts)
        return arrays.get(sums - total_shifts)

    def decode(self, sums: np.ndarray, words: Sequence[str] = ()) -> np.ndarray:
        vectors, totals = sums[:, :-1], sums[:, -1:]
        return vectors if self.pooling == "sum" else vectors / np.where(totals > 0, totals, 1)


def compute_tree_weights(distances: np.ndarray, floor: float) -> np.ndarray:
    """Eq. 8: w = floor + 1 / d, where the paper's floor is 1. It is 1 where there is no slot."""
    return np.where(distances > 0, floor + 1 / np.maximum(distances, 1), 1)


@with_settings
class DependencyAdditive(Additive):
    """The Additive model, with more weight on words that are near the target in the parse.

    Args:
        floor: The weight in Eq. 8 is floor + 1 / d.
    """

    name = "dep_additive"

    floor: NonNegative = 0.25

    def weigh_tokens(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        tree_weights = compute_tree_weights(contexts.tree_distance, self.floor)
        return super().weigh_tokens(space, contexts) * tree_weights


def carry_to_target(
    vectors: Array,
    tokens: np.ndarray,
    contexts: Contexts,
    matrices: dict[int, Array],
    arrays: NumpyArrays,
) -> np.ndarray:
    """Eq. 10: compute T_d1 ... T_dn v for each token, where d1 ... dn lead from the target to it.

    All tokens walk toward their targets together, so T_dn comes first. A label with no matrix acts
    as the identity. Concatenated vectors are multiplied half by half.

    The products overwrite `vectors`, in another order. The result is each token's row there.
    """
    owners = np.arange(len(tokens))  # for each row of `vectors`, its token's index in `tokens`
    places = tokens  # the token at which each walk stands now
    while True:
        # Sort the rows by their next arc, so that one product serves all those with one label.
        arcs = np.where(contexts.tree_distance[places] > 0, contexts.arc[places], _ARRIVED)
        walking = np.count_nonzero(arcs != _ARRIVED)
        if not walking:
            return np.argsort(owners)
        order = np.argsort(arcs, kind="stable")
        owners[: len(order)] = owners[order]
        before = arrays.take(vectors, order)
        vectors[: len(order)] = before
        labels, starts, counts = np.unique(arcs[order], return_index=True, return_counts=True)
        for arc, start, end in zip(labels.tolist(), starts, starts + counts, strict=True):
            if arc in matrices:
                matrix = matrices[arc]
                out = vectors[start:end].reshape(-1, len(matrix))
                arrays.multiply(before[start:end].reshape(-1, len(matrix)), matrix.T, out)
        places = contexts.toward[places[order[:walking]]]


@with_settings
class MatrixAdditive(Additive):
    """The Additive model, with each word multiplied by the matrices on its path to the target.

    Long products grow until they drown the nearest words. Three departures from the paper hold
    them back.

    Args:
        max_path: Words that are more arcs away are left out. None keeps all. `auto` is 100 for
            whitened vectors, and 3 for others.
        renormalise: Whether each product gets its vector's length again.
        decay: A word d arcs away weighs 1 / d ** decay.
    """

    name = "dm_additive"
    needs = frozenset({MATRICES})

    max_path: Count | Auto | None = "auto"
    renormalise: Flag = True
    decay: NonNegative = 0.5

    def weigh_tokens(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        distances = np.arange(contexts.tree_distance.max(initial=0) + 1).clip(1)
        max_path = self.read_setting("max_path", space) or np.inf
        factors = (distances <= max_path) / distances ** float(self.decay)
        return super().weigh_tokens(space, contexts) * factors[contexts.tree_distance.clip(0)]

    def sum_sentences(
        self, space: VectorSpace, contexts: Contexts, weights: np.ndarray, shifts: np.ndarray
    ) -> np.ndarray:
        """Eq. 10: sum weight * T_d1 ... T_dn (v_c - shift) over the tokens of each sentence."""
        assert space.matrices is not None
        arrays = self.arrays
        sums = np.zeros_like(shifts)
        table, shifts, stored = map(arrays.put, (self.table(space), shifts, space.matrices))
        known = {label: index for index, label in enumerate(list_directed_labels(space.labels))}
        arcs = enumerate(list_directed_labels(contexts.labels))
        matrices = {arc: stored[known[label]] for arc, label in arcs if label in known}
        whitening = self.find_whitening(space)
        used = np.flatnonzero(weights)
        for start in range(0, len(used), arrays.chunk):
            tokens = used[start : start + arrays.chunk]
            sentences = contexts.sentence[tokens]
            scales = arrays.put(weights[tokens])
            vectors = arrays.take(table, contexts.words[tokens])
            vectors -= arrays.take(shifts, sentences)
            if whitening:  # the matrices are for the vectors as they were trained
                vectors = vectors @ arrays.put(whitening.inverse)
            lengths = arrays.measure_lengths(vectors)
            rows = carry_to_target(vectors, tokens, contexts, matrices, arrays)
            if self.renormalise:
                grown = arrays.take(arrays.measure_lengths(vectors), rows)
                scales = scales * lengths / (grown + (grown == 0))
            sizes = np.bincount(sentences - sentences[0])
            added = arrays.get(arrays.sum_runs(vectors, rows, scales, sizes))
            sums[sentences[0] : sentences[-1] + 1] += added
        return sums @ whitening.matrix if whitening else sums
