"""Read a user's table: `read_table` gives its named columns, and `read_column` a corpus's text.

These rules hold for every table, in every format:

- Empty rows, rules and code fences are left out, as are the empty cells at the end of a row.
- JSON objects, Parquet and Arrow name their own columns. In any other file, `headings.py` finds the
  headings, and passes over a title above them and further headings under them.
- A row that repeats the headings, as happens where files were joined, is left out.
"""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from fsldep.core.text import BYTE_ORDER_MARK
from fsldep.corpus.formats.rows import (
    BARE_VALUE,
    BY_NAME,
    SAMPLE_ROWS,
    Cell,
    HeadingTest,
    Layout,
    Row,
    read_rows,
)
from fsldep.corpus.headings import (
    count_further_headings,
    count_row_labels,
    find_table_start,
    has_unheaded_names,
)
from fsldep.corpus.values import read_cell_text, tidy_label
from fsldep.errors import FsldepError

log = logging.getLogger(__name__)

_LISTED_CHARACTERS = 500  # of the headings that a message lists
_DECORATION = re.compile(r"```\w*|:?-{3,}:?|")  # of a table that was copied from Markdown


class FileTable(NamedTuple):
    """A table whose rows are read as they are needed, and so only once."""

    path: Path
    format: str
    headings: list[str]  # empty if it has none, or if each row is a JSON object with its own
    rows: Iterable[Row]
    separator: str = ""  # that of a text file

    def align(self) -> "FileTable":
        """Read all rows, and put the values of JSON objects under the keys that any of them has."""
        rows = list(self.rows)
        keys = (key for row in rows for key in row.headings)
        headings = self.headings or list(dict.fromkeys(keys))
        return self._replace(headings=headings, rows=[align_row(row, headings) for row in rows])

    def drop_row_labels(self, text_columns: int) -> tuple["FileTable", int]:
        """Take off the first columns if they only number or name the rows, and say how many.

        Row names stay unless the table has as many `text_columns` as the caller needs without them.
        """
        rows = iter(self.rows)
        sample = list(islice(rows, SAMPLE_ROWS))
        is_plain = self.headings or not any(row.headings for row in sample)
        count = count_row_labels(self.headings, sample, text_columns) if is_plain else 0
        rows, headings = chain(sample, rows), self.headings[count:]
        if count:
            rows = (Row(row.place, row.cells[count:], headings, row.fault) for row in rows)
        return self._replace(headings=headings, rows=rows), count

    def check_width(self, row: Row) -> None:
        """Refuse a row with more cells than headings, since a separator has probably cut a text."""
        if row.headings and len(row.cells) > len(row.headings) and self.format != "excel":
            raise FsldepError(
                f"{self.path}, {row.place}: the row has {len(row.cells)} cells under "
                f"{len(row.headings)} headings. Give each column a heading, and put text with a "
                "separator in quotation marks."
            )


def read_table(
    path: Path,
    rate_headings: HeadingTest,
    layout: Layout | None = None,
    *,
    needs_headings: bool = False,
    keep_faults: bool = False,
) -> FileTable:
    """Open a table in any format, and find its headings.

    Args:
        path: The file, which may be compressed. `-` is standard input.
        rate_headings: The caller's way to recognise its headings.
        layout: What the caller knows about how the file is written.
        needs_headings: Whether the first row under any title is taken, if none are recognised.
        keep_faults: Whether a broken line of JSON becomes a row with a `fault`, and not an error.
    """
    format, rows, separator = read_rows(path, layout or Layout(), rate_headings)
    rows = map(_trim_row, rows if keep_faults else _refuse_faults(rows, path))
    rows = dropwhile(_is_empty, rows)
    first = next(rows, None)
    if first is None:
        return FileTable(path, format, [], [])
    if first.fault or first.headings:  # the format names the columns
        headings = [] if format == "jsonl" else list(first.headings)
        return FileTable(path, format, headings, _drop_empty(chain([first], rows)))

    start = [first, *islice(rows, SAMPLE_ROWS)]
    at, is_headed = find_table_start(
        start, rate_headings, needs_headings=needs_headings, is_spaced=format == "whitespace"
    )
    if at:
        log.info(f"The table in {path} begins at {start[at].place}, under a title.")
    start, rows = list(_drop_empty(start[at:])), _drop_empty(rows)
    if not is_headed:
        return FileTable(path, format, [], chain(start, rows), separator)

    headings = start[0].list_texts()
    if has_unheaded_names(headings, start[1:], is_csv=format == "csv", is_needed=needs_headings):
        headings = ["", *headings]
    count = 1 + count_further_headings(headings, start[1:])
    for row in start[1:count]:
        log.warning(f"{path}, {row.place}: this is taken for further headings, and left out.")
    repeated = [row.cells for row in start[:count]]
    rows = (
        Row(row.place, row.cells, row.headings or headings, row.fault)
        for row in chain(start, rows)
        if row.cells not in repeated
    )
    return FileTable(path, format, headings, rows, separator)


