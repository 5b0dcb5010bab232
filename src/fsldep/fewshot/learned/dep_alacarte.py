"""Dependency a la carte: the future work that Preda and Emerson 2022 name.

`PathReader` gives each word of a sentence a state, from its path to the target in the parse.
`PathPooling` sums the words' vectors, with weights that come from those states.

The layers' attribute names are the names of stored weights. Those were fitted with the constant
factors that bring each input feature to a size of about 1, so neither may change.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu, softplus

from fsldep.core.settings import Count, Flag, NonNegative, Positive
from fsldep.fewshot.base import with_settings
from fsldep.fewshot.learned.method import (
    Episodes,
    LearnedMethod,
    Network,
    Schedule,
    ScheduleOrChanges,
    lookup,
    prepend_zero_row,
    sum_weighted_rows,
)
from fsldep.fewshot.learned.spelling import Forms, Speller
from fsldep.fewshot.learned.tokens import LINKS, PATH_ARCS, REACH, Tokens, count_arc_ids
from fsldep.space import VectorSpace

_COMMON = 2000  # the commonest words get an embedding of their own
_OFFSETS, _DEPTHS = 2 * REACH + 2, REACH + 2  # how many values these fields of `Tokens` take
_SUMMARIES = 2  # of a sentence, which each graph convolution pools by attention
_STATE_SUMS = 2  # weighted sums of the reader's own states, which carry the syntax itself
_WEIGHT_DIVISOR = 8  # so that the weights of a sentence's words start with a sum near 1
_FULL_TRUST = 0.25  # a spelling that moves a unit vector this far is trusted fully
TYPICAL_LOG_COUNT = 6  # of a context word; it is taken away to centre that feature
MASKED_LOGIT = -1e4  # which a softmax turns into 0, and which 16 bits can hold


def _make_embeddings(*shape: int, spread: float) -> nn.Parameter:
    return nn.Parameter(spread * torch.randn(shape))


class PathReader(nn.Module):
    """Gives each word a small state that says what part it plays for the target."""

    def __init__(self, inputs: int, labels: list[str], *, hidden: int, layers: int) -> None:
        super().__init__()
        self.word = nn.Linear(inputs, hidden)
        self.common = _make_embeddings(_COMMON + 1, hidden, spread=0.02)
        self.offsets = _make_embeddings(_OFFSETS, 1, hidden, spread=0.3)
        self.depths = _make_embeddings(_DEPTHS, hidden, spread=0.3)
        self.arcs = _make_embeddings(PATH_ARCS, count_arc_ids(labels), hidden, spread=0.3)
        self.layers = nn.ModuleList(_GraphConvolution(hidden) for _ in range(layers))
        self.norm = nn.LayerNorm(hidden)

    def forward(self, tokens: Tokens, words: Tensor) -> Tensor:
        """Give the states as (sentences, width, hidden). `words` has features for `tokens.rows`."""
        words = self.word(words) + lookup(self.common, tokens.rows.clamp(max=_COMMON))
        places = (self.offsets + self.depths).flatten(0, 1)
        state = lookup(prepend_zero_row(words), tokens.words)
        state = state + lookup(places, (tokens.offsets + REACH) * _DEPTHS + tokens.depths)
        for table, arcs in zip(self.arcs, tokens.arcs.unbind(-1), strict=True):
            state = state + lookup(table, arcs)

        count, width = tokens.real.shape
        links = tokens.links + width * torch.arange(count, device=state.device)[:, None, None]
        for layer in self.layers:
            state = state + layer(state, links, tokens.real)
        return self.norm(state)


class _GraphConvolution(nn.Module):
    """Updates a word's state from the words that it links to, and from its whole sentence."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(hidden)
        self.local = nn.Linear((1 + LINKS) * hidden, 2 * hidden, bias=False)
        self.salience = nn.Linear(hidden, _SUMMARIES)
        self.whole = nn.Linear(_SUMMARIES * hidden, 2 * hidden)  # reads the whole sentence
        self.out = nn.Linear(2 * hidden, hidden)

    def forward(self, state: Tensor, links: Tensor, real: Tensor) -> Tensor:
        state = self.norm(state)
        neighbourhood = torch.cat([state, lookup(state.flatten(0, 1), links).flatten(2)], -1)
        attention = self.salience(state).mT.masked_fill(~real[:, None], MASKED_LOGIT).softmax(-1)
        summaries = (attention @ state).flatten(1)  # (sentences, _SUMMARIES * hidden)
        from_sentence = self.whole(summaries)[:, None]
        return self.out(relu(self.local(neighbourhood) + from_sentence))


