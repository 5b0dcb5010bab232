"""Split a table's file into rows of cells, whatever its format.

This module knows the formats: CSV and TSV, spreadsheets, JSON, Parquet and Arrow. What a row
means, and whether it holds headings, is decided in `fsldep.corpus.headings`.
"""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from fsldep.corpus.formats import delimited
from fsldep.corpus.formats.refused import refuse_by_name, refuse_by_start
from fsldep.corpus.formats.workbooks import Sheet, read_sheets
from fsldep.corpus.opening import Line, check_readable, read_numbered_lines, suffix
from fsldep.errors import FsldepError, check_choice

if TYPE_CHECKING:
    import pyarrow

log = logging.getLogger(__name__)

SUFFIXES = {
    ".csv": "csv",
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather"], "arrow"),
}
SAMPLE_ROWS = 100  # how many of a table's first rows a guess about it looks at
MAX_TITLE_ROWS = 40  # that may stand above a table
BARE_VALUE = ("",)  # the headings of an item in a JSON array that is neither an object nor a row

_BATCH_ROWS = 256  # of a Parquet or Arrow file, that are turned into Python objects at once
_JSON_START = re.compile(r'\s*(\{\s*("|$)|\[\s*(["{\[]|$))')
_SPACED_NUMBERS = re.compile(r"\w +[-+]?\d")

Cell = Any  # a string, or in JSON and Parquet any value that they can hold
# Given a row as text, and the next row, this rates the first as headings. 0 means that it is none,
# 1 that it only has their shape, and BY_NAME or more that it has names that the caller wants.
HeadingTest = Callable[[list[str], list[Cell]], int]
BY_NAME = 2


class Row(NamedTuple):
    """One row of a table. It may have fewer cells than headings, if its last ones are empty."""

    place: str  # where it is in its file, such as "line 3"
    cells: list[Cell]
    headings: Sequence[str] = ()  # each JSON object has its own, which are its keys
    fault: str = ""  # why it could not be read

    def list_texts(self) -> list[str]:
        """Return the cells as text, without outer spaces."""
        return [as_text(cell).strip() for cell in self.cells]


class Layout(NamedTuple):
    """What a caller knows about how a table's file is written.

    Attributes:
        format: A value of `SUFFIXES`, or "spaces" for CSV with a space as its separator. By default
            the suffix decides, and a file with any other suffix is told by its first lines.
        encoding: That of a text file, as for `open_text`.
        sheet: The name of a workbook's sheet. By default it is the one with the best headings.
        loose: Whether lines that begin with # are comments, and any spaces separate the cells of
            a file without tabs.
        max_cells: Where such spaces separate, the last of so many cells takes the rest of its line.
        raw_tabs: Whether cells between tabs keep all their quotation marks and spaces.
        select: Given the columns of a Parquet or Arrow file, this returns those to read.
    """

    format: str = ""
    encoding: str = "utf-8"
    sheet: str | None = None
    loose: bool = False
    max_cells: int = 0
    raw_tabs: bool = False
    select: Callable[[list[str]], list[str]] = list


class Rows(NamedTuple):
    """A file's rows, among which are the empty ones, and how they are written."""

    format: str  # a value of `SUFFIXES`, or "whitespace"
    rows: Iterator[Row]
    separator: str = ""  # that of a text file


def table_format(path: PurePath) -> str:
    """Return the table format that a file's suffix names, or an empty string."""
    return SUFFIXES.get(suffix(path), "")


def as_text(cell: Cell) -> str:
    """Return a cell as a person would type it: 2024.0 as 2024, and a missing one as empty."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def list_columns(rows: Iterable[Row]) -> list[list[str]]:
    """Give each column's cells as text. A row that is too short for a column is left out of it."""
    texts = [row.list_texts() for row in rows]
    width = max(map(len, texts), default=0)
    return [[cells[at] for cells in texts if at < len(cells)] for at in range(width)]


def read_rows(path: Path, layout: Layout, rate_headings: HeadingTest) -> Rows:
    """Open a table's file, only once, so that it may be a pipe.

    The caller's test of headings helps to choose the sheet or the separator.
    """
    if not layout.format:
        refuse_by_name(path)
    format = layout.format or table_format(path)
    if format == "excel":
        return Rows(format, _strip_cells(_read_workbook(path, layout.sheet, rate_headings)))
    if format in ("parquet", "arrow"):
        return Rows(format, _read_arrow(path, format, layout.select))
    return _read_text(path, format, layout, rate_headings)


