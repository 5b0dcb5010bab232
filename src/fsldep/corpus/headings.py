"""Tell a table's data from what surrounds it: a title, rows of headings, and row numbers or names.

Each function looks at a table's first rows, whose empty last cells have been taken off.
"""

import math
import re
from collections.abc import Sequence
from statistics import median, mode

from fsldep.corpus.formats.rows import (
    BY_NAME,
    MAX_TITLE_ROWS,
    Cell,
    HeadingTest,
    Row,
    as_text,
    list_columns,
)
from fsldep.corpus.values import is_amount, is_missing_number, parse_amount

# pandas and R leave this heading empty, and give it one of the last four when they read it back.
ROW_NUMBER_HEADING = re.compile(
    r"|id|index|#|n[or]\.?|row( ?names?)?|rank|unnamed: [\d.]+|x1?|\.\.\.1|level_0", re.IGNORECASE
)
_COMMENT = re.compile(r"#\s|##")  # but not a hashtag
# What Qualtrics and SurveyMonkey put in their last row of headings.
_SURVEY_MARK = re.compile(r'\{"ImportId":|Open-Ended Response$')
_QUESTION_CODE = re.compile(r"Q\d+", re.IGNORECASE)
_MAX_HEADING_ROWS = 3
_LABEL_WORDS = 3  # a column whose cells mostly have no more holds labels, and not texts
TOTAL_LABEL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)


def find_table_start(
    start: list[Row], rate_headings: HeadingTest, *, needs_headings: bool, is_spaced: bool
) -> tuple[int, bool]:
    """Find the first row under any title. Returns its index, and whether it holds headings.

    Args:
        start: The first rows, with the empty ones among them.
        rate_headings: The caller's way to recognise its headings.
        needs_headings: Whether the table must have some. Then fewer rows could be data.
        is_spaced: Whether spaces separate the cells, so that a title has several.
    """
    filled = [at for at, row in enumerate(start) if row.cells]
    following = [start[at].cells for at in filled[1:]] + [[]]
    is_lenient = needs_headings or is_spaced
    ratings = {}
    for at, second in zip(filled[:MAX_TITLE_ROWS], following, strict=False):
        first = start[at].list_texts()
        rating = rate_headings(first, second) or _is_above_row_numbers(first, second)
        if not rating:
            continue
        if at and not needs_headings and not _heads_a_table(start, at, is_named=rating >= BY_NAME):
            continue
        # A row may give names to groups of columns.
        is_grouped = at == 1 and all(is_above_numbers(r.list_texts(), second) for r in start[:2])
        if (is_grouped and rating >= BY_NAME) or _is_title_above_headings(
            start, at, is_lenient=is_lenient
        ):
            ratings[at] = rating
    if ratings:
        return max(ratings, key=ratings.__getitem__), True

    width = mode(len(start[at].cells) for at in reversed(filled))
    for at in filled[:MAX_TITLE_ROWS]:
        is_set_off = any(not row.cells for row in start[at:MAX_TITLE_ROWS])
        if at == filled[-1] or not _is_title(start[at], width, is_set_off, is_lenient):
            return at, needs_headings
    return 0, needs_headings


def _is_above_row_numbers(first: list[str], second: list[Cell]) -> bool:
    """Whether a row begins with a heading such as `id`, and the next with a whole number."""
    is_numbered = len(first) > 1 and len(second) > 1 and as_text(second[0]).isdecimal()
    return is_numbered and bool(ROW_NUMBER_HEADING.fullmatch(first[0]))


def _heads_a_table(start: list[Row], at: int, *, is_named: bool) -> bool:
    """Whether a later row begins a table, and is not just an odd line in a list of words."""
    below = [len(row.cells) > 1 for row in start[at + 1 :] if row.cells]
    if len(start[at].cells) > 1 and 2 * sum(below) <= len(below):
        return False
    return is_named or any(" " in " ".join(row.list_texts()) or not row.cells for row in start[:at])


def _is_title_above_headings(start: list[Row], at: int, *, is_lenient: bool) -> bool:
    """Whether all that stands above a row could be a title. If not, that row may just be data."""
    width = _count_filled(start[at])
    # In a file with every other line empty, an empty line sets nothing off.
    is_double_spaced = at + 1 < len(start) and not start[at + 1].cells and len(start) > at + 2
    for above, row in enumerate(start[:at]):
        first = as_text(row.cells[0]) if row.cells else ""
        is_set_off = not is_double_spaced and any(not each.cells for each in start[above:at])
        is_title = (
            _count_filled(row) < width
            or _COMMENT.match(first)
            or (is_lenient and len(set(row.list_texts())) < len(row.cells) - 1)  # groups of columns
            or (is_lenient and (is_set_off or _count_filled(row) == 1))
            or (is_set_off and (" " in first or first.endswith(":")))
        )
        if not is_title:
            return False
    return True


def _is_title(row: Row, width: int, is_set_off: bool, is_likely: bool) -> bool:
    """Whether a row is a title above a table of this width, whose headings were not recognised.

    A title `is_likely` where a short row could hardly be data.
    """
    first = as_text(row.cells[0])
    if _COMMENT.match(first) or (is_set_off and first.endswith(":")):
        return True
    if is_likely and is_set_off and len(row.cells) < width:
        return True
    is_phrase = len(row.cells) == 1 and " " in first
    return is_phrase and width > (1 if is_set_off or is_likely else 2)


