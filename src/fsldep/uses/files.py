"""Read the files that name words: word lists, and tables of words with their sentences."""

import re
from collections.abc import Sequence
from pathlib import Path

from fsldep.core.vocabulary import is_punctuation, normalise
from fsldep.corpus.formats.rows import (
    BY_NAME,
    Cell,
    Layout,
    Row,
    as_text,
    list_columns,
    table_format,
)
from fsldep.corpus.headings import drop_totals, is_above_numbers
from fsldep.corpus.tables import FileTable, read_table
from fsldep.corpus.values import is_amount, is_missing, tidy_label
from fsldep.errors import FsldepError
from fsldep.uses.finding import SLOT, Use
from fsldep.uses.requests import Request

_WORD = re.compile(
    r"(word|term|target|phrase|lemma|token|keyword|headword|feature)s?", re.IGNORECASE
)
_SENTENCE = re.compile(r"(sentence|text|context|example|definition)s?[ _.]?\d*", re.IGNORECASE)
_BULLET = re.compile(r"([-*\u2022]|\d+[.)])\s+")
_SHOWN = 40  # characters of a cell that a message quotes


def read_words(path: Path, encoding: str = "utf-8", sheet: str | None = None) -> list[str]:
    """Read a word or phrase from each line, or a table's column `word`, or its first of text.

    A word's spellings are listed once.
    """

    def rate_headings(first: list[str], second: list[Cell]) -> int:
        # In a plain list, the first word may well be "word".
        if _has(_WORD, first) and (len(first) > 1 or table_format(path)):
            return BY_NAME
        is_from_r = first == ["x"] and len(second) > 1
        is_above_names = len(first) > 1 and not first[0] and any(second[:1])
        return is_from_r or is_above_names or is_above_numbers(first, second)

    table = read_table(path, rate_headings, Layout(encoding=encoding, sheet=sheet))
    table, _ = table.drop_row_labels(text_columns=1)
    words: dict[str, str] = {}
    for cell in _flatten(_list_word_cells(table)):
        word = " ".join(as_text(cell).split())
        word = word[bullet.end() :] if (bullet := _BULLET.match(word)) else word
        is_missing_cell = is_missing(word) and not word.islower() and bool(table.headings)
        if word and not (is_missing_cell or word.startswith("# ")):
            words.setdefault(tidy_label(word, lowercase=True), word)
    if all(map(is_punctuation, words)):
        raise FsldepError(f"{path} holds no word. Put one on each line, or under the heading word.")
    return list(words.values())


def choose_word_list_sheet(sheet: str | None, main_input: Path) -> str | None:
    """Give --sheet to a word list, unless the command's main input is a workbook and takes it."""
    return None if table_format(main_input) == "excel" else sheet


def _list_word_cells(table: FileTable) -> list[Cell]:
    """List the cells of a word list that hold its words."""
    rows = _list_rows(table)
    if _has(_WORD, table.headings) or any(_is_object(row, table) for row in rows):
        return [cell for row in rows for cell in _select_word(row)]
    if len(rows) == 1 and not table.headings:  # the words are written across
        cells = rows[0].list_texts()
        if len(cells) == 1 and table.format == "tsv":
            return [*re.split(r"[,;](?!\d)", cells[0])]
        return [cell for cell in cells if not is_amount(cell)] or cells
    columns = list_columns(rows)
    # Counts may stand before the words.
    worded = (c for c in columns if any(cell and not is_amount(cell) for cell in c))
    return [*next(worded, columns[0] if columns else [])]


def read_requests(path: Path, encoding: str = "utf-8", sheet: str | None = None) -> list[Request]:
    """Read words with their sentences.

    A word's rows are put together, however they spell it. A broken row becomes a request with a
    fault.
    """
    layout = Layout(encoding=encoding, sheet=sheet)
    table = read_table(path, _rate_request_headings, layout, keep_faults=True)
    table, _ = table.drop_row_labels(text_columns=2)
    table = _name_sentence_column(table)
    rows = _list_rows(table)
    if not any(row.fault or len(row.cells) > 1 or _is_object(row, table) for row in rows):
        raise FsldepError(
            f"{path} has no line with a word, a tab and a sentence, and no JSON object. Commas and "
            "semicolons separate columns only in a file whose name ends in .csv."
        )
    requests, by_word = [], dict[str, Request]()
    for row in rows:
        try:
            word, inputs = _read_request(row, table)
        except ValueError as error:
            is_nameless = _is_object(row, table) or not row.cells
            shown = row.place if is_nameless else as_text(row.cells[0])[:_SHOWN]
            requests.append(Request(shown, [], f"{path}, {row.place}: {error}."))
            continue
        key = tidy_label(word, lowercase=True)
        if key not in by_word:
            by_word[key] = Request(word, [])
            requests.append(by_word[key])
        by_word[key].inputs.extend(each for each in inputs if not _is_missing_input(each))
    return requests


def _is_missing_input(given: str | Use) -> bool:
    return isinstance(given, str) and is_missing(given.strip())


