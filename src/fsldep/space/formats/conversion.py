"""Make a space of another tool's keys and vectors."""

import logging
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Self

import numpy as np
import regex

from fsldep.core.text import is_alphabetic, to_nfc
from fsldep.core.vocabulary import Vocabulary, is_punctuation
from fsldep.errors import FsldepError
from fsldep.parsing.languages import list_stop_words
from fsldep.space import VectorSpace
from fsldep.space.formats.counts import estimate_counts

log = logging.getLogger(__name__)

_CHECKED_KEYS = 100  # at a table's start
_SAMPLED_KEYS = 1000  # from all over it
_FEW_KEYS = 3
# A key that seems to hold a part of its row: a number at either end, or a final colon.
_WITH_NUMBER = regex.compile(r"[\s,;|][-+]?\d*\.\d+[,;]?$|^\d+ \D|\w:$")

# What other tools write around a word: a part of speech, a WordNet sense, ConceptNet's path or a
# language's code, a tokeniser's mark for a word's start, and Python's quotation marks.
_DECORATIONS = [
    r"(?P<word>.+?)(?:[_|/#][A-Z][A-Z$\d]{0,5}|[-_|/#.](?i:noun|verb|adj|adv|nn|vb|jj))",
    r"(?P<word>.+)(?:[-_.#][nvajrs](?:[.#]\d+)?|%\d[\d:]*)",
    r"(?:/c/LANGUAGE/|/LANGUAGE/|LANGUAGE[:_])(?P<word>.+)",
    r"[\u2581\u0120](?P<word>.+)|(?P<word>.+)</w>",
    r"[bu]?'(?P<word>.+)'",
]
_DECORATED_SHARE = 0.4  # of the keys; a tokeniser's other keys are parts of words
_PLAIN_KEY = regex.compile(r"\w[-\w'\u2019. ]*")


