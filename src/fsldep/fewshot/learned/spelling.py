"""Read a word's meaning from its spelling, in two ways.

One is its character n-grams. The other is its relatives, which `relatives.py` finds.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, gelu, normalize

from fsldep.core.vocabulary import Vocabulary
from fsldep.fewshot.learned.relatives import CACHED_WORDS, TRAIT_VALUES, Relatives, hash_text

_NGRAM_SIZES = (3, 4, 5)
_NGRAM_LETTERS = 40  # of a word; the rest give no n-grams
_MAX_NGRAMS = 50_000
_MIN_WORDS = 3  # a rarer n-gram would only memorise the words that it is in
_NO_HASH = 2**33  # above any real one
_NGRAM_GAIN = 8  # scales a mean of many embeddings, which would otherwise learn too slowly

_HIDDEN, _HEADS, _NGRAM_DIM = 64, 3, 48  # the sizes of the speller's layers
_RELATIVE_FEATURES = 5  # that `Speller._read_relatives` computes for each relative
_TRUST_FEATURES = 10  # that `Speller._measure_trust` gives
_GATES = 3  # for the contexts, the relatives and the n-grams
_TRUST_GAIN = 3  # scales the logits of the trust in a spelling, so that they learn quickly
_MAX_LOGIT = 20  # so that its exponential cannot overflow


@lru_cache(maxsize=CACHED_WORDS)
def _hash_word(word: str) -> np.ndarray:
    """Give the sorted hashes of a word's distinct n-grams. They begin at 1, as 0 is padding."""
    marked = f"<{word[:_NGRAM_LETTERS].lower()}>"
    ngrams = {marked[i : i + n] for n in _NGRAM_SIZES for i in range(len(marked) - n + 1)}
    return np.array(sorted(1 + hash_text(ngram) for ngram in ngrams), np.int64)


def hash_ngrams(words: Sequence[str]) -> Tensor:
    """Give the hashes of some words' n-grams, as (words, n-grams) with 0 for padding."""
    each = [_hash_word(word) for word in words]
    padded = np.zeros((len(words), max([1, *map(len, each)])), np.int64)
    for row, own in zip(padded, each, strict=True):
        row[: len(own)] = own
    return torch.from_numpy(padded)


class Ngrams(nn.Module):
    """Embeds a word as the mean of its character n-grams (Bojanowski et al. 2017)."""

    hashes: Tensor  # sorted; the last is always _NO_HASH

    def __init__(self, word_count: int, rank: int, dim: int) -> None:
        super().__init__()
        self.size = min(_MAX_NGRAMS, 2 * word_count)
        self.register_buffer("hashes", torch.full((self.size + 1,), _NO_HASH))
        self.table = nn.EmbeddingBag(self.size + 1, rank, padding_idx=self.size)
        self.out = nn.Linear(rank, dim, bias=False)
        nn.init.zeros_(self.table.weight)

    def choose(self, words: Sequence[str]) -> None:
        """Give the embeddings to the n-grams that are commonest in these words."""
        hashes, counts = np.unique(np.concatenate([*map(_hash_word, words)]), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: self.size]
        chosen = np.sort(hashes[commonest[counts[commonest] >= _MIN_WORDS]])
        self.hashes[: len(chosen)] = torch.from_numpy(chosen)

    def measure_familiarity(self, hashes: Tensor) -> Tensor:
        """Give the share of each word's n-grams that have an embedding, as (words, 1)."""
        known = self.hashes[torch.searchsorted(self.hashes, hashes)] == hashes
        return known.sum(1, True) / (hashes > 0).sum(1, True).clamp(min=1)

    def forward(self, hashes: Tensor) -> tuple[Tensor, Tensor]:
        """Give each word's embedding, and whether any of its n-grams is known."""
        rows = torch.searchsorted(self.hashes, hashes)
        known = self.hashes[rows] == hashes
        means = self.table(rows.where(known, self.size))
        return self.out(_NGRAM_GAIN * means), known.any(1)


class Forms(NamedTuple):
    """Some words' spellings, as the speller reads them."""

    ngrams: Tensor  # (words, n-grams)
    relatives: Tensor  # (words, relatives) rows; 0 where `related` is false
    related: Tensor  # false where the word has fewer relatives, or one is reserved
    traits: Tensor  # (words, relatives, traits)
    shapes: Tensor  # (words, 3): whether it has a digit, whether it has punctuation, and its length


def _describe_shape(word: str) -> tuple[float, ...]:
    length = min(len(word), 16) / 8  # about 1 for a usual word, and at most 2
    return any(map(str.isdigit, word)), not word.isalnum(), length


