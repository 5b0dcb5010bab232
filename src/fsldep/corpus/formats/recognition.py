"""Tell a corpus file's format by its suffix or, where that says nothing, by how it begins."""

import re
from itertools import pairwise
from pathlib import Path, PurePath

from fsldep.core.text import is_alphabetic, is_unspaced
from fsldep.corpus.formats import rows, wiki
from fsldep.corpus.formats.conllu import Dialect
from fsldep.corpus.formats.refused import refuse_by_name, refuse_by_start
from fsldep.corpus.opening import open_bytes, open_text, suffix, suffixes
from fsldep.errors import FsldepError

TABLES = tuple(dict.fromkeys(rows.SUFFIXES.values()))
FORMATS = (
    "text",
    "lines",
    "markdown",
    "conllu",
    "mediawiki",
    "wikiextractor",
    "gml",
    "docbin",
    *TABLES,
)

_SUFFIXES = {".txt": "text", ".gml": "gml", ".spacy": "docbin"} | rows.SUFFIXES
_MARKDOWN_SUFFIXES = (".md", ".markdown", ".rmd", ".qmd")
_MAGIC = {
    b"PAR1\x15": "parquet",
    b"\xff\xff\xff\xff": "arrow",  # a stream
    b"ARROW1\0": "arrow",
    b"\x78\x9c": "docbin",  # which is compressed with zlib
}
_START_CHARACTERS = 8192  # by which a text's format is recognised
_CONLLU_ROW = re.compile(r"(\s*#.*\n)*\s*\d[-.\d]*(\t[^\t\n]+){9}")
_FIRST_WORD = re.compile(r"(\s*#.*\n)*\s*1[\t ]")
_JSON = re.compile(r'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]]')
_EXTRACTED_JSON = re.compile(r'\{.*("revid":|"url": *"[^"]*\?curid=)')
# A text is Markdown if it has two of these: a heading, a code fence, and a link or bold words.
_MARKDOWN_MARKS = [r"(?m)^#{1,6} \w", "(?m)^```", r"\]\((https?:|[\w./#-]+\))|\*\*\w[^*\n]*\*\*"]
_MIN_ROWS = 3  # by which a table is told from prose
_MIN_TOKENS = 40  # by which a list or data is told from prose
_WORD = re.compile(r"\W{0,3}[^\W\d_](\w|[-'\u2019.]\w)*\W{0,4}")
_OTHERWISE = " To read it as it is, set data.format=text or --format text."


def recognise_by_name(path: PurePath) -> str:
    """Return the format that a file's name gives, or an empty string."""
    if any(each.startswith(".conll") for each in suffixes(path)):
        return "conllu"
    return _SUFFIXES.get(suffix(path), "")


def recognise(path: Path, encoding: str, column: str = "text") -> str:
    """Return a file's format, which is one of `FORMATS`, or refuse a file of any other.

    A table whose suffix does not say so is read as one if it has the heading `column`.
    """
    refuse_by_name(path, _OTHERWISE)
    named = recognise_by_name(path)
    with open_bytes(path) as file:
        magic = file.read(max(map(len, _MAGIC)))
    binary = next((kind for start, kind in _MAGIC.items() if magic.startswith(start)), named)
    if binary in (*_MAGIC.values(), "excel"):
        return binary
    with open_text(path, encoding) as text:
        start = text.read(_START_CHARACTERS).lstrip("\ufeff \t\n")
    if "\0" in start:
        raise FsldepError(
            f"{path} is not {encoding} text. If it is text, name its encoding, as in "
            "data.encoding=utf-16-le or --encoding utf-16-le. Otherwise unpack or remove it."
        )
    if named in ("csv", "conllu"):
        return named
    if suffix(path) in _MARKDOWN_SUFFIXES:
        return "markdown"
    if _CONLLU_ROW.match(start) or (_FIRST_WORD.match(start) and _is_conll(start)):
        return "conllu"
    if start.startswith("<") and "<mediawiki" in start:
        return "mediawiki"
    if wiki.GML_ROW.match(start):
        return "gml"
    if _JSON.match(start):
        extracted = _EXTRACTED_JSON.match(start) or re.match(r"wiki_\d\d\b", path.name)
        return "wikiextractor" if extracted else "jsonl"
    if start.startswith("<doc "):
        return "wikiextractor"
    return _recognise_prose(path, start, column) if named in ("", "text") else named


def _is_conll(start: str) -> bool:
    """Whether a text begins with two words in a CoNLL dialect. One would not do, since a numbered
    line of prose may look like it."""
    second = re.search(r"^2(?=[\t ]).*", start, re.MULTILINE)
    dialect = Dialect.recognise(start)
    return bool(
        dialect and second and ("global.columns" in start or Dialect.recognise("1" + second[0][1:]))
    )


def _recognise_prose(path: Path, start: str, column: str) -> str:
    """Tell plain prose from Markdown and from a table, and refuse what is none of them."""
    lines = [line for line in start.split("\n") if line.strip()]
    if len(start) > _START_CHARACTERS / 2 and len(lines) > 1:
        del lines[-1]  # which may be cut
    for separator, format in [("\t", "tsv"), (",", "csv"), (";", "csv"), ('" "', "tsv")]:
        for line, following in pairwise(lines[: rows.MAX_TITLE_ROWS]):
            cells = [cell.strip('"') for cell in line.split(separator)]
            is_names = len(cells) > 1 and not any(cell.startswith(" ") for cell in cells)
            has_rows = bool(re.search(rf'{separator}(?! )|^"', following))
            if is_names and has_rows and column.lower() in map(str.lower, cells):
                return format
    refuse_by_start(path, start, _OTHERWISE)
    if suffix(path) == ".xml" and start.startswith("<"):
        refuse_by_start(path, "<?xml", _OTHERWISE)
    if sum(bool(re.search(mark, start)) for mark in _MARKDOWN_MARKS) > 1:
        return "markdown"
    if format := _recognise_table(lines):
        raise FsldepError(
            f"{path} is a table, and has no column {column!r}. Set data.format or --format to "
            f"{format}, and data.column or --column to the heading or the number of its texts."
            f"{_OTHERWISE}"
        )
    if fault := _describe_non_prose(lines):
        raise FsldepError(f"{path} is not running text, as {fault}. Remove it.{_OTHERWISE}")
    return "text"


def _recognise_table(lines: list[str]) -> str:
    """Return "tsv" or "csv" if lines have the same number of cells, and otherwise nothing."""
    for separator, format in [(r"(?<=\S)\t", "tsv"), (r"[,;](?=[^\s\d])|(?<!\d)[,;](?=\d)", "csv")]:
        counts = {len(re.findall(separator, re.sub('"[^"]*"', '""', line))) for line in lines}
        if len(lines) >= _MIN_ROWS and len(counts) == 1 and counts != {0}:
            return format
    return ""


def _describe_non_prose(lines: list[str]) -> str:
    """Say why lines hold no sentences, or return nothing if they may."""
    tokens = [token for line in lines for token in line.split()]
    if len(tokens) < _MIN_TOKENS or is_unspaced(" ".join(lines)):
        return ""
    if len(tokens) < 1.2 * len(lines):
        return "nearly every line has just one word"
    spelled = [token for token in tokens if any(map(str.isalnum, token))]
    words = sum(bool(_WORD.fullmatch(token)) or is_alphabetic(token) for token in spelled)
    return "most of it is numbers or code" if 5 * words < 2 * len(spelled) else ""