def _read_text(path: Path, format: str, layout: Layout, rate_headings: HeadingTest) -> Rows:
    """Read a table that is text. Unless `format` says which kind, its first lines do."""
    lines = read_numbered_lines(path, layout.encoding, keep_blank=True)
    if layout.loose:
        lines = (line for line in lines if not line.text.startswith("#"))
    lines = dropwhile(lambda line: not line.text.strip(), lines)
    start = list(islice(lines, 1 if layout.format == "jsonl" else SAMPLE_ROWS))
    texts = [line.text.rstrip("\n") for line in start if line.text.strip()]
    lines = chain(start, lines)
    if not texts:
        return Rows(format, iter([]))

    if 3 * texts[0].count("\0") > len(texts[0]):
        raise FsldepError(
            f"{path} is not {layout.encoding} text. If it is text, name its encoding, as in "
            "data.encoding=utf-16-le or --encoding utf-16-le."
        )
    may_be_json = not layout.format and format in ("", "tsv")
    if format == "jsonl" or (may_be_json and _is_json(texts)):
        return Rows("jsonl", _read_json((line for line in lines if line.text.strip()), path))
    if layout.raw_tabs and "\t" in texts[0]:
        return Rows("tsv", _split_plainly(lines, "\t"), "\t")
    if declared := delimited.DECLARED_SEPARATOR.fullmatch(texts[0]):
        separator, lines = declared[1], islice(lines, 1, None)
    elif format == "spaces":
        separator = " "
    else:
        separator = delimited.find_separator(texts, rate_headings, is_csv=format == "csv")

    is_one_column = separator == delimited.NO_SEPARATOR
    if layout.loose and format != "csv" and separator not in "\t ":
        # A comma there may well be a decimal one.
        if is_one_column or (
            separator == "," and _SPACED_NUMBERS.search(texts[-1].replace(",", "x"))
        ):
            return Rows("whitespace", _split_plainly(lines, None, layout.max_cells), " ")
    elif is_one_column and not format:
        refuse_by_start(path, "\n".join(texts) + "\n")
    if is_one_column and format != "csv":
        separator = "\t"  # which later lines may have
    split = delimited.split_rows(lines, separator, path)
    rows = _strip_cells(Row(f"line {number}", cells) for number, cells in split)
    return Rows("tsv" if separator in "\t " else "csv", rows, separator)


def _is_json(lines: list[str]) -> bool:
    return bool(_JSON_START.match(lines[0])) or any(line.startswith('{"') for line in lines)


def _strip_cells(rows: Iterator[Row]) -> Iterator[Row]:
    """Remove the spaces around cells. Those before a cell stay if the table has the columns `start`
    and `end`, whose offsets count them."""
    strip = str.strip
    for number, row in enumerate(rows):
        cells = [strip(cell) for cell in row.cells]
        if number <= MAX_TITLE_ROWS and {"start", "end"} <= {cell.lower() for cell in cells}:
            strip = str.rstrip
        yield Row(row.place, cells)


def _split_plainly(lines: Iterator[Line], separator: str | None, cells: int = 0) -> Iterator[Row]:
    """Split lines in which nothing is quoted. None separates by any spaces."""
    for number, text in lines:
        content = text.rstrip("\n") if separator else text.strip()
        yield Row(f"line {number}", content.split(separator, cells - 1))


def _read_json(lines: Iterator[Line], path: Path) -> Iterator[Row]:
    """Read one JSON document, which is held in memory whole, or else a value from each line."""
    first = next(lines)
    opening = first.text.strip()
    rest: Iterable[Line] = lines
    if opening.startswith("[") or opening.endswith(("{", "[", ",", ":")):
        rest = list(lines)
        try:
            document = json.loads(first.text + "".join(line.text for line in rest))
        except (ValueError, RecursionError) as error:
            if opening in ("[", "{") or not rest:
                raise FsldepError(f"{path}: {_describe_bad_json(error)}.") from None
        else:
            for number, item in enumerate(_list_json_items(document), 1):
                yield _make_json_row(f"item {number}", item)
            return
    for number, text in chain([first], rest):
        try:
            value = json.loads(text)
            if not isinstance(value, dict | list):
                raise ValueError("this line holds a bare value")
        except (ValueError, RecursionError) as error:
            yield Row(f"line {number}", [], fault=_describe_bad_json(error))
        else:
            items = _list_json_items(value) if isinstance(value, dict) else [value]
            yield from (_make_json_row(f"line {number}", item) for item in items)