class Speller(nn.Module):
    """Improves a vector that was inferred from sentences, by the word's n-grams and relatives.

    A relative counts by how the two words differ and by how well it agrees with the sentences,
    which sets aside false friends. A `wary` speller also learns when to ignore a spelling.
    """

    def __init__(self, vocabulary: Vocabulary, dim: int, *, wary: bool, endings: bool) -> None:
        super().__init__()
        self.index = Relatives(vocabulary, endings=endings)
        self.ngrams = Ngrams(len(vocabulary), _NGRAM_DIM, dim)
        self.traits = nn.EmbeddingBag(TRAIT_VALUES, _HIDDEN, mode="sum")
        nn.init.normal_(self.traits.weight, std=0.05)
        self.agreement = nn.Linear(_RELATIVE_FEATURES, _HIDDEN)
        self.weigh = nn.Sequential(
            nn.Linear(_HIDDEN, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, _HEADS)
        )
        self.maps = nn.Linear((_HEADS - 1) * dim + _HIDDEN, dim)
        self.gates = nn.Linear(_HIDDEN + 1, _GATES)
        self.suspicion = None
        if wary:
            inputs = nn.Linear(_HIDDEN + _TRUST_FEATURES, _HIDDEN)
            self.suspicion = nn.Sequential(inputs, nn.GELU(), nn.Linear(_HIDDEN, _GATES))

    def forms(self, words: Sequence[str], reserved: np.ndarray | None) -> Forms:
        """Look up some words' n-grams and relatives. Rows marked in `reserved` are left out."""
        table = np.stack([self.index.find(word) for word in words]).astype(np.int64)
        rows = table[..., 0]
        related = rows >= 0 if reserved is None else (rows >= 0) & ~reserved[rows]
        shapes = np.array([*map(_describe_shape, words)], np.float32)
        arrays = rows * related, related, table[..., 1:].clip(0), shapes
        return Forms(hash_ngrams(words), *map(torch.from_numpy, arrays))

    def forward(
        self,
        context: Tensor,
        uncertainty: Tensor,
        forms: Forms,
        vectors: Tensor,
        log_counts: Tensor,
    ) -> Tensor:
        """Mix the vectors from the contexts, the relatives and the n-grams, by a gate for each.

        Args:
            context: What the sentences gave, as (words, episodes, dim).
            uncertainty: 1 / (1 + the number of sentences), as (words, episodes, 1).
            forms: The words' spellings.
            vectors: The relatives' centred vectors, as (words, relatives, dim).
            log_counts: Their frequencies, as (words, relatives).
        """
        vectors = normalize(vectors.where(forms.related[..., None], 0), dim=-1)
        context = normalize(context, dim=-1)
        state = self._read_relatives(context, uncertainty, forms, vectors, log_counts)

        # This is a softmax over the relatives and one more choice, which is to take none.
        scores = self.weigh(state).clamp(max=_MAX_LOGIT).exp() * forms.related[:, None, :, None]
        weights = scores / (1 + scores.sum(2, True))  # (words, episodes, relatives, heads)
        pooled = (weights.mT.flatten(1, 2) @ vectors).unflatten(1, (-1, _HEADS))
        summary = (weights[..., :1] * state).sum(2)
        # The first head's sum is used as it is, and the others go through a linear map.
        mapped = self.maps(torch.cat([pooled[:, :, 1:].flatten(2), summary], -1))

        logits = self.gates(torch.cat([summary, uncertainty], -1))
        form, has_ngram = self.ngrams(forms.ngrams)
        if self.suspicion:
            trust = self._measure_trust(
                context, pooled[:, :, 0] + mapped, form[:, None], uncertainty, forms
            )
            logits = logits + _TRUST_GAIN * self.suspicion(torch.cat([summary, trust], -1))
        context_gate, relatives_gate, ngram_gate = logits.sigmoid().split(1, -1)
        spelled = relatives_gate * (pooled[:, :, 0] + mapped) + ngram_gate * form[:, None]
        has_spelling = (has_ngram | forms.related.any(1))[:, None, None]
        # A gate starts near 1/2, so the doubling leaves the contexts' vector whole at first.
        return torch.where(has_spelling, 2 * context_gate * context + spelled, context)

    def _read_relatives(
        self,
        context: Tensor,
        uncertainty: Tensor,
        forms: Forms,
        vectors: Tensor,
        log_counts: Tensor,
    ) -> Tensor:
        """Give each relative a state, as (words, episodes, relatives, hidden).

        It comes from the relative's traits, its frequency, and its cosines to the contexts' vector
        and to the other relatives. The factors bring each feature to a size of about 1.
        """
        to_context = context @ vectors.mT  # (words, episodes, relatives)
        to_others = (vectors @ vectors.mT).sum(-1)[:, None] / 4
        features = [
            4 * to_context,
            4 * to_context * uncertainty,
            uncertainty,
            to_others,
            log_counts[:, None] / 4 - 1,
        ]
        traits = self.traits(forms.traits.flatten(0, 1)).unflatten(0, forms.related.shape)
        agreement = self.agreement(torch.stack(torch.broadcast_tensors(*features), -1))
        return gelu(traits[:, None] + agreement)

    def _measure_trust(
        self, context: Tensor, relatives: Tensor, form: Tensor, uncertainty: Tensor, forms: Forms
    ) -> Tensor:
        """Compute the features that show whether a spelling says anything about the meaning.

        They are the cosines between the vectors from the contexts, the relatives and the n-grams,
        the lengths of the last two, and how ordinary the word looks. The factors bring each feature
        to a size of about 1.
        """
        pairs = [(context, relatives), (context, form), (relatives, form)]
        cosines = [6 * cosine_similarity(*pair, dim=-1)[..., None].detach() for pair in pairs]
        lengths = [2 * each.norm(dim=-1, keepdim=True).detach() for each in (relatives, form)]
        looks = torch.cat([forms.shapes, self.ngrams.measure_familiarity(forms.ngrams)], 1)
        features = [*cosines, *lengths, uncertainty, 2 * looks[:, None]]
        return torch.cat([each.float().expand(*uncertainty.shape[:2], -1) for each in features], -1)
