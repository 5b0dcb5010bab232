"""Open a space of any kind. Another tool's vectors are converted once, into the cache."""

import glob
import importlib.metadata
import logging
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from filelock import FileLock

from fsldep import space as spaces
from fsldep.core.files import read_json, write_json
from fsldep.core.settings import Count, check_value
from fsldep.corpus.locations import cache_folder, cache_key
from fsldep.corpus.sources import sha256
from fsldep.errors import FsldepError
from fsldep.parsing.installed import is_installed
from fsldep.parsing.interface import check_labels, find_parser
from fsldep.parsing.neural.manifest import parser_folder
from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.space import FitFolder, VectorSpace
from fsldep.space.formats import libraries
from fsldep.space.formats.table import DEFAULT_PARSER
from fsldep.space.formats.vector_files import archive_of, reader_for
from fsldep.space.ready import with_ready_fit

log = logging.getLogger(__name__)

SPACY = "spacy:"


def open_space(
    source: str | PathLike[str],
    *,
    limit: int | None = None,
    parser: str | None = None,
    allow_pickle: bool = False,
) -> VectorSpace:
    limit = check_value("limit", limit, Count | None)
    path = Path(source).expanduser()
    if str(source).startswith(SPACY):
        space = with_ready_fit(_open_pipeline(str(source).removeprefix(SPACY), limit))
    elif path.is_file() or archive_of(path):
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
    check_labels(chosen := find_parser(str(parser)), space.labels, "the space")
    return replace(space, parser=chosen.name)


def list_inputs(source: str | PathLike[str], parser: str | None = None) -> list[Path]:
    """The files and folders that `open_space` will read, which no output may replace."""
    path = _locate_source(source)
    paths = [path, *_list_gensim_arrays(path)]
    return [*paths, _locate_parser(str(parser))] if parser else paths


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


def _list_gensim_arrays(path: Path) -> list[Path]:
    """The files in which gensim keeps a model's large arrays, beside the model's own file."""
    return sorted(path.parent.glob(f"{glob.escape(path.name)}.*.np[yz]"))


def _open_file(
    path: Path, limit: int | None, parser: str | None, allow_pickle: bool
) -> VectorSpace:
    """Open a vector file, which may be within an archive."""
    language = find_parser(str(parser or DEFAULT_PARSER)).language()
    about = {"model": path.name, "parser": DEFAULT_PARSER, "language": language}
    read, kind = reader_for(path, limit, allow_pickle)
    file = archive_of(path) or path
    settings: list[object] = [limit, language, *kind]
    files, old_key = [file, *_list_gensim_arrays(file)], [_stamp(file), *settings]
    return _open_copy(files, settings, old_key, lambda: read().space(**about))


@dataclass(frozen=True)
class _PipelineFolder(SpacyParser):
    """Pipelines stay loaded. This one equals another only while its files are untouched, so that
    a folder that has changed is loaded again."""

    stamps: str = ""


def _open_pipeline(name: str, limit: int | None) -> VectorSpace:
    """Open the vectors of a spaCy pipeline, which is installed or is a folder."""
    model, files, stamps = SpacyParser(name), [], []
    folder = Path(name).expanduser().absolute()
    if not is_installed(name) and folder.is_dir():
        files = [path for path in sorted(folder.glob("vocab/*")) if path.is_file()]
        stamps = [*map(_stamp, files)]
        model = _PipelineFolder(str(folder), stamps=cache_key(stamps))
    return _open_copy(
        files,
        [model.identity(), limit],
        [model.identity(), stamps, limit],
        lambda: libraries.spacy_space(model.pipeline(), model.name, limit),
    )


def _stamp(path: Path) -> list[object]:
    """What changes whenever a file is written. It also changes with a `chmod` or a `touch`."""
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _open_copy(
    files: list[Path],
    settings: list[object],
    old_key: list[object],
    convert: Callable[[], VectorSpace],
) -> VectorSpace:
    """Open the converted copy of some files, which also holds the fits that were made for them.

    A copy belongs to the files' paths and content. Reading the content is slow, so it is read only
    when their stamps are new. For each stamp and each content that it has seen, the cache has a
    small pointer file with the name of the copy's folder.

    Args:
        files: Those that hold the vectors.
        settings: Whatever else decides the result of converting them.
        old_key: The key under which earlier releases kept their copy, with no pointer.
        convert: Reads the files.
    """
    root = cache_folder() / "spaces"
    stamps = [*map(_stamp, files)]
    by_stamp = root / f"{cache_key(['stamps', stamps, settings])}.json"
    folder = _follow_pointer(by_stamp)
    if folder is None:
        contents = [[str(file.resolve()), sha256(file)] for file in files]
        by_content = root / f"{cache_key(['contents', contents, settings])}.json"
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(by_content.with_suffix(".lock")):
            folder = _follow_pointer(by_content) or _make_copy(root, old_key, convert)
            if stamps == [*map(_stamp, files)]:  # or the copy may be of another content
                write_json(by_content, folder.name)
                write_json(by_stamp, folder.name)
    return spaces.load(folder, check=False)  # these are large, and must reopen at once


def _follow_pointer(pointer: Path) -> Path | None:
    """The folder that a pointer file names, unless either is missing or damaged."""
    try:
        folder: Path = pointer.with_name(read_json(pointer))
    except (OSError, ValueError, TypeError):
        return None
    return folder if folder.is_dir() else None


def _make_copy(root: Path, old_key: list[object], convert: Callable[[], VectorSpace]) -> Path:
    """The folder of a new copy in `root`, or of one that an earlier release left there."""
    in_use = {_follow_pointer(pointer) for pointer in root.glob("*.json")}
    unused = [path for path in sorted(root.glob("[!.]*")) if path.is_dir() and path not in in_use]
    with_fits = [path for path in unused if len(FitFolder(path))]
    first_release = root / cache_key(old_key)
    if first_release in with_fits:  # whose weights go with the counts that it estimated
        log.info(
            "Using an earlier release's copy, for its fits. A new one would have better counts, "
            "so delete %s once you can do without them.",
            first_release,
        )
        return first_release
    folder = root / cache_key([*old_key, "counts 2"])
    if folder in with_fits:
        return folder
    if folder not in unused:
        folder = root / uuid.uuid4().hex[:20]
        log.info("Converting the vectors, once, into %s", folder)
        spaces.save(convert(), folder, portable=False)
    # If the files were touched after an earlier release fitted to them, `old_key` has changed.
    twins = [path for path in with_fits if _have_same_manifest(path, folder)]
    if twins:
        fits = [FitFolder(path).folder for path in twins]
        newest = max(fits, key=lambda path: path.stat().st_mtime_ns)
        log.info("Taking over the fits in %s, which are for the same vectors.", newest)
        shutil.copytree(newest, FitFolder(folder).folder, dirs_exist_ok=True)
    return folder


def _have_same_manifest(first: Path, second: Path) -> bool:
    """Whether two folders hold the same space. A manifest has the checksums of its files."""
    try:
        return bool(read_json(first / "space.json") == read_json(second / "space.json"))
    except (OSError, ValueError):
        return False