class VectorTable:
    """Collects keys and vectors. Of two equal keys the first wins. A zero vector says that a word
    is unknown, so it is left out."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows: dict[str, int] = {}
        self.aliases: dict[str, int] = {}  # further keys for a row
        self.counts: list[int] = []
        self._data: bytearray | memoryview = bytearray()
        self._duplicates: list[str] = []

    @classmethod
    def from_matrix(
        cls,
        name: str,
        matrix: np.ndarray,
        rows: list[int],
        keys: list[list[str]],
        counts: list[int],
    ) -> Self:
        """Collect some rows of a matrix as `add` would, but faster. Each has keys and a count."""
        table = cls(name)
        largest = np.maximum(matrix.max(1), -matrix.min(1))[rows]
        if not (is_finite := np.isfinite(largest)).all():
            raise table._make_infinity_error(f"row {rows[is_finite.argmin()]}")
        kept = [
            row
            for row, own, count, size in zip(rows, keys, counts, largest.tolist(), strict=True)
            if size and table._add_keys(own, f"row {row}", count)
        ]
        table._data = matrix[kept].astype(np.float32, copy=False).data
        return table

    def add(self, keys: Iterable[str], vector: np.ndarray, place: str, count: int = 0) -> None:
        """Add a vector. Its first new key names the row, and any others become aliases."""
        if not np.isfinite(vector).all():
            raise self._make_infinity_error(place)
        if vector.any() and self._add_keys(keys, place, count):
            assert isinstance(self._data, bytearray)
            self._data += vector.astype(np.float32).tobytes()

    def _make_infinity_error(self, place: str) -> FsldepError:
        return FsldepError(f"{self.name}, {place}: the vector holds NaN or infinity.")

    def _add_keys(self, keys: Iterable[str], place: str, count: int) -> bool:
        """Add the keys of the next row, and say whether any was new, so that the row counts."""
        row = len(self.rows)
        for key in map(to_nfc, keys):
            if not key:
                log.warning("%s, %s: the key is empty, so the row is left out.", self.name, place)
            elif key in self.rows or key in self.aliases:
                if self.rows.get(key, self.aliases.get(key)) != row:
                    self._duplicates.append(key)
            elif row < len(self.rows):
                self.aliases[key] = row
            else:
                self.rows[key] = row
                self.counts.append(count)
        return row < len(self.rows)

    def space(self, *, model: str, parser: str, language: str) -> VectorSpace:
        """Make the space. Unless every row has a count, all are estimated."""
        if not self.rows:
            raise FsldepError(f"{self.name} holds no vectors.")
        odd = [key for key in islice(self.rows, _CHECKED_KEYS) if _WITH_NUMBER.search(key)]
        if len(odd) > max(1, min(len(self.rows), _CHECKED_KEYS) / 2):
            raise FsldepError(
                f"The keys in {self.name} seem to hold parts of their rows, as {odd[0]!r} does. "
                "Use one separator throughout, and put nothing but the key before the numbers."
            )
        if self._duplicates:
            log.warning(
                f"{self.name} repeats {len(self._duplicates):,} key(s), such as "
                f"{self._duplicates[0]!r}. The first of each was kept."
            )
        words, counts = _make_plain_keys(list(self.rows), language), np.array(self.counts, np.int64)
        self._check_keys(words)
        aliases = self.aliases | {k: row for k, row in self.rows.items() if k != words[row]}
        if not counts.all():
            counts = estimate_counts(words, language, self.name)
        lowercase = all(key == key.lower() for key in [*words, *aliases])
        ignored = frozenset([*list_stop_words(language), *filter(is_punctuation, words)])
        return VectorSpace(
            vocabulary=Vocabulary(words, counts, lowercase, ignored, aliases, not lowercase),
            vectors=np.frombuffer(self._data, np.float32).reshape(len(words), -1),
            labels=[],
            model=model,
            parser=parser,
            language=language,
            corpus="",
        )

    def _check_keys(self, words: Sequence[str]) -> None:
        """Refuse a table in which no sentence would find its words."""
        sample = _sample_keys(words)
        if len(sample) >= _FEW_KEYS and not any(map(_PLAIN_KEY.fullmatch, sample)):
            raise FsldepError(
                f"The keys in {self.name}, such as {sample[-1]!r}, are not plain words, so no "
                "sentence would have any of them. Save the vectors with the words alone as keys, "
                "or if they name another language, set the parser (--parser) for that."
            )
        if len(sample) >= _FEW_KEYS and not any(map(is_alphabetic, sample)):
            log.warning(
                f"The keys in {self.name}, such as {sample[-1]!r}, look like codes. A sentence "
                "gets a vector only from keys that stand in it as they are."
            )


def _sample_keys(keys: Sequence[str]) -> list[str]:
    """Take keys from all over a table, but no punctuation."""
    return [key for key in keys[:: max(1, len(keys) // _SAMPLED_KEYS)] if not is_punctuation(key)]


def _make_plain_keys(keys: list[str], language: str) -> list[str]:
    """Turn keys such as dog_NOUN into plain words, if that is how the table writes its words.

    Of several keys for one word the first gets it, and the others stay as they are.
    """
    sample = _sample_keys(keys)
    patterns = [regex.compile(each.replace("LANGUAGE", language)) for each in _DECORATIONS]
    for pattern in patterns:
        # A multilingual table has few keys of one language, but then none that is plain.
        candidates = [key for key in sample if pattern.fullmatch(key) or not key.startswith("/c/")]
        matches = sum(map(bool, map(pattern.fullmatch, candidates)))
        if matches > max(1, _DECORATED_SHARE * len(candidates)):
            found = zip(keys, map(pattern.fullmatch, keys), strict=True)
            return _rename_keys(keys, [match["word"] if match else key for key, match in found])
    if sum(len(key) > 1 and key.isupper() for key in sample) > 0.9 * max(len(sample), 2):
        return _rename_keys(keys, [key.lower() for key in keys])
    return keys


def _rename_keys(keys: list[str], wanted: list[str]) -> list[str]:
    """Give each key its new name, unless an earlier key took that or another has it already."""
    taken, names = set(keys), []
    for key, name in zip(keys, wanted, strict=True):
        names.append(key if name in taken else name)
        taken.add(name)
    old, new = next(((k, n) for k, n in zip(keys, names, strict=True) if k != n), (keys[0],) * 2)
    log.info(f"Keys such as {old!r} are read as plain words, such as {new!r}.")
    return names
