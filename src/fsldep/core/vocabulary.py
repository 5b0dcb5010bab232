"""The words that have vectors, and their counts."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fsldep.core.text import fold_text, to_nfc
from fsldep.errors import FsldepError

UNKNOWN = -1


def normalise(word: str, lowercase: bool) -> str:
    return to_nfc(fold_text(word).lower()) if lowercase else fold_text(word)


def as_written(word: str, lowercase: bool) -> str:
    """The first release's normal form, in which a curly apostrophe is not a straight one."""
    return to_nfc(word.lower() if lowercase else word)


def is_punctuation(word: str) -> bool:
    return not any(map(str.isalnum, word))


def noise_distribution(counts: np.ndarray) -> np.ndarray:
    """Eq. 5: n(w), the distribution of negative samples."""
    weights = counts.astype(np.float64) ** 0.75
    return weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Normalised words, the most frequent first unless another tool set their order."""

    words: list[str]
    counts: np.ndarray
    lowercase: bool
    stop_words: frozenset[str]
    aliases: Mapping[str, int] = field(default_factory=dict)  # further keys for some rows
    try_lowercase: bool = False  # where a word is not found as it is written

    @classmethod
    def build(
        cls,
        counted: Iterable[tuple[str, int]],
        *,
        min_count: int,
        lowercase: bool,
        stop_words: Iterable[str],
        fold: bool = True,
    ) -> Self:
        """Without `fold`, this is the vocabulary that the first release made."""
        totals, form = Counter[str](), normalise if fold else as_written
        for word, count in counted:
            if not is_punctuation(key := form(word, lowercase)):
                totals[key] += count
        kept = sorted((-count, word) for word, count in totals.items() if count >= min_count)
        if not kept:
            raise FsldepError(
                f"The vocabulary is empty: data.min_count is {min_count}, and no word occurs more "
                f"than {max(totals.values(), default=0)} times. Lower it, or use more text."
            )
        counts = np.array([-count for count, _ in kept], dtype=np.int64)
        return cls([word for _, word in kept], counts, lowercase, frozenset(stop_words))

    def as_json(self) -> dict[str, Any]:
        plain = {"counts": self.counts.tolist(), "stop_words": sorted(self.stop_words)}
        return {each.name: getattr(self, each.name) for each in fields(self)} | plain

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        counts, stop_words = np.array(values["counts"], np.int64), frozenset(values["stop_words"])
        return replace(cls(**values), counts=counts, stop_words=stop_words)

    def with_counts(self, words: Iterable[str], counts: np.ndarray) -> Self:
        """With a corpus's counts, and 1 for a word that it lacks. The order stays."""
        rows = self.ids(words)
        totals = np.bincount(rows[rows != UNKNOWN], counts[rows != UNKNOWN], len(self))
        return replace(self, counts=totals.clip(1).astype(np.int64))

    def __len__(self) -> int:
        return len(self.words)

    def normalise(self, word: str) -> str:
        return normalise(word, self.lowercase)

    def ids(self, words: Iterable[str]) -> np.ndarray:
        """The row of each word as it is written, or else after normalisation, or UNKNOWN."""
        keys, lower = self._folded_keys, self.lowercase
        forms = [f if (f := as_written(w, lower)) in keys else normalise(w, lower) for w in words]
        if self.try_lowercase:
            forms = [form if form in keys else form.lower() for form in forms]
        return np.array([keys.get(form, UNKNOWN) for form in forms], np.int32)

    def subsampling_weights(self, threshold: float | None) -> np.ndarray:
        """Eq. 3: s(w) = min(1, sqrt(threshold / f(w))), where f is relative frequency."""
        if threshold is None:
            return np.ones(len(self))
        return np.minimum(1, np.sqrt(threshold * self.counts.sum() / self.counts))

    @property
    def fingerprint(self) -> str:
        """Of the words and their order."""
        return hashlib.sha256("\n".join(self.words).encode()).hexdigest()[:20]

    @cached_property
    def is_stop_word(self) -> np.ndarray:
        """For each row, by its word or by any of its aliases."""
        marked = np.array([*map(self.is_stop, self.words)], bool)
        marked[[self.aliases[word] for word in self._stop_keys & self.aliases.keys()]] = True
        return marked

    def is_stop(self, word: str) -> bool:
        """Whether it is a stop word, in any letter case."""
        return normalise(word, True) in self._stop_keys

    @cached_property
    def _stop_keys(self) -> set[str]:
        return {normalise(word, True) for word in self.stop_words if word == word.lower()}

    @cached_property
    def keys(self) -> dict[str, int]:
        """The row of every word and alias."""
        return {**dict(zip(self.words, range(len(self)), strict=True)), **self.aliases}

    @cached_property
    def _folded_keys(self) -> dict[str, int]:
        """Another tool's keys, or the first release's, may not be in our normal form."""
        keys = self.keys
        more = {self.normalise(key): keys[key] for key in reversed(keys) if not key.isascii()}
        return keys if more.keys() <= keys.keys() else more | keys
