"""Recognise the formats that fsldep does not read, so that an error can name them."""

import re
from pathlib import PurePath

from fsldep.corpus.opening import suffix
from fsldep.errors import FsldepError

_AS_TEXT = "Save it as plain text"
_AS_TABLE = "Save it as CSV"
_NO_PROSE = "Remove it"
_AS_PARSES = "Convert it to CoNLL-U, or give the plain text"
# Each entry gives what the file is, and the remedy.
_BY_SUFFIX = {
    ".html .htm .xhtml .mhtml": ("HTML", _AS_TEXT),
    ".rtf": ("RTF", _AS_TEXT),
    ".pdf": ("PDF", _AS_TEXT),
    ".doc .docx .odt .pages": ("a word processor's document", _AS_TEXT),
    ".epub": ("EPUB", _AS_TEXT),
    ".tex": ("LaTeX", _AS_TEXT),
    ".srt .vtt .ass .ssa .sbv": ("subtitles with their times", _AS_TEXT),
    ".eml .mbox": ("mail with its headers", _AS_TEXT),
    ".ipynb": ("a Jupyter notebook", _AS_TEXT),
    ".yaml .yml": ("YAML", _AS_TABLE),
    ".textgrid .eaf .cha .trs": ("a transcript with its annotations", _AS_TEXT),
    ".bib .ris .nbib .enw": ("a bibliography", _AS_TABLE),
    ".py .r .js .java .cpp .sh .sql .css .toml .ini": ("a program or its settings", _NO_PROSE),
    ".ppt .pptx .odp": ("a presentation", _AS_TEXT),
    ".numbers": ("a table of Apple's Numbers", _AS_TABLE),
    ".sav .dta .sas7bdat .rds .rdata .rda": ("a statistics package's own file", _AS_TABLE),
    ".db .sqlite .magnitude": ("an SQLite database", _AS_TABLE),
    ".h5 .hdf5": ("HDF5", _AS_TABLE),
    ".npy .npz": ("a NumPy array, which names no words", f"{_AS_TABLE} with the words first"),
    ".pt .pth .safetensors": ("tensors, which name no words", f"{_AS_TABLE} with the words first"),
    ".zip .tar .tgz .7z .rar": ("an archive", "Unpack it"),
}
_SUFFIXES = {each: about for listed, about in _BY_SUFFIX.items() for each in listed.split()}
_BY_START = {
    r"(?i)(<\?xml[^>]*>\s*|<!--[^>]*>\s*)*"
    r"<(!doctype html|html|head|body|div|p|h\d|table|meta|title|span)[\s>]": (
        "HTML",
        _AS_TEXT,
    ),
    r"<\?xml|<TEI|<(?!s>|unk>)[A-Za-z][\w:]*( [^<>]*)?>\s*<\w[\w:]*[ >][^\t]*</\w": (
        "XML",
        _AS_TEXT,
    ),
    r"(%.*\n\s*)*\\(documentclass|begin\{|section\{|chapter\{)": ("LaTeX", _AS_TEXT),
    r"(%.*\n\s*)*@[A-Za-z]+\{|TY  - |PMID- ": ("a bibliography", _AS_TABLE),
    r'File type = "ooTextFile|@(UTF8|Begin)\n': ("a transcript with its annotations", _AS_TEXT),
    r"(From \S+ .*\n)?((From|To|Date|Subject|Received|Return-Path|Message-ID|MIME-Version|"
    r"Content-[\w-]+|X-[\w-]+): .*\n([ \t].*\n)*){4}": ("mail with its headers", _AS_TEXT),
    r"#!/|#include <|(import [\w.]+( as \w+)?\n|from [\w.]+ import )|library\(\w+\)|"
    r"(CREATE TABLE|INSERT INTO) ": ("a program or its settings", _NO_PROSE),
    r"(\[?\d{1,4}[-/.]\d\d?[-/.]\d{2,4},?[ T]\d\d?:\d\d.*\n){3}": (
        "a log or a chat with a time on each line",
        "Save its texts as a column of CSV",
    ),
    r"\{\\rtf": ("RTF", _AS_TEXT),
    r"WEBVTT|\[Script Info\]|\d+\n\d\d:\d\d:\d\d,\d+ -->": ("subtitles with their times", _AS_TEXT),
    r"(\S+[/_][A-Z$.,:]{1,5} +){4}": ("a tagger's output of word/TAG", _AS_PARSES),
    r'"<.+>"\n\s+"': ("a Constraint Grammar's output", _AS_PARSES),
    r"%PDF-": ("PDF", _AS_TEXT),
    r"\(\s*(\(\s*)?(ROOT|TOP|S[A-Z-]*|NP[A-Z-]*|FRAG)\s+\(": (
        "trees in the Penn Treebank's brackets",
        _AS_PARSES,
    ),
    r"[a-z:_]+\(\S+-\d+, \S+-\d+\)": ("Stanford's list of dependencies", _AS_PARSES),
    r"Sentence #1 \(\d+ tokens|Document: ID=": ("CoreNLP's text output", _AS_PARSES),
    r"#begin document": ("CoNLL-2012, which has no dependencies", _AS_PARSES),
    r"-DOCSTART-|(\S+([ \t]\S+){0,3}[ \t](O|[BI]-\S+) *\n+){3}": (
        "CoNLL-2003, which has no dependencies",
        _AS_PARSES,
    ),
    r"(\S+[ \t][A-Z]\S*[ \t]\d+[ \t]\S+ *\n+){2}": ("MaltParser's four columns", _AS_PARSES),
    r"([<#].*\n)*(\S+(\t\S+)+ *\n+){3}": (
        "a tagger's columns, with a token on each line",
        _AS_PARSES,
    ),
}


def refuse_by_name(path: PurePath, otherwise: str = "") -> None:
    """Refuse a file whose suffix names such a format. `otherwise` is a further remedy."""
    if about := _SUFFIXES.get(suffix(path)):
        raise _make_refusal(path, *about, otherwise)


def refuse_by_start(path: PurePath, start: str, otherwise: str = "") -> None:
    """Refuse a file whose first lines show such a format. `otherwise` is a further remedy."""
    for pattern, about in _BY_START.items():
        if re.match(pattern, start):
            raise _make_refusal(path, *about, otherwise)


def _make_refusal(path: PurePath, format: str, remedy: str, otherwise: str) -> FsldepError:
    return FsldepError(f"{path} is {format}. fsldep does not read that. {remedy}.{otherwise}")
