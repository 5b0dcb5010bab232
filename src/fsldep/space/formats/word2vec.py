"""Read and write word2vec's text and binary formats. GloVe's format and fastText's .vec are that
text, with or without its header."""

import logging
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode
from typing import BinaryIO

import numpy as np

from fsldep.corpus.opening import number_lines, open_bytes, open_text
from fsldep.errors import FsldepError
from fsldep.space import MAX_DIM
from fsldep.space.formats.conversion import VectorTable

log = logging.getLogger(__name__)

_MAX_KEY = 1000  # bytes
_SAMPLE = 20  # rows, whose commonest width is that of a file with no header
_ENDS_IN_NUMBER = re.compile(rb" [-+]?\.?\d[\d.]*(e[-+]?\d+)?$", re.IGNORECASE)
# A number that looks like an element of a vector: signed, below 1, long, or with an exponent.
_LIKE_AN_ELEMENT = re.compile(rb"^[-+]|^0?\.|\.\d{3}|e", re.IGNORECASE)
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})[ \t\r]*\n")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_TEXT_ROW = re.compile(rb"\s*[^\n]*[ \t][-+.,\deE]+[ \t\r]*(\n|$)")


def is_binary(start: bytes) -> bool:
    """Whether a file has the binary format. The text has the same header, so the rest decides."""
    if not (header := _HEADER.match(start)):
        return False
    body = start[header.end() :]
    return bool(_CONTROL.search(body)) or not (body.isascii() or _TEXT_ROW.match(body))


def has_header(start: bytes) -> bool:
    """Whether a file begins with its numbers of rows and of dimensions."""
    return bool(_HEADER.match(start.removeprefix(BOM_UTF8)))


def read_text(path: Path, limit: int | None) -> VectorTable:
    """Read the first `limit` rows of the text format."""
    table = VectorTable(str(path))
    with open_bytes(path) as raw:
        # word2vec's own tool cuts keys within a character. That is no other encoding.
        recognise = not has_header(raw.read(_MAX_KEY))
    with open_text(path, errors="surrogateescape", recognise=recognise) as file:
        # As bytes, so that a no-break space in a key is no separator.
        lines = ((n, text.encode(errors="surrogateescape")) for n, text in number_lines(file, path))
        if not (first := list(islice(lines, _SAMPLE))):
            return table
        count: int | None = None
        first_number = first[0][0]
        if header := _HEADER.fullmatch(first[0][1]):
            count, dim = map(int, header.groups())
        else:
            dim = mode(_count_numbers(line) for _, line in first)
        _check_dim(path, dim)
        if header:
            del first[0]
        keys = _KeyDecoder(path, may_be_cut=bool(header))
        read = 0
        for read, (number, line) in enumerate(islice(chain(first, lines), limit), 1):
            if count is not None and read > count:
                raise FsldepError(f"{path}, line {number}: the header says only {count} rows.")
            place = f"line {number}"
            key, vector = _split_row(line, dim, f"{path}, {place}")
            table.add([keys.decode(key)], vector, place)
    if count is not None and read < min(count, limit or count):
        raise FsldepError(f"{path}, line {first_number}: the header says {count} rows, not {read}.")
    keys.check()
    return table


def _count_numbers(line: bytes) -> int:
    """Count the numbers that end a line, after its key."""
    fields = line.partition(b"\t")[2].split() or line.split()[1:]
    return sum(1 for _ in takewhile(is_number, reversed(fields)))


def _split_row(line: bytes, dim: int, place: str) -> tuple[bytes, np.ndarray]:
    """Split a line into its key and its vector. A key may hold spaces, or be empty."""
    numbers = line.strip().rsplit(None, dim)
    key = b"" if len(numbers) == dim and line[:1].isspace() else numbers.pop(0)
    _, space, last = key.replace(b"\t", b" ").rpartition(b" ")
    # "windows 10" is a key, unless its end looks like one of the row's own numbers.
    if space and _ENDS_IN_NUMBER.fullmatch(b" " + last) and not line.startswith(key + b"\t"):
        too_long = _LIKE_AN_ELEMENT.search(last) or not any(b"." in each for each in numbers)
    else:
        too_long = b"\t" in key and is_number(last)
    try:
        if len(numbers) == dim and not too_long:
            return key, np.array(numbers, np.float32)
    except ValueError:
        pass
    raise FsldepError(f"{place}: expected a key and {dim} numbers, with spaces between them.")


