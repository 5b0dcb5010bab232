"""Files of words to infer: tables or JSON with sentences, and plain lists."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fsldep.core.vocabulary import normalise
from fsldep.corpus.formats import tables
from fsldep.corpus.formats.refused import refuse_by_name, refuse_by_start
from fsldep.corpus.formats.tables import as_text
from fsldep.corpus.opening import text_lines
from fsldep.errors import FsldepError
from fsldep.uses.finding import SLOT, Use
from fsldep.uses.requests import Request

_WORD = re.compile(r"(word|term|target|phrase)s?", re.IGNORECASE)
_SENTENCE = re.compile(r"(sentence|text|context|example|definition)s?[ _.]?\d*", re.IGNORECASE)
_JSON = re.compile(r'\s*(\{\s*("|$)|\[\s*(["{\[]|$))')

Entry = tuple[str, Any]  # a place, and there a row's cells, a JSON object or a ValueError


def read_requests(path: Path) -> list[Request]:
    """A word's rows are put together. A broken row becomes a request with a fault."""
    entries, requests = _entries(path), dict[object, Request]()
    headings = _headings(
        entries,
        lambda cells: any(map(_SENTENCE.fullmatch, cells)) or not any(" " in c for c in cells),
    )
    if len(headings) > 1 and not any(map(_SENTENCE.fullmatch, headings)):
        if len(headings) > 2:
            raise FsldepError(f"{path} has no column headed sentence. Rename one of {headings}.")
        headings = [name if _WORD.fullmatch(name) else "sentence" for name in headings]
    if not any(not isinstance(value, list) or len(value) > 1 for _, value in entries):
        raise FsldepError(
            f"{path} has no line with a word, a tab and a sentence, and no JSON object. Commas and "
            "semicolons separate columns only in a file whose name ends in .csv."
        )
    for place, value in entries:
        try:
            word, *sentences = _word_and_sentences(value, headings)
            if tables.table_format(path) == "csv" and len(value) > len(headings):
                _check_width(value, headings)
                _check_whole(word, sentences)
            inputs = _with_offsets(value, headings, sentences)
        except ValueError as error:
            shown = as_text(value[0]) if isinstance(value, list) and value else place
            requests[place,] = Request(shown[:40], [], f"{path}, {place}: {error}.")
        else:
            requests.setdefault(word, Request(word, [])).inputs.extend(filter(None, inputs))
    return list(requests.values())


def read_words(path: Path) -> list[str]:
    """One word or phrase on each line, or a table's first column or the one headed `word`."""
    entries, words = _entries(path), []
    headings = _headings(entries, lambda cells: len(cells) > 1 or bool(tables.table_format(path)))
    for place, value in entries:
        if isinstance(value, ValueError):
            raise FsldepError(f"{path}, {place}: {value}.")
        if isinstance(value, dict) or headings:
            own = [cell for name, cell in _named(value, headings) if _WORD.fullmatch(name)][:1]
        else:  # a table of one row is a list too
            across = len(entries) == 1 and tables.table_format(path) in ("csv", "excel")
            own = [cell for cell in value if cell][: None if across else 1]
        words += [each for cell in own for each in (cell if isinstance(cell, list) else [cell])]
    if not (words := [text for word in words if (text := as_text(word))]):
        raise FsldepError(f"{path} holds no word. Put one on each line, or under the heading word.")
    return words


def _entries(path: Path) -> list[Entry]:
    refuse_by_name(path)
    if (format := tables.table_format(path)) not in ("", "tsv", "jsonl"):
        return list(tables.rows(path, format))
    lines = list(text_lines(path))
    if any(_JSON.match(line) for _, line in lines[:1]) or any(x[:2] == '{"' for _, x in lines):
        return list(_json_entries(lines, path))
    if not any("\t" in line for _, line in lines):
        refuse_by_start(path, "".join(line for _, line in lines[:5]))
    return list(tables.rows_of_lines(lines, path, "\t"))


