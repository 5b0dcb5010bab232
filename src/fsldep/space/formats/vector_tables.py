"""Read vectors from a table, as spreadsheets, pandas and R write them."""

import logging
import re
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fsldep.corpus.formats.rows import BY_NAME, SAMPLE_ROWS, Cell, Layout, as_text, table_format
from fsldep.corpus.headings import ROW_NUMBER_HEADING, TOTAL_LABEL, are_row_numbers
from fsldep.corpus.tables import align_row, read_table
from fsldep.errors import FsldepError
from fsldep.space import MAX_DIM
from fsldep.space.formats.conversion import VectorTable
from fsldep.space.formats.word2vec import is_number

log = logging.getLogger(__name__)

_KEY_HEADING = re.compile(r"(word|token|term|key|label|name|vocab)s?", re.IGNORECASE)
_COUNT_HEADING = re.compile(r"counts?|freq(uency)?", re.IGNORECASE)
# The end of a line of CSV: two numbers after commas or semicolons, or else a key and one number.
_CSV_ENDING = re.compile(r'([,;]) ?"?[-+.,\deE]+"?\1 ?"?[-+.\deE]+"?\1?\s*$|^[^\s,]+,[-+.\deE]+$')
_ENDS_IN_NUMBER = re.compile(r'\d[.,]?\d*[\s,;]+"?[-+\u2212]?[\d.][-+.,\deE]*[\]")\s,;]*$')
_ENDING_CHARACTERS = 200  # enough for two numbers
_BETWEEN_NUMBERS = re.compile(r"[\s,;]+")


def recognise_table(path: Path, lines: list[str]) -> str | None:
    """Tell from a text file's first lines which format of table it has.

    None means that it has GloVe's format, whose keys may hold commas and quotation marks.
    """
    body = list(
        dropwhile(lambda line: not _ENDS_IN_NUMBER.search(line[-_ENDING_CHARACTERS:]), lines)
    )
    if body and len(lines) - len(body) > (0 if lines[0].startswith("#") else 1):  # under a title
        return recognise_table(path, body) or ("tsv" if "\t" in body[0] else "spaces")
    if not (lines := lines[:2]):
        return None
    rows = [line.split("\t") if "\t" in line else re.split(" +", line.strip(" ")) for line in lines]
    has_tabs = "\t" in lines[-1]
    if _CSV_ENDING.search(lines[-1][-_ENDING_CHARACTERS:]) or re.match(r'"?sep=', lines[0]):
        return "tsv" if has_tabs else "csv"
    lacks_keys = all(is_number(row[0]) and not row[0].isdecimal() for row in rows)
    has_quoted_keys = all(re.fullmatch('"[^"]+"', row[0]) for row in rows)
    has_headings = len(rows) > 1 and len(rows[1]) > 2 and _is_headings(rows[0], rows[1])
    if lacks_keys or has_quoted_keys or has_headings:
        return "tsv" if has_tabs else "spaces"
    if has_tabs and (re.search(r"\t.*[,\[]", lines[-1]) or not _is_numeric(rows[-1][-1])):
        return "tsv"
    return "csv" if table_format(path) == "csv" and re.search("[,;]", lines[0]) else None


def read_vector_table(path: Path, limit: int | None, format: str) -> VectorTable:
    """Read a key and a vector from each of a table's first `limit` rows."""
    table = read_table(path, _rate_headings, Layout(format))
    vectors, rows = VectorTable(str(path)), iter(table.rows)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return vectors
    headings = list(sample[0].headings)
    columns = _choose_columns(path, headings, [align_row(row, headings).cells for row in sample])
    dim, sums = 0, np.zeros(())
    for row in islice(chain(sample, rows), limit):
        cells = align_row(row, headings).cells
        vector = columns.read_vector(cells)
        if vector is None or (dim and len(vector) != dim):
            raise FsldepError(
                f"{path}, {row.place}: expected a key and {dim or len(columns.values)} numbers, "
                f"but {columns.describe_fault(cells)}."
            )
        dim = len(vector)
        if dim > MAX_DIM:
            raise FsldepError(f"{path} has {dim:,} dimensions, past the limit of {MAX_DIM:,}.")
        key = as_text(cells[columns.key]).strip()
        if not (TOTAL_LABEL.fullmatch(key) and np.allclose(vector, sums, rtol=1e-3, atol=1e-3)):
            vectors.add([key], vector, row.place)
            sums = sums + vector
    return vectors


