"""Split a table's file into rows of cells, whatever its format.

This module knows the formats: CSV and TSV, spreadsheets, JSON, Parquet and Arrow. What a row
means, and whether it holds headings, is decided in `fsldep.corpus.tables`.
"""

import csv
import json
import logging
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BytesIO
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from fsldep.corpus.formats.refused import refuse_by_name, refuse_by_start
from fsldep.corpus.opening import MAX_LINE, Line, open_bytes, read_numbered_lines, suffix
from fsldep.errors import FsldepError, require_extra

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
BARE_VALUE = ("",)  # the headings of an item in a JSON array that is neither an object nor a row

_BATCH_ROWS = 256  # of a Parquet or Arrow file, that are turned into Python objects at once
_JSON_START = re.compile(r'\s*(\{\s*("|$)|\[\s*(["{\[]|$))')
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # a first line that Excel obeys
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_NO_SEPARATOR = "\x1f"  # a character that no text has, for a table of one column

Cell = Any  # a string, or in JSON and Parquet any value that they can hold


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
            the suffix decides, and a file with any other suffix is JSON or TSV.
        encoding: That of a text file.
        loose: Whether lines that begin with # are comments, and any spaces separate the cells of
            a file without tabs.
        max_cells: Where such spaces separate, the last of so many cells takes the rest of its line.
        raw_tabs: Whether cells between tabs keep all their quotation marks and spaces.
        select: Given the columns of a Parquet or Arrow file, this returns those to read.
    """

    format: str = ""
    encoding: str = "utf-8"
    loose: bool = False
    max_cells: int = 0
    raw_tabs: bool = False
    select: Callable[[list[str]], list[str]] = list


def table_format(path: PurePath) -> str:
    """Return the table format that a file's suffix names, or an empty string."""
    return SUFFIXES.get(suffix(path), "")


def as_text(cell: Cell) -> str:
    """Return a cell as a person would type it: 2024.0 as 2024, and a missing one as empty."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def read_rows(path: Path, layout: Layout) -> tuple[str, Iterator[Row]]:
    """Return a table's format and its rows. The file is opened once, so it may be a pipe."""
    if not layout.format:
        refuse_by_name(path)
    format = layout.format or table_format(path)
    if format == "excel":
        return format, _strip_cells(_read_sheet(path))
    if format in ("parquet", "arrow"):
        return format, _read_arrow(path, format, layout.select)

    lines = read_numbered_lines(path, layout.encoding)
    if layout.loose:
        lines = (line for line in lines if not line.text.startswith("#"))
    start = list(islice(lines, 1 if layout.format else SAMPLE_ROWS))
    if not start:
        return format, iter([])
    if not layout.format and format in ("", "tsv"):
        format = _recognise_text(path, [line.text for line in start], loose=layout.loose)
    lines = chain(start, lines)

    if format == "jsonl":
        return format, _read_json(lines, path)
    if format == "whitespace":
        return format, _split_plainly(lines, None, layout.max_cells)
    if layout.raw_tabs and "\t" in start[0].text:
        return format, _split_plainly(lines, "\t")
    return format, _strip_cells(_read_delimited(lines, path, format))


def _recognise_text(path: Path, start: list[str], *, loose: bool) -> str:
    """Tell a text file's format from its first lines."""
    if _JSON_START.match(start[0]) or any(line.startswith('{"') for line in start):
        return "jsonl"
    if loose:
        return "tsv" if "\t" in start[0] else "whitespace"
    if not any("\t" in line for line in start):
        refuse_by_start(path, "".join(start))
    return "tsv"


def _strip_cells(rows: Iterator[Row]) -> Iterator[Row]:
    """Remove the spaces around cells. Those before a cell stay if the table has the columns `start`
    and `end`, whose offsets count them."""
    strip, has_begun = str.strip, False
    for row in rows:
        cells = [strip(cell) for cell in row.cells]
        if not has_begun and any(cells):
            has_begun = True
            if {"start", "end"} <= {cell.lower() for cell in cells}:
                strip = str.rstrip
        yield Row(row.place, cells)


def _split_plainly(lines: Iterator[Line], separator: str | None, cells: int = 0) -> Iterator[Row]:
    """Split lines in which nothing is quoted. None separates by any spaces."""
    for number, text in lines:
        content = text.rstrip("\n") if separator else text.strip()
        yield Row(f"line {number}", content.split(separator, cells - 1))


