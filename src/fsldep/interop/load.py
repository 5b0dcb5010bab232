"""Open a space of any kind. Another tool's vectors are converted once, into the cache."""

import glob
import importlib.metadata
import logging
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from filelock import FileLock

from fsldep import space as spaces
from fsldep.core.settings import Count, checked
from fsldep.corpus.locations import cache_folder, cache_key
from fsldep.errors import FsldepError
from fsldep.interop import libraries
from fsldep.interop.table import DEFAULT_PARSER
from fsldep.interop.vector_files import archive_of, reader_for
from fsldep.parsing.installed import is_installed
from fsldep.parsing.interface import check_labels, parser_named
from fsldep.parsing.neural.manifest import parser_folder
from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.space import FittedFolder, VectorSpace
from fsldep.space.ready import with_ready_fit

log = logging.getLogger(__name__)

SPACY = "spacy:"


def load_any(
    source: str | PathLike[str],
    *,
    limit: int | None = None,
    parser: str | None = None,
    allow_pickle: bool = False,
) -> VectorSpace:
    limit = checked("limit", limit, Count | None)
    path = Path(source).expanduser()
    if str(source).startswith(SPACY):
        name, stamps = str(source).removeprefix(SPACY), []
        if not is_installed(name) and (folder := Path(name).expanduser().absolute()).is_dir():
            name, stamps = str(folder), [*map(_stamp, sorted(folder.glob("vocab/*")))]
        model = SpacyParser(name)
        space = _converted(
            [model.identity(), stamps, limit],
            lambda: libraries.spacy_space(model.pipeline(), model.name, limit),
        )
        space = with_ready_fit(space)
    elif path.is_file() or archive_of(path):
        language = parser_named(str(parser or DEFAULT_PARSER)).language()
        about = {"model": path.name, "parser": DEFAULT_PARSER, "language": language}
        read, kind = reader_for(path, limit, allow_pickle)
        key = [_stamp(archive_of(path) or path), limit, language, *kind]
        space = _converted(key, lambda: read().space(**about))
    elif (path / "config.cfg").is_file():
        return load_any(f"{SPACY}{path.absolute()}", limit=limit, parser=parser)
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
    check_labels(chosen := parser_named(str(parser)), space.labels, "the space")
    return replace(space, parser=chosen.name)


def list_inputs(source: str | PathLike[str], parser: str | None = None) -> list[Path]:
    """The files and folders that `load_any` will read, which no output may replace."""
    path = _locate_source(source)
    arrays = path.parent.glob(f"{glob.escape(path.name)}.*.npy")  # gensim's, beside its file
    return [path, *arrays, *([_locate_parser(str(parser))] if parser else [])]


def list_space_inputs(space: VectorSpace) -> list[Path]:
    """The same for a space in memory, with its parser and any copy in the cache."""
    paths = [_locate_parser(space.parser)]
    for origin in filter(None, [space.source, space.folder]):
        paths += list_inputs(origin)
    return paths


def _locate_source(source: str | PathLike[str]) -> Path:
    """The file, archive or folder that holds the vectors. Of a run, that is its folder `space`."""
    if str(source).startswith(SPACY):
        return _locate_parser(str(source).removeprefix(SPACY))
    path = Path(source).expanduser().absolute()
    return path / "space" if (path / "space").is_dir() else archive_of(path) or path


def _locate_parser(name: str) -> Path:
    """The folder of a spaCy pipeline, installed or not, or of a trained parser."""
    if is_installed(name):
        return Path(str(importlib.metadata.distribution(name).locate_file(name)))
    return parser_folder(name) or Path(name).expanduser().absolute()


def _stamp(path: Path) -> list[object]:
    """A checksum would take as long as reading the file."""
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _converted(key: list[object], convert: Callable[[], VectorSpace]) -> VectorSpace:
    first, folder = (cache_folder() / "spaces" / cache_key(k) for k in (key, [*key, "counts 2"]))
    if len(FittedFolder(first)):  # whose weights go with the counts that it estimated
        log.info(
            "Using an earlier release's copy, for its fits. A new one would have better counts, "
            "so delete %s once you can do without them.",
            first,
        )
        folder = first
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            log.info("Converting the vectors, once, into %s", folder)
            spaces.save(convert(), folder, portable=False)
    return spaces.load(folder, check=False)  # these are large, and must reopen at once
