"""The parse network, joined with a language model in the manner of BERTRAM (Schick and Schütze
2020)."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize, softplus

from fsldep.core.settings import Count, Fraction, NonNegative, Positive
from fsldep.core.vocabulary import UNKNOWN
from fsldep.errors import FsldepError
from fsldep.fewshot.language.reader import LanguageModelMethod
from fsldep.fewshot.learned.dep_alacarte import SCHEDULE, DependencyALaCarte, PathPooling
from fsldep.fewshot.learned.method import ScheduleOrChanges
from fsldep.fewshot.learned.network import Annotated, lookup, weighted_sums, with_blank
from fsldep.space import VectorSpace
from fsldep.uses.contexts import Contexts

_SUMS, _CLUES = 2, 32


class Notes(NamedTuple):
    states: Tensor  # (sentences, hidden)
    rows: Tensor  # (sentences, substitutes), or UNKNOWN
    log_probabilities: Tensor


class SlotPooling(PathPooling):
    """To a sentence's code from the parse it adds weighted sums of the substitutes' vectors, and a
    map of the model's state. A gate weighs the three by that state and by how well they agree."""

    def __init__(
        self, space: VectorSpace, design: DependencyALaCarte, hidden: int, state_dropout: float
    ) -> None:
        super().__init__(space, design)
        dim, self.state_dropout = self.dim, state_dropout
        self.state_norm = nn.LayerNorm(hidden)
        self.from_state = nn.Linear(hidden, dim + _CLUES)
        self.odds = nn.Sequential(nn.Linear(4, _CLUES), nn.GELU(), nn.Linear(_CLUES, _SUMS))
        self.from_sums = nn.Linear(_SUMS * dim, dim, bias=False)
        self.gate = nn.Sequential(nn.Linear(_CLUES + 5, _CLUES), nn.GELU(), nn.Linear(_CLUES, 3))

    def encode(self, tokens: Any) -> Tensor:
        if not isinstance(tokens, Annotated):
            return super().encode(tokens)
        code, weight, usable = super().encode(tokens.tokens).split([self.dim, 1, 1], 1)
        notes, root = tokens.notes, math.sqrt(self.dim)
        state = dropout(self.state_norm(notes.states.float()), self.state_dropout, self.training)
        mapped, clues = self.from_state(state).float().split([self.dim, _CLUES], 1)
        sums, mass = self._substitutes(notes, normalize(code).detach())
        guessed = root * (sums.mean(1) + self.map_scale * self.from_sums(sums.flatten(1)))

        sizes = [(each.norm(dim=1, keepdim=True) / root + 0.01).log() for each in (code, guessed)]
        agreements = [4 * (normalize(guessed) * normalize(v)).sum(1, True) for v in (code, mapped)]
        gates = softplus(self.gate(torch.cat([clues, *sizes, *agreements, mass], 1)).float())
        read = (notes.rows[:, :1] != UNKNOWN).float()
        gates = torch.cat([gates[:, :1] * read + 1 - read, gates[:, 1:] * read], 1)
        code = (
            gates[:, :1] * code + gates[:, 1:2] * guessed + gates[:, 2:] * self.map_scale * mapped
        )
        weight = gates[:, :1] * weight + gates[:, 1:].sum(1, True) / 2
        return torch.cat([code, weight, torch.maximum(usable, read)], 1)

    def _substitutes(self, notes: Notes, direction: Tensor) -> tuple[Tensor, Tensor]:
        """(sentences, _SUMS, dim), and the log of the substitutes' total probability."""
        blank = notes.rows.new_full((1,), UNKNOWN)
        rows, places = torch.cat([blank, notes.rows.flatten()]).unique(return_inverse=True)
        places, known = places[1:].view_as(notes.rows), notes.rows != UNKNOWN
        vectors = with_blank(normalize(lookup(self.vectors, rows[1:])) - self.centre)
        chances = notes.log_probabilities.float().where(known, -30)
        mass = chances.logsumexp(1, True)
        counts = lookup(with_blank(self.log_counts[rows[1:]] - 6), places)
        cosines = (direction @ vectors.T).gather(1, places)
        traits = torch.broadcast_tensors(
            (chances - mass) / 3 + 2, counts / 2, 6 * cosines, mass / 2
        )
        odds = (
            self.odds(torch.stack(traits, -1)).float() + (0.6 * chances - 0.4 * counts)[..., None]
        )
        weights = odds.where(known[..., None], -1e4).softmax(1).mT
        return weighted_sums(vectors, places, weights), mass / 2


@dataclass(kw_only=True, eq=False)
class LanguageALaCarte(DependencyALaCarte, LanguageModelMethod):
    """`dep_alacarte` with a language model, which reads only the sentences of the fit's pool.

    Args:
        substitutes: So many of its likeliest words are weighed.
        state_dropout: The share of its state that is hidden in fitting.
    """

    kind = "dep_alacarte_lm"

    substitutes: Count = 100
    state_dropout: Fraction = 0.5
    temperature: Positive = 0.07
    closeness: NonNegative = 0.4
    near_rivals: NonNegative = 0.3
    fit: ScheduleOrChanges = replace(
        SCHEDULE, epochs=2, count_power=0.3, word_dropout=0.05, pool_words=12_000, pool_share=0.35
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.schedule.pool_words:
            raise FsldepError(f"{self.key}.fit.pool_words is 0, so the model would read nothing.")

    def network(self, space: VectorSpace) -> SlotPooling:
        hidden = self.reader.model(self.device).config.hidden_size
        return SlotPooling(space, self, hidden, self.state_dropout)

    def notes(self, space: VectorSpace, contexts: Contexts, reserved: np.ndarray | None) -> Notes:
        found = self.reader.read(space, contexts, self.device, self.substitutes, reserved)
        return Notes(
            *map(torch.from_numpy, (found.states, found.rows.astype(int), found.log_probabilities))
        )
