"""Tell a corpus file's format by its suffix or, where that says nothing, by how it begins."""

import logging
import re
from pathlib import Path, PurePath

from fsldep.corpus.formats import rows, wiki
from fsldep.corpus.formats.conllu import Dialect
from fsldep.corpus.formats.refused import refuse_by_name, refuse_by_start
from fsldep.corpus.opening import open_bytes, open_text, suffix, suffixes
from fsldep.errors import FsldepError

log = logging.getLogger(__name__)

TABLES = tuple(dict.fromkeys(rows.SUFFIXES.values()))
FORMATS = ("text", "conllu", "mediawiki", "wikiextractor", "gml", "docbin", *TABLES)

_SUFFIXES = {".txt": "text", ".gml": "gml", ".spacy": "docbin"} | rows.SUFFIXES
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
_TABULAR = re.compile(r'(\S.*\t.*\n+){3}|("[^"\n]*"|\w*)([,;]("[^"\n]*"|\w+))+\n')
_OTHERWISE = " To read it as it is, set data.format=text or --format text."


def recognise_by_name(path: PurePath) -> str:
    """Return the format that a file's name gives, or an empty string."""
    if any(each.startswith(".conll") for each in suffixes(path)):
        return "conllu"
    return _SUFFIXES.get(suffix(path), "")


def recognise(path: Path, encoding: str) -> str:
    """Return a file's format, which is one of `FORMATS`. Any other that is recognised is
    refused."""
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
            f"{path} is not {encoding} text. Unpack or remove it, or set data.encoding."
        )
    if named in ("csv", "conllu"):
        return named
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
    if named in ("", "text"):
        _check_prose(path, start)
    return named or "text"


def _is_conll(start: str) -> bool:
    """Whether a text begins with two words in a CoNLL dialect. One would not do, since a numbered
    line of prose may look like it."""
    second = re.search(r"^2(?=[\t ]).*", start, re.MULTILINE)
    dialect = Dialect.recognise(start)
    return bool(
        dialect and second and ("global.columns" in start or Dialect.recognise("1" + second[0][1:]))
    )


def _check_prose(path: Path, start: str) -> None:
    """Refuse a text that has a format which fsldep does not read, and warn if it looks like a
    table."""
    refuse_by_start(path, start, _OTHERWISE)
    if suffix(path) == ".xml" and start.startswith("<"):
        refuse_by_start(path, "<?xml", _OTHERWISE)
    if _TABULAR.match(start):
        log.warning(
            "%s begins like a table, but is read as prose. If it is one, set data.column, and "
            "data.format=tsv or csv.",
            path,
        )
