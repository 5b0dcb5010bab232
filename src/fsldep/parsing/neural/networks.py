"""The tagger's and the parser's networks, and the lexicon of what they have embeddings for.

The names of the networks' attributes are those of the stored weights, and must not change.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from fsldep.parsing.neural.transitions import FEATURE_CHILDREN, FEATURE_TOKENS, HiddenTerms

# The ids of no token, of a word or an affix that the lexicon lacks, and of the first that it lists.
NO_TOKEN_ID, UNKNOWN_ID, FIRST_ID = 0, 1, 2
FREQUENT_WORDS = 3000  # whose terms in the parser's hidden layer are precomputed

_AFFIXES = 8  # that `list_affixes` gives for each word
_SHAPE_LENGTH = 6
_DIGIT = re.compile(r"\d")
_MAX_LEARNED = 50_000  # words, and affixes
_MIN_AFFIX_COUNT = 3
_CACHED_WORDS = 500_000

# The standard deviations of embeddings at the start of training.
_RANDOM_SCALE = 0.1
_AFFIX_SCALE = 0.03
_PRETRAINED_SCALE = 0.15

_PCA_WORDS = 20_000  # the commonest ones, from which the principal components are found
_FEATURES = 2 * FEATURE_TOKENS + FEATURE_CHILDREN  # words, tags and labels
_CPU_CHUNK_TOKENS = 1024  # that are tagged at once, so that their hidden layers stay in the cache
_GPU_CHUNK_TOKENS = 65_536


def to_lexicon_form(word: str) -> str:
    """Put a word in lower case, with 0 for each digit."""
    return _DIGIT.sub("0", word.lower())


def _describe_shape(word: str) -> str:
    """Describe a word's runs of letters and digits: Xx for "Paris", and d.d for "3.14"."""
    if word.isalpha():  # a shortcut for most words
        if word.islower():
            return "x"
        if word[0].isupper() and word[1:].islower():
            return "Xx"
    return "".join(kind for kind, _ in groupby(word, _classify_character))[:_SHAPE_LENGTH]


def _classify_character(character: str) -> str:
    if character.isupper():
        return "X"
    if character.isalpha():
        return "x"
    return "d" if character.isdigit() else character


def list_affixes(word: str) -> list[str]:
    """List a word's suffixes of one to four letters, its prefixes of one to three and its shape."""
    form = to_lexicon_form(word)
    suffixes = ["1>" + form[-1:], "2>" + form[-2:], "3>" + form[-3:], "4>" + form[-4:]]
    prefixes = ["1<" + form[:1], "2<" + form[:2], "3<" + form[:3]]
    return [*suffixes, *prefixes, "=" + _describe_shape(word)]


class Lexicon:
    """The words and affixes that have embeddings.

    The first `learned` words are the treebank's, the most frequent first. Any others have only a
    pretrained vector.
    """

    def __init__(self, words: list[str], learned: int, affixes: list[str]) -> None:
        self.words, self.learned, self.affixes = words, learned, affixes
        self._word_ids = {word: id for id, word in enumerate(words, FIRST_ID)}
        self._affix_ids = {affix: id for id, affix in enumerate(affixes, FIRST_ID)}
        self._cache: dict[str, list[int]] = {}

    @classmethod
    def build(cls, counted: Iterable[tuple[str, int]], pretrained: Iterable[str]) -> Self:
        """Make a lexicon from a treebank's counted words, and the words with pretrained vectors."""
        form_counts, affix_counts = Counter[str](), Counter[str]()
        for word, count in counted:
            form_counts[to_lexicon_form(word)] += count
            affix_counts.update(dict.fromkeys(list_affixes(word), count))
        learned = [word for word, _ in form_counts.most_common(_MAX_LEARNED)]
        words = list(dict.fromkeys([*learned, *map(to_lexicon_form, pretrained)]))
        commonest = affix_counts.most_common(_MAX_LEARNED)
        affixes = [affix for affix, count in commonest if count >= _MIN_AFFIX_COUNT]
        return cls(words, len(learned), affixes)

    def encode(self, words: Sequence[str]) -> np.ndarray:
        """Give each word a row with its id and its affixes' ids. A last row is for no token."""
        if len(self._cache) > _CACHED_WORDS:
            self._cache.clear()
        rows = [self._cache.get(word) or self._encode_word(word) for word in words]
        return np.array([*rows, [NO_TOKEN_ID] * (1 + _AFFIXES)], np.int64)

    def _encode_word(self, word: str) -> list[int]:
        row = [self._word_ids.get(to_lexicon_form(word), UNKNOWN_ID)]
        row += [self._affix_ids.get(affix, UNKNOWN_ID) for affix in list_affixes(word)]
        self._cache[word] = row
        return row


