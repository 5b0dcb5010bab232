"""Split text into cells at its separator, as in CSV and TSV, and find out which that is."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fsldep.corpus.opening import MAX_LINE, Line
from fsldep.errors import FsldepError

NO_SEPARATOR = "\x1f"  # a character that no text has, for a table of one column
DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)  # a line that Excel obeys

_SEPARATORS = "\t,;|"
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
# R's write.table puts spaces between the cells, and begins each row with its quoted name.
_R_ROW = re.compile(r'("[^" ]+"|\d+(?= "))( ("([^"\\]|\\.)*"|[-+.\d]+|NA|TRUE|FALSE))+')
_R_FIRST_ROW = re.compile(r'"1"([,;])"|"?1"?(\t)')
_ENDS_IN_NUMBER = r'{0}"?[-+]?\d[\d.]*"?$'


def find_separator(
    lines: list[str], rate_headings: Callable[[list[str], list[str]], int], *, is_csv: bool
) -> str:
    """Tell a table's separator from its first lines, among which a title may have any.

    Args:
        lines: Those that are not blank, without their line breaks.
        rate_headings: Given two rows, it says how well the first suits the caller as headings.
        is_csv: Whether the file's name says so. In other files, commas are more often text.
    """
    if _R_ROW.fullmatch(lines[-1]) and _R_ROW.fullmatch(lines[len(lines) // 2]):
        return " "
    records = _QUOTED.sub('""', "\n".join(lines)).split("\n") if is_csv else lines
    common = _find_common_separator(records)
    if not is_csv and any("\t" in line for line in lines):
        return "\t"

    if headed := max(_list_headed_splits(lines, common, rate_headings), default=None):
        return headed.separator
    ending = re.compile(_ENDS_IN_NUMBER.format(re.escape(common)))
    is_table = is_csv or (len(lines) > 1 and all(map(ending.search, lines[len(lines) // 2 :])))
    return common if is_table else NO_SEPARATOR


class _HeadedSplit(NamedTuple):
    """A separator that makes headings of some line. The greatest of these is the likeliest."""

    rating: int
    columns: int
    earliness: int  # the line's index, negated
    separator: str


def _list_headed_splits(
    lines: list[str], common: str, rate_headings: Callable[[list[str], list[str]], int]
) -> Iterator[_HeadedSplit]:
    for at, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        for separator in [*_SEPARATORS, NO_SEPARATOR]:
            first, second = (_split_loosely(each, separator) for each in (line, following))
            # In a list of words, a few lines may have commas of their own.
            is_shared = 2 * sum(separator in each for each in lines[at:]) > len(lines) - at
            is_even = 1 < len(first) == len(second) and (at == 0 or is_shared)
            is_plausible = separator in (common, NO_SEPARATOR) or is_even
            rating = rate_headings(first, second) if is_plausible else 0
            if not rating:
                continue
            if len(first) > 1:
                yield _HeadedSplit(rating, len(first), -at, separator)
            elif numbered := _R_FIRST_ROW.match(following):  # whose numbers have no heading
                yield _HeadedSplit(rating, 1, -at, numbered[1] or numbered[2])
            else:
                yield _HeadedSplit(rating, 0, -at, NO_SEPARATOR)


def _find_common_separator(records: list[str]) -> str:
    """Find the separator of which the most records have the same number.

    Among equals, a tab wins, and then the one that comes first in the last record.
    """

    def rate(separator: str) -> tuple[int, bool, int]:
        counts = Counter(record.count(separator) for record in records if separator in record)
        return max(counts.values()), separator == "\t", -(records[-1] + separator).index(separator)

    present = [
        separator
        for separator in _SEPARATORS
        if separator in records[0] or 2 * sum(separator in each for each in records) >= len(records)
    ]
    return max(present, key=rate, default=NO_SEPARATOR)


def _split_loosely(line: str, separator: str) -> list[str]:
    """Split one line alone, and let its quotation marks be unpaired."""
    return [cell.strip() for cell in _read_csv_row([line], separator, strict=False)]


def _read_csv_row(lines: Iterable[str], separator: str, *, strict: bool) -> list[str]:
    """Let the csv module split the first row, whose cells may be as long as a line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    return next(csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True), [])


def split_rows(
    lines: Iterator[Line], separator: str, path: Path
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's cells, after its line's number. A quoted cell may span several lines."""
    if separator == " ":
        lines = (Line(number, _requote(text.lstrip(" "))) for number, text in lines)
    queue = _LineQueue(lines)
    for line in iter(queue.take, None):
        cells = _split_quoted(line, queue, separator, path) if '"' in line.text else None
        if cells is None:
            cells = [_unquote(cell) for cell in line.text.rstrip("\n").split(separator)]
        yield line.number, cells


def _requote(line: str) -> str:
    """Double the quotation marks that R's write.table has put a backslash before."""
    return line.replace('\\"', '""') if _R_ROW.fullmatch(line.rstrip()) else line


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
        cells = _read_csv_row(feed(), separator, strict=True)
        swallowed_rows = separator == "\t" and any("\t" in c and "\n" in c for c in cells)
        if not swallowed_rows:
            return cells
    except csv.Error as error:
        is_title = (
            separator not in line.text.rstrip(f"{separator}\n") and line.text.count('"') % 2 == 0
        )
        if separator not in ("\t", NO_SEPARATOR) and not is_title:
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