def _rate_request_headings(first: list[str], second: list[Cell]) -> int:
    """Tell headings from a first request that happens to be for a word such as "term"."""
    has_sentence = any(" " in cell for cell in first)
    if _has(_SENTENCE, first) and (_has(_WORD, first) or not first[0]):
        return BY_NAME
    return _has(_WORD, first) and len(first) > 1 and not has_sentence


def _name_sentence_column(table: FileTable) -> FileTable:
    """Take the only column beside the word's for the sentences, whatever its heading."""
    headings = table.headings
    if len(headings) < 2 or _has(_SENTENCE, headings) or not _has(_WORD, headings):
        return table
    if len(headings) > 2:
        raise FsldepError(f"{table.path} has no column headed sentence. Rename one of {headings}.")
    headings = [name if _WORD.fullmatch(name) else "sentence" for name in headings]
    rows = (row._replace(headings=headings) for row in table.rows)
    return table._replace(headings=headings, rows=rows)


def _list_rows(table: FileTable) -> list[Row]:
    """Read all rows. One JSON object that maps words to their sentences gives a row for each."""
    rows = list(table.rows)
    if len(rows) == 1 and _is_object(rows[0], table) and not _has(_WORD, rows[0].headings):
        pairs = zip(rows[0].headings, rows[0].cells, strict=False)
        return [Row(f"item {number}", list(pair)) for number, pair in enumerate(pairs, 1)]
    return drop_totals(rows)


def _read_request(row: Row, table: FileTable) -> tuple[str, list[str] | list[Use]]:
    """Return a row's word and sentences, or raise a ValueError that says what is wrong with it."""
    if row.fault:
        raise ValueError(row.fault)
    is_object = _is_object(row, table)
    is_named = is_object or (len(row.headings) > 1 and _has(_WORD, row.headings))
    if is_named:
        words, sentences = _select_word(row), _select(_SENTENCE, row)
    else:
        words, sentences = row.cells[:1], row.cells[1:]
    cells = _flatten([*words, *sentences])
    if not (words and sentences and cells and all(isinstance(cell, str) for cell in cells)):
        if is_object:
            raise ValueError('expected {"word": "...", "sentences": ["...", ...]}')
        raise ValueError("expected a word and a sentence")
    word, *sentences = cells
    if not word.strip():
        raise ValueError("the word's cell is empty. Repeat the word in each of its rows")
    if table.format == "csv" and not (is_named and len(row.cells) <= len(row.headings)):
        _check_uncut(word, sentences, row.headings if is_named else [])
    return word.strip(), _apply_offsets(row, sentences)


def _check_uncut(word: str, sentences: list[str], headings: Sequence[str]) -> None:
    """Refuse a row of CSV in which a comma outside quotation marks seems to have cut a sentence."""
    if headings and not _SENTENCE.fullmatch(headings[-1]):
        raise ValueError("there are more cells than headings. Put the sentence in quotation marks")
    if len(sentences) < 2:
        return
    key = normalise(word, True)
    for sentence in filter(None, sentences):
        if key not in normalise(sentence, True) and not SLOT.search(sentence):
            raise ValueError(
                f"the cell {sentence[:_SHOWN]!r} lacks the word. Put a sentence with a comma or a "
                "semicolon in quotation marks, and give other columns headings"
            )


def _apply_offsets(row: Row, sentences: list[str]) -> list[str] | list[Use]:
    """Mark the word's characters in a row's one sentence, if it has cells `start` and `end`."""
    cells = dict(zip(map(str.lower, row.headings), row.list_texts(), strict=False))
    start, end = cells.get("start"), cells.get("end")
    if start is None or end is None or not (start or end):
        return sentences
    try:
        (text,) = sentences
        return [Use(text, int(start.removesuffix(".0")), int(end.removesuffix(".0")))]
    except ValueError:
        raise ValueError("expected one sentence, with whole numbers under start and end") from None


def _is_object(row: Row, table: FileTable) -> bool:
    """Whether the row is a JSON object, which has headings of its own."""
    return any(row.headings) and not table.headings


def _has(pattern: re.Pattern[str], headings: Sequence[str]) -> bool:
    return any(map(pattern.fullmatch, headings))


def _select(pattern: re.Pattern[str], row: Row) -> list[Cell]:
    """Return the cells whose headings match. Cells past the last heading count as under it."""
    last = len(row.headings) - 1
    return [
        cell
        for at, cell in enumerate(row.cells)
        if cell is not None and pattern.fullmatch(row.headings[min(at, last)])
    ]


def _select_word(row: Row) -> list[Cell]:
    """Return a row's word, if it has one. Where several columns may be it, `word` comes first."""
    cells = dict(zip(row.headings, row.cells, strict=False))
    names = list(filter(_WORD.fullmatch, row.headings))
    names.sort(key=lambda name: (name.lower() != "word", name.lower().startswith("feature")))
    return [cells[name] for name in names[:1] if cells.get(name) is not None]


def _flatten(cells: list[Cell]) -> list[Cell]:
    """Replace each cell that is a list, as in JSON it may be, by its items."""
    return [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
