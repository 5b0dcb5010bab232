"""Open users' files, and read lines of bounded length."""

import codecs
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple, TextIO
from xml.etree.ElementTree import ParseError

from xopen import xopen

from fsldep.core.text import BYTE_ORDER_MARK
from fsldep.errors import FsldepError

MAX_LINE = 50_000_000  # characters
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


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


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file, compressed or not, and turn a failure to read it into an error for the user.
    The name `-` is standard input."""
    try:
        with xopen(sys.stdin.buffer if str(path) == "-" else path, "rb", threads=0) as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise FsldepError(f"Could not read {path} ({error}). Replace the file.") from error


@contextmanager
def open_text(path: Path, encoding: str = "utf-8", errors: str = "strict") -> Iterator[TextIO]:
    """Open a file as `open_bytes` does, and decode it."""
    try:
        "a".encode(encoding)  # which also refuses codecs that are not for text, such as hex
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except (LookupError, ValueError):
        raise FsldepError(
            f"data.encoding or --encoding is {encoding!r}, which is no encoding of text. Try "
            "utf-8, utf-16 or cp1252."
        ) from None
    try:
        with open_bytes(path) as file:
            yield TextIOWrapper(file, codec, errors)
    except UnicodeError as error:
        raise FsldepError(
            f"{path} is not {encoding} text. Save it as UTF-8 or, for a corpus, set data.encoding "
            "or --encoding (such as data.encoding=cp1252)."
        ) from error
    except ParseError as error:
        raise FsldepError(f"{path} is not well-formed XML ({error}). Get a whole dump.") from error


def line_too_long(name: object, line: int) -> FsldepError:
    return FsldepError(
        f"{name}, line {line}: the line is past the limit of {MAX_LINE:,} characters. Check that "
        "the file has line breaks."
    )


def number_lines(file: TextIO, name: object) -> Iterator[Line]:
    """Yield the lines that are not blank, and refuse one that is past the limit."""
    for number, text in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
        if len(text.rstrip("\n")) > MAX_LINE:
            raise line_too_long(name, number)
        text = text.lstrip(BYTE_ORDER_MARK)  # which any line may have, if files were joined
        if text and not text.isspace():
            yield Line(number, text)


def read_numbered_lines(path: Path, encoding: str = "utf-8") -> Iterator[Line]:
    """Open a text file, and yield its lines that are not blank."""
    with open_text(path, encoding) as file:
        yield from number_lines(file, path)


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
