"""Read a user's table: `read_table` gives its named columns, and `read_column` a corpus's text.

These rules hold for every table, in every format:

- Empty rows, and the empty cells at the end of a row, are left out.
- JSON objects, Parquet and Arrow name their own columns. In any other file, the first row holds
  the headings if the caller recognises them, or if it stands above unheaded row numbers.
- A row that repeats the headings, as happens where files were joined, is left out.
- A first column of whole numbers under a heading such as `id`, or an empty one, numbers the rows.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from fsldep.corpus.formats.rows import (
    BARE_VALUE,
    SAMPLE_ROWS,
    Cell,
    Layout,
    Row,
    as_text,
    read_rows,
)
from fsldep.errors import FsldepError

# pandas and R leave this heading empty, and give it one of the last three when they read it back.
ROW_NUMBER_HEADING = re.compile(r"|id|index|unnamed: 0|x|\.\.\.1", re.IGNORECASE)
_LISTED_CHARACTERS = 500  # of the headings that a message lists

# Given the first row as text, and the second if there is one, this says whether they are headings.
HeadingTest = Callable[[list[str], list[Cell]], bool]


class Table(NamedTuple):
    """A table whose rows are read as they are needed, and so only once."""

    path: Path
    format: str
    headings: list[str]  # empty if it has none, or if each row is a JSON object with its own
    rows: Iterable[Row]
    has_row_numbers: bool = False

    def align(self) -> "Table":
        """Read all rows, and put the values of JSON objects under the keys that any of them has."""
        rows = list(self.rows)
        keys = (key for row in rows for key in row.headings)
        headings = self.headings or list(dict.fromkeys(keys))
        return self._replace(headings=headings, rows=[align_row(row, headings) for row in rows])

    def drop_row_numbers(self) -> "Table":
        """Return the table without its first column, if that only numbers the rows."""
        if not self.has_row_numbers:
            return self
        headings = self.headings[1:]
        rows = (Row(row.place, row.cells[1:], headings, row.fault) for row in self.rows)
        return Table(self.path, self.format, headings, rows)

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
    is_headings: HeadingTest = lambda first, second: True,
    layout: Layout | None = None,
    *,
    keep_faults: bool = False,
) -> Table:
    """Open a table in any format, and find its headings.

    Args:
        path: The file, which may be compressed. `-` is standard input.
        is_headings: The caller's way to recognise its headings. By default there must be some.
        layout: What the caller knows about how the file is written.
        keep_faults: Whether a broken line of JSON becomes a row with a `fault`, and not an error.
    """
    format, rows = read_rows(path, layout or Layout())
    rows = _drop_empty(rows if keep_faults else _refuse_faults(rows, path))
    first = next(rows, None)
    if first is None:
        return Table(path, format, [], [])
    if first.fault or (first.headings and format == "jsonl"):
        return Table(path, format, [], chain([first], rows))

    headings = list(first.headings) or first.list_texts()
    if first.headings:
        rows = chain([first], rows)
    may_be_numbered = len(headings) > 1 and bool(ROW_NUMBER_HEADING.fullmatch(headings[0]))
    sample = list(islice(rows, SAMPLE_ROWS if may_be_numbered else 1))
    rows = chain(sample, rows)
    numbers = [row.cells[0] for row in sample if row.cells and row.list_texts() != headings]
    has_row_numbers = may_be_numbered and are_row_numbers(headings[0], numbers)

    if not first.headings:
        second = sample[0].cells if sample else []
        if not ((has_row_numbers and not headings[0]) or is_headings(headings, second)):
            return Table(path, format, [], chain([first], rows))
        rows = _put_under(headings, rows)
    return Table(path, format, headings, rows, has_row_numbers)


def _refuse_faults(rows: Iterator[Row], path: Path) -> Iterator[Row]:
    for row in rows:
        if row.fault:
            raise FsldepError(
                f"{path}, {row.place}: {row.fault}. Correct it or, for a corpus, set "
                "data.format=text."
            )
        yield row


def _drop_empty(rows: Iterator[Row]) -> Iterator[Row]:
    """Leave out the empty cells at the end of each row, and the rows that then have none."""
    for row in rows:
        _trim(row.cells)
        if row.cells or row.fault:
            yield row


def _trim(cells: list[Cell]) -> None:
    while cells and (cells[-1] is None or (isinstance(cells[-1], str) and not cells[-1].strip())):
        cells.pop()


def _put_under(headings: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """Give the rows their headings, and leave out any that repeat them."""
    for row in rows:
        if row.cells != headings:
            yield Row(row.place, row.cells, row.headings or headings, row.fault)


def are_row_numbers(heading: str, cells: Sequence[Cell]) -> bool:
    """Whether a table's first column, of which these are the first cells, numbers its rows."""
    is_whole = bool(cells) and all(as_text(cell).isdecimal() for cell in cells)
    return is_whole and bool(ROW_NUMBER_HEADING.fullmatch(heading))


def align_row(row: Row, headings: Sequence[str]) -> Row:
    """Put a JSON object's values in the order of `headings`. Any other row stays as it is."""
    if not row.headings or row.headings == headings:
        return row
    values = dict(zip(row.headings, row.cells, strict=False))
    cells = [values.get(heading) for heading in headings]
    _trim(cells)
    return Row(row.place, cells, headings)


def find_columns(name: str, headings: Sequence[str]) -> list[str]:
    """Return the headings that equal `name`, or else those that do in another letter case."""
    exact = [heading for heading in headings if heading == name]
    return exact or [heading for heading in headings if heading.lower() == name.lower()]


def choose_column(name: str, headings: Sequence[str], place: object, advice: str = "") -> str:
    """Return the one heading that `name` means, or raise an error that lists them all."""
    found = find_columns(name, headings)
    if len(found) != 1:
        cause = "there are several columns" if found else "there is no column"
        listed = ", ".join(map(repr, headings))[:_LISTED_CHARACTERS]
        raise FsldepError(f"{place}: {cause} {name!r}. {advice or 'Its columns are'}: {listed}.")
    return found[0]


def read_column(path: Path, format: str, column: str, encoding: str) -> Iterator[str]:
    """Yield the lines of each cell in one column, for a corpus that may not fit in memory.

    `column` is a heading or, for a table without headings, a number that counts from 1.
    """
    advice = "Set data.column or --column to a column's number if there are no headings, or to"

    def is_position(first: Sequence[str]) -> bool:
        return column.isdecimal() and column not in first and 0 < int(column) <= len(first)

    def locate(headings: Sequence[str], place: object) -> int:
        if headings == BARE_VALUE:
            return 0
        if column.isdecimal() and (not headings or (not headings[0] and is_position(headings))):
            return int(column) - 1
        return headings.index(choose_column(column, headings, place, f"{advice} one of"))

    layout = Layout(format, encoding, select=lambda names: [names[locate(names, path)]])
    table = read_table(path, lambda first, second: not is_position(first), layout)
    index = locate(table.headings, path) if table.headings else None
    for row in table.rows:
        table.check_width(row)
        place = f"{path}, {row.place}"
        at = locate(row.headings, place) if index is None else index
        if at < len(row.cells):
            yield from _split_lines(row.cells[at], place)


def _split_lines(cell: Cell, place: str) -> list[str]:
    if not isinstance(cell, str | None):
        raise FsldepError(
            f"{place}: the column holds {type(cell).__name__}, not text. Check data.column."
        )
    # JSON can spell half of a surrogate pair, which is no character.
    text = (cell or "").encode(errors="replace").decode("utf-8-sig")
    return text.replace("\r", "\n").split("\n")
