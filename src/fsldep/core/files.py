"""What the stored formats share: atomic writes, checksums and a versioned manifest."""

import errno
import json
import math
import os
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fsldep.errors import FsldepError

_SCRATCH = ".*.????????.partial"
_FileKey = tuple[int, int] | str  # a file's device and inode, or else the resolved path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a folder, which becomes `path` only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        inner = path.parent.match(_SCRATCH)  # then it is flushed with its folder
        for file in () if inner else filter(Path.is_file, [scratch, *scratch.rglob("*")]):
            with file.open("rb+") as written:
                os.fsync(written)  # or a power cut could leave the name without the content
        scratch.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            error.filename = str(path)
        raise
    finally:
        _remove(scratch)


def remove_scratch(folder: Path) -> None:
    """What `atomic` left in a folder when its process was killed."""
    for scratch in folder.glob(_SCRATCH):
        _remove(scratch)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def compute_checksums(folder: Path, names: Iterable[str]) -> dict[str, int]:
    """Each file's CRC-32."""
    sums = dict.fromkeys(names, 0)
    for name in sums:
        with (folder / name).open("rb") as file:
            while chunk := file.read(2**20):
                sums[name] = zlib.crc32(chunk, sums[name])
    return sums


def verify_checksums(folder: Path, expected: Mapping[str, int]) -> None:
    """A changed file is a ValueError."""
    for name, found in compute_checksums(folder, expected).items():
        if found != expected[name]:
            raise ValueError(f"{name} has the wrong checksum")


def _write(path: Path, content: bytes) -> int:
    with atomic(path) as scratch:
        scratch.write_bytes(content)
    return zlib.crc32(content)


def write_json(path: Path, value: object, *, indent: int | None = 1) -> int:
    """Returns the file's checksum, as `write_arrays` does."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False)
    return _write(path, f"{text}\n".encode())


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def write_arrays(
    path: Path, arrays: dict[str, np.ndarray], text: dict[str, str] | None = None
) -> int:
    from safetensors.numpy import save  # here, since training from a store runs without it

    arrays, text = {k: np.asarray(v, order="C") for k, v in arrays.items()}, text or {}
    return _write(path, save(arrays, text | {"crc32": _checksum(arrays, text)}))


def _checksum(arrays: dict[str, np.ndarray], text: dict[str, str]) -> str:
    found = zlib.crc32(json.dumps(text, sort_keys=True).encode())
    for name in sorted(arrays):
        found = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, found)
    return str(found)


@contextmanager
def _open_arrays(path: Path) -> Iterator[Any]:
    """Opening checks the header against the file's size. A damaged file is a ValueError."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise ValueError(f"{path.name}: {error}") from error


def map_arrays(path: Path) -> dict[str, Any]:
    """The float32 arrays of such a file, read only as they are used. Changes stay in memory."""
    with _open_arrays(path) as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.offset_keys()}
    sizes = [math.prod(shape) for shape in shapes.values()]
    flat = np.asarray(np.memmap(path, "<f4", "c", path.stat().st_size - 4 * sum(sizes)))
    parts = zip(shapes.items(), np.split(flat, np.cumsum(sizes)[:-1]), strict=True)
    return {name: part.reshape(shape) for (name, shape), part in parts}


def read_arrays(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """What `write_arrays` was given. A damaged file is a ValueError."""
    with _open_arrays(path) as file:
        arrays, text = {k: file.get_tensor(k) for k in list(file.keys())}, file.metadata() or {}
    if "crc32" in text and text.pop("crc32") != _checksum(arrays, text):
        raise ValueError(f"{path.name} has the wrong checksum")
    return arrays, text


@contextmanager
def open_manifest(folder: Path, kind: str, version: int, remedy: str) -> Iterator[dict[str, Any]]:
    """Yield the manifest `folder/KIND.json`, and report any failure to read on as damage."""
    try:
        manifest = read_json(folder / f"{kind}.json")
        if manifest["format"] > version:
            raise FsldepError(
                f"The {kind} in {folder} has format {manifest['format']}, and this fsldep reads up "
                f"to format {version}. Upgrade fsldep."
            )
        yield manifest
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise FsldepError(f"The {kind} in {folder} is damaged ({error}). {remedy}") from error


def check_new(path: Path | None, suffixes: Sequence[str] = (), *, overwrite: bool) -> None:
    """Refuse an output file that exists, unless `overwrite` is set, or that ends in none of the
    `suffixes`, if any are given. None stands for an output that was not asked for."""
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
    """A key that all names of a file share. A path within an archive has the archive's key."""
    real = Path(os.path.realpath(path))
    for candidate in (real, *real.parents):
        if candidate.is_file():
            status = candidate.stat()
            return status.st_dev, status.st_ino
    return str(real)


def _identify_stdin() -> _FileKey:
    """The key of the file that the shell has redirected to standard input, if there is one."""
    try:
        status = os.fstat(sys.stdin.fileno())
    except (OSError, ValueError):  # it is closed, or is an object in memory
        return "-"
    return status.st_dev, status.st_ino