def _make_embedding(rows: int, dim: int, scale: float = _RANDOM_SCALE) -> nn.Embedding:
    return nn.Embedding(rows, dim, _weight=scale * torch.randn(rows, dim))


def project_pretrained(
    lexicon: Lexicon, words: Sequence[str], vectors: np.ndarray, dim: int
) -> Tensor:
    """Reduce pretrained vectors to their first `dim` principal components, at a fixed length.

    The result has a row for each of the lexicon's ids, with zeros where there is no vector.
    """
    ids, rows = np.unique(lexicon.encode(words)[:-1, 0], return_index=True)
    chosen = nn.functional.normalize(torch.from_numpy(vectors[rows]).float())
    common = chosen[np.argsort(rows)[:_PCA_WORDS]]
    axes = torch.linalg.svd(common - common.mean(0), full_matrices=False).Vh[:dim]
    start = torch.zeros(FIRST_ID + len(lexicon.words), dim)
    start[ids, : len(axes)] = nn.functional.normalize((chosen - common.mean(0)) @ axes.T)
    return start * _PRETRAINED_SCALE * dim**0.5


class WordEmbedding(nn.Module):
    """A word's embedding is its fixed pretrained `start`, if there is one, plus a learned change.

    Words that training never saw share one change, and so keep their place among the others.
    """

    def __init__(self, learned: int, dim: int, start: Tensor | None) -> None:
        super().__init__()
        self.start = start  # not a buffer, since the tagger and the parser share it
        scale = _RANDOM_SCALE if start is None else _RANDOM_SCALE / 10  # not to drown the start
        self.change = _make_embedding(FIRST_ID + learned, dim, scale)

    def forward(self, words: Tensor, dropped: Tensor | None = None) -> Tensor:
        """Embed words by their ids. Those marked in `dropped` count as unseen in training."""
        unseen = words >= self.change.num_embeddings
        if dropped is not None:
            unseen = unseen | dropped
        change = self.change(words.masked_fill(unseen, UNKNOWN_ID))
        if self.start is None:
            return change
        self.start = self.start.to(words.device)
        return change + self.start[words]


def make_windows(words: np.ndarray, starts: np.ndarray, reach: int, no_token: int) -> np.ndarray:
    """List each token's own word and then its neighbours', with `no_token` beyond its sentence."""
    offsets = np.array([0, *range(-reach, 0), *range(1, reach + 1)])
    places = np.arange(len(words))[:, None] + offsets  # (tokens, 1 + 2 * reach)
    lengths = np.diff(starts)
    first = np.repeat(starts[:-1], lengths)[:, None]
    end = np.repeat(starts[1:], lengths)[:, None]
    return np.where((first <= places) & (places < end), words.take(places, mode="clip"), no_token)


