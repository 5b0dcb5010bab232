"""Cut a corpus into short passages, and find words, terms and phrases in them, without a parser."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from fsldep.core.sentence import Sentence
from fsldep.core.text import SENTENCE_BREAK, fold_text, is_alphabetic
from fsldep.core.vocabulary import UNKNOWN, Vocabulary, normalise
from fsldep.parsing.interface import MAX_WORD, Parser
from fsldep.uses.finding import Finder

MAX_TOKENS = 100  # in a passage
_MARGIN = 20  # tokens that a part of a long sentence borrows from each neighbour, as context

_MAX_KNOWN = 20_000  # distinct known words whose sentences are collected
# Letters and digits, joined by hyphens or, between digits, by points: HTLV-1, 22q11.2, X-linked.
_TERM = re.compile(r"[^\W_]+(?:(?:-|(?<=\d)\.(?=\d))[^\W_]+)*")
# Amounts, such as 1990s, 21st, 2.5mg and 5-year-old, are no terms.
_AMOUNT = re.compile(r"[\d.-]+(?:[a-z]{0,3}|(?:(?:year|month|week|day|hour|minute|fold)|to-).*)")

_LONGEST_PHRASE = 4  # words
_MIN_SCORE = 0.5  # normalised pointwise mutual information (Bouma 2009), which is at most 1
# No content word follows a phrase in this share of its uses. "Adult acute" is only a beginning.
_MIN_ENDING_SHARE = 0.25
_PART_SHARE = 0.9  # a run is only a part of a longer one that has this share of its occurrences


class Passage(NamedTuple):
    """A sentence, or a part of a long one, with its tokens."""

    source: str | Sentence
    tokens: list[str]
    own: range  # the tokens at which an occurrence is this passage's, and not a neighbour's
    starts: list[int]  # each token's offset in `text`

    @property
    def text(self) -> str:
        return self.source if isinstance(self.source, str) else " ".join(self.source.words)

    def is_attached(self, token: int) -> bool:
        """Whether there is such a token, and it follows the one before it with no space."""
        if not 0 < token < len(self.tokens):
            return False
        return self.starts[token - 1] + len(self.tokens[token - 1]) == self.starts[token]


def cut_passages(content: str | Sentence, parser: Parser) -> Iterator[Passage]:
    """Cut a paragraph into sentences.

    One over MAX_TOKENS is cut at any full stop, and then into overlapping parts.
    """
    if isinstance(content, Sentence):
        words = [fold_text(word) or word for word in content.words]
        starts = list(accumulate((len(word) + 1 for word in words[:-1]), initial=0))
        yield Passage(content._replace(words=words), words, range(len(words)), starts)
        return
    for text in SENTENCE_BREAK.split(content):
        tokens = parser.tokenise(text)
        stops = [at for at, (_, token) in enumerate(tokens, 1) if token in (".", "!", "?")]
        cuts = sorted({0, *(stops if len(tokens) > MAX_TOKENS else ()), len(tokens)})
        for start, end in pairwise(cuts):
            yield from _cut_windows(text, tokens[start:end])


def _cut_windows(text: str, tokens: list[tuple[int, str]]) -> Iterator[Passage]:
    """Make one passage of a short sentence, or overlapping ones of a long sentence."""
    step = MAX_TOKENS if len(tokens) <= MAX_TOKENS else MAX_TOKENS - 2 * _MARGIN
    for start in range(0, len(tokens), step):
        before = min(start, _MARGIN)
        part = tokens[start - before : start + step + _MARGIN]
        source = text[part[0][0] : part[-1][0] + len(part[-1][1])]
        starts = [offset - part[0][0] for offset, _ in part]
        own = range(before, min(before + step, len(part)))
        yield Passage(source, [token for _, token in part], own, starts)


class ListedWordFinder:
    """Finds the words and phrases that a user listed. With a `language`, inflections count too."""

    def __init__(self, words: Sequence[str], language: str | None = None) -> None:
        self.finder = Finder(words, language)

    def __call__(self, passage: Passage) -> Iterator[str]:
        for word, use in self.finder.find(passage.text):
            if bisect_right(passage.starts, use.start) - 1 in passage.own:
                yield word


class UnknownWordFinder:
    """Finds the words and terms that a vocabulary lacks, as they are written."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def __call__(self, passage: Passage) -> Iterator[str]:
        words = [word for word in _list_terms(passage) if len(word) <= MAX_WORD and _is_term(word)]
        rows = self.vocabulary.ids(words).tolist()
        unknown = [word for word, row in zip(words, rows, strict=True) if row == UNKNOWN]
        if unknown:  # a tokeniser may cut a word, such as "gonna", into tokens that are no words
            found = {word for word, _ in Finder(unknown).find(passage.text)}
            yield from (self.vocabulary.normalise(word) for word in unknown if word in found)


class KnownWordFinder:
    """Finds the content words that have a row of their own, among the rows that `rows` marks.

    Once it has met many words, it finds only those again.
    """

    def __init__(self, vocabulary: Vocabulary, rows: np.ndarray) -> None:
        self.vocabulary = vocabulary
        self.rows = np.append(rows, False)  # UNKNOWN finds the last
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


def _list_terms(passage: Passage) -> Iterator[str]:
    """Yield each token, and each run of tokens that hyphens hold together."""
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


def find_phrases(passages: Iterable[Passage], vocabulary: Vocabulary, min_count: int) -> list[str]:
    """Find the runs of words that stand together far more often than by chance.

    They are in lower case, the commonest first, and hold no stop word. A sentence that is repeated
    counts once, so that boilerplate gives no phrases.
    """
    counts = Counter[tuple[str, ...]]()  # of all runs of content words, and of single ones
    endings = Counter[tuple[str, ...]]()  # how often no content word followed each
    seen: set[int] = set()
    total = 0
    for passage in passages:
        words = [normalise(token, True) for token in passage.tokens]
        key = hash(tuple(words))
        if key in seen:
            continue
        seen.add(key)
        total += len(passage.own)
        usable = [is_alphabetic(word) and not vocabulary.is_stop(word) for word in words]
        for start in passage.own:
            for end in range(start, min(start + _LONGEST_PHRASE, len(words))):
                if not usable[end]:
                    break
                run = tuple(words[start : end + 1])
                counts[run] += 1
                if end + 1 == len(words) or not (usable[end + 1] or words[end + 1] == "-"):
                    endings[run] += 1

    def score(run: tuple[str, ...]) -> float:
        """Give the normalised mutual information of the run's weakest split into two parts."""
        parts = max(counts[run[:at]] * counts[run[at:]] for at in range(1, len(run)))
        return math.log(counts[run] * total / max(1, parts)) / math.log(total / counts[run])

    often = [run for run, count in counts.most_common() if len(run) > 1 and count >= min_count]
    runs = [
        run
        for run in often
        if score(run) >= _MIN_SCORE and endings[run] >= _MIN_ENDING_SHARE * counts[run]
    ]
    parts = {
        p for run in runs for p in (run[1:], run[:-1]) if counts[run] >= _PART_SHARE * counts[p]
    }
    return [" ".join(run) for run in runs if run not in parts]
