"""The gated Form-Context model (Schick and Schütze 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fsldep.core.settings import Count
from fsldep.fewshot.learned.alacarte import MeanContext, MeanContextMethod
from fsldep.fewshot.learned.ngrams import Ngrams, ngram_hashes
from fsldep.space import VectorSpace


class GatedFormContext(MeanContext):
    """v = a A u + (1 - a) f, where f is the form and a = sigmoid(w . [A u, f] + b).

    With no sentence a is 0, and with no known n-gram it is 1.
    """

    def __init__(self, space: VectorSpace, *, ngram_dim: int, **pooling: Any) -> None:
        super().__init__(space, **pooling)
        self.ngrams = Ngrams(len(space.words), ngram_dim, self.dim)
        self.gate = nn.Linear(2 * self.dim, 1)

    def calibrate(self, rows: Tensor, words: Sequence[str]) -> None:
        self.ngrams.choose(words)

    def forms(self, words: Sequence[str], reserved: np.ndarray | None = None) -> Tensor:
        return ngram_hashes(words)

    def decode(self, sums: Tensor, forms: Tensor) -> Tensor:
        context = super().decode(sums, forms)
        form, known = self.ngrams(forms)
        form = form[:, None].expand_as(context)
        share = self.gate(torch.cat([context, form], -1)).sigmoid()
        share = share.where(known[:, None, None], 1) * (sums[..., -1:] > 0)
        return share * context + (1 - share) * form


@dataclass(kw_only=True, eq=False)
class FormContext(MeanContextMethod):
    """A gate between a la carte and n-gram embeddings, which are `ngram_dim` wide."""

    kind = "form_context"
    spelling = True

    ngram_dim: Count = 100

    def network(self, space: VectorSpace) -> GatedFormContext:
        return GatedFormContext(
            space, ngram_dim=self.ngram_dim, window=self.window, threshold=self.threshold
        )
