"""Keep converted copies of other tools' vectors in the cache, with the fits made for them."""

import logging
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from fsldep import space as spaces
from fsldep.core.files import read_json, write_json
from fsldep.corpus.locations import cache_folder, cache_key
from fsldep.corpus.sources import sha256
from fsldep.space import FitFolder, VectorSpace

log = logging.getLogger(__name__)


def read_stamp(path: Path) -> list[object]:
    """Return what changes whenever a file is written. It also changes with a `chmod` or a
    `touch`."""
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def open_copy(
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
    stamps = [*map(read_stamp, files)]
    by_stamp = root / f"{cache_key(['stamps', stamps, settings])}.json"
    folder = _follow_pointer(by_stamp)
    if folder is None:
        contents = [[str(file.resolve()), sha256(file)] for file in files]
        by_content = root / f"{cache_key(['contents', contents, settings])}.json"
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(by_content.with_suffix(".lock")):
            folder = _follow_pointer(by_content) or _make_copy(root, old_key, convert)
            if stamps == [*map(read_stamp, files)]:  # or the copy may be of another content
                write_json(by_content, folder.name)
                write_json(by_stamp, folder.name)
    return spaces.load(folder, check=False)  # these are large, and must reopen at once


def _follow_pointer(pointer: Path) -> Path | None:
    """Return the folder that a pointer file names, unless either is missing or damaged."""
    try:
        folder: Path = pointer.with_name(read_json(pointer))
    except (OSError, ValueError, TypeError):
        return None
    return folder if folder.is_dir() else None


def _make_copy(root: Path, old_key: list[object], convert: Callable[[], VectorSpace]) -> Path:
    """Return the folder of a new copy in `root`, or of one that an earlier release left there."""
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
