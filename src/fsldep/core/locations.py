"""Where files go: the cache and the data folder that the environment names, and users' outputs."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from platformdirs import user_cache_path

from fsldep.core.files import list_content, make_fingerprint, remove_scratch
from fsldep.errors import FsldepError

_FileKey = tuple[int, int] | str  # a file's device and inode, or else the resolved path


def cache_folder() -> Path:
    """Return the folder for downloads, prepared corpora and benchmarks' parses."""
    return Path(os.environ.get("FSLDEP_CACHE") or user_cache_path("fsldep")).expanduser()


def cache_key(description: object) -> str:
    """Hash any JSON value to a name in the cache. Released stores are found by such names."""
    return make_fingerprint(json.dumps(description))


def find_supplied(name: str) -> Path | None:
    """Find the folder `name` under FSLDEP_DATA, if there is one."""
    if not (setting := os.environ.get("FSLDEP_DATA")):
        return None
    root = Path(setting).expanduser()
    if not root.is_dir():
        raise FsldepError(f"FSLDEP_DATA is {root}, which is not a folder. Correct or unset it.")
    return root / name if (root / name).is_dir() else None


def is_offline() -> bool:
    """Whether FSLDEP_OFFLINE forbids downloads."""
    return os.environ.get("FSLDEP_OFFLINE", "").lower() not in ("", "0", "false", "no")


def check_new(path: Path | None, suffixes: Sequence[str] = (), *, overwrite: bool) -> None:
    """Refuse an output file that exists, unless `overwrite` is set.

    If `suffixes` are given, its name must end in one of them. None stands for an output that was
    not asked for.
    """
    if path is None:
        return
    suffix = path.suffix.lower()
    if suffixes and {".htm": ".html"}.get(suffix, suffix) not in suffixes:
        raise FsldepError(f"End the name {path.name!r} in {' or '.join(suffixes)}.")
    real = Path(os.path.realpath(path))  # since missing/../old.txt would replace old.txt
    if real.is_dir():
        raise FsldepError(f"{path} exists, and is a folder. Choose another name.")
    if real.exists() and not overwrite:
        raise FsldepError(f"{path} exists. Choose another name, or set overwrite (--overwrite).")
    _prepare_place(path, real.parent)


def check_new_folder(folder: str | os.PathLike[str]) -> Path:
    """Refuse a folder that holds anything, or a file. Otherwise return its absolute path."""
    path = Path(folder).expanduser()
    real = Path(os.path.realpath(path))
    _prepare_place(path, real if real.is_dir() else real.parent)
    if os.path.lexists(real) and (not real.is_dir() or list_content(real)):
        raise FsldepError(f"{path} exists. Choose another folder, or remove it.")
    return path.absolute()


def _prepare_place(output: Path, folder: Path) -> None:
    """Check before any work that an output can go in a folder, and clear killed saves from it."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise FsldepError(
            f"{output} cannot be made, as {nearest} is no folder. Choose another name."
        )
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise FsldepError(
            f"{output} cannot be made, as you may not write in {nearest}. Choose another folder."
        )
    remove_scratch(folder, is_ours=False)


def check_apart(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that would replace an input or another output, by any name or link.

    An input that is a folder stands for all the files that it holds now, so a new file may be
    written there. The input `-` is standard input. Entries that are None are skipped.
    """
    planned: dict[_FileKey, Path] = {}
    for output in filter(None, outputs):
        key = _identify_file(output)
        if key in planned:
            raise FsldepError(
                f"The outputs {planned[key]} and {output} are the same file. Rename one of them."
            )
        planned[key] = output
    if all(isinstance(key, str) for key in planned):
        return  # none exists yet, so there is no need to list a large corpus
    for source in filter(None, inputs):
        for file in [source, *source.rglob("*")] if source.is_dir() else [source]:
            key = _identify_stdin() if str(file) == "-" else _identify_file(file)
            if key in planned:
                what = "the input" if file == source else "a part of the input"
                raise FsldepError(
                    f"The output {planned[key]} would replace {what} {source}. Choose another name."
                )


def _identify_file(path: Path) -> _FileKey:
    """Make a key that all names of a file share. A path in an archive has the archive's key."""
    real = Path(os.path.realpath(path))
    for candidate in (real, *real.parents):
        if candidate.is_file():
            status = candidate.stat()
            return status.st_dev, status.st_ino
    return str(real)


def _identify_stdin() -> _FileKey:
    """Make the key of the file that the shell has redirected to standard input, if any."""
    try:
        status = os.fstat(sys.stdin.fileno())
    except (OSError, ValueError):  # it is closed, or is an object in memory
        return "-"
    return status.st_dev, status.st_ino
