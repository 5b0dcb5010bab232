"""Draw parses with each word's contribution to a vector, as text or as SVG.

The picture follows Figure 1 of Preda and Emerson 2022.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from fsldep.core.sentence import PUNCTUATION_LABEL, Sentence
from fsldep.errors import escape_controls
from fsldep.report.output import Picture, render

_MAX_CHARACTERS = 30  # of a word or a label that are drawn
_CUT_NOTE = "(only the part near the word)"

# For the terminal. A box-drawing character's index is the sum of the sides that it touches.
_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_BOX_CHARACTERS = " │││─┘┐┤─└┌├─┴┬┼"
_BAR_CHARACTERS = 20  # for the largest share

# For SVG, in pixels. The heights are in templates/explanation.svg.
_MARGIN = 16
_TITLE_LETTER_WIDTH = 7.5
_LETTER_WIDTH = 8.6
_MIN_WORD_WIDTH = 62  # which leaves room for a label over the gap between two words


class Arc(NamedTuple):
    """A dependency between two of the drawn words, by their indices."""

    head: int
    dependent: int
    label: str
    level: int  # from 1, and above every shorter arc that it overlaps


class DrawnParse(NamedTuple):
    """The part of a parsed sentence that is drawn."""

    words: list[str]
    shares: list[float]  # each word's contribution to the vector
    targets: set[int]  # the places of the inferred word
    arcs: list[Arc]
    cut: bool  # whether the sentence goes on beyond these words

    @property
    def levels(self) -> int:
        """How high the arcs are stacked."""
        return max((arc.level for arc in self.arcs), default=0)


def lay_out_parse(
    parse: Sentence, shown: range, slots: list[int], shares: list[float]
) -> DrawnParse:
    """Keep the tokens in `shown`, and stack their arcs, with the shortest at the bottom.

    `slots` are the inferred word's tokens, and `shares` has a number for each shown token.
    """
    links = [  # head, dependent and label, but not of the root or of punctuation
        (parse.heads[token] - shown.start, token - shown.start, parse.labels[token])
        for token in shown
        if parse.heads[token] in shown and parse.heads[token] != token
        if parse.labels[token] != PUNCTUATION_LABEL or token in slots
    ]
    arcs = []
    levels = [0] * len(shown)  # of the highest arc so far over the gap after each word
    for head, dependent, label in sorted(links, key=lambda link: abs(link[0] - link[1])):
        left, right = sorted((head, dependent))
        level = 1 + max(levels[left:right])
        levels[left:right] = [level] * (right - left)
        arcs.append(Arc(head, dependent, label, level))
    targets = {slot - shown.start for slot in slots}
    words = [parse.words[token] for token in shown]
    return DrawnParse(words, shares, targets, arcs, cut=len(shown) < len(parse.words))


@dataclass(frozen=True)
class Explanation(Picture):
    """How much each word of its sentences contributed to an inferred vector."""

    title: str
    parses: list[DrawnParse]
    inputs: Sequence[Path]

    @property
    def contributions(self) -> list[list[tuple[str, float]]]:
        """Each sentence's words with their shares, which add up to 1 over all sentences."""
        return [list(zip(parse.words, parse.shares, strict=True)) for parse in self.parses]

    @property
    def _largest_share(self) -> float:
        return max((share for parse in self.parses for share in parse.shares), default=0) or 1

    def svg(self) -> str:
        """Give the picture as SVG, with one sentence under another."""
        edges = [_place_words(parse.words) for parse in self.parses]
        title_end = _MARGIN + _TITLE_LETTER_WIDTH * cell_len(self.title)
        return render(
            "explanation.svg",
            title=self.title,
            parses=zip(self.parses, edges, strict=True),
            width=max([title_end, *(own[-1] for own in edges)]) + _MARGIN,
            margin=_MARGIN,
            largest_share=self._largest_share,
            has_shares=any(any(parse.shares) for parse in self.parses),
            cut_note=_CUT_NOTE,
            shorten=_shorten,
        )

    def __repr__(self) -> str:
        largest = self._largest_share
        drawings = [_draw_as_text(parse, largest) for parse in self.parses]
        return "\n\n".join([escape_controls(self.title), *drawings])


def _shorten(text: str) -> str:
    text = escape_controls(text)
    return text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 1] + "…"


def _place_words(words: list[str]) -> list[float]:
    """Estimate the pixel at which each word's room begins, and at which the last one's ends."""
    widths = (_LETTER_WIDTH * cell_len(_shorten(word)) + _MARGIN for word in words)
    return list(accumulate((max(_MIN_WORD_WIDTH, width) for width in widths), initial=_MARGIN))


def _draw_as_text(parse: DrawnParse, largest_share: float) -> str:
    """Put each word on a line, with the arcs on its left and its label and share on its right."""
    words = [
        f"[{_shorten(word)}]" if at in parse.targets else _shorten(word)
        for at, word in enumerate(parse.words)
    ]
    labels = {arc.dependent: _shorten(arc.label) for arc in parse.arcs}
    word_width = max(map(cell_len, words), default=0)
    label_width = max(map(cell_len, labels.values()), default=0)
    lines = []
    for at, arcs in enumerate(_draw_arcs(parse)):
        word = set_cell_size(words[at], word_width)
        label = set_cell_size(labels.get(at, ""), label_width)
        line = f"{arcs} {word}  {label}"
        if share := parse.shares[at]:
            line += f" {share:4.0%} {'█' * round(_BAR_CHARACTERS * share / largest_share)}"
        lines.append(line.rstrip())
    if parse.cut:
        lines.append(_CUT_NOTE)
    return "\n".join(lines)


def _draw_arcs(parse: DrawnParse) -> list[str]:
    """Give the box-drawing characters that stand before each word, with a column for each level."""
    last_column = parse.levels
    grid = [[0] * (last_column + 1) for _ in parse.words]  # the sides that each character touches
    for arc in parse.arcs:
        column = last_column - arc.level
        top, bottom = sorted((arc.head, arc.dependent))
        for row in range(top, bottom):  # the arc's upright line
            grid[row][column] |= _DOWN
            grid[row + 1][column] |= _UP
        for row in (top, bottom):  # its two arms, which reach to the words
            grid[row][column] |= _RIGHT
            for further in range(column + 1, last_column + 1):
                grid[row][further] |= _LEFT | _RIGHT
    dependents = {arc.dependent for arc in parse.arcs}
    lines = ["".join(_BOX_CHARACTERS[sides] for sides in row) for row in grid]
    return [line[:-1] + ">" if at in dependents else line for at, line in enumerate(lines)]
