"""Find listed words, unknown ones or known ones in a passage that is tokenised but not parsed."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from fsldep.core.text import folded, is_alphabetic
from fsldep.core.vocabulary import UNKNOWN, Vocabulary
from fsldep.fewshot.inflections import stem
from fsldep.fewshot.slots import is_one_token, match_key
from fsldep.inference.passages import Passage
from fsldep.parsing.interface import MAX_WORD

_MAX_KNOWN = 20_000  # words
# Letters and digits, joined by hyphens or, between digits, by points: HTLV-1, 22q11.2, X-linked.
_TERM = re.compile(r"[^\W_]+(?:(?:-|(?<=\d)\.(?=\d))[^\W_]+)*")
# Amounts, such as 1990s, 21st, 2.5mg and 5-year-old, are no terms.
_AMOUNT = re.compile(r"[\d.-]+(?:[a-z]{0,3}|(?:(?:year|month|week|day|hour|minute|fold)|to-).*)")


class Listed:
    """Words and phrases in any letter case, as `with_target` will find them. With a `language`,
    their inflections count too."""

    def __init__(self, words: Sequence[str], language: str | None = None) -> None:
        self.keyings: list[Callable[[str], str]] = [match_key]
        self.keyings += [partial(_stem_key, language)] if language else []
        self.words: dict[str, dict[str, None]] = defaultdict(dict)
        for word in words:
            for key in self.keyings:
                self.words[key(word)][word] = None
        self.starts = {
            key[:end] for key in self.words for end in range(1, min(len(key), MAX_WORD) + 1)
        }

    def __call__(self, passage: Passage) -> Iterator[str]:
        found = (self._places(passage, [*map(key, passage.tokens)]) for key in self.keyings)
        return (word for _, word in dict.fromkeys(place for each in found for place in each))

    def _places(self, passage: Passage, keys: list[str]) -> Iterator[tuple[int, str]]:
        for start in passage.own:
            spelled = ""
            for end in range(start, len(keys)):
                if not keys[end] or (spelled := spelled + keys[end]) not in self.starts:
                    break
                found = self.words.get(spelled, ())
                yield from ((start, w) for w in found if end == start or not is_one_token(w))


def _stem_key(language: str, text: str) -> str:
    return match_key("".join(stem(part, language) for part in re.split(r"([\s-]+)", text)))


class Unknown:
    """The words and terms that a vocabulary lacks, as they are written."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def __call__(self, passage: Passage) -> Iterator[str]:
        words = [word for word in _terms(passage) if len(word) <= MAX_WORD and _is_term(word)]
        for word, row in zip(words, self.vocabulary.ids(words).tolist(), strict=True):
            if row == UNKNOWN:
                yield self.vocabulary.normalise(word)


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
            if is_own and is_wanted and is_alphabetic(word) and not self.vocabulary.stops(word):
                self.met.add(row)
                yield word


def _terms(passage: Passage) -> Iterator[str]:
    """Each token, and each run of tokens that hyphens hold together."""
    tokens, attached = [*map(folded, passage.tokens), ""], passage.attached
    for at in passage.own:
        if tokens[at + 1].lower() != "n't":  # the tokeniser makes "wo" and "n't" of "won't"
            yield tokens[at]
        end = at + 1
        while tokens[end] == "-" and [*attached[end : end + 2]] == [True, True]:
            end += 2
        within = at > 1 and tokens[at - 1] == "-" and [*attached[at - 1 : at + 1]] == [True, True]
        if end > at + 1 and not within:
            yield "".join(tokens[at:end])


def _is_term(word: str) -> bool:
    return is_alphabetic(word) or bool(_TERM.fullmatch(word) and not _AMOUNT.fullmatch(word))
