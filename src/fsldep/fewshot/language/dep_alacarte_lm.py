"""Dependency a la carte with a language model, after BERTRAM (Schick and Schütze 2020).

As in `learned/dep_alacarte.py`, the constant factors only bring each input feature to a size of
about 1. Stored weights depend on them, and on the layers' attribute names.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize, softplus

from fsldep.core.settings import Count, Fraction, NonNegative, Positive
from fsldep.core.vocabulary import UNKNOWN
from fsldep.errors import FsldepError
from fsldep.fewshot.base import with_settings
from fsldep.fewshot.language.substitutes import LanguageModelMethod
from fsldep.fewshot.learned.dep_alacarte import (
    MASKED_LOGIT,
    SCHEDULE,
    TYPICAL_LOG_COUNT,
    DependencyALaCarte,
    PathPooling,
)
from fsldep.fewshot.learned.method import (
    ScheduleOrChanges,
    TokensWithExtras,
    lookup,
    prepend_zero_row,
    sum_weighted_rows,
)
from fsldep.space import VectorSpace
from fsldep.uses.contexts import Contexts

_SUMS = 2  # weighted sums of the substitutes' vectors
_FEATURES = 32  # the width of the small layers, and of what the gate gets from the model's state
_SUBSTITUTE_FEATURES = 4  # from which a substitute's weights are computed
_GATE_FEATURES = 5  # beside those from the state: two lengths, two cosines and a probability
_SOURCES = 3  # that the gate mixes: the parse, the substitutes and the state
_NO_SUBSTITUTE = -30  # the log probability of padding
# Before anything is learned, a substitute with probability p and count c weighs p^0.6 / c^0.4.
_PROBABILITY_POWER, _COUNT_POWER = 0.6, 0.4


class SlotTensors(NamedTuple):
    """The reader's `SlotSubstitutes`, as tensors for the network."""

    states: Tensor  # (sentences, hidden)
    rows: Tensor  # (sentences, substitutes), or UNKNOWN
    log_probabilities: Tensor


class SlotPooling(PathPooling):
    """Mixes three codes for a sentence: from its parse, its substitutes and the model's state.

    A gate weighs the three by that state, and by how well they agree.
    """

    def __init__(
        self, space: VectorSpace, settings: DependencyALaCarte, hidden: int, state_dropout: float
    ) -> None:
        super().__init__(space, settings)
        dim = self.dim
        self.state_dropout = state_dropout
        self.state_norm = nn.LayerNorm(hidden)
        self.from_state = nn.Linear(hidden, dim + _FEATURES)
        # `odds` gives each substitute a logit in each of the sums.
        self.odds = nn.Sequential(
            nn.Linear(_SUBSTITUTE_FEATURES, _FEATURES), nn.GELU(), nn.Linear(_FEATURES, _SUMS)
        )
        self.from_sums = nn.Linear(_SUMS * dim, dim, bias=False)
        self.gate = nn.Sequential(
            nn.Linear(_FEATURES + _GATE_FEATURES, _FEATURES),
            nn.GELU(),
            nn.Linear(_FEATURES, _SOURCES),
        )

    def encode(self, tokens: Any) -> Tensor:
        if not isinstance(tokens, TokensWithExtras):  # in a fit, outside the pool
            return super().encode(tokens)
        from_parse, weight, usable = super().encode(tokens.tokens).split([self.dim, 1, 1], 1)
        slots: SlotTensors = tokens.extras
        root_dim = math.sqrt(self.dim)
        state = dropout(self.state_norm(slots.states.float()), self.state_dropout, self.training)
        from_state, state_features = self.from_state(state).float().split([self.dim, _FEATURES], 1)
        sums, mass = self._sum_substitutes(slots, normalize(from_parse).detach())
        from_substitutes = root_dim * (
            sums.mean(1) + self.map_scale * self.from_sums(sums.flatten(1))
        )

        log_lengths = [
            (each.norm(dim=1, keepdim=True) / root_dim + 0.01).log()
            for each in (from_parse, from_substitutes)
        ]
        cosines = [
            4 * (normalize(from_substitutes) * normalize(each)).sum(1, True)
            for each in (from_parse, from_state)
        ]
        features = torch.cat([state_features, *log_lengths, *cosines, mass], 1)
        gates = softplus(self.gate(features).float())
        # A sentence with no substitute has its code from the parse alone.
        is_read = (slots.rows[:, :1] != UNKNOWN).float()
        gates = torch.cat([gates[:, :1] * is_read + 1 - is_read, gates[:, 1:] * is_read], 1)
        code = (
            gates[:, :1] * from_parse
            + gates[:, 1:2] * from_substitutes
            + gates[:, 2:] * self.map_scale * from_state
        )
        weight = gates[:, :1] * weight + gates[:, 1:].sum(1, True) / 2
        return torch.cat([code, weight, torch.maximum(usable, is_read)], 1)

    def _sum_substitutes(self, slots: SlotTensors, direction: Tensor) -> tuple[Tensor, Tensor]:
        """Sum the substitutes' vectors under learned weights, as (sentences, _SUMS, dim).

        The weights depend on each one's probability, its frequency, and its cosine to `direction`.
        Also returns half the log of the substitutes' total probability, as a feature for the gate.
        """
        blank = slots.rows.new_full((1,), UNKNOWN)  # so that padding always has the first place
        rows, places = torch.cat([blank, slots.rows.flatten()]).unique(return_inverse=True)
        places = places[1:].view_as(slots.rows)
        known = slots.rows != UNKNOWN
        vectors = prepend_zero_row(normalize(lookup(self.vectors, rows[1:])) - self.centre)
        log_probabilities = slots.log_probabilities.float().where(known, _NO_SUBSTITUTE)
        log_mass = log_probabilities.logsumexp(1, True)
        log_counts = lookup(prepend_zero_row(self.log_counts[rows[1:]] - TYPICAL_LOG_COUNT), places)
        cosines = (direction @ vectors.T).gather(1, places)
        features = torch.broadcast_tensors(
            (log_probabilities - log_mass) / 3 + 2, log_counts / 2, 6 * cosines, log_mass / 2
        )
        learned = self.odds(torch.stack(features, -1)).float()
        prior = _PROBABILITY_POWER * log_probabilities - _COUNT_POWER * log_counts
        logits = (learned + prior[..., None]).where(known[..., None], MASKED_LOGIT)
        return sum_weighted_rows(vectors, places, logits.softmax(1).mT), log_mass / 2


@with_settings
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
        hidden = self.find_reader(space).load_model(self.device).config.hidden_size
        return SlotPooling(space, self, hidden, self.state_dropout)

    def precompute(
        self, space: VectorSpace, contexts: Contexts, reserved: np.ndarray | None
    ) -> SlotTensors:
        reader = self.find_reader(space)
        found = reader.read(space, contexts, self.device, self.substitutes, reserved)
        return SlotTensors(
            *map(torch.from_numpy, (found.states, found.rows.astype(int), found.log_probabilities))
        )
