"""Read the sheets of a spreadsheet's file, through the calamine library."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile, is_zipfile

from fsldep.corpus.opening import open_bytes
from fsldep.errors import FsldepError

log = logging.getLogger(__name__)

# calamine holds a sheet as one rectangle, so a cell far from all others would cost gigabytes.
_MAX_CELLS = 50_000_000  # in that rectangle
_FEW_CELLS = 1_000_000  # a larger rectangle must have a hundredth of its cells filled
_MAX_GAP = 1000  # empty rows or columns, past which a cell is a stray
# In .xlsx, a cell with a value. One that is only formatted closes itself, as <c/> does.
_FILLED_CELL = re.compile(
    rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</).*?</(?:\w+:)?c>', re.DOTALL
)
# In OpenDocument, the number of times that an empty cell or an empty row is repeated.
_LONG_REPEAT = re.compile(
    rb'(?<=-columns-repeated=")\d{4,}(?="[^>]*/>)'
    rb'|(?<=-rows-repeated=")\d{4,}(?="[^>]*>\s*(<table:table-cell[^>]*/>\s*)*</table:table-row>)'
)
_NOTES = re.compile(
    r"notes?|read ?me|about|info\w*|cover|contents|code ?book|metadata|variables|dictionary",
    re.IGNORECASE,
)

_Place = tuple[int, int]  # a row and a column, counting from 0


class Sheet(NamedTuple):
    """A sheet that has cells."""

    name: str
    is_hidden: bool
    first_row: int  # the number of the first of `rows`, counting from 1
    rows: list[list[object]]

    @property
    def is_notes(self) -> bool:
        """Whether its name says that it describes the other sheets."""
        return bool(_NOTES.fullmatch(self.name.strip()))


def read_sheets(path: Path) -> list[Sheet]:
    """Read a workbook's sheets, but for those that have no cells."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with open_bytes(path) as file:
        content = BytesIO(file.read())
    sheets = []
    try:
        book = CalamineWorkbook.from_filelike(_drop_strays(content, path))
        for about in book.sheets_metadata:
            sheet = book.get_sheet_by_name(about.name)
            if sheet.start:
                is_hidden = about.visible != SheetVisibleEnum.Visible
                rows: list[list[object]] = [[*row] for row in sheet.to_python()]
                _fill_merged_cells(rows, sheet.merged_cell_ranges or [], sheet.start)
                filled = [at for at, row in enumerate(rows) if row.count("") < len(row)] or [0]
                main = _find_main_run(filled)
                if filled[0] not in main or filled[-1] not in main:
                    log.warning(f"Leaving out the rows far from the table in {path}.")
                first_row = sheet.start[0] + main.start + 1
                sheets.append(Sheet(about.name, is_hidden, first_row, rows[main.start : main.stop]))
    except (CalamineError, BadZipFile) as error:
        raise FsldepError(
            f"{path} is cut, locked or not a spreadsheet ({error}). Save it again as .xlsx or .csv."
        ) from None
    return sheets


def _fill_merged_cells(
    rows: list[list[object]], ranges: Iterable[tuple[_Place, _Place]], origin: _Place
) -> None:
    """Give a cell's value to each row that it spans, as a speaker's name may span their texts."""
    for (top, left), (bottom, _) in ranges:
        first, column = top - origin[0], left - origin[1]
        if 0 <= first < len(rows) and 0 <= column < len(rows[first]):
            for row in rows[first + 1 : bottom - origin[0] + 1]:
                row[column] = rows[first][column]


def _drop_strays(content: BytesIO, path: Path) -> BytesIO:
    """Copy a workbook without the empty expanses around its stray cells, if its format is XML."""
    copy = content
    if content.getvalue().startswith(b"PK") and is_zipfile(content):
        copy = BytesIO()
        with ZipFile(content) as source, ZipFile(copy, "w") as target:
            for name in source.namelist():
                part = source.read(name)
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                    part = _drop_stray_cells(part, path)
                elif name == "content.xml":
                    part = _LONG_REPEAT.sub(b"%d" % _MAX_GAP, part)
                target.writestr(name, part)
    copy.seek(0)
    return copy


def _drop_stray_cells(sheet: bytes, path: Path) -> bytes:
    """Take from a sheet's XML the cells that lie far from its table."""
    places = _FILLED_CELL.findall(sheet)
    if not places:
        return sheet
    numbers = {letters: _number_column(letters) for letters in {each for each, _ in places}}
    rows = _find_main_run(int(row) for _, row in places)
    columns = _find_main_run(numbers[letters] for letters, _ in places)
    area = len(rows) * len(columns)
    if area > min(_MAX_CELLS, max(_FEW_CELLS, 100 * len(places))):
        raise FsldepError(
            f"A sheet of {path} has {len(places):,} filled cells, which span {area:,}. Delete "
            "those that are not a part of the table, or save it as .csv."
        )
    strays = {
        (letters, row)
        for letters, row in places
        if int(row) not in rows or numbers[letters] not in columns
    }
    if not strays:
        return sheet
    example = b"".join(min(strays)).decode()
    log.warning(
        f"Leaving out {len(strays):,} cell(s) far from the table in {path}, as {example} is."
    )
    return _FILLED_CELL.sub(lambda cell: b"" if cell.groups() in strays else cell[0], sheet)


def _number_column(letters: bytes) -> int:
    """Give a column's number, which is 1 for A and 27 for AA."""
    return sum((code - ord("A") + 1) * 26**at for at, code in enumerate(reversed(letters)))


def _find_main_run(numbers: Iterable[int]) -> range:
    """Find the stretch of rows or columns, with no wide gap, that holds most of these numbers."""
    counts = Counter(numbers)
    runs = _split_at_gaps(sorted(counts))
    return max(runs, key=lambda run: sum(counts[number] for number in run))


def _split_at_gaps(numbers: list[int]) -> Iterator[range]:
    first = last = numbers[0]
    for number in numbers:
        if number - last > _MAX_GAP:
            yield range(first, last + 1)
            first = number
        last = number
    yield range(first, last + 1)
