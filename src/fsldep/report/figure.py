"""A stretch of a parse, laid out for drawing."""

import unicodedata
from typing import NamedTuple, Self

from fsldep.core.sentence import PUNCTUATION_LABEL, Sentence

_LONGEST = 30  # characters of a word that are drawn


class Arc(NamedTuple):
    head: int
    dependent: int
    label: str
    level: int  # above every arc that it overlaps and that is shorter


class Figure(NamedTuple):
    words: list[str]
    shares: list[float]
    targets: set[int]
    arcs: list[Arc]
    cut: bool  # whether the sentence goes on beyond these words

    @classmethod
    def of(cls, parse: Sentence, shown: range, slots: list[int], shares: list[float]) -> Self:
        links = [
            (parse.heads[token] - shown.start, token - shown.start, parse.labels[token])
            for token in shown
            if parse.heads[token] in shown and parse.heads[token] != token
            if parse.labels[token] != PUNCTUATION_LABEL or token in slots
        ]
        arcs, heights = [], [0] * len(shown)  # over the gap after each word
        for head, dependent, label in sorted(links, key=lambda link: abs(link[0] - link[1])):
            left, right = sorted((head, dependent))
            level = 1 + max(heights[left:right])
            heights[left:right] = [level] * (right - left)
            arcs.append(Arc(head, dependent, label, level))
        targets = {slot - shown.start for slot in slots}
        words = [parse.words[token] for token in shown]
        return cls(words, shares, targets, arcs, len(shown) < len(parse.words))


def printable(text: str) -> str:
    """Control characters, which steer terminals and which XML forbids, are written as escapes."""
    return "".join(
        c if unicodedata.category(c) not in ("Cc", "Cs", "Cn") else ascii(c)[1:-1] for c in text
    )


def short(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