def _read_delimited(lines: Iterator[Line], path: Path, format: str) -> Iterator[Row]:
    """Split CSV or TSV, in which a quoted cell may span several lines."""
    first = next(lines)
    if declared := _DECLARED_SEPARATOR.fullmatch(first.text):
        separator = declared[1]
    else:
        separator = {"tsv": "\t", "spaces": " "}.get(format) or _find_separator(first.text)
        lines = chain([first], lines)
    if separator == " ":
        lines = (Line(number, text.lstrip(" ")) for number, text in lines)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

    queue = _LineQueue(lines)
    for line in iter(queue.take, None):
        cells = _split_quoted(line, queue, separator, path) if '"' in line.text else None
        if cells is None:
            cells = [_unquote(cell) for cell in line.text.rstrip("\n").split(separator)]
        yield Row(f"line {line.number}", cells)


def _find_separator(line: str) -> str:
    """Return a line's tab, or else its first comma or semicolon, outside quotation marks."""
    unquoted = _QUOTED.sub("", line)
    found = re.search("\t", unquoted) or re.search("[,;]", unquoted)
    return found[0] if found else _NO_SEPARATOR


class _LineQueue:
    """Lines that can be put back after they were taken."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines = lines
        self._returned: deque[Line] = deque()

    def take(self) -> Line | None:
        return self._returned.popleft() if self._returned else next(self._lines, None)

    def put_back(self, lines: list[Line]) -> None:
        self._returned.extendleft(reversed(lines))


def _split_quoted(line: Line, queue: _LineQueue, separator: str, path: Path) -> list[str] | None:
    """Split a row by CSV's rules of quoting, taking as many further lines as it spans.

    Most programs write tabs, or a single column, without quoting. If those rules fail there, the
    quotation marks are plain text: the further lines are put back, and the result is None.
    """
    taken: list[Line] = []

    def feed() -> Iterator[str]:
        yield line.text
        for further in iter(queue.take, None):
            taken.append(further)
            yield further.text

    try:
        cells = next(csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True))
        swallowed_rows = separator == "\t" and any("\t" in c and "\n" in c for c in cells)
        if not swallowed_rows:
            return cells
    except csv.Error as error:
        if separator not in ("\t", _NO_SEPARATOR):
            raise FsldepError(
                f"{path}, line {line.number}: a cell's quotation marks do not pair up ({error}). "
                "Put the whole cell in quotation marks, and double those within it."
            ) from None
    queue.put_back(taken)
    return None


def _unquote(cell: str) -> str:
    """Remove quotation marks that enclose a whole cell."""
    whole = '"' in cell and _QUOTED.fullmatch(cell.strip())
    return whole[1].replace('""', '"') if whole else cell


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
            for number, item in enumerate(document if opening[0] == "[" else [document], 1):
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
            yield _make_json_row(f"line {number}", value)


def _make_json_row(place: str, value: object) -> Row:
    if isinstance(value, dict):
        return Row(place, list(value.values()), list(value))
    return Row(place, value) if isinstance(value, list) else Row(place, [value], BARE_VALUE)


def _describe_bad_json(error: Exception) -> str:
    return f"JSON must be one array, or have one whole object on each line ({error})"


def _read_sheet(path: Path) -> Iterator[Row]:
    """Read the first sheet of a workbook that has any cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    with open_bytes(path) as file:
        content = BytesIO(file.read())
    try:
        book = CalamineWorkbook.from_filelike(content)
        sheets = [each for each in map(book.get_sheet_by_name, book.sheet_names) if each.height]
    except CalamineError as error:
        raise FsldepError(
            f"{path} is cut, locked or not a spreadsheet ({error}). Save it again as .xlsx or .csv."
        ) from None
    if not sheets:
        return
    sheet, *others = sheets
    if others:
        names = ", ".join(repr(other.name) for other in others)
        log.warning("Reading only the sheet %r of %s, and not %s.", sheet.name, path, names)
    empty_rows = sheet.start[0] if sheet.start else 0
    for number, cells in enumerate(sheet.to_python(), empty_rows + 1):
        yield Row(f"row {number}", [as_text(cell) for cell in cells])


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
    with require_extra("hub", f"Reading {path}"):
        import pyarrow
        import pyarrow.parquet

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
