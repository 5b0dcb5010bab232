"""Parsed sentences, one at a time and as flat arrays."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fsldep.core.files import read_arrays, write_arrays

# `head` is the offset from a token to its head, so any run of whole sentences stands alone.
TOKEN = np.dtype([("word", "<i4"), ("head", "<i2"), ("label", "<u2")])
MAX_SENTENCE_TOKENS = 30_000  # so that any offset fits in 16 bits
PUNCTUATION_LABEL = "punct"
UNPARSED = "_"  # the label of all tokens in sentences that have no parse, as in CoNLL-U


class Sentence(NamedTuple):
    """One parse. `heads[i]` is the index of word i's head; a root is its own head."""

    words: Sequence[str]
    heads: Sequence[int]
    labels: Sequence[str]


def intern(names: Iterable[str], ids: dict[str, int]) -> np.ndarray:
    """Look up the id of each name. A new name is added to `ids`, with the next free id."""
    return np.array([ids.setdefault(name, len(ids)) for name in names], dtype=np.int32)


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join `range(start, start + length)` for each start and length into one array."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Sentences:
    """Many parses in flat arrays.

    Sentence i is `tokens[starts[i]:starts[i + 1]]`. A token's word and label are indices into the
    lists `words` and `labels`.
    """

    tokens: np.ndarray
    starts: np.ndarray
    words: list[str]
    labels: list[str]

    @classmethod
    def pack(cls, sentences: Iterable[Sentence]) -> Self:
        """Put parses into flat arrays. Words and labels are numbered as they first occur."""
        words: list[str] = []
        heads: list[int] = []
        labels: list[str] = []
        ends = [0]
        for sentence in sentences:
            words += sentence.words
            heads += sentence.heads
            labels += sentence.labels
            ends.append(len(words))
        starts = np.array(ends, dtype=np.int64)
        word_ids: dict[str, int] = {}
        label_ids: dict[str, int] = {}
        tokens = np.empty(len(words), TOKEN)
        tokens["word"] = intern(words, word_ids)
        tokens["label"] = intern(labels, label_ids)
        positions = concatenate_ranges(np.zeros_like(starts[1:]), np.diff(starts))
        tokens["head"] = np.array(heads) - positions
        return cls(tokens, starts, list(word_ids), list(label_ids))

    @classmethod
    def join(cls, parts: Iterable["Sentences"]) -> Self:
        """Concatenate several sets of parses, under one numbering of words and labels."""
        word_ids: dict[str, int] = {}
        label_ids: dict[str, int] = {}
        tokens, lengths = [np.empty(0, TOKEN)], [np.zeros(1, np.int64)]
        for part in parts:
            tokens.append(part.renumber(word_ids, label_ids))
            lengths.append(part.lengths)
        starts = np.concatenate(lengths).cumsum()
        return cls(np.concatenate(tokens), starts, list(word_ids), list(label_ids))

    def renumber(self, word_ids: dict[str, int], label_ids: dict[str, int]) -> np.ndarray:
        """Copy the tokens with the given ids. New words and labels are added to those ids."""
        tokens = self.tokens.copy()
        tokens["word"] = intern(self.words, word_ids)[tokens["word"]]
        tokens["label"] = intern(self.labels, label_ids)[tokens["label"]]
        return tokens

    def first(self, count: int) -> Self:
        """Copy the first `count` sentences, and list only the words and labels that they use."""
        tokens = self.tokens[: self.starts[count]].copy()
        words, tokens["word"] = np.unique(tokens["word"], return_inverse=True)
        labels, tokens["label"] = np.unique(tokens["label"], return_inverse=True)
        names = [self.words[word] for word in words], [self.labels[label] for label in labels]
        return type(self)(tokens, self.starts[: count + 1], *names)

    def take(self, indices: np.ndarray) -> Self:
        """Copy the sentences at some indices, and keep the numbering of words and labels."""
        lengths = self.starts[indices + 1] - self.starts[indices]
        tokens = self.tokens[concatenate_ranges(self.starts[indices], lengths)]
        return type(self)(tokens, np.append(0, lengths.cumsum()), self.words, self.labels)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Sentence:
        tokens = self.tokens[self.starts[index] : self.starts[index + 1]]
        return Sentence(
            [self.words[word] for word in tokens["word"]],
            (np.arange(len(tokens)) + tokens["head"]).tolist(),
            [self.labels[label] for label in tokens["label"]],
        )

    def __iter__(self) -> Iterator[Sentence]:
        return (self[index] for index in range(len(self)))

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each sentence."""
        return np.diff(self.starts)

    @property
    def heads(self) -> np.ndarray:
        """Each token's head, as an index into `tokens`."""
        return np.arange(len(self.tokens)) + self.tokens["head"]

    def save(self, path: Path) -> None:
        """Write the parses as one safetensors file."""
        arrays = {name: self.tokens[name] for name in ("word", "head", "label")}
        names = {"words": json.dumps(self.words), "labels": json.dumps(self.labels)}
        write_arrays(path, {**arrays, "starts": self.starts}, names)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file that `save` wrote. A damaged file raises ValueError."""
        arrays, names = read_arrays(path)
        starts = arrays.pop("starts")
        tokens = np.empty(starts[-1], TOKEN)
        for name, values in arrays.items():
            tokens[name] = values
        return cls(tokens, starts, json.loads(names["words"]), json.loads(names["labels"]))


class Paths(NamedTuple):
    """For each token, the path through its tree to the nearest of some source tokens."""

    distance: np.ndarray  # arcs to cross: 0 at a source, -1 where there is no path
    toward: np.ndarray  # the next token on the path
    inverse: np.ndarray  # whether that next token is this one's dependent, not its head


def find_tree_paths(heads: np.ndarray, sources: np.ndarray) -> Paths:
    """Find each token's path to the nearest one marked in `sources`, by breadth-first search."""
    distance = np.where(sources, 0, -1).astype(np.int16)
    toward = np.arange(len(heads), dtype=np.int32)
    inverse = np.zeros(len(heads), bool)
    by_head = np.argsort(heads, kind="stable")  # each token's dependents are a run in this
    counts = np.bincount(heads, minlength=len(heads))
    ends = counts.cumsum()
    frontier = np.flatnonzero(sources)
    step = 0
    while len(frontier):
        # Step down to the frontier's dependents, and then up to its heads, in all trees at once.
        sizes = counts[frontier]
        runs = np.repeat(ends[frontier] - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        dependents = by_head[runs]
        below = np.sort(dependents[distance[dependents] < 0])
        distance[below] = step + 1
        toward[below] = heads[below]
        climbing = frontier[distance[heads[frontier]] < 0]
        above, first = np.unique(heads[climbing], return_index=True)
        distance[above] = step + 1
        toward[above] = climbing[first]
        inverse[above] = True
        frontier = np.concatenate([below, above])
        step += 1
    return Paths(distance, toward, inverse)


def list_directed_labels(labels: Iterable[str]) -> list[str]:
    """Name both directions of each label.

    Label i gives entry 2i, where the context is the target's dependent, and entry 2i + 1, where it
    is the target's head.
    """
    return [name for label in labels for name in (label, f"{label}^-1")]
