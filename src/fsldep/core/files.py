"""What the stored formats share: atomic writes, hashes, checksums and a versioned manifest."""

import errno
import hashlib
import json
import math
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from fsldep.errors import FsldepError

SCRATCH = ".*.????????.partial"  # the folder in which a file is written, beside its lock file
_FINGERPRINT_DIGITS = 20
_NAME_CHARACTERS = 50  # of a name that its scratch folder repeats, which must not be too long
_CHUNK_BYTES = 2**20


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a folder, which becomes `path` only if all goes well.

    It has the same name. A link is followed, and an empty folder is filled and not replaced, since
    it may be a mount point.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    if any(parent.match(SCRATCH) for parent in target.parents):  # it is moved with that folder
        yield target
        return
    is_filled = target.is_dir() and not list_content(target)
    holder = (target if is_filled else target.parent) / _name_scratch(target)
    scratch = holder / path.name
    try:
        with ExitStack() as locks:
            with suppress(OSError, NotImplementedError):  # some clusters' disks have no locks
                locks.enter_context(_lock_scratch(holder))
            holder.mkdir()
            yield scratch
            _flush(scratch)
            if is_filled and scratch.is_dir() and not list_content(target):
                # A manifest comes last, so that the folder is nothing until it is whole.
                for entry in sorted(scratch.iterdir(), key=lambda each: each.suffix == ".json"):
                    entry.replace(target / entry.name)
            else:
                scratch.replace(target)
    except OSError as error:
        is_own = Path(error.filename or holder).is_relative_to(holder.parent)
        if is_own and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            error.filename = str(path)
        raise
    finally:
        _remove_with_lock(holder)


def list_content(folder: Path) -> list[Path]:
    """List a folder, without what is being written there and what any new disk has."""
    entries = (each for each in folder.iterdir() if not each.match(f"{SCRATCH}*"))
    return [each for each in entries if each.name != "lost+found"]


def _name_scratch(target: Path) -> str:
    return f".{target.name[:_NAME_CHARACTERS]}.{uuid.uuid4().hex[:8]}.partial"


def _lock_scratch(holder: Path) -> FileLock:
    """Make the lock by which a process shows that it is still writing."""
    return FileLock(f"{holder}.lock", timeout=0)


def _flush(path: Path) -> None:
    """Force a file or a folder's files to disk, so that a power cut leaves no empty file."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb+") as written:
            os.fsync(written)


def remove_scratch(folder: Path, *, is_ours: bool = True) -> None:
    """Delete what `atomic` left in a folder when its process was killed.

    In a folder that is not ours, only a lock file proves that a name is one of `atomic`'s.
    """
    locked = [lock.with_suffix("") for lock in folder.glob(f"{SCRATCH}.lock")]
    for holder in {*locked, *(folder.glob(SCRATCH) if is_ours else ())}:
        with suppress(Timeout, OSError, NotImplementedError):  # it is in use, or is another user's
            with _lock_scratch(holder):
                pass
            _remove_with_lock(holder)


def _remove_with_lock(holder: Path) -> None:
    if holder.is_dir():
        shutil.rmtree(holder)
    with suppress(OSError):  # on a read-only disk, even a missing file cannot be deleted
        holder.unlink(missing_ok=True)
        Path(f"{holder}.lock").unlink(missing_ok=True)


def make_fingerprint(*parts: str | np.ndarray) -> str:
    """Hash texts and arrays to a short name. Stored files hold these, so it must never change."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
    return digest.hexdigest()[:_FINGERPRINT_DIGITS]


def hash_file(path: Path) -> str:
    """Compute a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_checksums(folder: Path, names: Iterable[str]) -> dict[str, int]:
    """Compute the CRC-32 of each of the named files in a folder."""
    sums = dict.fromkeys(names, 0)
    for name in sums:
        with (folder / name).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                sums[name] = zlib.crc32(chunk, sums[name])
    return sums


def verify_checksums(folder: Path, expected: Mapping[str, int]) -> None:
    """Raise ValueError if a file in the folder does not have its expected CRC-32."""
    for name, found in compute_checksums(folder, expected).items():
        if found != expected[name]:
            raise ValueError(f"{name} has the wrong checksum")


def _write(path: Path, content: bytes) -> int:
    with atomic(path) as scratch:
        scratch.write_bytes(content)
    return zlib.crc32(content)


def write_json(path: Path, value: object, *, indent: int | None = 1) -> int:
    """Write a JSON file atomically, and return its CRC-32."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False)
    return _write(path, f"{text}\n".encode())


def read_json(path: Path) -> Any:
    """Read a JSON file, with or without a byte-order mark."""
    return json.loads(path.read_text(encoding="utf-8-sig"))


def write_arrays(
    path: Path, arrays: dict[str, np.ndarray], text: dict[str, str] | None = None
) -> int:
    """Write arrays and their metadata `text` atomically as safetensors, and return the CRC-32."""
    from safetensors.numpy import save  # here, since training from a store runs without it

    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = text or {}
    return _write(path, save(arrays, text | {"crc32": _compute_content_checksum(arrays, text)}))


def _compute_content_checksum(arrays: dict[str, np.ndarray], text: dict[str, str]) -> str:
    """Compute the checksum that a safetensors file carries within itself."""
    found = zlib.crc32(json.dumps(text, sort_keys=True).encode())
    for name in sorted(arrays):
        found = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, found)
    return str(found)


@contextmanager
def _open_arrays(path: Path) -> Iterator[Any]:
    """Open a safetensors file. A cut file or a damaged header raises ValueError."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise ValueError(f"{path.name}: {error}") from error


def map_arrays(path: Path) -> dict[str, Any]:
    """Memory-map a safetensors file of float32 arrays. Changes to them never reach the file."""
    with _open_arrays(path) as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.offset_keys()}
    sizes = [math.prod(shape) for shape in shapes.values()]
    header_bytes = path.stat().st_size - np.float32().nbytes * sum(sizes)
    flat = np.asarray(np.memmap(path, "<f4", mode="c", offset=header_bytes))
    parts = zip(shapes.items(), np.split(flat, np.cumsum(sizes)[:-1]), strict=True)
    return {name: part.reshape(shape) for (name, shape), part in parts}


def read_arrays(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Read the arrays and the metadata that `write_arrays` wrote. Damage raises ValueError."""
    with _open_arrays(path) as file:
        arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        text = file.metadata() or {}
    if "crc32" in text and text.pop("crc32") != _compute_content_checksum(arrays, text):
        raise ValueError(f"{path.name} has the wrong checksum")
    return arrays, text


def read_metadata(path: Path) -> dict[str, str]:
    """Read only a safetensors file's metadata. A damaged header raises ValueError."""
    with _open_arrays(path) as file:
        return file.metadata() or {}


@contextmanager
def open_manifest(folder: Path, kind: str, version: int, remedy: str) -> Iterator[dict[str, Any]]:
    """Yield the manifest `folder/KIND.json`, unless its format is newer than `version`.

    Any failure to read within the `with` block is reported as damage, with the `remedy`.
    """
    try:
        manifest = read_json(folder / f"{kind}.json")
        if manifest["format"] > version:
            raise FsldepError(
                f"The {kind} in {folder} has format {manifest['format']}, and this fsldep reads up "
                f"to format {version}. Upgrade fsldep."
            )
        yield manifest
    except PermissionError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise FsldepError(f"The {kind} in {folder} is damaged ({error}). {remedy}") from error