def _split_numbers(cell: Cell) -> list[Cell]:
    """List what a cell holds: one number, perhaps with a decimal comma, or a whole vector."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    cell = cell.replace("\u2212", "-")  # the minus sign
    if " " not in cell and cell.count(",") < 2 and not cell.startswith("["):
        return [cell.replace(",", ".")]
    return _BETWEEN_NUMBERS.split(cell.strip("[]() \n"))


def _is_numeric(cell: Cell) -> bool:
    """Whether a cell holds a number or a vector."""
    return all(each is not None and is_number(each) for each in _split_numbers(cell))


def _rate_headings(first: list[str], second: list[Cell]) -> int:
    if len(first) < 2 or not _is_headings(first, second):
        return 0
    return BY_NAME if any(map(_KEY_HEADING.fullmatch, first)) else 1


def _is_headings(first: list[str], second: list[Cell]) -> bool:
    """Whether the first row has names above numbers, or counts the columns as pandas does."""
    if not second:
        return False
    first = [cell.strip() for cell in first]
    if not any(map(_is_numeric, first[1:] or first)):
        return any(map(_is_numeric, second))
    numbers = [cell for cell in first if cell.isdecimal()]
    names = [cell for cell in first if not cell.isdecimal()]
    start = 1 if numbers[:1] == ["1"] else 0
    if len(numbers) < 2 or numbers != [str(n) for n in range(start, start + len(numbers))]:
        return False
    if all(_KEY_HEADING.fullmatch(name) or ROW_NUMBER_HEADING.fullmatch(name) for name in names):
        return True
    # Beside any other name, 0 1 2 could be a word's vector, but hardly where the next has decimals.
    has_decimals = any(re.search(r"\d[.,]\d", as_text(cell)) for cell in second)
    return has_decimals and start == 0 and len(numbers) > 2 and not any(map(_is_numeric, names))


class _Columns(NamedTuple):
    """Which of a table's `width` columns hold the key and the vector."""

    key: int
    values: list[int]
    width: int

    def read_vector(self, cells: list[Cell]) -> np.ndarray | None:
        """Return a row's vector, or None if the row does not fit these columns."""
        try:
            numbers = [number for at in self.values for number in _split_numbers(cells[at])]
            if numbers and self.key < len(cells) <= self.width:
                return np.array(numbers, np.float32)
        except (ValueError, IndexError, TypeError):
            pass
        return None

    def describe_fault(self, cells: list[Cell]) -> str:
        for at in self.values:
            if at < len(cells) and not _is_numeric(cells[at]):
                return f"{cells[at]!r:.40} is no number"
        return f"it has {len(cells)} cell(s)"


def _choose_columns(path: Path, headings: list[str], sample: list[list[Cell]]) -> _Columns:
    """Find the columns of the key and of the vector, by the headings and the first rows."""
    width = len(sample[0])
    names = [""] * (width - len(headings)) + headings  # R gives its row names no heading
    columns = [[row[at] for row in sample if at < len(row)] for at in range(width)]
    textual = [
        at for at, cells in enumerate(columns) if sum(map(_is_numeric, cells)) <= len(cells) / 2
    ]
    keys = [at for at in range(width) if _KEY_HEADING.fullmatch(names[at])][:1] or textual
    if not keys and all(as_text(cell).isdecimal() for cell in columns[0]):
        keys = [0]  # IDs stand for words
    if len(keys) != 1:
        cause = f"{len(keys)} columns of text" if keys else "numbers but no words"
        raise FsldepError(
            f"{path} has {cause}. Put the words in one column before the numbers, or under the "
            "heading word."
        )
    (key,) = keys

    # Without headings, only a column just before the key is taken for row numbers.
    before_key = range(key if headings or key == 1 else 0)
    numbering = [at for at in before_key if are_row_numbers(names[at], columns[at])]
    values = [at for at in range(width) if at not in (key, *textual, *numbering)]
    whole_vectors = [at for at in values if len(_split_numbers(columns[at][0])) > 1]
    dimensions = [at for at in values if re.search(r"\d", names[at])]  # such as V1 and V2
    if whole_vectors:
        values = whole_vectors
    elif len(dimensions) > 1:
        values = dimensions
    else:
        values = [at for at in values if not _COUNT_HEADING.fullmatch(names[at])]
    used = {key, *values}
    if unused := [names[at] for at in range(width) if names[at] and at not in used]:
        log.warning("Leaving out these columns of %s: %s", path, ", ".join(map(repr, unused)))
    return _Columns(key, values, width)
