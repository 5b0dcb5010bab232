"""Where words occur in a table's texts."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsldep.analysis.table import TextTable
from fsldep.core.text import fold_text, is_alphabetic
from fsldep.core.vocabulary import Vocabulary, is_punctuation, normalise
from fsldep.errors import FsldepError
from fsldep.uses.finding import Finder, Use, describe_bad_use, split_pieces

_DRAWN_FROM = 100_000  # characters at the start of a text
ALL_TEXT = "(whole text)"


class Concordance(NamedTuple):
    """Where a table's texts use one word, in the table's order. One array holds all the places,
    since there may be millions. `Texts.get_use` makes a `Use` of one."""

    word: str
    places: np.ndarray  # (uses, 3): the row, and the first character and the end in its text

    @property
    def rows(self) -> np.ndarray:
        return self.places[:, 0]

    @property
    def keys(self) -> np.ndarray:
        """A number for each use, which no other use in the table has."""
        return (self.rows << 32) + self.places[:, 1]

    def among(self, chosen: np.ndarray) -> "Concordance":
        return Concordance(self.word, self.places[chosen])

    def sample(self, groups: np.ndarray, limits: np.ndarray | int, seed: int) -> np.ndarray:
        """The indices of a random sample, in order. A larger sample holds a smaller one.

        Args:
            groups: A number from 0 for each use.
            limits: The most to take from each group, by its number or for all alike.
            seed: The draw depends on this and on the word.
        """
        order = np.random.default_rng([seed, *self.word.encode()]).permutation(len(groups))
        order = order[np.argsort(groups[order], kind="stable")]
        grouped = groups[order]
        earlier = np.arange(len(order)) - grouped.searchsorted(grouped)  # in the use's own group
        limit = limits[grouped] if isinstance(limits, np.ndarray) else limits
        return np.sort(order[earlier < limit])


def _uses(word: str, places: Sequence[Sequence[int]]) -> Concordance:
    return Concordance(word, np.array(places, np.int64).reshape(-1, 3))


def listed(words: str | Sequence[str] | None) -> list[str]:
    """Each once, in whatever letter case."""
    chosen: dict[str, str] = {}
    for word in [words] if isinstance(words, str) else [] if words is None else list(words):
        if not isinstance(word, str) or is_punctuation(word):
            raise FsldepError(f"{word!r} is not a word.")
        chosen.setdefault(normalise(word := " ".join(word.split()), True), word)
    return [*chosen.values()]


class Texts:
    """A table's texts, in the rows that are `kept`. If it has the columns `start` and `end`, they
    mark each row's one use. Otherwise words are searched for, in any letter case."""

    def __init__(
        self, table: TextTable, column: str, kept: np.ndarray, *, tokenised: bool = False
    ) -> None:
        self.table, self.tokenised, self.rows = table, tokenised, np.flatnonzero(kept).tolist()
        self.column = column
        marks = table.find("word") or table.find("lemma"), table.find("start"), table.find("end")
        self.marked = all(marks)
        self.marks = [names[0] for names in marks] if self.marked else []  # those three columns
        texts = table.texts(column)
        self.texts = texts if self.marked else [*map(fold_text, texts)]

    def of(self, words: Sequence[str], language: str | None = None) -> list[Concordance]:
        """With a `language`, inflections count too. With no words, these are the marked uses or
        else the whole texts."""
        if self.marked:
            found = self._marked()
            chosen = words or [uses.word for uses in found.values()]
            return [found.get(normalise(word, True), _uses(word, [])) for word in chosen]
        if not words:
            return [_uses(ALL_TEXT, [(r, 0, 0) for r in self.rows if self.texts[r].strip()])]
        return self.search(words, language)

    def search(self, words: Sequence[str], language: str | None = None) -> list[Concordance]:
        """Find some words in the texts, whether or not the table marks any uses."""
        finder, places = Finder(words, language, tokenised=self.tokenised), defaultdict(list)
        for row in self.rows:
            for word, use in finder.find(self.texts[row]):
                places[word].append((row, use.start, use.end))
        return [_uses(word, places[word]) for word in words]

    def get_use(self, place: Sequence[int]) -> Use:
        """Give the use at one of the `places` in a `Concordance`."""
        row, start, end = place
        return Use(self.texts[row], start, end)

    def draw_uses(
        self, rows: np.ndarray, words: Container[str], count: int, seed: int
    ) -> list[Concordance]:
        """Up to `count` random uses in some rows, of any of the words that `frequent` gave. Each
        stands apart in the list."""
        random = np.random.default_rng(seed)
        found = []
        for row in random.permutation(rows)[:count].tolist():
            pieces, starts = split_pieces(self.texts[row][:_DRAWN_FROM], tokenised=self.tokenised)
            for piece, start in zip(pieces, starts, strict=True):
                if piece.lower() in words:
                    found.append((piece.lower(), (row, start, start + len(piece))))
        drawn = (found[at] for at in np.sort(random.permutation(len(found))[:count]))
        return [_uses(word, [place]) for word, place in drawn]

    def frequent(self, vocabulary: Vocabulary, min_count: int) -> dict[str, int]:
        """The words that occur so often and are no stop words, the commonest first, with their
        counts."""
        return {
            word: count
            for word, count in self._counts.most_common()
            if count >= min_count
            and len(word) > 1
            and is_alphabetic(word)
            and not vocabulary.is_stop(word)
        }

    def is_capitalised(self, word: str) -> bool:
        """Whether a word that `frequent` gave mostly begins with a capital, as names do."""
        return 2 * self._spellings[word.capitalize()] > self._counts[word]

    @cached_property
    def _spellings(self) -> Counter[str]:
        texts = (self.texts[row] for row in self.rows)
        pieces = (split_pieces(text, tokenised=self.tokenised)[0] for text in texts)
        return Counter(chain.from_iterable(pieces))

    @cached_property
    def _counts(self) -> Counter[str]:
        """Of the words in lower case."""
        counts = Counter[str]()
        for spelling, count in self._spellings.items():
            counts[spelling.lower()] += count
        return counts

    def _marked(self) -> dict[str, Concordance]:
        table, places, names = self.table, defaultdict(list), dict[str, str]()
        words = table.labels(self.marks[0]).fillna("").tolist()
        starts, ends = (
            pd.to_numeric(table.labels(c), errors="coerce").tolist() for c in ("start", "end")
        )
        for row in self.rows:
            span = [int(at) if float(at).is_integer() else at for at in (starts[row], ends[row])]
            if fault := describe_bad_use(self.texts[row], *span) or "It names no word." * (
                not words[row]
            ):
                raise FsldepError(f"{table.name}, row {row + 1} under the headings: {fault}")
            names.setdefault(key := normalise(words[row], True), words[row])
            places[key].append((row, *span))
        return {key: _uses(word, places[key]) for key, word in names.items()}
