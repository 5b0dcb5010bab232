"""A space on disk: safetensors and JSON, so that loading runs no code."""

import shutil
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np

from fsldep.core.files import (
    atomic,
    map_arrays,
    open_manifest,
    read_json,
    verify_checksums,
    write_arrays,
    write_json,
)
from fsldep.core.sentence import Sentences
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.heldout import Heldout
from fsldep.errors import FsldepError
from fsldep.parsing.installed import is_installed
from fsldep.parsing.neural.manifest import parser_folder
from fsldep.space.fits import FitFolder
from fsldep.space.vector_space import VectorSpace

FORMAT = 1

_PARSER = "parser"
_ARRAYS = ("vectors", "context_vectors", "matrices")
_DESCRIPTION = ("model", "parser", "language", "corpus", "labels")


def save(space: VectorSpace, folder: Path, *, portable: bool = True) -> None:
    """Write a new folder. If the parser is a folder too, a `portable` space gets a copy of it."""
    arrays = {name: array for name in _ARRAYS if (array := getattr(space, name)) is not None}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise FsldepError("The space holds NaN or infinity, so it was not saved. Lower model.rate.")
    vocabulary = space.vocabulary
    manifest = {
        "format": FORMAT,
        **{name: getattr(space, name) for name in _DESCRIPTION},
        "fingerprint": space.fingerprint,
        "inferred": space.inferred,
        "try_lowercase": vocabulary.try_lowercase,
        "lowercase": vocabulary.lowercase,
        "stop_words": sorted(vocabulary.stop_words),
        "heldout_words": space.heldout.words,
    }
    counted: dict[str, list] = {"words": vocabulary.words, "counts": vocabulary.counts.tolist()}
    counted |= {"aliases": [*vocabulary.aliases], "alias_rows": [*vocabulary.aliases.values()]}
    with atomic(folder) as scratch:
        tables = {name: np.asarray(array, "<f4") for name, array in arrays.items()}
        manifest["checksums"] = {
            "vocabulary.json": write_json(scratch / "vocabulary.json", counted, indent=None),
            "vectors.safetensors": write_arrays(scratch / "vectors.safetensors", tables),
        }
        if portable and (source := _parser_folder(space.parser)):
            shutil.copytree(source, scratch / _PARSER, ignore=_not_into(scratch))
            manifest |= {"parser": _PARSER, "own_parser": True}
        write_json(scratch / "space.json", manifest)
        space.heldout.sentences.save(scratch / "heldout.safetensors")
        for name, fitted in space.fits.items():
            FitFolder(scratch).save(name, fitted)


def _parser_folder(name: str) -> Path | None:
    if is_installed(name):
        return None
    return parser_folder(name) or (Path(name) if Path(name, "meta.json").is_file() else None)


def _not_into(scratch: Path) -> Callable[[str, list[str]], list[str]]:
    """The space may be saved within its parser's folder."""
    return lambda folder, names: [name for name in names if name == scratch.name]


def load(path: str | PathLike[str], *, check: bool = True) -> VectorSpace:
    """Open a saved space: the folder `space` of a run, or the run's own folder.

    A cut file is always found. `check` reads everything, and finds any changed byte.
    """
    folder = Path(path).expanduser()
    if (folder / "space").is_dir():
        folder /= "space"
    if not (folder / "space.json").is_file():
        raise FsldepError(f"There is no space in {folder}. Give the folder `space` of a run.")
    with open_manifest(
        folder, "space", FORMAT, "Restore it from a copy, or train again."
    ) as manifest:
        verify_checksums(folder, manifest.get("checksums", {}) if check else {})
        for name in _DESCRIPTION:
            if not isinstance(manifest[name], list if name == "labels" else str):
                raise ValueError(f"its {name} is {manifest[name]!r}")
        if manifest.get("own_parser"):
            manifest["parser"] = str(folder.resolve() / _PARSER)
        counted = read_json(folder / "vocabulary.json")
        arrays = map_arrays(folder / "vectors.safetensors")
        if not len(counted["words"]) == len(counted["counts"]) == len(arrays["vectors"]):
            raise ValueError("its words and vectors differ in number")
        return VectorSpace(
            vocabulary=Vocabulary(
                counted["words"],
                np.array(counted["counts"], dtype=np.int64),
                manifest["lowercase"],
                frozenset(manifest["stop_words"]),
                dict(zip(counted.get("aliases", ()), counted.get("alias_rows", ()), strict=True)),
                manifest.get("try_lowercase", False),
            ),
            heldout=Heldout(
                manifest["heldout_words"], Sentences.load(folder / "heldout.safetensors")
            ),
            fingerprint=manifest.get("fingerprint", ""),
            inferred=manifest.get("inferred", 0),
            fits=FitFolder(folder),
            folder=folder,
            **arrays,
            **{name: manifest[name] for name in _DESCRIPTION},
        )
