"""Where words occur in a table's texts."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsldep.analysis.table import TextTable
from fsldep.core.text import fold_text, is_alphabetic
from fsldep.core.vocabulary import CAPITALISED_NOUNS, Vocabulary, is_punctuation
from fsldep.corpus.values import tidy_label
from fsldep.errors import FsldepError
from fsldep.uses.finding import Finder, Use, describe_bad_use, match_wildcard, split_pieces
from fsldep.uses.inflections import drop_part_of_speech

log = logging.getLogger(__name__)

_LIKE_A_PATTERN = re.compile(r"[*?|]")
_LISTED_FORMS = 10  # that a wildcard has matched
_DRAWN_FROM = 100_000  # characters at the start of a text, from which random uses are drawn
ALL_TEXT = "(whole text)"


class Concordance(NamedTuple):
    """Where a table's texts use one word, in the table's order.

    One array holds all the places, since there may be millions. `Texts.get_use` makes a `Use` of
    one.
    """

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
        """Keep the uses that a mask or some indices choose."""
        return Concordance(self.word, self.places[chosen])

    def sample(self, groups: np.ndarray, limits: np.ndarray | int, seed: int) -> np.ndarray:
        """Draw a random sample's indices, in order. A larger sample holds a smaller one.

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


def _make_concordance(word: str, places: Sequence[Sequence[int]]) -> Concordance:
    return Concordance(word, np.array(places, np.int64).reshape(-1, 3))


def _select_marked(found: dict[str, Concordance], word: str) -> Concordance:
    """Give a word's marked uses. "tree" also finds those of tree_nn, and so does "tre*"."""
    key = tidy_label(word, lowercase=True)
    if key in found:
        return found[key]
    like = [each for each in found if drop_part_of_speech(each) == key or match_wildcard(key, each)]
    return _make_concordance(word, sorted(p for each in like for p in found[each].places.tolist()))


def list_distinct_words(words: str | Sequence[str] | None, language: str) -> list[str]:
    """Check the words that a user gave, and list each once, whatever its letter case.

    Where nouns have capitals, "Macht" and "macht" are two words.
    """
    if words is None:
        return []
    chosen: dict[tuple[str, bool], str] = {}
    for word in [words] if isinstance(words, str) else words:
        if not isinstance(word, str) or is_punctuation(word):
            raise FsldepError(f"{word!r} is not a word.")
        has_capital = language in CAPITALISED_NOUNS and not word.islower()
        chosen.setdefault((tidy_label(word, lowercase=True), has_capital), " ".join(word.split()))
    return [*chosen.values()]