def _refuse_faults(rows: Iterator[Row], path: Path) -> Iterator[Row]:
    for row in rows:
        if row.fault:
            raise FsldepError(
                f"{path}, {row.place}: {row.fault}. Correct that line. If the file is prose, set "
                "data.format=text or --format text."
            )
        yield row


def _drop_empty(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if not _is_empty(row))


def _is_empty(row: Row) -> bool:
    return not (row.cells or row.fault)


def _trim_row(row: Row) -> Row:
    """Take off the empty cells at a row's end. A row that is only decoration loses all."""
    if all(isinstance(cell, str) and _DECORATION.fullmatch(cell) for cell in row.cells):
        row.cells.clear()
    _trim(row.cells)
    return row


def _trim(cells: list[Cell]) -> None:
    while cells and (cells[-1] is None or (isinstance(cells[-1], str) and not cells[-1].strip())):
        cells.pop()


def align_row(row: Row, headings: Sequence[str]) -> Row:
    """Put a JSON object's values in the order of `headings`. Any other row stays as it is."""
    if not row.headings or row.headings == headings:
        return row
    values = dict(zip(row.headings, row.cells, strict=False))
    cells = [values.get(heading) for heading in headings]
    _trim(cells)
    return Row(row.place, cells, headings)


def find_columns(name: str, headings: Sequence[str]) -> list[str]:
    """Return the headings that equal `name`, or else those that do in another spelling."""
    exact = [heading for heading in headings if heading == name]
    key = tidy_label(name, lowercase=True)
    return exact or [heading for heading in headings if tidy_label(heading, lowercase=True) == key]


def choose_column(name: str, headings: Sequence[str], place: object, advice: str = "") -> str:
    """Return the one heading that `name` means, or raise an error that lists them all."""
    found = find_columns(name, headings)
    if len(found) != 1:
        cause = "there are several columns" if found else "there is no column"
        listed = ", ".join(repr(" ".join(each.split())) for each in headings)[:_LISTED_CHARACTERS]
        raise FsldepError(f"{place}: {cause} {name!r}. {advice or 'Its columns are'}: {listed}.")
    return found[0]


def read_column(path: Path, column: str, layout: Layout) -> Iterator[str]:
    """Yield the text of each cell in one column, for a corpus that may not fit in memory.

    `column` is a heading or, for a table without headings, a number that counts from 1.
    """
    advice = "Set data.column or --column to a column's number if there are no headings, or to"

    def rate_headings(first: list[str], second: list[Cell]) -> int:
        # A cell in a row may be that number too, but pandas leaves its first heading empty.
        is_number = column.isdecimal() and not all(cell.isdecimal() for cell in first if cell)
        return BY_NAME if find_columns(column, first) and not is_number else 0

    def locate(headings: Sequence[str], place: object) -> int:
        if headings == BARE_VALUE:
            return 0
        is_unnamed = not headings or (not headings[0] and column not in headings)
        if column.isdecimal() and int(column) and is_unnamed:
            return int(column) - 1
        return headings.index(choose_column(column, headings, place, f"{advice} one of"))

    layout = layout._replace(select=lambda names: [names[locate(names, path)]])
    table = read_table(path, rate_headings, layout, needs_headings=not column.isdecimal())
    index = locate(table.headings, path) if table.headings else None
    widest = 0
    for row in table.rows:
        table.check_width(row)
        place = f"{path}, {row.place}"
        at = locate(row.headings, place) if index is None else index
        widest = max(widest, len(row.cells))
        if at < len(row.cells) and (text := _check_text(row.cells[at], place)):
            yield text
    if column.isdecimal() and not table.headings and 0 < widest < int(column):
        raise FsldepError(f"{path} has {widest} column(s), so there is no column {column}.")


def _check_text(cell: Cell, place: str) -> str:
    """Return a cell's text, which is empty if its value is missing."""
    if isinstance(cell, float) and math.isnan(cell):
        return ""
    if not isinstance(cell, str | None):
        raise FsldepError(
            f"{place}: the column holds {type(cell).__name__}, not text. Set data.column or "
            "--column to the column of texts."
        )
    return read_cell_text(cell).removeprefix(BYTE_ORDER_MARK)
