"""A space on disk: safetensors and JSON, so that loading runs no code."""

import shutil
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fsldep.core.files import (
    SCRATCH,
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
from fsldep.corpus.training import Heldout
from fsldep.errors import FsldepError
from fsldep.parsing.locations import find_parser_folder, is_installed
from fsldep.space.fits import Correction, FitFolder
from fsldep.space.vector_space import VectorSpace
from fsldep.space.whitening import Whitening

FORMAT = 1

_REMEDY = "Restore it from a copy, or train again."
_PARSER = "parser"
_ARRAYS = ("vectors", "context_vectors", "matrices")
_DESCRIPTION = ("model", "parser", "language", "corpus", "labels")


def save(space: VectorSpace, folder: Path, *, portable: bool = True) -> None:
    """Write a space to a new folder.

    If its parser is a folder too, a `portable` space gets a copy of it.
    """
    arrays = {name: getattr(space, name) for name in _ARRAYS if getattr(space, name) is not None}
    if space.whitening:
        arrays |= {"mean": space.whitening.mean, "whitening": space.whitening.matrix}
    if space.correction:
        arrays["correction"] = space.correction.matrix
    if not all(np.isfinite(array).all() for array in arrays.values()):
        remedy = "Lower model.rate" if space.corpus else "Correct the vectors that it came from"
        raise FsldepError(f"The space holds NaN or infinity, so it was not saved. {remedy}.")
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
    if space.correction:
        method, _, calibration = space.correction
        manifest["correction"] = {"method": method, "calibration": calibration}
    listing = {
        "words": vocabulary.words,
        "counts": vocabulary.counts.tolist(),
        "aliases": list(vocabulary.aliases),
        "alias_rows": list(vocabulary.aliases.values()),
    }
    with atomic(folder) as scratch:
        tables = {name: np.asarray(array, "<f4") for name, array in arrays.items()}
        manifest["checksums"] = {
            "vocabulary.json": write_json(scratch / "vocabulary.json", listing, indent=None),
            "vectors.safetensors": write_arrays(scratch / "vectors.safetensors", tables),
        }
        if portable and (source := _find_parser_to_copy(space.parser)):
            # The space may be saved within its parser's folder, and must not be copied into itself.
            shutil.copytree(source, scratch / _PARSER, ignore=shutil.ignore_patterns(f"{SCRATCH}*"))
            manifest |= {"parser": _PARSER, "own_parser": True}
        write_json(scratch / "space.json", manifest)
        space.heldout.sentences.save(scratch / "heldout.safetensors")
        for name, fitted in space.fits.items():
            FitFolder(scratch).save(name, fitted)


def _find_parser_to_copy(name: str) -> Path | None:
    """Find the folder of a parser, ours or spaCy's, unless it is an installed package."""
    if is_installed(name):
        return None
    if folder := find_parser_folder(name):
        return folder
    return Path(name) if Path(name, "meta.json").is_file() else None


def load(path: str | PathLike[str], *, check: bool = True) -> VectorSpace:
    """Open a saved space: the folder `space` of a run, or the run's own folder.

    A cut file is always found. `check` reads everything, and finds any changed byte.
    """
    folder = Path(path).expanduser()
    if (folder / "space").is_dir():
        folder /= "space"
    if not (folder / "space.json").is_file():
        remedy = "Give the folder `space` of a run."
        if (folder / "checkpoints").is_dir():
            remedy = "Its run has not finished. If it has stopped, repeat it with resume=true."
        raise FsldepError(f"There is no space in {folder}. {remedy}")
    with open_manifest(folder, "space", FORMAT, _REMEDY) as manifest:
        if check:
            verify_checksums(folder, manifest.get("checksums", {}))
        for name in _DESCRIPTION:
            if not isinstance(manifest[name], list if name == "labels" else str):
                raise ValueError(f"its {name} is {manifest[name]!r}")
        if manifest.get("own_parser"):
            manifest["parser"] = str(folder.resolve() / _PARSER)
        vocabulary = _read_vocabulary(folder, manifest)
        arrays = map_arrays(folder / "vectors.safetensors")
        if not len(vocabulary.words) == len(vocabulary.counts) == len(arrays["vectors"]):
            raise ValueError("its words and vectors differ in number")
        whitening = None
        if "whitening" in arrays:
            whitening = Whitening(arrays.pop("mean"), arrays.pop("whitening"))
        correction = None
        if "correction" in arrays:
            correction = Correction(matrix=arrays.pop("correction"), **manifest["correction"])
        heldout_sentences = Sentences.load(folder / "heldout.safetensors")
        return VectorSpace(
            vocabulary=vocabulary,
            heldout=Heldout(manifest["heldout_words"], heldout_sentences),
            fingerprint=manifest.get("fingerprint", ""),
            inferred=manifest.get("inferred", 0),
            fits=FitFolder(folder),
            folder=folder,
            whitening=whitening,
            correction=correction,
            **arrays,
            **{name: manifest[name] for name in _DESCRIPTION},
        )


def _read_vocabulary(folder: Path, manifest: dict[str, Any]) -> Vocabulary:
    listing = read_json(folder / "vocabulary.json")
    aliases = zip(listing.get("aliases", ()), listing.get("alias_rows", ()), strict=True)
    return Vocabulary(
        words=listing["words"],
        counts=np.array(listing["counts"], dtype=np.int64),
        lowercase=manifest["lowercase"],
        stop_words=frozenset(manifest["stop_words"]),
        aliases=dict(aliases),
        try_lowercase=manifest.get("try_lowercase", False),
    )