class Tagger(nn.Module):
    """Scores a word's tags, from its vector and its neighbours', through one hidden layer.

    Args:
        lexicon: The words and affixes that it embeds.
        start: What `project_pretrained` returned, if there are pretrained vectors.
        tags: The number of tags.
        dim: The width of a word's embedding, and of the sum of its affixes'.
        hidden: The width of the hidden layer.
        window: How many neighbours it reads on each side.
        combine: How their vectors are combined: concatenate, sum, average or weighted.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        start: Tensor | None,
        tags: int,
        *,
        dim: int,
        hidden: int,
        window: int,
        combine: str,
    ) -> None:
        super().__init__()
        self.window, self.combine = window, combine
        self.words = WordEmbedding(lexicon.learned, dim, start)
        self.affixes = _make_embedding(FIRST_ID + len(lexicon.affixes), dim, _AFFIX_SCALE)
        if combine == "weighted":
            self.weights = nn.Parameter(torch.ones(2 * window, 1))
        vectors = 1 + (2 * window if combine == "concatenate" else 1)
        self.hidden = nn.Linear(vectors * 2 * dim, hidden)
        self.output = nn.Linear(hidden, tags)

    def embed(self, rows: Tensor, dropped: Tensor | None = None) -> Tensor:
        """Turn each row of `Lexicon.encode` into its word's embedding beside its affixes' sum."""
        affixes = nn.functional.embedding_bag(
            rows[..., 1:].flatten(0, -2), self.affixes.weight, mode="sum"
        )
        words = self.words(rows[..., 0], dropped)
        return torch.cat([words, affixes.view_as(words)], -1)

    def combine_window(self, vectors: Tensor) -> Tensor:
        """Make the hidden layer's input from windows of vectors: (tokens, places, 2 * dim)."""
        if self.combine == "concatenate":
            return vectors.flatten(1)
        focus, context = vectors[:, 0], vectors[:, 1:]
        if self.combine == "weighted":
            context = context * self.weights
        combined = context.mean(1) if self.combine == "average" else context.sum(1)
        return torch.cat([focus, combined], 1)

    def forward(self, rows: Tensor, dropped: Tensor | None = None, dropout: float = 0) -> Tensor:
        """Compute the tags' logits from windows of `Lexicon.encode`'s rows."""
        inputs = nn.functional.dropout(self.combine_window(self.embed(rows, dropped)), dropout)
        return self.output(self.hidden(inputs).relu())

    @torch.no_grad()
    def tag(self, rows: Tensor, windows: Tensor) -> Tensor:
        """Choose the best tag for each window of indices into `rows`, faster than `forward` would.

        Every way to combine is linear. So each distinct word's term in the hidden layer is computed
        once for each place in the window, and a window's terms are added up.
        """
        vectors = self.embed(rows)
        places = windows.shape[1]
        identity = torch.eye(places * vectors.shape[1], device=rows.device)
        weights = self.combine_window(identity.unflatten(1, (places, -1))) @ self.hidden.weight.T
        terms = vectors @ weights.unflatten(0, (places, -1))  # (places, rows, hidden)
        terms = terms.flatten(0, 1)
        indices = windows + len(rows) * torch.arange(places, device=rows.device)
        tags = []
        for chunk in indices.split(_CPU_CHUNK_TOKENS if rows.is_cpu else _GPU_CHUNK_TOKENS):
            hidden = nn.functional.embedding_bag(chunk, terms, mode="sum")
            tags.append(self.output(hidden.add_(self.hidden.bias).relu_()).argmax(1))
        return torch.cat(tags)


class MoveScorer(nn.Module):
    """Scores a configuration's moves (Chen and Manning 2014, section 3.1).

    The hidden layer is h = (W [words; tags; labels] + b)^3, and the scores are linear in h. The
    last tag and the last label are those of no token.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        start: Tensor | None,
        tags: int,
        labels: int,
        *,
        dim: int,
        hidden: int,
    ) -> None:
        super().__init__()
        self.words = WordEmbedding(lexicon.learned, dim, start)
        self.tags = _make_embedding(tags + 1, dim)
        self.labels = _make_embedding(labels + 1, dim)
        self.hidden = nn.Linear(_FEATURES * dim, hidden)
        # The cube is flat near 0, so the weights start three times as large as is usual.
        nn.init.normal_(self.hidden.weight, std=3 / self.hidden.in_features**0.5)
        self.output = nn.Linear(hidden, 1 + 2 * labels)

    def forward(
        self,
        words: Tensor,
        tags: Tensor,
        labels: Tensor,
        dropped: Tensor | None = None,
        dropout: float = 0,
    ) -> Tensor:
        """Compute the moves' logits from the feature tokens' words, tags and labels."""
        inputs = torch.cat([self.words(words, dropped), self.tags(tags), self.labels(labels)], 1)
        cubes = self.hidden(inputs.flatten(1)) ** 3  # (configurations, hidden)
        return self.output(nn.functional.dropout(cubes, dropout))

    @torch.no_grad()
    def precompute(self) -> HiddenTerms:
        """Compute the hidden layer's terms for the frequent words and for all tags and labels."""
        frequent = torch.arange(min(FIRST_ID + FREQUENT_WORDS, self.words.change.num_embeddings))
        embeddings = self.words(frequent), self.tags.weight, self.labels.weight
        by_feature = self.hidden.weight.T.unflatten(0, (_FEATURES, -1)).contiguous()
        weights = by_feature.split([FEATURE_TOKENS, FEATURE_TOKENS, FEATURE_CHILDREN])
        words, tags, labels = (  # each is (values, features, hidden)
            torch.einsum("vd,fdh->vfh", *pair) for pair in zip(embeddings, weights, strict=True)
        )
        no_word, no_tag, no_label = words[NO_TOKEN_ID], tags[-1], labels[-1]
        tensors = {
            "words": words - no_word,
            "tags": tags - no_tag,
            "labels": labels - no_label,
            "word_weights": weights[0],
            "bias": self.hidden.bias + torch.cat([no_word, no_tag, no_label]).sum(0),
            "output": self.output.weight,
            "output_bias": self.output.bias,
        }
        return HiddenTerms(
            **{name: tensor.detach().contiguous().numpy() for name, tensor in tensors.items()}
        )
