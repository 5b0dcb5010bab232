"""Collect another tool's keys and vectors, and make a space of them."""

import logging
import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

from fsldep.core.text import to_nfc
from fsldep.core.vocabulary import Vocabulary, is_punctuation
from fsldep.errors import FsldepError
from fsldep.parsing.languages import stop_words
from fsldep.space import VectorSpace
from fsldep.space.formats.counts import counts_by_rank

log = logging.getLogger(__name__)

DEFAULT_PARSER = "en_core_web_sm"
_WITH_NUMBER = re.compile(r"[\s,;|][-+]?\d*\.\d+[,;]?$|^\d+ \D|\w:$")


class VectorTable:
    """Of two equal keys the first wins. A zero vector says that a word is unknown, so it goes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows: dict[str, int] = {}
        self.aliases: dict[str, int] = {}  # further keys for a row
        self.counts: list[int] = []
        self._data, self._duplicates = bytearray(), list[str]()

    def add(self, keys: Iterable[str], vector: np.ndarray, place: str, count: int = 0) -> None:
        if not np.isfinite(vector).all():
            raise FsldepError(f"{self.name}, {place}: the vector holds NaN or infinity.")
        row = len(self.rows)
        for key in map(to_nfc, keys if vector.any() else ()):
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
        """With no counts, they are estimated from the order of the rows."""
        if not self.rows:
            raise FsldepError(f"{self.name} holds no vectors.")
        odd = [key for key in islice(self.rows, 100) if _WITH_NUMBER.search(key)]
        if len(odd) > max(1, min(len(self.rows), 100) / 2):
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
            counts = counts_by_rank(len(words))
        lowercase = all(key == key.lower() for key in [*words, *self.aliases])
        ignored = frozenset([*stop_words(language), *filter(is_punctuation, words)])
        return VectorSpace(
            vocabulary=Vocabulary(words, counts, lowercase, ignored, self.aliases, not lowercase),
            vectors=np.frombuffer(self._data, np.float32).reshape(len(words), -1),
            labels=[],
            model=model,
            parser=parser,
            language=language,
            corpus="",
        )
