"""Tables in any format, as rows of cells. The suffix says which format a file has."""

import json
import logging
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from fsldep.corpus.formats import delimited
from fsldep.corpus.formats.refused import refuse_by_name
from fsldep.corpus.opening import numbered_lines, open_bytes, open_text, suffix, text_lines
from fsldep.errors import FsldepError, require_extra

log = logging.getLogger(__name__)

SUFFIXES = {
    ".csv": "csv",
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather"], "arrow"),
}
_BATCH = 256  # rows of a Parquet file in memory at once


class TableRow(NamedTuple):
    place: str  # such as "line 3"
    cells: list[Any]


def table_format(path: PurePath) -> str:
    return SUFFIXES.get(suffix(path), "")


def rows(path: Path, format: str, encoding: str = "utf-8") -> Iterator[TableRow]:
    """The rows that are not empty, headings included, without the empty cells at their ends."""
    return _trimmed(_READERS[format](path, format, encoding))


def verbatim_rows(path: Path, format: str, encoding: str = "utf-8") -> Iterator[TableRow]:
    """The rows that are not empty, with their cells as they were written."""
    found = _READERS[format](path, format, encoding)
    return (row for row in found if any(as_text(cell).strip() for cell in row.cells))


def rows_of_lines(lines: delimited.Lines, name: object, separator: str = "") -> Iterator[TableRow]:
    """The same for lines of CSV or TSV."""
    return _trimmed(
        TableRow(f"line {n}", cells) for n, cells in delimited.rows(lines, name, separator)
    )


def _trimmed(found: Iterator[TableRow]) -> Iterator[TableRow]:
    """In a table with offsets, the spaces before a text count."""
    strip, first = str.strip, True
    for place, cells in found:
        cells = [strip(cell) if isinstance(cell, str) else cell for cell in cells]
        if first and any(cells):
            first, headings = False, {str(cell).lower() for cell in cells}
            strip = str.rstrip if {"start", "end"} <= headings else strip
        while cells and cells[-1] in (None, ""):
            cells.pop()
        if cells:
            yield TableRow(place, cells)


def typed_rows(path: Path, columns: int = 0) -> list[TableRow]:
    """A small table whose cells are all text, without the rows that begin with #.

    If its suffix names no format and it has no tabs, spaces separate the cells. The last of
    `columns` cells then takes the rest of its line.
    """
    refuse_by_name(path)
    if (format := table_format(path)) not in ("", "csv", "tsv"):
        return [TableRow(place, [*map(as_text, cells)]) for place, cells in rows(path, format)]
    lines = [(number, line) for number, line in text_lines(path) if not line.startswith("#")]
    if format != "csv" and not any("\t" in line for _, line in lines[:1]):
        return [
            TableRow(f"line {n}", line.strip().split(maxsplit=columns - 1)) for n, line in lines
        ]
    return list(rows_of_lines(lines, path))


def as_text(cell: Any) -> str:
    """A spreadsheet has 2024 as 2024.0."""
    whole = isinstance(cell, float) and cell.is_integer()
    return "" if cell is None else str(int(cell) if whole else cell)


def json_values(path: Path, encoding: str = "utf-8") -> Iterator[tuple[str, Any]]:
    """The lines of JSON Lines, or the items of a JSON array, which is held in memory whole."""
    with open_text(path, encoding) as file:
        lines = numbered_lines(file, path)
        for number, line in lines:
            try:
                if line.lstrip().startswith("["):
                    items = json.loads(line + file.read())
                    yield from ((f"item {n}", item) for n, item in enumerate(items, 1))
                elif isinstance(record := json.loads(line), dict):
                    yield f"line {number}", record
                else:
                    raise ValueError("it is no object")
            except UnicodeError:
                raise
            except (ValueError, RecursionError) as error:
                raise FsldepError(
                    f"{path}, line {number}: JSON must be one array, or have one whole JSON object "
                    f"on each line ({error}). Correct it or, for a corpus, set data.format=text."
                ) from None


def _json_rows(path: Path, format: str, encoding: str) -> Iterator[TableRow]:
    """The first object's keys are the headings."""
    headings: list[str] = []
    for place, value in json_values(path, encoding):
        if isinstance(value, dict):
            if not headings:
                yield TableRow(place, headings := list(value))
            value = [value.get(heading) for heading in headings]
        yield TableRow(place, value if isinstance(value, list) else [value])


def _text_rows(path: Path, format: str, encoding: str) -> Iterator[TableRow]:
    with open_text(path, encoding) as file:
        yield from rows_of_lines(numbered_lines(file, path), path, "\t" * (format == "tsv"))


def _sheet_rows(path: Path, format: str, encoding: str) -> Iterator[TableRow]:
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
    if others := ", ".join(repr(sheet.name) for sheet in sheets[1:]):
        log.warning("Reading only the sheet %r of %s, and not %s.", sheets[0].name, path, others)
    for sheet in sheets[:1]:
        for number, cells in enumerate(sheet.to_python(), 1 + (sheet.start or (0, 0))[0]):
            yield TableRow(f"row {number}", [*map(as_text, cells)])


def arrow_batches(path: Path, format: str, choose: Any = list) -> Iterator[Any]:
    """Of Parquet, Arrow or Feather. `choose` picks from the columns' names those to read."""
    with require_extra("hub", f"Reading {path}"):
        import pyarrow
        import pyarrow.parquet

    try:
        with pyarrow.OSFile(str(path)) as file:
            if format == "parquet":
                table = pyarrow.parquet.ParquetFile(file, page_checksum_verification=True)
                yield from table.iter_batches(_BATCH, columns=choose(table.schema_arrow.names))
                return
            if file.read_at(6, 0) == b"ARROW1":
                table = pyarrow.ipc.open_file(file)
                batches = map(table.get_batch, range(table.num_record_batches))
            else:
                file.seek(0)
                table = batches = pyarrow.ipc.open_stream(file)
            names = choose(table.schema.names)
            yield from (batch.select(names) for batch in batches)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise FsldepError(f"{path} is cut, damaged or not {format} ({error}).") from error


def _arrow_rows(path: Path, format: str, encoding: str) -> Iterator[TableRow]:
    batches = arrow_batches(path, format)
    if (first := next(batches, None)) is None:
        return
    yield TableRow("the headings", first.schema.names)
    parts = (
        batch.slice(start, _BATCH).columns
        for batch in chain([first], batches)
        for start in range(0, len(batch), _BATCH)
    )
    cells = (row for part in parts for row in zip(*(c.to_pylist() for c in part), strict=True))
    yield from (TableRow(f"row {number}", list(row)) for number, row in enumerate(cells, 1))


_READERS = {"jsonl": _json_rows, "excel": _sheet_rows}
_READERS |= dict.fromkeys(["csv", "tsv"], _text_rows)
_READERS |= dict.fromkeys(["parquet", "arrow"], _arrow_rows)
