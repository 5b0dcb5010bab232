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
MAX_SENTENCE_TOKENS = 30_000
PUNCTUATION_LABEL = "punct"


class Sentence(NamedTuple):
    """One parse. `heads[i]` is the index of word i's head; a root is its own head."""

    words: Sequence[str]
    heads: Sequence[int]
    labels: Sequence[str]


def intern(names: Iterable[str], ids: dict[str, int]) -> np.ndarray:
    """The id of each name, adding new names to `ids`."""
    return np.array([ids.setdefault(name, len(ids)) for name in names], dtype=np.int32)


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges start .. start + length - 1, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Sentences:
    """Many parses. Sentence i is `tokens[starts[i]:starts[i + 1]]`; ids index the two lists."""

    tokens: np.ndarray
    starts: np.ndarray
    words: list[str]
    labels: list[str]

    @classmethod
    def pack(cls, sentences: Iterable[Sentence]) -> Self:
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
        tokens["head"] = np.array(heads) - concatenate_ranges(
            np.zeros_like(starts[1:]), np.diff(starts)
        )
        return cls(tokens, starts, list(word_ids), list(label_ids))

    @classmethod
    def join(cls, parts: Iterable["Sentences"]) -> Self:
        word_ids: dict[str, int] = {}
        label_ids: dict[str, int] = {}
        tokens, lengths = [np.empty(0, TOKEN)], [np.zeros(1, np.int64)]
        for part in parts:
            tokens.append(part.renumber(word_ids, label_ids))
            lengths.append(part.lengths)
        starts = np.concatenate(lengths).cumsum()
        return cls(np.concatenate(tokens), starts, list(word_ids), list(label_ids))

    def renumber(self, word_ids: dict[str, int], label_ids: dict[str, int]) -> np.ndarray:
        """The tokens under the given numbering, which grows as needed."""
        tokens = self.tokens.copy()
        tokens["word"] = intern(self.words, word_ids)[tokens["word"]]
        tokens["label"] = intern(self.labels, label_ids)[tokens["label"]]
        return tokens

    def first(self, count: int) -> Self:
        """The first sentences, with only their own words and labels."""
        tokens = self.tokens[: self.starts[count]].copy()
        words, tokens["word"] = np.unique(tokens["word"], return_inverse=True)
        labels, tokens["label"] = np.unique(tokens["label"], return_inverse=True)
        names = [self.words[word] for word in words], [self.labels[label] for label in labels]
        return type(self)(tokens, self.starts[: count + 1], *names)

    def take(self, indices: np.ndarray) -> Self:
        """A copy of these sentences, with the same numbering of words and labels."""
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
        return np.diff(self.starts)

    @property
    def heads(self) -> np.ndarray:
        """Each token's head, as an index into `tokens`."""
        return np.arange(len(self.tokens)) + self.tokens["head"]

    def save(self, path: Path) -> None:
        arrays = {name: self.tokens[name] for name in ("word", "head", "label")}
        names = {"words": json.dumps(self.words), "labels": json.dumps(self.labels)}
        write_arrays(path, {**arrays, "starts": self.starts}, names)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, names = read_arrays(path)
        starts = arrays.pop("starts")
        tokens = np.empty(starts[-1], TOKEN)
        for name, values in arrays.items():
            tokens[name] = values
        return cls(tokens, starts, json.loads(names["words"]), json.loads(names["labels"]))


class Paths(NamedTuple):
    """For each token, the way through its tree to the nearest source token."""

    distance: np.ndarray  # arcs to cross: 0 at a source, -1 where there is no way
    toward: np.ndarray  # the next token on the way
    inverse: np.ndarray  # whether that next token is this one's dependent, not its head


def find_tree_paths(heads: np.ndarray, sources: np.ndarray) -> Paths:
    """Breadth-first search from the tokens marked in `sources`, in all trees at once."""
    distance = np.where(sources, 0, -1).astype(np.int16)
    toward = np.arange(len(heads), dtype=np.int32)
    inverse = np.zeros(len(heads), bool)
    frontier, waiting = np.flatnonzero(sources), np.flatnonzero(~sources)
    step = 0
    while len(frontier):
        below = waiting[distance[heads[waiting]] == step]
        distance[below], toward[below] = step + 1, heads[below]
        climbing = frontier[distance[heads[frontier]] < 0]
        above, first = np.unique(heads[climbing], return_index=True)
        distance[above], toward[above], inverse[above] = step + 1, climbing[first], True
        frontier, waiting = np.concatenate([below, above]), waiting[distance[waiting] < 0]
        step += 1
    return Paths(distance, toward, inverse)


def directed_labels(labels: Iterable[str]) -> list[str]:
    """Label i gives 2i (the context is the target's dependent) and 2i + 1 (it is its head)."""
    return [name for label in labels for name in (label, f"{label}^-1")]
