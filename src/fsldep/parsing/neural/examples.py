"""A treebank as shuffled batches, for the tagger and for the parser."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fsldep.core.sentence import concatenate_ranges
from fsldep.parsing.neural.lexicon import FIRST
from fsldep.parsing.neural.manifest import ROOT
from fsldep.parsing.neural.model import ParserModel
from fsldep.parsing.neural.parser import tag_ids
from fsldep.parsing.neural.system import CHILDREN, lifted, oracle
from fsldep.parsing.neural.tagger import windows
from fsldep.parsing.neural.treebank import Treebank, renumbered

_CHUNK_TOKENS = 250_000  # that are expanded and shuffled together
_RUN_SENTENCES = 500
OTHER = "dep"  # for an arc that is labelled as a root

Examples = tuple[Tensor, ...]


class TreebankBatches(ABC):
    """Each pass over the batches is a new epoch."""

    def __init__(self, treebank: Treebank, model: ParserModel, batch_size: int, seed: int) -> None:
        self.sentences, self.model, self.batch_size = treebank.sentences, model, batch_size
        self.random = np.random.default_rng(seed)
        self.rows = model.lexicon.encode(self.sentences.words)
        self.words = self.sentences.tokens["word"]
        self.tags = tag_ids(treebank.tag_names, model.tags)[treebank.tags]
        size = FIRST + len(model.lexicon.words)
        self.counts = torch.from_numpy(np.bincount(self.rows[self.words, 0], minlength=size))
        self.counts[:FIRST] = len(self.words)

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def expand(self, tokens: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
        """The examples in some sentences, whose tokens are given end to end."""

    def in_order(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The whole treebank, as arguments for `expand`."""
        for at in range(0, len(self.sentences), _RUN_SENTENCES):
            bounds = self.sentences.starts[at : at + _RUN_SENTENCES + 1]
            yield np.arange(bounds[0], bounds[-1]), bounds - bounds[0]

    def __len__(self) -> int:
        return self._batches

    @cached_property
    def _batches(self) -> int:
        return -(-self.count() // self.batch_size)

    def __iter__(self) -> Iterator[Examples]:
        order, rest = self.random.permutation(len(self.sentences)), None
        chunks = np.array_split(order, min(len(order), 1 + len(self.words) // _CHUNK_TOKENS))
        for chunk in chunks:
            lengths = self.sentences.lengths[chunk]
            tokens = concatenate_ranges(self.sentences.starts[chunk], lengths)
            made = self.expand(tokens, np.append(0, lengths.cumsum()))
            made = tuple(map(np.concatenate, zip(rest, made, strict=True))) if rest else made
            shuffled = self.random.permutation(len(made[0]))
            end = len(shuffled) - (0 if chunk is chunks[-1] else len(shuffled) % self.batch_size)
            for at in range(0, end, self.batch_size):
                chosen = shuffled[at : at + self.batch_size]
                yield tuple(torch.from_numpy(array[chosen]).long() for array in made)
            rest = tuple(array[shuffled[end:]] for array in made)


class Windows(TreebankBatches):
    def count(self) -> int:
        return len(self.words)

    def expand(self, tokens: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
        around = windows(self.words[tokens], starts, self.model.tagger.window, len(self.rows) - 1)
        return self.rows.astype(np.int32)[around], self.tags[tokens]


class Configurations(TreebankBatches):
    """Those on the way to each tree, once it is projective."""

    def __init__(self, treebank: Treebank, model: ParserModel, batch_size: int, seed: int) -> None:
        super().__init__(treebank, model, batch_size, seed)
        sentences = self.sentences
        self.offsets = lifted(sentences.starts, sentences.heads) - np.arange(len(self.words))
        self.lifted = np.count_nonzero(self.offsets != sentences.tokens["head"])
        names = [OTHER if label == ROOT else label for label in sentences.labels]
        self.labels = renumbered(sentences.tokens["label"], names, model.labels).astype(np.int64)
        self.guessed_tags: list[np.ndarray] = []  # other taggings, to learn from as well

    def count(self) -> int:
        return sum(len(self._moves(*piece)[1]) for piece in self.in_order())

    def expand(self, tokens: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
        seen, moves = self._moves(tokens, starts)
        taggings = np.stack([tags[tokens] for tags in (self.tags, *self.guessed_tags)])
        chosen = np.repeat(
            self.random.integers(len(taggings), size=len(starts) - 1), np.diff(starts)
        )
        tags = np.append(taggings[chosen, np.arange(len(tokens))], len(self.model.tags))
        words = self.rows[np.append(self.words[tokens], -1), 0]
        labels = np.append(self.labels[tokens], len(self.model.labels))
        words, tags, labels = (each.astype(np.int32) for each in (words, tags, labels))
        return words[seen], tags[seen], labels[seen[:, -CHILDREN:]], moves

    def _moves(self, tokens: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
        return oracle(starts, self.offsets[tokens] + np.arange(len(tokens)), self.labels[tokens])
