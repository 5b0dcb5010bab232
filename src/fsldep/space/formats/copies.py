"""Keep converted copies of other tools' vectors in the cache, with the fits made for them."""

import logging
import uuid
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from fsldep import space as spaces
from fsldep.core.files import hash_file, read_json, remove_scratch, write_json
from fsldep.core.locations import cache_folder, cache_key
from fsldep.migrations import find_earlier_copy, take_over_earlier_fits
from fsldep.space import VectorSpace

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
        contents = [[str(file.resolve()), hash_file(file)] for file in files]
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
    copies = [path for path in sorted(root.glob("[!.]*")) if path.is_dir()]
    unclaimed = [path for path in copies if path not in in_use]
    folder = find_earlier_copy(unclaimed, old_key)
    if folder is None:
        folder = root / uuid.uuid4().hex[:20]
        remove_scratch(root)
        log.info("Converting the vectors, once, into %s", folder)
        spaces.save(convert(), folder, portable=False)
    take_over_earlier_fits(folder, unclaimed)
    return folder
