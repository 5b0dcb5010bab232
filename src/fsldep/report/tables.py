"""A report's tables, whose cells can be written as Markdown, CSV and LaTeX."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import pandas as pd
from scipy.stats import false_discovery_control

from fsldep.errors import escape_controls
from fsldep.evaluation.statistics import Estimate, compute_paired_p
from fsldep.report.output import render_csv

_LEVEL = 0.05
_LONG_TEXT = 40  # characters, past which a column of a LaTeX table wraps
TEST_NOTE = (
    "p is two-sided, from the paired bootstrap, which gives none under .002. q is p corrected for "
    "the table's tests."
)


class Cell(str):
    """A cell's text, which is a `figure` and then any `detail`, with the numbers behind it."""

    figure: str
    detail: str  # such as an interval, which LaTeX's tables leave out
    numbers: dict[str, float]  # for CSV, by what each adds to the column's heading

    def __new__(cls, figure: str, numbers: dict[str, float], detail: str = "") -> Self:
        cell = super().__new__(cls, f"{figure} {detail}".strip())
        cell.figure, cell.detail, cell.numbers = figure, detail, numbers
        return cell

    @property
    def is_finding(self) -> bool:
        """Whether it is a difference that chance hardly explains."""
        return self.numbers.get("q", 1) < _LEVEL


class ReportTable(NamedTuple):
    """A table whose cells are text already. Its files, and W&B, go by its `name`."""

    name: str
    caption: str
    headings: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        """Give the table as Markdown, without its caption."""
        rows = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join(f"| {' | '.join(map(escape_markdown, row))} |" for row in rows)

    def latex(self) -> str:
        """Give the table as a `tabular` for the package booktabs, without intervals and p.

        Its caption comes first, as a comment.
        """
        rows = [[_shorten(cell) for cell in row] for row in self.rows]
        style = pd.DataFrame(rows, columns=self.headings).style.format(escape="latex").hide()
        style = style.format_index(escape="latex", axis="columns")
        alignment = "".join(map(_align_column, zip(*self.rows, strict=True)))
        note = " A star marks a q under .05." if TEST_NOTE in self.caption else ""
        caption = escape_controls(" ".join(self.caption.split()))
        return f"% {caption}{note}\n{style.to_latex(hrules=True, column_format=alignment)}"

    def csv(self) -> bytes:
        """Give the table with a column for each number, such as an interval's ends or a p."""
        columns: dict[str, list[object]] = {}
        for heading, cells in zip(self.headings, zip(*self.rows, strict=True), strict=True):
            numbers = [getattr(cell, "numbers", {"": cell}) for cell in cells]
            for suffix in dict.fromkeys(suffix for own in numbers for suffix in own):
                columns[f"{heading} {suffix}".strip()] = [own.get(suffix) for own in numbers]
        return render_csv(list(columns), zip(*columns.values(), strict=True))


def _align_column(cells: Sequence[str]) -> str:
    if any(isinstance(cell, Cell) for cell in cells):
        return "r"
    return "p{4cm}" if max(map(len, cells)) > _LONG_TEXT else "l"


def _shorten(cell: str) -> str:
    """Leave out a cell's detail, and put a star after a finding."""
    if not isinstance(cell, Cell):
        return escape_controls(cell)
    return f"{cell.figure}*" if cell.is_finding else cell.figure


def escape_markdown(text: str) -> str:
    """Keep users' paths and settings as text. An underscore within a word needs no escape."""
    text = escape_controls(" ".join(text.split()))
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", text)


def format_number(value: float, key: str = "", sign: str = "") -> str:
    """Write a rank as a whole number, and anything else as in ".123"."""
    digits = 0 if key.endswith("rank") else 3
    return re.sub(r"^([-+]?)0\.", r"\1.", f"{value:{sign}.{digits}f}")


def format_score(score: float | None, key: str = "", remark: str = "") -> str:
    """Write a score with its interval, if it has one. A `remark` follows the score."""
    if score is None:
        return ""
    text = format_number(score, key)
    if not isinstance(score, Estimate):
        return Cell(text + remark, {"": score})
    low, high = score.interval
    interval = f"({format_number(low, key)}, {format_number(high, key)})"
    return Cell(text + remark, {"": float(score), "low": low, "high": high}, interval)


Scored = Sequence[float | None]  # a row's score in each of a table's columns


def format_leads(pairs: Sequence[tuple[Scored, Scored]], keys: Sequence[str]) -> list[list[str]]:
    """Test each pair's first scores against its second, and write the differences with p and q.

    q is p after Benjamini and Hochberg's correction for all of these tests.
    """
    tests = {
        (line, column): (first - second, compute_paired_p(first, second))
        for line, pair in enumerate(pairs)
        for column, (first, second) in enumerate(zip(*pair, strict=True))
        if isinstance(first, Estimate) and isinstance(second, Estimate)
    }
    corrected = false_discovery_control([p for _, p in tests.values()]).tolist() if tests else []
    lines = [[""] * len(keys) for _ in pairs]
    for ((line, column), (lead, p)), q in zip(tests.items(), corrected, strict=True):
        figure = format_number(lead, keys[column], sign="+")
        detail = f"(p {format_number(p)}, q {format_number(q)})"
        lines[line][column] = Cell(figure, {"": lead, "p": p, "q": q}, detail)
    return lines
