"""Open a space from any source: a saved folder, a spaCy pipeline, or a file of vectors."""

import glob
import importlib.metadata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from fsldep import space as spaces
from fsldep.core.locations import cache_folder, cache_key
from fsldep.core.ownership import is_hidden
from fsldep.core.settings import Count, check_value
from fsldep.corpus.folders import is_about_a_corpus
from fsldep.corpus.formats.refused import refuse_by_name
from fsldep.corpus.formats.rows import MAX_TITLE_ROWS, table_format
from fsldep.corpus.opening import number_lines, open_bytes, open_text, suffix
from fsldep.errors import FsldepError, check_choice
from fsldep.migrations import point_out_earlier_order
from fsldep.parsing.interface import check_labels, find_parser
from fsldep.parsing.locations import SPACY_ENGLISH, find_parser_folder, is_installed
from fsldep.parsing.spacy_parser import SpacyParser, map_strings
from fsldep.space import VectorSpace
from fsldep.space.formats import libraries, word2vec
from fsldep.space.formats.conversion import VectorTable
from fsldep.space.formats.copies import open_copy, read_stamp
from fsldep.space.formats.vector_tables import read_vector_table, recognise_table
from fsldep.space.ready import with_ready_fits

SPACY = "spacy:"
_PICKLE = b"\x80"  # how one begins
_START_BYTES = 4096  # by which a file's format is recognised


def open_space(
    source: str | PathLike[str],
    *,
    limit: int | None = None,
    parser: str | None = None,
    allow_pickle: bool = False,
) -> VectorSpace:
    """Open a space. Another tool's vectors are converted once, into the cache. `fsldep.load`
    describes the arguments."""
    limit = check_value("limit", limit, Count | None)
    path = Path(source).expanduser()
    if str(source).startswith(SPACY):
        space = with_ready_fits(_open_pipeline(str(source).removeprefix(SPACY), limit))
    elif path.is_file() or _find_archive(path):
        space = _open_file(path, limit, parser, allow_pickle)
    elif (path / "config.cfg").is_file():
        return open_space(f"{SPACY}{path.absolute()}", limit=limit, parser=parser)
    elif not path.exists():
        raise FsldepError(
            f"There is no space in {path}, which does not exist. Give the folder `space` of a "
            "run, a vector file, or spacy:MODEL."
        )
    elif limit:
        raise FsldepError(f"A limit is for other tools' vectors, and {path} is a saved space.")
    else:
        space = spaces.load(path)
    space = replace(space, source=_locate_source(source))
    if not parser:
        return space
    chosen = find_parser(str(parser))
    check_labels(chosen, space.labels, "the space")
    return replace(space, parser=chosen.name)


def list_inputs(source: str | PathLike[str], parser: str | None = None) -> list[Path]:
    """List the files and folders that `open_space` will read, which no output may replace."""
    path = _locate_source(source)
    paths = [path, *_list_gensim_arrays(path)]
    return [*paths, _locate_parser(str(parser))] if parser else paths


def list_space_inputs(space: VectorSpace) -> list[Path]:
    """List the files and folders behind a space in memory, with its parser and any cached copy."""
    paths = [_locate_parser(space.parser)]
    for origin in filter(None, [space.source, space.folder]):
        paths += list_inputs(origin)
    return paths


def _locate_source(source: str | PathLike[str]) -> Path:
    """Return the file, archive or folder that holds the vectors. For a run, that is its `space`."""
    if str(source).startswith(SPACY):
        return _locate_parser(str(source).removeprefix(SPACY))
    path = Path(source).expanduser().absolute()
    return path / "space" if (path / "space").is_dir() else _find_archive(path) or path


def _locate_parser(name: str) -> Path:
    """Return the folder of a spaCy pipeline, installed or not, or of a trained parser."""
    if is_installed(name):
        return Path(str(importlib.metadata.distribution(name).locate_file(name)))
    return find_parser_folder(name) or Path(name).expanduser().absolute()


def _list_gensim_arrays(path: Path) -> list[Path]:
    """List the files in which gensim keeps a model's large arrays, beside the model's own file."""
    return sorted(path.parent.glob(f"{glob.escape(path.name)}.*.np[yz]"))


