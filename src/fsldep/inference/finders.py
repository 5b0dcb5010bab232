"""Find listed words, unknown ones or known ones in a passage that is tokenised but not parsed."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from fsldep.core.text import is_alphabetic
from fsldep.core.vocabulary import UNKNOWN, Vocabulary
from fsldep.inference.passages import Passage
from fsldep.parsing.interface import MAX_WORD
from fsldep.uses.finding import Finder

_MAX_KNOWN = 20_000  # words
# Letters and digits, joined by hyphens or, between digits, by points: HTLV-1, 22q11.2, X-linked.
_TERM = re.compile(r"[^\W_]+(?:(?:-|(?<=\d)\.(?=\d))[^\W_]+)*")
# Amounts, such as 1990s, 21st, 2.5mg and 5-year-old, are no terms.
_AMOUNT = re.compile(r"[\d.-]+(?:[a-z]{0,3}|(?:(?:year|month|week|day|hour|minute|fold)|to-).*)")


class Listed:
    """The words and phrases that a user listed. With a `language`, their inflections count too."""

    def __init__(self, words: Sequence[str], language: str | None = None) -> None:
        self.finder = Finder(words, language)

    def __call__(self, passage: Passage) -> Iterator[str]:
        for word, use in self.finder.find(passage.text):
            if bisect_right(passage.starts, use.start) - 1 in passage.own:
                yield word


class Unknown:
    """The words and terms that a vocabulary lacks, as they are written."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def __call__(self, passage: Passage) -> Iterator[str]:
        words = [word for word in _terms(passage) if len(word) <= MAX_WORD and _is_term(word)]
        rows = self.vocabulary.ids(words).tolist()
        unknown = [word for word, row in zip(words, rows, strict=True) if row == UNKNOWN]
        if unknown:  # a tokeniser may cut a word, such as "gonna", into tokens that are no words
            found = {word for word, _ in Finder(unknown).find(passage.text)}
            yield from (self.vocabulary.normalise(word) for word in unknown if word in found)


class Known:
    """Words that have a row of their own among those that `rows` marks. Once it has met many, it
    finds only those again."""

    def __init__(self, vocabulary: Vocabulary, rows: np.ndarray) -> None:
        self.vocabulary, self.rows = vocabulary, np.append(rows, False)  # UNKNOWN finds the last
        self.met: set[int] = set()

    def __call__(self, passage: Passage) -> Iterator[str]:
        words = [passage.tokens[at] for at in passage.own]
        rows = self.vocabulary.ids(words)
        for at in np.flatnonzero(self.rows[rows]):
            word, row = self.vocabulary.normalise(words[at]), int(rows[at])
            is_own = word.lower() == self.vocabulary.words[row].lower()
            is_wanted = row in self.met or len(self.met) < _MAX_KNOWN
            if is_own and is_wanted and is_alphabetic(word) and not self.vocabulary.is_stop(word):
                self.met.add(row)
                yield word


def _terms(passage: Passage) -> Iterator[str]:
    """Each token, and each run of tokens that hyphens hold together."""
    tokens = [*passage.tokens, ""]

    def is_hyphen(at: int) -> bool:
        """Whether this token is a hyphen that joins its two neighbours."""
        return tokens[at] == "-" and passage.is_attached(at) and passage.is_attached(at + 1)

    for at in passage.own:
        if tokens[at + 1].lower() != "n't":  # the tokeniser makes "wo" and "n't" of "won't"
            yield tokens[at]
        end = at + 1
        while is_hyphen(end):
            end += 2
        if end > at + 1 and not is_hyphen(at - 1):
            yield "".join(tokens[at:end])


def _is_term(word: str) -> bool:
    return is_alphabetic(word) or bool(_TERM.fullmatch(word) and not _AMOUNT.fullmatch(word))