class Texts:
    """A table's texts, in the rows that are `kept`.

    If the table has the columns `word`, `start` and `end`, they mark each row's one use. Otherwise
    words are searched for, in any letter case.
    """

    def __init__(self, table: TextTable, kept: np.ndarray, *, tokenised: bool = False) -> None:
        self.table = table
        self.tokenised = tokenised
        self.rows = np.flatnonzero(kept).tolist()
        marks = table.find("word") or table.find("lemma"), table.find("start"), table.find("end")
        self.marked = all(marks)
        self.marks = [names[0] for names in marks] if self.marked else []  # those three columns
        self.texts = table.texts if self.marked else [*map(fold_text, table.texts)]

    def of(self, words: Sequence[str], language: str | None = None) -> list[Concordance]:
        """Find each word's uses. With a `language`, its inflections count too.

        With no words, the result has all the marked uses, or else the whole texts.
        """
        if self.marked:
            found = self._read_marked_uses()
            return [_select_marked(found, word) for word in words] or [*found.values()]
        if not words:
            return [
                _make_concordance(ALL_TEXT, [(r, 0, 0) for r in self.rows if self.texts[r].strip()])
            ]
        return self.search(words, language)

    def search(self, words: Sequence[str], language: str | None = None) -> list[Concordance]:
        """Find some words in the texts, whether or not the table marks any uses."""
        owners = defaultdict(list)  # for each form that is sought, the words that it stands for
        for word in words:
            for form in self._expand_wildcards(word):
                owners[form].append(word)
        finder = Finder(owners, language, tokenised=self.tokenised)
        places: dict[str, dict[tuple[int, int, int], None]] = defaultdict(dict)  # ordered sets
        for row in self.rows:
            for form, use in finder.find(self.texts[row]):
                for word in owners[form]:
                    places[word][row, use.start, use.end] = None
        return [_make_concordance(word, [*places[word]]) for word in words]

    def _expand_wildcards(self, phrase: str) -> list[str]:
        """List what the texts may have for a word or a phrase, which may have wildcards."""
        if not _LIKE_A_PATTERN.search(phrase):
            return [phrase]
        choices, known = [], self._counts.most_common()
        for part in re.split(r"([\s-]+)", phrase):
            forms = [form for form, _ in known if match_wildcard(part, form)]
            if forms:
                more = " and others" if len(forms) > _LISTED_FORMS else ""
                log.info(f"{part!r} matches {', '.join(forms[:_LISTED_FORMS])}{more}.")
            elif _LIKE_A_PATTERN.search(part):
                log.warning(
                    f"{part!r} matches no word, so it is sought as it is written. The only "
                    "wildcard is a star at either end of two letters or more."
                )
            choices.append(forms or [part])
        return ["".join(parts) for parts in product(*choices)]

    def get_use(self, place: Sequence[int]) -> Use:
        """Give the use at one of the `places` in a `Concordance`."""
        row, start, end = place
        return Use(self.texts[row], start, end)

    def draw_uses(
        self, rows: np.ndarray, words: Container[str], count: int, seed: int
    ) -> list[Concordance]:
        """Draw up to `count` random uses of any of these words, in some rows.

        The words are in lower case, and each use gets a `Concordance` of its own.
        """
        random = np.random.default_rng(seed)
        found = []
        for row in random.permutation(rows)[:count].tolist():
            pieces, starts = split_pieces(self.texts[row][:_DRAWN_FROM], tokenised=self.tokenised)
            for piece, start in zip(pieces, starts, strict=True):
                if piece.lower() in words:
                    found.append((piece.lower(), (row, start, start + len(piece))))
        drawn = (found[at] for at in np.sort(random.permutation(len(found))[:count]))
        return [_make_concordance(word, [place]) for word, place in drawn]

    def frequent(self, vocabulary: Vocabulary, min_count: int) -> dict[str, int]:
        """Count the words that occur so often and are no stop words, the commonest first."""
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
        """The count of each piece of the texts, as it is written."""
        texts = (self.texts[row] for row in self.rows)
        pieces = (split_pieces(text, tokenised=self.tokenised)[0] for text in texts)
        return Counter(chain.from_iterable(pieces))

    @cached_property
    def _counts(self) -> Counter[str]:
        """The count of each piece of the texts, in lower case."""
        counts = Counter[str]()
        for spelling, count in self._spellings.items():
            counts[spelling.lower()] += count
        return counts

    def _read_marked_uses(self) -> dict[str, Concordance]:
        """Read the uses that the table marks, by their words in lower case."""
        table = self.table
        places = defaultdict(list)
        names: dict[str, str] = {}
        words = table.labels(self.marks[0]).fillna("").tolist()
        starts, ends = (
            pd.to_numeric(table.labels(c), errors="coerce").tolist() for c in ("start", "end")
        )
        for row in self.rows:
            span = [int(at) if float(at).is_integer() else at for at in (starts[row], ends[row])]
            fault = describe_bad_use(self.texts[row], *span)
            if not fault and not words[row]:
                fault = "It names no word."
            if fault:
                raise FsldepError(f"{table.name}, row {row + 1} under the headings: {fault}")
            key = tidy_label(words[row], lowercase=True)
            names.setdefault(key, words[row])
            places[key].append((row, *span))
        return {key: _make_concordance(word, places[key]) for key, word in names.items()}
