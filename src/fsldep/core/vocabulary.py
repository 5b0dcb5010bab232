"""The words that have vectors, and their counts."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fsldep.core.files import make_fingerprint
from fsldep.core.text import fold_text, is_alphabetic, to_nfc
from fsldep.errors import FsldepError

UNKNOWN = -1  # the row of a word that is not in the vocabulary
CAPITALISED_NOUNS = ("de", "lb")  # the languages in which a capital marks a noun, and not a name


def normalise(word: str, lowercase: bool) -> str:
    """Bring a word to the form in which a vocabulary lists it."""
    return to_nfc(fold_text(word).lower()) if lowercase else fold_text(word)


def normalise_without_folding(word: str, lowercase: bool) -> str:
    """Compose a word's accents, but leave its curly apostrophes and ligatures alone."""
    return to_nfc(word.lower() if lowercase else word)


class WordRules(NamedTuple):
    """How a corpus's tokens become the words of a vocabulary."""

    to_key: Callable[[str, bool], str] = normalise  # from a token, and whether to lower its case
    can_hold_out: Callable[[str], bool] = is_alphabetic  # whether a word suits the heldout test
    can_exclude: bool = True  # whether data.exclude_words applies


WORD_RULES = WordRules()


def is_punctuation(word: str) -> bool:
    """Whether a token has no letter and no digit."""
    return not any(map(str.isalnum, word))


def compute_noise_distribution(counts: np.ndarray) -> np.ndarray:
    """Compute n(w) of Eq. 5, the probability that a word is drawn as a negative sample."""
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
        to_key: Callable[[str, bool], str] = normalise,
    ) -> Self:
        """Make a vocabulary from a corpus's tokens and their counts.

        Punctuation is left out, as are words that occur fewer than `min_count` times.
        """
        totals = Counter[str]()
        for word, count in counted:
            key = to_key(word, lowercase)
            if not is_punctuation(key):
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
        """Return the fields as values that JSON can hold."""
        plain = {"counts": self.counts.tolist(), "stop_words": sorted(self.stop_words)}
        return {each.name: getattr(self, each.name) for each in fields(self)} | plain

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        """Make a vocabulary from what `as_json` returned."""
        counts = np.array(values["counts"], np.int64)
        return replace(cls(**values), counts=counts, stop_words=frozenset(values["stop_words"]))

    def with_counts(self, words: Iterable[str], counts: np.ndarray) -> Self:
        """Copy the vocabulary with a corpus's counts. A word that the corpus lacks gets 1."""
        rows = self.ids(words)
        totals = np.bincount(rows[rows != UNKNOWN], counts[rows != UNKNOWN], len(self))
        return replace(self, counts=totals.clip(1).astype(np.int64))

    def __len__(self) -> int:
        return len(self.words)

    def normalise(self, word: str) -> str:
        """Bring a word to the form in which this vocabulary would list it."""
        return normalise(word, self.lowercase)

    def ids(self, words: Iterable[str]) -> np.ndarray:
        """Look up each word's row, as it is written or else normalised. A new word is UNKNOWN."""
        return np.array([self._find_row(word) for word in words], np.int32)

    def _find_row(self, word: str) -> int:
        rows = self._folded_keys
        key = normalise_without_folding(word, self.lowercase)
        if key not in rows:
            key = normalise(word, self.lowercase)
        if key not in rows and self.try_lowercase:
            key = key.lower()
        return rows.get(key, UNKNOWN)

    def list_commonest_rows(self) -> np.ndarray:
        """List all rows, the most frequent first. Equally frequent ones keep their order."""
        return np.argsort(-self.counts, kind="stable")

    def subsampling_weights(self, threshold: float | None) -> np.ndarray:
        """Compute Eq. 3, s(w) = min(1, sqrt(threshold / f(w))), where f is relative frequency."""
        if threshold is None:
            return np.ones(len(self))
        return np.minimum(1, np.sqrt(threshold * self.counts.sum() / self.counts))

    @property
    def fingerprint(self) -> str:
        """A hash of the words in their order."""
        return make_fingerprint("\n".join(self.words))

    @cached_property
    def is_stop_word(self) -> np.ndarray:
        """For each row, whether its word or any of its aliases is a stop word."""
        marked = np.array([*map(self.is_stop, self.words)], bool)
        marked[[self.aliases[word] for word in self._stop_keys & self.aliases.keys()]] = True
        return marked

    def is_stop(self, word: str) -> bool:
        """Whether a word is a stop word, in any letter case."""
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
        """The keys, and their normal forms too where another tool or release stored other ones."""
        keys = self.keys
        folded = {self.normalise(key): keys[key] for key in reversed(keys) if not key.isascii()}
        return keys if folded.keys() <= keys.keys() else folded | keys
