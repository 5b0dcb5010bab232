"""Vectors in a table, as spreadsheets, pandas and R write them."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fsldep.corpus.formats import tables
from fsldep.corpus.formats.tables import TableRow, as_text
from fsldep.corpus.opening import text_lines
from fsldep.errors import FsldepError
from fsldep.space import MAX_DIM
from fsldep.space.formats.table import VectorTable
from fsldep.space.formats.word2vec import is_number

log = logging.getLogger(__name__)

_SAMPLE = 100  # rows, by which the columns are told apart
_KEY = re.compile(r"((word|token|term|key|label|name|vocab)s?)", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"|id|index|unnamed: 0|x|\.\.\.1", re.IGNORECASE)
_SEPARATED = re.compile(r'([,;]) ?"?[-+.,\deE]+"?\1 ?"?[-+.\deE]+"?\1?\s*$|^[^\s,]+,[-+.\deE]+$')
_LISTED = re.compile(r"[\s,;]+")


def separator_of(path: Path, lines: list[str]) -> str | None:
    """That of a text file which is a table, by its first lines. None stands for GloVe's format,
    and an empty separator for one that the table's reader is to find."""
    rows = [line.split("\t") if "\t" in line else re.split(" +", line.strip(" ")) for line in lines]
    if not rows:
        return None
    spaced = "\t" if "\t" in lines[-1] else " "
    if _SEPARATED.search(lines[-1][-200:]) or re.match(r'"?sep=', lines[0]):
        return "\t" if spaced == "\t" else ""
    keyless = all(is_number(row[0]) and not row[0].isdecimal() for row in rows)
    quoted = all(re.fullmatch('"[^"]+"', row[0]) for row in rows)
    if keyless or quoted or (len(rows) > 1 and len(rows[1]) > 2 and _is_headings(rows[0], rows[1])):
        return spaced
    if spaced == "\t" and (re.search(r"\t.*[,\[]", lines[-1]) or not _is_cell(rows[-1][-1])):
        return spaced
    return "" if tables.table_format(path) == "csv" and re.search("[,;]", lines[0]) else None


def read_table(path: Path, limit: int | None, separator: str | None) -> VectorTable:
    """With no `separator`, the suffix gives the format."""
    if separator is None:
        rows = tables.rows(path, tables.table_format(path))
    else:
        lines = ((n, line.strip(" ")) for n, line in text_lines(path))
        rows = tables.rows_of_lines(lines, path, separator)
    table, sample = VectorTable(str(path)), list(islice(rows, _SAMPLE))
    if not sample:
        return table
    headings: list[str] = []
    if len(sample) > 1 and _is_headings(sample[0].cells, sample[1].cells):
        headings = [*map(as_text, sample.pop(0).cells)]
    columns, dim = _Columns.of(path, headings, sample), 0
    for place, cells in islice(_without(headings, chain(sample, rows)), limit):
        vector = columns.vector(cells)
        if vector is None or len(vector) != (dim := dim or len(vector)):
            odd = (
                cells[at] for at in columns.values if at < len(cells) and not _is_cell(cells[at])
            )
            found = next(
                (f"{cell!r:.40} is no number" for cell in odd), f"it has {len(cells)} cell(s)"
            )
            wanted = dim or len(columns.values)
            raise FsldepError(f"{path}, {place}: expected a key and {wanted} numbers, but {found}.")
        if dim > MAX_DIM:
            raise FsldepError(f"{path} has {dim:,} dimensions, past the limit of {MAX_DIM:,}.")
        table.add([as_text(cells[columns.key])], vector, place)
    return table


def _without(headings: list[str], rows: Iterator[TableRow]) -> Iterator[TableRow]:
    """They come again where files were joined."""
    return (row for row in rows if row.cells != headings)


def _numbers(cell: Any) -> list[Any]:
    """A cell holds one, perhaps with a decimal comma, or a whole vector."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    if " " not in cell and cell.count(",") < 2 and not cell.startswith("["):
        return [cell.replace(",", ".")]
    return _LISTED.split(cell.strip("[]() \n"))


def _is_cell(cell: Any) -> bool:
    """Whether it is a part of a vector."""
    return all(each is not None and is_number(each) for each in _numbers(cell))


def _is_headings(first: list[Any], second: list[Any]) -> bool:
    """Names, or the numbers that pandas gives to columns."""
    texts = [as_text(cell).strip() for cell in first]
    if not any(map(_is_cell, texts[1:] or texts)):
        return any(map(_is_cell, second))
    counting = [text for text in texts if text.isdecimal()]
    names = [text for text in texts if not text.isdecimal()]
    start = int(counting[0] == "1") if counting else 0
    if len(counting) < 2 or counting != [str(n) for n in range(start, start + len(counting))]:
        return False
    named = all(_KEY.fullmatch(name) or _ROW_NUMBER.fullmatch(name) for name in names)
    fractions = any(re.search(r"\d[.,]\d", as_text(cell)) for cell in second)
    return named or (
        fractions and not start and len(counting) > 2 and not any(map(_is_cell, names))
    )


class _Columns(NamedTuple):
    key: int
    values: list[int]
    width: int

    @classmethod
    def of(cls, path: Path, headings: list[str], sample: list[TableRow]) -> "_Columns":
        width = len(sample[0].cells)
        names = [""] * (width - len(headings)) + headings  # R gives its row names no heading
        cells = [[row.cells[at] for row in sample if at < len(row.cells)] for at in range(width)]
        texts = [
            at for at in range(width) if 2 * sum(map(_is_cell, cells[at])) < len(cells[at]) + 1
        ]
        whole = all(as_text(cell).isdecimal() for cell in cells[0])  # a row's number, or an ID
        named = [at for at in range(width) if _KEY.fullmatch(names[at])]
        keys = named[:1] or texts or [0] * whole
        if len(keys) != 1:
            cause = f"{len(keys)} columns of text" if keys else "numbers but no words"
            raise FsldepError(
                f"{path} has {cause}. Put the words in one column before the numbers, or under the "
                "heading word."
            )
        values = [at for at in range(width) if at not in (*keys, *texts)]
        if whole and keys[0] and _ROW_NUMBER.fullmatch(names[0]) and (headings or keys[0] == 1):
            values = [at for at in values if at]
        listed = [at for at in values if len(_numbers(cells[at][0])) > 1]
        numbered = [at for at in values if re.search(r"\d", names[at])]
        values = listed or (numbered if len(numbered) > 1 else values)
        if others := [names[at] for at in range(width) if names[at] and at not in (*keys, *values)]:
            log.warning("Leaving out these columns of %s: %s", path, ", ".join(others))
        return cls(keys[0], values, width)

    def vector(self, cells: list[Any]) -> np.ndarray | None:
        try:
            numbers = [number for at in self.values for number in _numbers(cells[at])]
            if numbers and self.key < len(cells) <= self.width:
                return np.array(numbers, np.float32)
        except (ValueError, IndexError, TypeError):
            pass
        return None