def is_number(field: bytes | str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


class _KeyDecoder:
    """Decodes keys. word2vec's own tool cuts long ones, even in the middle of a character. So a few
    that are not UTF-8 are let through, unless the whole file seems to have another encoding."""

    def __init__(self, path: Path, *, may_be_cut: bool) -> None:
        self.path, self.may_be_cut = path, may_be_cut
        self.broken: list[str] = []  # the keys that are not UTF-8
        self.numbered: list[str] = []  # the keys that end in a number
        self.valid = 0  # how many keys are UTF-8, and not just ASCII
        self.unexplained = 0  # how many broken keys are not merely cut

    def decode(self, key: bytes) -> str:
        try:
            text = key.decode()
            if not key.isascii():
                self.valid += 1
        except UnicodeDecodeError as error:
            text = key.decode(errors="replace")
            self.broken.append(text)
            is_cut = self.may_be_cut and error.start > 0 and error.end == len(key)
            if not is_cut:
                self.unexplained += 1
        if b" " in key and _ENDS_IN_NUMBER.search(key):
            self.numbered.append(text)
        return text

    def check(self) -> None:
        """Refuse a file in another encoding, and warn of odd keys."""
        if self.unexplained > self.valid:
            raise FsldepError(
                f"{self.path} is not utf-8 text, as the key {self.broken[0]!r} shows. Save it as "
                "UTF-8."
            )
        for keys, fault in [
            (self.broken, "are cut or not UTF-8"),
            (self.numbered, "end in a number"),
        ]:
            if keys:
                log.warning(f"{len(keys):,} key(s) in {self.path} {fault}, such as {keys[0]!r}.")


def _check_dim(path: Path, dim: int) -> None:
    if not 0 < dim <= MAX_DIM:
        raise FsldepError(
            f"{path} is not a vector file: its first line gives {dim} dimensions, where 1 to "
            f"{MAX_DIM:,} are allowed. A row is a key and numbers such as 0.5, "
            "separated by spaces, tabs, commas or semicolons."
        )


def read_binary(path: Path, limit: int | None) -> VectorTable:
    """Read the first `limit` rows of the binary format."""
    table = VectorTable(str(path))
    with open_bytes(path) as file:
        count, dim = map(int, next(line for line in file if line.strip()).split())
        _check_dim(path, dim)
        size = dim * np.float32().itemsize
        for row in range(1, min(count, limit or count) + 1):
            key = _read_binary_key(file)
            data = file.read(size)
            if key is None or len(data) < size:
                raise FsldepError(f"{path}, row {row} of {count}: the file is cut or damaged.")
            table.add([key], np.frombuffer(data, "<f4"), f"row {row}")
        if (limit or count) >= count and file.read(2).strip():
            raise FsldepError(f"{path}, row {count + 1}: the header says only {count} rows.")
    return table


def _read_binary_key(file: BinaryIO) -> str | None:
    """Read up to the next space. Return None if none comes soon, as in a damaged file."""
    key = b"".join(islice(iter(lambda: file.read(1) or b"?", b" "), _MAX_KEY))
    # word2vec cuts long keys, even in the middle of a letter.
    return key.lstrip(b"\n").decode(errors="replace") if len(key) < _MAX_KEY else None


def encode(
    entries: Iterable[tuple[str, np.ndarray]], count: int, dim: int, *, binary: bool
) -> Iterator[bytes]:
    """Yield the pieces of a file in either format. No key may hold a space."""
    yield f"{count} {dim}\n".encode()
    pattern = " ".join(["%.9g"] * dim)  # enough for any float32
    for key, vector in entries:
        data = (
            vector.astype("<f4").tobytes() if binary else (pattern % (*vector.tolist(),)).encode()
        )
        yield key.encode() + b" " + data + b"\n"
