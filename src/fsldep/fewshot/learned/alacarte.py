"""A la carte (Khodak et al. 2018): a linear map from a word's mean context to its vector."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from fsldep.core.settings import Count, Positive
from fsldep.fewshot.learned.method import LearnedMethod, Schedule, ScheduleOrChanges
from fsldep.fewshot.learned.network import Network, lookup, weighted_sums, with_blank
from fsldep.fewshot.learned.tokens import Tokens
from fsldep.space import VectorSpace


class MeanContext(Network):
    """v = A u, where u is the mean of v_c over all the sentences, weighted by s(c) (Eq. 3)."""

    weights: Tensor

    def __init__(self, space: VectorSpace, *, window: int, threshold: float | None) -> None:
        super().__init__(space)
        self.width = 2 * window + 1
        self.frozen("weights", space.vocabulary.subsampling_weights(threshold).astype("float32"))
        self.map: nn.Module = nn.Linear(self.dim, self.dim)

    def encode(self, tokens: Tokens) -> Tensor:
        weights = lookup(with_blank(self.weights[tokens.rows]), tokens.words)
        vectors = with_blank(lookup(self.vectors, tokens.rows))
        sums = weighted_sums(vectors, tokens.words, weights[:, None])[:, 0]  # (sentences, dim)
        return torch.cat([sums, weights.sum(1, True), tokens.known.any(1, True)], 1)

    def mean_context(self, sums: Tensor) -> Tensor:
        return sums[..., :-2] / sums[..., -2:-1].clamp(min=1e-9)

    def decode(self, sums: Tensor, forms: Any) -> Tensor:
        return self.map(self.mean_context(sums)) * (sums[..., -1:] > 0)


@dataclass(kw_only=True, eq=False)
class MeanContextMethod(LearnedMethod):
    """What the methods that begin with a mean context share.

    Args:
        window: It reads the 2 * window words that are nearest the target.
        threshold: tau in Eq. 3, which weighs them. None weighs all alike.
    """

    window: Count = 14
    threshold: Positive | None = 8.1e-4


@dataclass(kw_only=True, eq=False)
class ALaCarte(MeanContextMethod):
    """A is the ridge regression of the fitting targets' vectors on their mean contexts.

    `ridge` is the penalty, as a share of the inputs' mean square.
    """

    kind = "alacarte"

    ridge: Positive = 3.4e-3
    fit: ScheduleOrChanges = Schedule(epochs=1, sentences=16)

    def network(self, space: VectorSpace) -> MeanContext:
        return MeanContext(space, window=self.window, threshold=self.threshold)