class PathPooling(Network):
    """A sentence's code is the sum over heads h and words c of w_h(c) A_h o_c.

    The weights come from the reader. They are not normalised, so an informative sentence outweighs
    an empty one in the sum of codes. o_c is the context vector, or v_c if the space has none: a
    word's vector was trained to have large products with just these.
    """

    values: Tensor  # o_c for each word
    centre: Tensor  # the mean of the fitting targets' unit vectors
    value_centre: Tensor  # the mean of their `values`
    length: Tensor  # the mean length of their vectors
    mixed_precision = True

    def __init__(self, space: VectorSpace, settings: "DependencyALaCarte") -> None:
        super().__init__(space)
        self.map_scale = settings.map_scale
        self.temperature = settings.temperature
        self.closeness = settings.closeness
        self.anchor = settings.anchor
        self.near_rivals = settings.near_rivals
        self.parse = settings.parse
        self.width = settings.width
        dim, hidden, heads = self.dim, settings.hidden, settings.heads
        contexts = space.context_vectors
        self.frozen("values", space.vectors if contexts is None else contexts)
        self.register_buffer("centre", torch.zeros(dim))
        self.register_buffer("value_centre", torch.zeros(dim))
        self.register_buffer("length", torch.ones(()))

        # The reader and `refine` each get two features beside a vector.
        self.reader = PathReader(dim + 2, space.labels, hidden=hidden, layers=settings.layers)
        self.weigh = nn.Linear(hidden, heads + _STATE_SUMS)
        self.maps = nn.Linear(heads * dim + _STATE_SUMS * hidden, dim, bias=False)
        self.refine = nn.Sequential(
            nn.Linear(dim + 2, settings.decoder), nn.GELU(), nn.Linear(settings.decoder, dim)
        )
        self.speller = None
        if settings.spelling:
            self.speller = Speller(
                space.vocabulary, dim, wary=settings.wary, endings=settings.endings
            )

    def calibrate(self, rows: Tensor, words: Sequence[str]) -> None:
        self.centre.copy_(normalize(self.vectors[rows]).mean(0))
        self.value_centre.copy_(self.values[rows].mean(0))
        self.length.copy_(self.vectors[rows].norm(dim=1).mean())
        if self.speller:
            self.speller.ngrams.choose(words)

    def forms(self, words: Sequence[str], reserved: np.ndarray | None = None) -> Any:
        return self.speller.forms(words, reserved) if self.speller else ()

    def encode(self, tokens: Tokens) -> Tensor:
        """Give each sentence's vector, its words' total weight, and whether any word is known."""
        values = lookup(self.values, tokens.rows).sub_(self.value_centre)
        lengths = values.norm(dim=1, keepdim=True).clamp_(min=1e-6)
        values *= math.sqrt(self.dim) / lengths  # so that each element is about 1
        length_feature = 4 * (lengths / self.length).log()  # 0 for a usual length
        count_feature = self.log_counts[tokens.rows, None] - TYPICAL_LOG_COUNT
        state = self.reader(tokens, torch.cat([values / 2, length_feature, count_feature], 1))

        # The weights are (sentences, _STATE_SUMS + heads, width), and `sums` has one for each head.
        weights = softplus(self.weigh(state).float()).mT / _WEIGHT_DIVISOR
        word_weights = weights[:, _STATE_SUMS:] * tokens.known[:, None]
        sums = sum_weighted_rows(prepend_zero_row(values), tokens.words, word_weights)
        state_sums = (weights[:, :_STATE_SUMS] * tokens.real[:, None]) @ state
        # Each A_h is the identity plus a part that learns slowly.
        mapped = self.maps(torch.cat([sums.flatten(1), state_sums.flatten(1)], 1))
        code = sums.mean(1) + self.map_scale * mapped
        usable = tokens.known.any(1, True)
        return torch.cat([code, word_weights.sum(2).mean(1, True), usable], 1) * usable

    def decode(self, sums: Tensor, forms: Any) -> Tensor:
        """Refine the sum's direction, by the number of sentences and how well their words agree."""
        code, weight, count = sums.split([self.dim, 1, 1], -1)
        root_dim = math.sqrt(self.dim)
        direction = normalize(code, dim=-1)
        uncertainty = 1 / (1 + count)
        agreement = code.norm(dim=-1, keepdim=True) / (root_dim * weight + 1e-6)  # 1 if all alike
        features = [
            root_dim * direction,
            8 * uncertainty - 2,  # 2 for one sentence, and toward -2 for many
            4 * (agreement + 1e-3).log() + 2,  # 2 for words that are all alike, and 0 at 0.6
        ]
        correction = self.map_scale * self.refine(torch.cat(features, -1)) / root_dim
        vectors = (direction + correction) * (count > 0)
        if self.speller:
            vectors = self._add_spelling(self.speller, vectors, uncertainty, forms)
        return normalize(vectors, dim=-1) * self.length

    def _add_spelling(
        self, speller: Speller, context: Tensor, uncertainty: Tensor, forms: Forms
    ) -> Tensor:
        """Combine the vector from the sentences with what the word's spelling says.

        In fitting, the sentences' vectors come first as episodes of their own, and learn from those
        alone. Otherwise they would learn to lean on a spelling, which many names do not have.

        With many sentences the speller all but drops the spelling. That finds the word's own
        vector best, but its relatives' vectors are better trained, and agree more with people's
        ratings. So after fitting, `anchor` adds back a spelling as far as it has moved the vector.
        """
        relatives = normalize(lookup(self.vectors, forms.relatives), dim=-1) - self.centre
        spelling = forms, relatives, self.log_counts[forms.relatives]
        both = speller(context.detach(), uncertainty, *spelling)
        if self.training and context.requires_grad:
            return torch.cat([context, both], 1)
        if self.training or not self.anchor:
            return both
        alone = speller(torch.zeros_like(context), torch.ones_like(uncertainty), *spelling)
        both, context, alone = (normalize(each, dim=-1) for each in (both, context, alone))
        trust = ((both - context).norm(dim=-1, keepdim=True) / _FULL_TRUST).clamp(max=1).square()
        return both + self.anchor * trust * (alone + context / 2)

    def losses(self, inferred: Tensor, episodes: Episodes) -> Tensor:
        """Add a softmax loss over the cosines to the word and its negatives, and 1 - cosine."""
        inferred = inferred / self.length
        rows = episodes.rows
        own = inferred @ normalize(self.vectors[rows])[..., None]  # (words, episodes, 1)
        negatives = inferred @ normalize(self.vectors[episodes.negatives]).T
        is_own = (episodes.negatives == rows[:, None])[:, None]
        negatives = negatives.masked_fill(is_own, MASKED_LOGIT)
        if self.near_rivals:
            context_words = self._score_context_words(inferred, episodes, negatives.dtype)
            negatives = torch.cat([negatives, context_words], -1)
        logits = torch.cat([own, negatives], -1).float() / self.temperature
        log_probabilities = logits.log_softmax(-1)
        return self.closeness * (1 - own[..., 0]) - log_probabilities[..., 0]

    def _score_context_words(
        self, inferred: Tensor, episodes: Episodes, dtype: torch.dtype
    ) -> Tensor:
        """Score the sentences' own words as negatives, since a vector tends to be most like them.

        Each cosine is shifted so that the word has the weight `near_rivals` in the softmax.
        """
        tokens = getattr(episodes.tokens, "tokens", episodes.tokens)  # without any extras
        words = tokens.words.view(len(episodes.rows), -1)
        table = prepend_zero_row(normalize(lookup(self.vectors, tokens.rows))).to(dtype)
        shift = self.temperature * math.log(self.near_rivals)
        scores = inferred @ lookup(table, words).mT + shift
        return scores.masked_fill((words == 0)[:, None], MASKED_LOGIT)


