"""Open users' files, and read lines of bounded length."""

import codecs
import logging
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BufferedReader, TextIOWrapper
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple, TextIO
from xml.etree.ElementTree import ParseError

from charset_normalizer import from_bytes
from xopen import xopen

from fsldep.core.text import BYTE_ORDER_MARK
from fsldep.errors import FsldepError

log = logging.getLogger(__name__)

MAX_LINE = 50_000_000  # characters
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_SAMPLE_BYTES = 2**20  # at a file's start, by which its encoding is recognised
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_MAX_ODDITY = 0.6  # for charset-normalizer, whose default of 0.2 refuses a table of prices


class Line(NamedTuple):
    """A line of a text file, with its line break."""

    number: int  # counting from 1
    text: str


def suffixes(path: PurePath) -> list[str]:
    """Return a name's suffixes in lower case, without that of a compression."""
    return [each for each in map(str.lower, path.suffixes) if each not in _COMPRESSED]


def suffix(path: PurePath) -> str:
    """Return the suffix that names a file's format, such as .csv for a.CSV.gz."""
    return "".join(suffixes(path)[-1:])


def check_readable(path: Path) -> None:
    """Say why a file cannot be opened at all, before its content gets the blame."""
    if str(path) == "-":
        return
    if not path.exists():
        raise FsldepError(f"{path} does not exist. Check its name and its folder.")
    if path.is_dir():
        raise FsldepError(f"{path} is a folder. Give one of its files.")
    if not os.access(path, os.R_OK):
        raise FsldepError(f"You have no permission to read {path}. Ask its owner for that.")


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file, compressed or not. The name `-` is standard input.

    A failure to read it becomes an error for the user.
    """
    check_readable(path)
    try:
        with xopen(sys.stdin.buffer if str(path) == "-" else path, "rb", threads=0) as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise FsldepError(f"Could not read {path} ({error}). Replace the file.") from error


@contextmanager
def open_text(
    path: Path, encoding: str = "utf-8", errors: str = "strict", *, recognise: bool = True
) -> Iterator[TextIO]:
    """Open a file as `open_bytes` does, and decode it. Every reader of text does so through this.

    Args:
        path: The file.
        encoding: That of the file, unless it is recognised as UTF-8 or UTF-16. Under the default,
            Windows-1252 is recognised too.
        errors: What to do with bytes that are not of the encoding, as for `open`.
        recognise: If this is False, the file is taken to have `encoding` whatever it holds.
    """
    try:
        "a".encode(encoding)  # which also refuses codecs that are not for text, such as hex
        codec = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise FsldepError(
            f"data.encoding or --encoding is {encoding!r}, which is no encoding of text. Try "
            "utf-8, utf-16 or cp1252."
        ) from None
    try:
        with open_bytes(path) as raw:
            file = BufferedReader(raw, _SAMPLE_BYTES)  # type: ignore[type-var]
            if recognise:
                codec = _recognise_encoding(file.peek(), codec, path)
            yield TextIOWrapper(file, "utf-8-sig" if codec == "utf-8" else codec, errors)
    except UnicodeError as error:
        raise FsldepError(
            f"{path} is not {codec} text. Save it as UTF-8, or name its encoding, as in "
            "data.encoding=cp1252 or --encoding cp1251."
        ) from error
    except ParseError as error:
        raise FsldepError(f"{path} is not well-formed XML ({error}). Get a whole dump.") from error


def _recognise_encoding(start: bytes, given: str, path: Path) -> str:
    """Let charset-normalizer choose an encoding for a file's first bytes, or else keep `given`."""
    if len(start) == _SAMPLE_BYTES:  # then end it between two characters, of UTF-16 too
        end = max(start.rfind(b" "), start.rfind(b"\n"), 0)
        start = start[: end + end % 2]
    candidates = ["ascii", "utf_8", "utf_16", given]
    # Any bytes pass for Windows-1252, so a file that is mostly UTF-8 must not get that choice.
    as_utf8 = start.decode(errors="replace")
    if given == "utf-8" and 2 * as_utf8.count("\ufffd") > len(_NOT_ASCII.findall(as_utf8)):
        candidates.append("cp1252")
    found = from_bytes(
        start, cp_isolation=candidates, threshold=_MAX_ODDITY, preemptive_behaviour=False
    ).best()
    codec = codecs.lookup(found.encoding).name if found and found.encoding != "ascii" else given
    if codec == "cp1252" != given:
        _say_once(f"Reading {path} as Windows-1252. If it is not, set data.encoding or --encoding.")
    return codec


_say_once = cache(log.warning)


def line_too_long(name: object, line: int) -> FsldepError:
    return FsldepError(
        f"{name}, line {line}: the line is past the limit of {MAX_LINE:,} characters. Check that "
        "the file has line breaks."
    )


def number_lines(file: TextIO, name: object, *, keep_blank: bool = False) -> Iterator[Line]:
    """Yield a file's lines, by default without the blank ones. Refuse one past the limit."""
    for number, text in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
        if len(text.rstrip("\n")) > MAX_LINE:
            raise line_too_long(name, number)
        text = text.lstrip(BYTE_ORDER_MARK)  # which any line may have, if files were joined
        if keep_blank or (text and not text.isspace()):
            yield Line(number, text)


def read_numbered_lines(
    path: Path, encoding: str = "utf-8", *, keep_blank: bool = False
) -> Iterator[Line]:
    """Open a text file, and yield its lines as `number_lines` does."""
    with open_text(path, encoding) as file:
        yield from number_lines(file, path, keep_blank=keep_blank)


def cut_lines(file: TextIO) -> Iterator[str]:
    """Yield lines of running text. One past the limit is cut, after a sentence if possible."""
    rest = ""
    while more := file.readline(MAX_LINE - len(rest)):
        line, rest = rest + more, ""
        if len(line) == MAX_LINE and line[-1] != "\n":
            cut = line.rfind(". ") + 1 or line.rfind(" ") + 1 or len(line)
            line, rest = line[:cut], line[cut:]
        yield line
    if rest:
        yield rest
