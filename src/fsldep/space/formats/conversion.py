"""Make a space of another tool's keys and vectors, and estimate the counts that it lacks.

The estimates are those of a corpus of ordinary size. The additive methods subtract a mean in which
each word weighs its count to the power 0.75. Under Zipf's plain law the long tail of a large table
would be most of that mean, so the tail must fall away as it does in real text.
"""

import logging
import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

from fsldep.core.text import to_nfc
from fsldep.core.vocabulary import Vocabulary, is_punctuation
from fsldep.errors import FsldepError
from fsldep.parsing.languages import list_stop_words
from fsldep.space import VectorSpace

log = logging.getLogger(__name__)

DEFAULT_PARSER = "en_core_web_sm"
_CHECKED_KEYS = 100
# A key that seems to hold a part of its row: a number at either end, or a final colon.
_WITH_NUMBER = re.compile(r"[\s,;|][-+]?\d*\.\d+[,;]?$|^\d+ \D|\w:$")

# The estimated counts imitate wiki38m's. Those fall as 1 / rank, and after the bend more steeply.
_TOKENS = 38_000_000
_FIRST_COUNT = 4e6
_BEND_RANK = 8000
_TAIL_EXPONENT = 1.8
_VARIANT_SHARE = 0.1  # of a word's count, for each of its other letter cases


class VectorTable:
    """Collects keys and vectors. Of two equal keys the first wins. A zero vector says that a word
    is unknown, so it is left out."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows: dict[str, int] = {}
        self.aliases: dict[str, int] = {}  # further keys for a row
        self.counts: list[int] = []
        self._data = bytearray()
        self._duplicates: list[str] = []

    def add(self, keys: Iterable[str], vector: np.ndarray, place: str, count: int = 0) -> None:
        """Add a vector. Its first new key names the row, and any others become aliases."""
        if not np.isfinite(vector).all():
            raise FsldepError(f"{self.name}, {place}: the vector holds NaN or infinity.")
        if not vector.any():
            return
        row = len(self.rows)
        for key in map(to_nfc, keys):
            if not key:
                log.warning("%s, %s: the key is empty, so the row is left out.", self.name, place)
                continue
            if self.rows.get(key, self.aliases.get(key)) == row:
                continue
            if key in self.rows or key in self.aliases:
                self._duplicates.append(key)
            elif row < len(self.rows):
                self.aliases[key] = row
            else:
                self.rows[key] = row
                self.counts.append(count)
                self._data += vector.astype(np.float32).tobytes()

    def space(self, *, model: str, parser: str, language: str) -> VectorSpace:
        """Make the space. Unless every row has a count, all are estimated from the rows' order."""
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
        words, counts = list(self.rows), np.array(self.counts, np.int64)
        if not counts.all():
            counts = estimate_counts_by_rank(len(words))
        lowercase = all(key == key.lower() for key in [*words, *self.aliases])
        ignored = frozenset([*list_stop_words(language), *filter(is_punctuation, words)])
        return VectorSpace(
            vocabulary=Vocabulary(words, counts, lowercase, ignored, self.aliases, not lowercase),
            vectors=np.frombuffer(self._data, np.float32).reshape(len(words), -1),
            labels=[],
            model=model,
            parser=parser,
            language=language,
            corpus="",
        )


def estimate_counts_by_rank(words: int) -> np.ndarray:
    """Estimate the counts of a table that lists common words first."""
    ranks = np.arange(1, words + 1)
    counts = _FIRST_COUNT / ranks * np.minimum(1, _BEND_RANK / ranks) ** (_TAIL_EXPONENT - 1)
    return counts.clip(1).astype(np.int64)


def read_frequencies(language: str) -> dict[str, float]:
    """Return lower-cased words' frequencies in general text, if wordfreq knows the language."""
    import wordfreq

    known = language in wordfreq.available_languages()
    return wordfreq.get_frequency_dict(language) if known else {}


def estimate_counts_by_frequency(keys: list[str], language: str) -> dict[str, int]:
    """Estimate counts from wordfreq's frequencies. Among a word's letter cases, the first key is
    taken for the usual one."""
    if not (known := read_frequencies(language)):
        return {}
    usual = {key.lower(): key for key in reversed(keys)}
    shares = {key: 1 if usual[key.lower()] == key else _VARIANT_SHARE for key in keys}
    return {key: max(1, round(_TOKENS * known.get(key.lower(), 0) * shares[key])) for key in keys}
