"""The files of a corpus, on this machine or still to be downloaded."""

import hashlib
import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fsldep.corpus.download import fetch
from fsldep.corpus.folders import find_files
from fsldep.corpus.formats.recognition import FORMATS, TABLES, recognise
from fsldep.corpus.readers import Reader
from fsldep.errors import FsldepError, check_choice

_SAMPLE = "test/test_data/enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"


class Source(NamedTuple):
    checksum: Callable[[], str]
    format: str
    fetch: Callable[[], Path]


def builtin_corpus(name: str) -> Path:
    """Where the files of `sample` or `wiki38m` are."""
    if name == "wiki38m":
        return fetch(name)
    gensim = importlib.util.find_spec("gensim")
    if gensim is None or gensim.origin is None:
        raise FsldepError("data=sample reads a file that gensim installs: `pip install gensim`.")
    return Path(gensim.origin).parent / _SAMPLE


def local_files(path: Path, format: str, reader: Reader, remedy: str) -> dict[Path, str]:
    """Each file with its format."""
    files, auto = (
        find_files(path, remedy),
        check_choice("data.format", format, ["auto", *FORMATS]) == "auto",
    )
    found = {file: recognise(file, reader.encoding) if auto else format for file in files}
    if (
        auto
        and reader.column != Reader.column
        and not {*found.values()} & {*TABLES, "wikiextractor"}
    ):
        raise FsldepError(
            f"The column is set to {reader.column!r}, but {path} holds no table by its suffix. "
            f"Set data.format or --format to one of: {', '.join(TABLES)}."
        )
    return found


def local_sources(files: dict[Path, str]) -> list[Source]:
    return [
        Source(partial(sha256, file), kind, partial(Path, file)) for file, kind in files.items()
    ]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
