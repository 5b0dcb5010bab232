"""What was fitted to a space and is kept with it: methods' weights, and a harvest's correction."""

import json
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fsldep.core.files import read_arrays, read_metadata, write_arrays
from fsldep.core.settings import quote_override
from fsldep.errors import FsldepError

FORMAT = 1
LOST = -1  # the priority of a fit that did not beat the default
EARLIER = "_earlier"  # a default is kept with this suffix, if a new fit of its name loses to it
_MAX_CAUSE_LENGTH = 200  # characters of another library's error that a message quotes


class Fit(NamedTuple):
    """The weights of one learned method, and a record of how they were fitted."""

    method: str  # the method's kind, such as `alacarte`
    settings: dict[str, Any]
    seed: int
    space: str  # the fingerprint of the space that it was fitted to
    labels: list[str]  # those of the corpus that it was fitted on
    targets: np.ndarray  # the rows of the words that it learned to infer
    weights: dict[str, np.ndarray]
    corpus: str = ""  # the fingerprint of the store that it was fitted on, if that was recorded
    origin: str = ""  # where it comes from, for users to read; empty if a run fitted it
    calibration: Sequence[float] = ()  # its confidence's coefficients, if any were fitted
    # The fit with the highest priority is the space's default. A fit that beat the default gets a
    # higher priority than all the others, and 0 means that it was never compared.
    priority: int = 0


class Correction(NamedTuple):
    """A linear map from the vectors that one method infers in a domain toward the true ones.

    `inference/correction.py` fits it.
    """

    method: str  # a fingerprint of the method with its settings and weights
    matrix: np.ndarray  # (dim, dim), by which an inferred vector is multiplied
    calibration: Sequence[float] = ()  # the confidence's coefficients for the corrected vectors


def suggest_fit_command(name: str, folder: Path | None, *, has_corpus: bool) -> str:
    """Write the shell command that fits a method to the space in a folder."""
    space = quote_override("space", folder or "RUN/space")
    command = f"fsldep evaluate {space} fewshot={name}"
    return command if has_corpus else f"{command} data.path=CORPUS"


def make_not_fitted_error(name: str, folder: Path | None, *, has_corpus: bool) -> FsldepError:
    """Make the error for a method that the space in a folder has no fit of."""
    command = suggest_fit_command(name, folder, has_corpus=has_corpus)
    return FsldepError(f"{name} has not been fitted to this space. Run `{command}`.")


def make_damaged_fit_error(name: str, folder: Path | None, cause: object) -> FsldepError:
    """Make the error for a fit that cannot be read, or that does not suit its method."""
    cause = " ".join(str(cause).split())[:_MAX_CAUSE_LENGTH]
    return FsldepError(
        f"The fit of {name} in {folder or 'this space'} is damaged, or is from a later fsldep "
        f"({cause}). Delete methods/{name}.safetensors there, and fit it again."
    )


class FitFolder(Mapping[str, Fit]):
    """The fits in FOLDER/methods, by their methods' names. Each is read when it is first wanted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "methods"
        self._read: dict[str, Fit] = {}
        self._priorities: dict[str, int] = {}

    def path(self, name: str) -> Path:
        """Return the file that holds, or would hold, a method's fit."""
        return self.folder / f"{name}.safetensors"

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(path.stem for path in self.folder.glob("[!.]*.safetensors")))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __getitem__(self, name: str) -> Fit:
        if name not in self._read:
            if name not in self:
                raise KeyError(name)
            self._read[name] = _read_fit(self.path(name))
        return self._read[name]

    def priority(self, name: str) -> int:
        """Read a fit's priority without reading its weights."""
        if name in self._read:
            return self._read[name].priority
        if name not in self._priorities:
            self._priorities[name] = _read_priority(self.path(name))
        return self._priorities[name]

    def save(self, name: str, fitted: Fit) -> None:
        """Write a method's fit, in place of any earlier one."""
        about: dict[str, Any] = fitted._asdict() | {"format": FORMAT}
        arrays = about.pop("weights") | {"targets": about.pop("targets")}
        # The priority stands outside `about`, in which the first release refuses unknown keys.
        priority = str(about.pop("priority"))
        write_arrays(self.path(name), arrays, {"about": json.dumps(about), "priority": priority})
        self._read[name] = fitted


def read_priorities(fits: Mapping[str, Fit]) -> dict[str, int]:
    """Read the priority of each of a space's fits, without reading their weights."""
    if isinstance(fits, FitFolder):
        return {name: fits.priority(name) for name in fits}
    if isinstance(fits, ChainMap):
        return dict(ChainMap(*map(read_priorities, fits.maps)))
    return {name: fitted.priority for name, fitted in fits.items()}


def _read_priority(path: Path) -> int:
    """Read a file's priority. A damaged file has 0, and is reported only if its method is used."""
    try:
        return int(read_metadata(path).get("priority", 0))
    except (OSError, ValueError):
        return 0


def _read_fit(path: Path) -> Fit:
    """Read a file that `FitFolder.save` wrote."""
    try:
        arrays, text = read_arrays(path)
        about = json.loads(text["about"])
        if about.pop("format") > FORMAT:
            raise FsldepError(f"{path} has a newer format than this fsldep reads. Upgrade fsldep.")
        priority = int(text.get("priority", 0))
        return Fit(**about, targets=arrays.pop("targets"), weights=arrays, priority=priority)
    except (ValueError, KeyError, TypeError) as error:
        raise make_damaged_fit_error(path.stem, path.parents[1], error) from error
