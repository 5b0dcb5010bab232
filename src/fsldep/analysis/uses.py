"""Where words occur in a table's texts."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsldep.analysis.table import TextTable
from fsldep.core.text import folded, is_alphabetic, is_unspaced
from fsldep.core.vocabulary import Vocabulary, is_punctuation, normalise
from fsldep.errors import FsldepError
from fsldep.fewshot.inflections import forms_among
from fsldep.inference.uses import use_fault

# A letter or a digit, or an accent or a vowel sign, which Python's \w lacks.
_LETTER = "[\\w\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff]"
_DRAWN_FROM = 100_000  # characters at the start of a text
ALL_TEXT = "(whole text)"


class Uses(NamedTuple):
    """Those of one word, in the table's order."""

    word: str
    places: np.ndarray  # (uses, 3): the row, and the first character and the end in its text

    @property
    def rows(self) -> np.ndarray:
        return self.places[:, 0]

    @property
    def keys(self) -> np.ndarray:
        """A number for each use, which no other use in the table has."""
        return (self.rows << 32) + self.places[:, 1]

    def among(self, chosen: np.ndarray) -> "Uses":
        return Uses(self.word, self.places[chosen])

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


def _uses(word: str, places: Sequence[Sequence[int]]) -> Uses:
    return Uses(word, np.array(places, np.int64).reshape(-1, 3))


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
        self._word = re.compile(r"\S+" if tokenised else f"{_LETTER}+")
        marks = table.find("word") or table.find("lemma"), table.find("start"), table.find("end")
        self.marked = all(marks)
        self.marks = [names[0] for names in marks] if self.marked else []  # those three columns
        texts = table.texts(column)
        self.texts = texts if self.marked else [*map(folded, texts)]

    def of(self, words: Sequence[str], language: str | None = None) -> list[Uses]:
        """With a `language`, inflections count too. With no words, these are the marked uses or
        else the whole texts."""
        if self.marked:
            found = self._marked()
            chosen = words or [uses.word for uses in found.values()]
            return [found.get(normalise(word, True), _uses(word, [])) for word in chosen]
        if not words:
            return [_uses(ALL_TEXT, [(r, 0, 0) for r in self.rows if self.texts[r].strip()])]
        known = [*self._counts] if language else []
        forms = {w: [w, *(forms_among(known, w, language) if language else ())] for w in words}
        simple = {w: fs for w, fs in forms.items() if all(map(self._is_simple, fs))}
        places = self._by_lookup(simple) if len(simple) > 10 else {}
        return [_uses(w, places[w] if w in places else self._by_search(forms[w])) for w in words]

    def search(self, words: Sequence[str]) -> list[Uses]:
        """The uses of some words that `frequent` gave, whether or not the table marks any."""
        places = self._by_lookup({word: [word] for word in words})
        return [_uses(word, places[word]) for word in words]

    def draw_uses(
        self, rows: np.ndarray, words: Container[str], count: int, seed: int
    ) -> list[Uses]:
        """Up to `count` random uses in some rows, of any of the words that `frequent` gave. Each
        stands apart in the list."""
        random = np.random.default_rng(seed)
        found = [
            (word, (row, *match.span()))
            for row in random.permutation(rows)[:count].tolist()
            for match in self._word.finditer(self.texts[row], 0, _DRAWN_FROM)
            if (word := match[0].lower()) in words
        ]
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
            and not vocabulary.stops(word)
        }

    def is_capitalised(self, word: str) -> bool:
        """Whether a word that `frequent` gave mostly begins with a capital, as names do."""
        return 2 * self._spellings[word.capitalize()] > self._counts[word]

    @cached_property
    def _spellings(self) -> Counter[str]:
        texts = (self.texts[row] for row in self.rows)
        return Counter(chain.from_iterable(map(self._word.findall, texts)))

    @cached_property
    def _counts(self) -> Counter[str]:
        """Of the words in lower case."""
        counts = Counter[str]()
        for spelling, count in self._spellings.items():
            counts[spelling.lower()] += count
        return counts

    def _is_simple(self, form: str) -> bool:
        return bool(self._word.fullmatch(folded(form))) and not is_unspaced(form)

    def _by_lookup(self, forms: dict[str, list[str]]) -> dict[str, list[tuple[int, int, int]]]:
        owners, places = defaultdict(set), {word: list[tuple[int, int, int]]() for word in forms}
        for word, own in forms.items():
            for form in own:
                owners[normalise(form, True)].add(word)
        for row in self.rows:
            for match in self._word.finditer(self.texts[row]):
                for word in owners.get(match[0].lower(), ()):
                    places[word].append((row, *match.span()))
        return places

    def _by_search(self, forms: list[str]) -> list[tuple[int, int, int]]:
        longest = sorted({folded(form) for form in forms}, key=len, reverse=True)
        either = "|".join(r"\s+".join(map(re.escape, form.split())) for form in longest)
        edge = r"\S" if self.tokenised else "(?!)" if is_unspaced(forms[0]) else _LETTER
        find = re.compile(f"(?<!{edge})(?:{either})(?!{edge})", re.IGNORECASE).finditer
        return [(row, *match.span()) for row in self.rows for match in find(self.texts[row])]

    def _marked(self) -> dict[str, Uses]:
        table, places, names = self.table, defaultdict(list), dict[str, str]()
        words = table.labels(self.marks[0]).fillna("").tolist()
        starts, ends = (
            pd.to_numeric(table.labels(c), errors="coerce").tolist() for c in ("start", "end")
        )
        for row in self.rows:
            span = [int(at) if float(at).is_integer() else at for at in (starts[row], ends[row])]
            if fault := use_fault(self.texts[row], *span) or "It names no word." * (not words[row]):
                raise FsldepError(f"{table.name}, row {row + 1} under the headings: {fault}")
            names.setdefault(key := normalise(words[row], True), words[row])
            places[key].append((row, *span))
        return {key: _uses(word, places[key]) for key, word in names.items()}