def _list_json_items(document: list[object] | dict[str, Any]) -> list[object]:
    """List a document's rows. By default pandas writes an object of columns, by rows' numbers."""
    if isinstance(document, list):
        return document
    columns = list(document.values())
    if not columns or not all(isinstance(each, dict) and "0" in each for each in columns):
        return [document]
    return [{name: each.get(key) for name, each in document.items()} for key in columns[0]]


def _make_json_row(place: str, value: object) -> Row:
    if isinstance(value, dict):
        return Row(place, list(value.values()), list(value))
    return Row(place, value) if isinstance(value, list) else Row(place, [value], BARE_VALUE)


def _describe_bad_json(error: Exception) -> str:
    return f"JSON must be one array, or have one whole object on each line ({error})"


def _read_workbook(path: Path, name: str | None, rate_headings: HeadingTest) -> Iterator[Row]:
    """Read the sheet of this name, or else the one that is most like the table that is wanted."""
    sheets = read_sheets(path)
    if not sheets:
        return

    def rate(sheet: Sheet) -> tuple[bool, int, bool, bool, int]:
        start = [row.list_texts() for row in islice(_list_sheet_rows(sheet), MAX_TITLE_ROWS)]
        start = [texts for texts in start if any(texts)]
        best = max(map(rate_headings, start, [*start[1:], []]), default=0)
        named = best if best >= BY_NAME else 0  # notes may list the columns' names too
        return (
            bool(named) and not sheet.is_notes,
            named,
            not sheet.is_hidden,
            not sheet.is_notes,
            best,
        )

    if name is None:
        ratings = {sheet.name: rate(sheet) for sheet in sheets}
        best = max(ratings.values())
        chosen, *rivals = (sheet for sheet in sheets if ratings[sheet.name] == best)
        if rivals:
            log.warning(
                f"Reading only the sheet {chosen.name!r} of {path}, and not "
                f"{', '.join(repr(each.name) for each in rivals)}. To choose another, set "
                "sheet (--sheet)."
            )
    else:
        by_name = {sheet.name: sheet for sheet in sheets}
        name = next((each for each in by_name if each.strip().lower() == name.lower()), name)
        chosen = by_name[check_choice(f"The sheet of {path}", name, by_name)]
    yield from _list_sheet_rows(chosen)


def _list_sheet_rows(sheet: Sheet) -> Iterator[Row]:
    for number, cells in enumerate(sheet.rows, sheet.first_row):
        yield Row(f"row {number}", [as_text(cell) for cell in cells])


def read_ordered_categories(path: Path, format: str) -> dict[str, list[Cell]]:
    """Give the categories of each column to which a Parquet or Arrow file gives an order."""
    found = {}
    for batch in islice(_read_batches(path, format, list), 1):
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if getattr(column.type, "ordered", False):
                found[name.strip()] = column.dictionary.to_pylist()
    return found


def _read_arrow(path: Path, format: str, select: Callable[[list[str]], list[str]]) -> Iterator[Row]:
    """Read the selected columns of a Parquet, Arrow or Feather file."""
    number = 0
    for batch in _read_batches(path, format, select):
        headings = [name.strip() for name in batch.schema.names]
        for start in range(0, len(batch), _BATCH_ROWS):
            columns = [column.to_pylist() for column in batch.slice(start, _BATCH_ROWS).columns]
            for cells in zip(*columns, strict=True):
                number += 1
                yield Row(f"row {number}", list(cells), headings)


def _read_batches(
    path: Path, format: str, select: Callable[[list[str]], list[str]]
) -> Iterator["pyarrow.RecordBatch"]:
    import pyarrow
    import pyarrow.parquet

    check_readable(path)
    try:
        with pyarrow.OSFile(str(path)) as file:
            if format == "parquet":
                table = pyarrow.parquet.ParquetFile(file, page_checksum_verification=True)
                yield from table.iter_batches(_BATCH_ROWS, columns=select(table.schema_arrow.names))
                return
            if file.read_at(6, 0) == b"ARROW1":  # Arrow's format for files, and not for streams
                table = pyarrow.ipc.open_file(file)
                batches = map(table.get_batch, range(table.num_record_batches))
            else:
                file.seek(0)
                table = batches = pyarrow.ipc.open_stream(file)
            names = select(table.schema.names)
            yield from (batch.select(names) for batch in batches)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise FsldepError(f"{path} is cut, damaged or not {format} ({error}).") from error