SPELLER_SETTINGS = ("spelling", "wary", "endings", "anchor")  # those that only the speller reads
SCHEDULE = Schedule(epochs=4, count_power=0.83, subject_boost=7.8, arc_noise=0.18, word_dropout=0.2)


@with_settings
class DependencyALaCarte(LearnedMethod):
    """A network that weighs a sentence's words by their places in its parse.

    Args:
        parse: Whether it reads the tree. Otherwise it has only the order of the words.
        spelling: Whether it also reads the target's letters. It then works with no sentence too.
        wary: Whether spelling gets a gate, which learns when the letters say nothing.
        endings: Whether the words that end as the target does are among its relatives.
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
    endings: Flag = False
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


@with_settings
class NoParseALaCarte(DependencyALaCarte):
    """The ablation of `dep_alacarte`: the same network, with no tree to read."""

    name: str = "dep_alacarte_no_parse"
    parse: Flag = False


@with_settings
class SpellingALaCarte(DependencyALaCarte):
    """`dep_alacarte` with spelling. It has its own name, so that a space can hold both."""

    name: str = "dep_alacarte_spelling"
    spelling: Flag = True
    wary: Flag = True
    endings: Flag = True
    anchor: NonNegative = 0.5
    fit: ScheduleOrChanges = replace(SCHEDULE, renaming=0.3)
