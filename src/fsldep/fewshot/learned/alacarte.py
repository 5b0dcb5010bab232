"""A la carte and its two descendants, which map a word's mean context to its vector.

- `ALaCarte` has a linear map (Khodak et al. 2018).
- `NeuralALaCarte` has a hidden layer (Van Hautte et al. 2019).
- `FormContext` also reads the word's spelling (Schick and Schütze 2019).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fsldep.core.settings import Count, Positive
from fsldep.fewshot.base import with_settings
from fsldep.fewshot.learned.method import (
    LearnedMethod,
    Network,
    Schedule,
    ScheduleOrChanges,
    lookup,
    prepend_zero_row,
    sum_weighted_rows,
)
from fsldep.fewshot.learned.spelling import Ngrams, hash_ngrams
from fsldep.fewshot.learned.tokens import Tokens
from fsldep.space import VectorSpace


class MeanContext(Network):
    """Computes v = A u, where u is the mean context vector under the weights s(c) of Eq. 3.

    A sentence's code is its weighted sum of vectors, its total weight, and whether any word is
    known.
    """

    weights: Tensor

    def __init__(self, space: VectorSpace, *, window: int, threshold: float | None) -> None:
        super().__init__(space)
        self.width = 2 * window + 1
        self.frozen("weights", space.vocabulary.subsampling_weights(threshold).astype("float32"))
        self.map: nn.Module = nn.Linear(self.dim, self.dim)

    def encode(self, tokens: Tokens) -> Tensor:
        weights = lookup(prepend_zero_row(self.weights[tokens.rows]), tokens.words)
        vectors = prepend_zero_row(lookup(self.vectors, tokens.rows))
        sums = sum_weighted_rows(vectors, tokens.words, weights[:, None])[:, 0]  # (sentences, dim)
        return torch.cat([sums, weights.sum(1, True), tokens.known.any(1, True)], 1)

    def mean_context(self, sums: Tensor) -> Tensor:
        """Compute u from a sum of codes."""
        return sums[..., :-2] / sums[..., -2:-1].clamp(min=1e-9)

    def decode(self, sums: Tensor, forms: Any) -> Tensor:
        return self.map(self.mean_context(sums)) * (sums[..., -1:] > 0)


@with_settings
class MeanContextMethod(LearnedMethod):
    """What the methods that begin with a mean context share.

    Args:
        window: It reads the 2 * window words that are nearest the target.
        threshold: tau in Eq. 3, which weighs them. None weighs all alike.
    """

    window: Count = 14
    threshold: Positive | None = 8.1e-4

    @property
    def learns_from_parses(self) -> bool:
        has_own_network = type(self).network.__module__ != __name__  # which may read the tree
        return has_own_network or bool(self.schedule.subject_boost or self.schedule.pool_words)


@with_settings
class ALaCarte(MeanContextMethod):
    """A la carte, whose matrix A is a ridge regression of words' vectors on their mean contexts.

    Args:
        ridge: The penalty, as a share of the inputs' mean square.
    """

    kind = "alacarte"

    ridge: Positive = 3.4e-3
    fit: ScheduleOrChanges = Schedule(epochs=1, sentences=16)

    def network(self, space: VectorSpace) -> MeanContext:
        return MeanContext(space, window=self.window, threshold=self.threshold)


@with_settings
class NeuralALaCarte(MeanContextMethod):
    """A la carte with a layer of `hidden` units in place of the matrix."""

    kind = "neural_alacarte"

    hidden: Count = 1000
    fit: ScheduleOrChanges = Schedule(rate=1e-3)

    def network(self, space: VectorSpace) -> MeanContext:
        network = MeanContext(space, window=self.window, threshold=self.threshold)
        dim = network.dim
        network.map = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, self.hidden), nn.ReLU(), nn.Linear(self.hidden, dim)
        )
        return network


class GatedFormContext(MeanContext):
    """Computes v = a A u + (1 - a) f, where f is the embedding of the word's character n-grams.

    The gate is a = sigmoid(w . [A u, f] + b). With no sentence it is 0, and with no known n-gram 1.
    """

    def __init__(
        self, space: VectorSpace, *, ngram_dim: int, window: int, threshold: float | None
    ) -> None:
        super().__init__(space, window=window, threshold=threshold)
        self.ngrams = Ngrams(len(space.words), ngram_dim, self.dim)
        self.gate = nn.Linear(2 * self.dim, 1)

    def calibrate(self, rows: Tensor, words: Sequence[str]) -> None:
        self.ngrams.choose(words)

    def forms(self, words: Sequence[str], reserved: np.ndarray | None = None) -> Tensor:
        return hash_ngrams(words)

    def decode(self, sums: Tensor, forms: Tensor) -> Tensor:
        context = super().decode(sums, forms)
        form, known = self.ngrams(forms)
        form = form[:, None].expand_as(context)
        share = self.gate(torch.cat([context, form], -1)).sigmoid()
        share = share.where(known[:, None, None], 1) * (sums[..., -1:] > 0)
        return share * context + (1 - share) * form


@with_settings
class FormContext(MeanContextMethod):
    """A gate between a la carte and n-gram embeddings, which are `ngram_dim` wide."""

    kind = "form_context"
    spelling = True

    ngram_dim: Count = 100

    def network(self, space: VectorSpace) -> GatedFormContext:
        return GatedFormContext(
            space, ngram_dim=self.ngram_dim, window=self.window, threshold=self.threshold
        )
