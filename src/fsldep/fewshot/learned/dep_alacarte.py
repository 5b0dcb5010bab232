"""Dependency a la carte: the future work that Preda and Emerson 2022 name."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from fsldep.core.settings import Count, Flag, NonNegative, Positive
from fsldep.fewshot.learned.method import LearnedMethod, Schedule, ScheduleOrChanges
from fsldep.fewshot.learned.network import Episodes, Network, lookup, weighted_sums, with_blank
from fsldep.fewshot.learned.reader import PathReader
from fsldep.fewshot.learned.speller import Forms, Speller
from fsldep.fewshot.learned.tokens import Tokens
from fsldep.space import VectorSpace

_ROLES = 2  # weighted sums of the reader's own states, which carry the syntax itself
_MOVED = 0.25  # how far a spelling that is trusted fully has moved a unit vector


class PathPooling(Network):
    """A sentence's code is the sum over heads h and words c of w_h(c) A_h o_c.

    The weights come from the reader. They are not normalised, so an informative sentence outweighs
    an empty one in the sum of codes. o_c is the context vector, or v_c if the space has none: a
    word's vector was trained to have large products with just these.
    """

    values: Tensor
    centre: Tensor
    value_centre: Tensor
    length: Tensor
    mixed_precision = True

    def __init__(self, space: VectorSpace, design: "DependencyALaCarte") -> None:
        super().__init__(space)
        self.parse, self.width, self.map_scale = design.parse, design.width, design.map_scale
        self.temperature, self.closeness = design.temperature, design.closeness
        self.anchor, self.near_rivals = design.anchor, design.near_rivals
        hidden, heads, decoder = design.hidden, design.heads, design.decoder
        dim, contexts = self.dim, space.context_vectors
        self.frozen("values", space.vectors if contexts is None else contexts)
        self.register_buffer("centre", torch.zeros(dim))
        self.register_buffer("value_centre", torch.zeros(dim))
        self.register_buffer("length", torch.ones(()))

        self.reader = PathReader(dim + 2, space.labels, hidden=hidden, layers=design.layers)
        self.weigh = nn.Linear(hidden, heads + _ROLES)
        self.maps = nn.Linear(heads * dim + _ROLES * hidden, dim, bias=False)
        self.refine = nn.Sequential(nn.Linear(dim + 2, decoder), nn.GELU(), nn.Linear(decoder, dim))
        self.speller = Speller(space.vocabulary, dim, wary=design.wary) if design.spelling else None

    def calibrate(self, rows: Tensor, words: Sequence[str]) -> None:
        self.centre.copy_(normalize(self.vectors[rows]).mean(0))
        self.value_centre.copy_(self.values[rows].mean(0))
        self.length.copy_(self.vectors[rows].norm(dim=1).mean())
        if self.speller:
            self.speller.ngrams.choose(words)

    def forms(self, words: Sequence[str], reserved: np.ndarray | None = None) -> Any:
        return self.speller.forms(words, reserved) if self.speller else ()

    def encode(self, tokens: Tokens) -> Tensor:
        values = lookup(self.values, tokens.rows).sub_(self.value_centre)
        lengths = values.norm(dim=1, keepdim=True).clamp_(min=1e-6)
        values *= math.sqrt(self.dim) / lengths
        sizes = [4 * (lengths / self.length).log(), self.log_counts[tokens.rows, None] - 6]
        state = self.reader(tokens, torch.cat([values / 2, *sizes], 1))

        weights = softplus(self.weigh(state).float()).mT / 8  # (sentences, _ROLES + heads, width)
        of_words = weights[:, _ROLES:] * tokens.known[:, None]
        sums = weighted_sums(with_blank(values), tokens.words, of_words)  # (sentences, heads, dim)
        roles = (weights[:, :_ROLES] * tokens.real[:, None]) @ state
        # Each A_h is the identity plus a part that learns slowly.
        mapped = self.maps(torch.cat([sums.flatten(1), roles.flatten(1)], 1))
        code, usable = sums.mean(1) + self.map_scale * mapped, tokens.known.any(1, True)
        return torch.cat([code, of_words.sum(2).mean(1, True), usable], 1) * usable

    def decode(self, sums: Tensor, forms: Any) -> Tensor:
        code, weight, count = sums.split([self.dim, 1, 1], -1)
        direction, root, doubt = normalize(code, dim=-1), math.sqrt(self.dim), 1 / (1 + count)
        agreement = code.norm(dim=-1, keepdim=True) / (root * weight + 1e-6)
        clues = torch.cat([root * direction, 8 * doubt - 2, 4 * (agreement + 1e-3).log() + 2], -1)
        vectors = (direction + self.map_scale * self.refine(clues) / root) * (count > 0)
        if self.speller:
            vectors = self._spelled(self.speller, vectors, doubt, forms)
        return normalize(vectors, dim=-1) * self.length

    def _spelled(self, speller: Speller, context: Tensor, doubt: Tensor, forms: Forms) -> Tensor:
        """With many sentences the speller all but drops the spelling. That finds the word's own
        vector best, but its relatives' vectors are better trained, and agree more with people's
        ratings. So wherever the spelling has moved the vector, an anchor holds on to it."""
        related = normalize(lookup(self.vectors, forms.relatives), dim=-1) - self.centre
        known = forms, related, self.log_counts[forms.relatives]
        both = speller(context, doubt, *known)
        if self.training or not self.anchor:
            return both
        alone = speller(torch.zeros_like(context), torch.ones_like(doubt), *known)
        both, context, alone = (normalize(each, dim=-1) for each in (both, context, alone))
        trust = ((both - context).norm(dim=-1, keepdim=True) / _MOVED).clamp(max=1).square()
        return both + self.anchor * trust * (alone + context / 2)

    def losses(self, inferred: Tensor, episodes: Episodes) -> Tensor:
        """Pick the word out from others by cosine, and come close to it."""
        inferred, rows, others = inferred / self.length, episodes.rows, episodes.negatives
        own = inferred @ normalize(self.vectors[rows])[..., None]  # (words, episodes, 1)
        rivals = inferred @ normalize(self.vectors[others]).T
        rivals = rivals.masked_fill((others == rows[:, None])[:, None], -1e4)
        if self.near_rivals:  # the sentences' own words, which the vector would else be most like
            tokens = getattr(episodes.tokens, "tokens", episodes.tokens)
            words = tokens.words.view(len(rows), -1)
            table = with_blank(normalize(lookup(self.vectors, tokens.rows))).to(rivals.dtype)
            near = inferred @ lookup(table, words).mT + self.temperature * math.log(
                self.near_rivals
            )
            rivals = torch.cat([rivals, near.masked_fill((words == 0)[:, None], -1e4)], -1)
        chances = (torch.cat([own, rivals], -1).float() / self.temperature).log_softmax(-1)
        return self.closeness * (1 - own[..., 0]) - chances[..., 0]


SCHEDULE = Schedule(epochs=4, count_power=0.83, subject_boost=7.8, arc_noise=0.18, word_dropout=0.2)


@dataclass(kw_only=True, eq=False)
class DependencyALaCarte(LearnedMethod):
    """A network that weighs a sentence's words by their places in its parse.

    Args:
        parse: Whether it reads the tree. Otherwise it has only the order of the words.
        spelling: Whether it also reads the target's letters. It then works with no sentence too.
        wary: Whether spelling gets a gate, which learns when the letters say nothing.
        anchor: How much of a trusted spelling is kept, however many sentences there are.
        width: It reads this many words of a sentence, the nearest in the text or in the tree.
        hidden: The size of a word's state.
        layers: The number of graph convolutions.
        heads: The number of weighted sums of a sentence's vectors. Each has its own linear map.
        decoder: The size of the hidden layer that refines the sum over sentences.
        map_scale: How fast those maps and that layer move away from the identity.
        temperature: The temperature of the softmax over cosines in the loss.
        closeness: The weight of 1 - cosine in the loss.
        near_rivals: The weight that each of the sentences' own words has as a negative sample.
    """

    kind = "dep_alacarte"

    parse: Flag = True
    spelling: Flag = False
    wary: Flag = False
    anchor: NonNegative = 0
    width: Count = 28
    hidden: Count = 48
    layers: Count = 1
    heads: Count = 3
    decoder: Count = 512
    map_scale: Positive = 0.1
    temperature: Positive = 0.046
    closeness: NonNegative = 0.17
    near_rivals: NonNegative = 0
    fit: ScheduleOrChanges = SCHEDULE

    def labels(self, space: VectorSpace) -> Collection[str]:
        return self.get_fit(space).labels if self.parse else ()

    def network(self, space: VectorSpace) -> PathPooling:
        return PathPooling(space, self)


@dataclass(kw_only=True, eq=False)
class NoParseALaCarte(DependencyALaCarte):
    """The ablation of `dep_alacarte`: the same network, with no tree to read."""

    name: str = "dep_alacarte_no_parse"
    parse: Flag = False


@dataclass(kw_only=True, eq=False)
class SpellingALaCarte(DependencyALaCarte):
    """`dep_alacarte` with spelling. It has its own name, so that a space can hold both."""

    name: str = "dep_alacarte_spelling"
    spelling: Flag = True
    wary: Flag = True
    anchor: NonNegative = 1
    fit: ScheduleOrChanges = replace(SCHEDULE, renaming=0.2)
