"""Choose the reader for a file of vectors."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from fsldep.core.ownership import is_hidden
from fsldep.corpus.folders import is_about_a_corpus
from fsldep.corpus.formats.refused import refuse_by_name
from fsldep.corpus.formats.tables import table_format
from fsldep.corpus.locations import cache_folder
from fsldep.corpus.opening import numbered_lines, open_bytes, open_text, suffix
from fsldep.errors import FsldepError, check_choice
from fsldep.space.formats import libraries, word2vec
from fsldep.space.formats.table import VectorTable
from fsldep.space.formats.vector_tables import read_table, separator_of

_PICKLE = b"\x80"


def reader_for(
    path: Path, limit: int | None, allow_pickle: bool
) -> tuple[Callable[[], VectorTable], list[str]]:
    """Also what tells its result from the first release's conversion of the same file."""
    if archive := archive_of(path):
        name = _member(archive, path)
        return partial(_read_member, archive, name, limit, allow_pickle), [name, str(allow_pickle)]
    refuse_by_name(path)
    with open_bytes(path) as file:
        start = file.read(4096)
    if libraries.is_fasttext(start):
        return partial(libraries.read_fasttext, path, limit), []
    if start.startswith(_PICKLE):
        if not allow_pickle:
            raise FsldepError(
                f"{path} is a pickle, as gensim saves, and opening one can run any code. If you "
                "trust it, set allow_pickle (--allow-pickle on the command line)."
            )
        return partial(libraries.read_gensim, path, limit), []
    if word2vec.is_binary(start):
        return partial(word2vec.read_binary, path, limit), []
    if table_format(path) not in ("", "csv", "tsv"):
        return partial(read_table, path, limit, None), ["table"]
    if b"\0" in start:
        raise FsldepError(f"{path} is not utf-8 text, nor a binary format that fsldep reads.")
    if not word2vec.has_header(start):
        with open_text(path, errors="replace") as text:
            lines = [line.rstrip("\n") for _, line in islice(numbered_lines(text, path), 2)]
        if (separator := separator_of(path, lines)) is not None:
            return partial(read_table, path, limit, separator), ["table"]
    return partial(word2vec.read_text, path, limit), []


def archive_of(path: Path) -> Path | None:
    """A file in one is named as glove.zip/glove.100d.txt."""
    return next((p for p in (path, *path.parents) if suffix(p) == ".zip" and p.is_file()), None)


@contextmanager
def _unzipping(archive: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(archive) as opened:
            yield opened
    except (BadZipFile, RuntimeError, zlib.error, EOFError) as error:
        raise FsldepError(f"Could not unpack {archive} ({error}). Replace the file.") from None


def _member(archive: Path, path: Path) -> str:
    with _unzipping(archive) as opened:
        names = [
            n for n in opened.namelist() if n[-1] != "/" and not any(map(is_hidden, n.split("/")))
        ]
    if path != archive:
        return check_choice(f"The file in {archive}", path.relative_to(archive).as_posix(), names)
    if len(names := [name for name in names if not is_about_a_corpus(Path(name).name)]) != 1:
        raise FsldepError(
            f"{archive} is a ZIP archive of {len(names)} files ({', '.join(names[:10])}). Name "
            f"one, as in {archive / ''.join(names[:1])}."
        )
    return names[0]


def _read_member(archive: Path, name: str, limit: int | None, allow_pickle: bool) -> VectorTable:
    with TemporaryDirectory(dir=cache_folder()) as scratch:
        with _unzipping(archive) as opened:
            path = Path(opened.extract(name, scratch))
        try:
            return reader_for(path, limit, allow_pickle)[0]()
        except FsldepError as error:
            raise FsldepError(str(error).replace(scratch, str(archive))) from None