def _json_entries(lines: list[tuple[int, str]], path: Path) -> Iterator[Entry]:
    try:
        whole = json.loads("".join(line for _, line in lines))
    except (ValueError, RecursionError) as error:
        if lines[0][1].strip() in ("[", "{") or (len(lines) == 1 and "[" in lines[0][1][:1]):
            raise FsldepError(f"{path} is cut or is not JSON ({error}).") from None
    else:
        if isinstance(whole, dict) and not any(map(_WORD.fullmatch, whole)):
            whole = [*map(list, whole.items())]  # from words to their sentences
        for number, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
            yield f"item {number}", item if isinstance(item, dict | list) else [item]
        return
    for number, line in lines:
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            value = ValueError(str(error))
        yield f"line {number}", value if isinstance(value, dict | list | ValueError) else {}


def _headings(entries: list[Entry], confirm: Callable[[list[str]], bool]) -> list[str]:
    """Takes them out of `entries`, also where they come again in joined files."""
    first = entries[0][1] if entries else None
    cells = [*map(as_text, first)] if isinstance(first, list) else []
    numbered = (
        isinstance(row, list) and row and as_text(row[0]).isdecimal() for _, row in entries[1:]
    )
    if cells[:1] == [""] and len(entries) > 1 and all(numbered):
        # pandas and R number the rows, in a first column with no heading.
        entries[:] = [(place, row[1:]) for place, row in entries[1:]]
        return cells[1:] if any(map(_WORD.fullmatch, cells)) else []
    if not (any(map(_WORD.fullmatch, cells)) and confirm(cells)):
        return []
    entries[:] = [entry for entry in entries if entry[1] != first]
    return cells


def _named(value: Any, headings: list[str]) -> list[tuple[str, Any]]:
    """Cells past the last heading go with it."""
    if isinstance(value, dict):
        return list(value.items())
    return [(headings[min(at, len(headings) - 1)], cell) for at, cell in enumerate(value)]


def _word_and_sentences(value: Any, headings: list[str]) -> list[str]:
    if isinstance(value, ValueError):
        raise value
    if isinstance(value, dict) or len(headings) > 1:
        named = _named(value, headings)
        words = [cell for name, cell in named if _WORD.fullmatch(name)]
        found = [*(words or [None])[:1], *(c for name, c in named if _SENTENCE.fullmatch(name))]
    else:
        found = value
    cells = [each for cell in found for each in (cell if isinstance(cell, list) else [cell])]
    if len(found) < 2 or not all(isinstance(cell, str) for cell in cells):
        is_json = isinstance(value, dict)
        wanted = (
            '{"word": "...", "sentences": ["...", ...]}' if is_json else "a word and a sentence"
        )
        raise ValueError(f"expected {wanted}")
    return cells


def _with_offsets(value: Any, headings: list[str], sentences: list[str]) -> list[str] | list[Use]:
    """The columns `start` and `end` mark the word's characters in a row's one sentence."""
    named = _named(value, headings) if isinstance(value, dict) or headings else []
    cells = {name.lower(): as_text(cell).strip() for name, cell in named}
    start, end = cells.get("start"), cells.get("end")
    if start is None or end is None or not (start or end):
        return sentences
    try:
        (text,) = sentences
        return [Use(text, *(int(each.removesuffix(".0")) for each in (start, end)))]
    except ValueError:
        raise ValueError("expected one sentence, with whole numbers under start and end") from None


def _check_width(cells: list[str], headings: list[str]) -> None:
    if headings and not _SENTENCE.fullmatch(headings[-1]):
        raise ValueError("there are more cells than headings. Put the sentence in quotation marks")


def _check_whole(word: str, sentences: list[str]) -> None:
    """A comma outside quotation marks cuts a sentence into cells."""
    key = normalise(word, True)
    lacking = [s for s in sentences if s and key not in normalise(s, True) and not SLOT.search(s)]
    if lacking and len(sentences) > 1:
        raise ValueError(
            f"the cell {lacking[0][:30]!r} lacks the word. Put a sentence with a comma or a "
            "semicolon in quotation marks, and give other columns headings"
        )