def _open_file(
    path: Path, limit: int | None, parser: str | None, allow_pickle: bool
) -> VectorSpace:
    """Open a vector file, which may be within an archive."""
    language = find_parser(str(parser or SPACY_ENGLISH)).language()
    about = {"model": path.name, "parser": SPACY_ENGLISH, "language": language}
    read, kind = choose_reader(path, limit, allow_pickle)
    file = _find_archive(path) or path
    settings: list[object] = [limit, language, *kind]
    files = [file, *_list_gensim_arrays(file)]
    old_key = [read_stamp(file), *settings]
    return open_copy(files, settings, old_key, lambda: read().space(**about))


@dataclass(frozen=True)
class _PipelineFolder(SpacyParser):
    """Pipelines stay loaded. This one equals another only while its files are untouched, so that
    a folder that has changed is loaded again."""

    stamps: str = ""


def _open_pipeline(name: str, limit: int | None) -> VectorSpace:
    """Open the vectors of a spaCy pipeline, which is installed or is a folder."""
    model = SpacyParser(name)
    files, stamps = [], []
    folder = Path(name).expanduser().absolute()
    if not is_installed(name) and folder.is_dir():
        files = [path for path in sorted(folder.glob("vocab/*")) if path.is_file()]
        stamps = [*map(read_stamp, files)]
        model = _PipelineFolder(str(folder), stamps=cache_key(stamps))

    def convert() -> VectorSpace:
        nlp = model.pipeline()
        return libraries.convert_pipeline(nlp, map_strings(nlp), model.name, limit)

    old_key: list[object] = [model.identity(), stamps, limit]
    space = open_copy(files, [model.identity(), limit], old_key, convert)
    point_out_earlier_order(space.folder, old_key, space.language)
    return space


def choose_reader(
    path: Path, limit: int | None, allow_pickle: bool
) -> tuple[Callable[[], VectorTable], list[str]]:
    """Recognise a vector file's format. Return a function that reads it, and what that way of
    reading adds to the key of its copy in the cache."""
    if archive := _find_archive(path):
        name = _choose_member(archive, path)
        return partial(_read_member, archive, name, limit, allow_pickle), [name, str(allow_pickle)]
    refuse_by_name(path)
    with open_bytes(path) as file:
        start = file.read(_START_BYTES)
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
        return partial(read_vector_table, path, limit, table_format(path)), ["table"]
    with open_text(path, errors="replace") as text:
        lines = [line.rstrip("\n") for _, line in islice(number_lines(text, path), MAX_TITLE_ROWS)]
    if any("\0" in line for line in lines):
        raise FsldepError(f"{path} is not utf-8 text, nor a binary format that fsldep reads.")
    has_header = word2vec.has_header("".join(f"{line}\n" for line in lines[:1]).encode())
    if not has_header and (format := recognise_table(path, lines)):
        return partial(read_vector_table, path, limit, format), ["table"]
    return partial(word2vec.read_text, path, limit), []


def _find_archive(path: Path) -> Path | None:
    """Return the ZIP archive that a path is or lies within, as glove.zip/glove.100d.txt does."""
    return next((p for p in (path, *path.parents) if suffix(p) == ".zip" and p.is_file()), None)


@contextmanager
def _open_archive(archive: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(archive) as opened:
            yield opened
    except (BadZipFile, RuntimeError, zlib.error, EOFError) as error:
        raise FsldepError(f"Could not unpack {archive} ({error}). Replace the file.") from None


def _choose_member(archive: Path, path: Path) -> str:
    """Return the name of the archive's file that `path` names, or else of its only file of data."""
    with _open_archive(archive) as opened:
        names = [
            n for n in opened.namelist() if n[-1] != "/" and not any(map(is_hidden, n.split("/")))
        ]
    if path != archive:
        return check_choice(f"The file in {archive}", path.relative_to(archive).as_posix(), names)
    names = [name for name in names if not is_about_a_corpus(Path(name).name)]
    if len(names) != 1:
        raise FsldepError(
            f"{archive} is a ZIP archive of {len(names)} files ({', '.join(names[:10])}). Name "
            f"one, as in {archive / ''.join(names[:1])}."
        )
    return names[0]


def _read_member(archive: Path, name: str, limit: int | None, allow_pickle: bool) -> VectorTable:
    """Unpack one file of an archive into a scratch folder, and read its vectors."""
    with TemporaryDirectory(dir=cache_folder()) as scratch:
        with _open_archive(archive) as opened:
            path = Path(opened.extract(name, scratch))
        try:
            read, _ = choose_reader(path, limit, allow_pickle)
            return read()
        except FsldepError as error:
            raise FsldepError(str(error).replace(scratch, str(archive))) from None