def _count_filled(row: Row) -> int:
    return sum(map(bool, row.list_texts()))


def is_above_numbers(first: list[str], second: list[Cell]) -> bool:
    """Whether a row has only names, of which one stands above a number, as headings do."""
    if any(is_amount(cell) or (cell and is_missing_number(cell)) for cell in first):
        return False
    below = [as_text(cell) for name, cell in zip(first, second, strict=False) if name]
    return any(is_amount(cell) or cell in ("NA", "NaN") for cell in below)


def has_unheaded_names(
    headings: list[str], rows: list[Row], *, is_csv: bool, is_needed: bool
) -> bool:
    """Whether each row begins with a name that has no heading, as R's write.table gives it.

    In CSV, a comma in a text gives a row an extra cell too, so there the names must count the rows.
    Elsewhere they may be any numbers, or even words if the headings `is_needed`.
    """
    if not rows or any(len(row.cells) > len(headings) + 1 for row in rows):
        return False
    longer = sum(len(row.cells) > len(headings) for row in rows)
    names = [as_text(row.cells[0]) for row in rows]
    if 2 * longer <= len(rows) or len(set(names)) < len(names):
        return False
    if is_csv:
        return _count_up(names) and (
            len(headings) == 1 or not ROW_NUMBER_HEADING.fullmatch(headings[0])
        )
    return all(name.isdecimal() or (is_needed and " " not in name) for name in names)


def count_further_headings(headings: list[str], rows: list[Row]) -> int:
    """Count the rows under the first headings that are headings too, as survey tools write them."""
    texts = [row.list_texts() for row in rows]
    for at, cells in enumerate(texts[: _MAX_HEADING_ROWS - 1]):
        if any(map(_SURVEY_MARK.match, cells)):
            return at + 1
    return int(len(texts) > 1 and _is_questions(headings, texts[0], texts[1:]))


def _is_questions(headings: list[str], cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row has the questions' texts, and not a respondent's answers.

    It has no number, and no value that another row shares. Two of its cells must look like
    headings, or one under codes such as Q1, and so must each that stands above labels.
    """
    signs = 1 if any(map(_QUESTION_CODE.match, headings)) else 0
    for at, (heading, cell) in enumerate(zip(headings, cells, strict=False)):
        others = [row[at] for row in below if at < len(row) and not is_missing_number(row[at])]
        if is_missing_number(cell) or not others or cell == heading:
            continue
        if not any(map(str.isalpha, cell)) or is_amount(cell) or cell in others:
            return False
        is_above_labels = median(len(other.split()) for other in others) <= _LABEL_WORDS
        if _is_question(heading, cell, others, is_above_labels=is_above_labels):
            signs += 1
        elif is_above_labels:
            return False
    return signs > 1


def _is_question(heading: str, cell: str, others: list[str], *, is_above_labels: bool) -> bool:
    """Whether a column's first cell looks like a heading, beside the `others` under it."""
    respells_heading = _keep_letters(cell) == _keep_letters(heading)
    asks = cell[-1] in "?:" and 2 * sum(other[-1] in "?:" for other in others) < len(others)
    names_numbers = cell[0].isalpha() and not any(map(str.isalpha, "".join(others)))
    words = len(cell.split())
    is_sentence = words > 2 * _LABEL_WORDS or (words >= _LABEL_WORDS and cell.endswith("."))
    has_choices = is_above_labels and len(set(others)) < len(others)
    return respells_heading or asks or names_numbers or (is_sentence and has_choices)


def _keep_letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def drop_totals(rows: list[Row]) -> list[Row]:
    """Leave out a last row that is called Total, and holds the sum of some column."""
    if len(rows) < 3 or not any(map(TOTAL_LABEL.fullmatch, rows[-1].list_texts())):
        return rows
    for column in zip(*(row.list_texts() for row in rows), strict=False):
        numbers = [amount.evaluate_small() for amount in map(parse_amount, column) if amount]
        if len(numbers) == len(rows) and math.isclose(sum(numbers[:-1]), numbers[-1], rel_tol=1e-3):
            return rows[:-1]
    return rows


def count_row_labels(headings: Sequence[str], rows: list[Row], text_columns: int) -> int:
    """Count the first columns that only number or name the rows.

    Row names have an empty heading, and count only if so many `text_columns` are left without them.
    """
    columns = list_columns(rows)
    is_text = [not all(is_amount(cell) or is_missing_number(cell) for cell in c) for c in columns]
    for at, cells in enumerate(columns[:-1]):
        heading = headings[at] if at < len(headings) else None
        has_enough_text = sum(is_text[at + 1 :]) >= text_columns
        is_label = (heading is not None and are_row_numbers(heading, cells)) or (
            has_enough_text and (heading == "" or (len(cells) > 1 and _count_up(cells)))
        )
        if not is_label:
            return at
    return max(len(columns) - 1, 0)


def are_row_numbers(heading: str, cells: Sequence[Cell]) -> bool:
    """Whether a column with this heading and these first cells numbers its table's rows."""
    is_whole = bool(cells) and all(as_text(cell).isdecimal() for cell in cells)
    return is_whole and bool(ROW_NUMBER_HEADING.fullmatch(heading))


def _count_up(cells: list[str]) -> bool:
    """Whether the cells count from 0 or from 1."""
    first = int(cells[0].startswith("1"))
    return [cell.removesuffix(".") for cell in cells] == [
        *map(str, range(first, first + len(cells)))
    ]
