"""The weights of learned few-shot methods, which are kept with their space."""

import json
import shlex
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fsldep.core.files import read_arrays, write_arrays
from fsldep.errors import FsldepError

FORMAT = 1
LOST = -1  # the priority of a fit that did not beat the default


class Fit(NamedTuple):
    method: str  # its class's name, as in `alacarte`
    settings: dict[str, Any]
    seed: int
    space: str  # the fingerprint of the space that it was fitted to
    labels: list[str]  # those of the corpus that it was fitted on
    targets: np.ndarray  # the rows of the words that it learned to infer
    weights: dict[str, np.ndarray]
    corpus: str = ""  # the fingerprint of the store that it was fitted on, if that was recorded
    origin: str = ""  # in words, unless a run fitted it
    calibration: Sequence[float] = ()  # of its confidence, if there were held-out words for that
    # The fit with the highest is the space's default. One that beat the default is given a higher
    # one than all the others, and 0 means that it was never compared.
    priority: int = 0


def fit_command(name: str, folder: Path | None, *, has_corpus: bool) -> str:
    space = shlex.quote(f"space='{folder}'") if folder else "space=RUN/space"
    return f"fsldep evaluate {space} fewshot={name}" + ("" if has_corpus else " data.path=CORPUS")


def not_fitted(name: str, folder: Path | None, *, has_corpus: bool) -> FsldepError:
    command = fit_command(name, folder, has_corpus=has_corpus)
    return FsldepError(f"{name} has not been fitted to this space. Run `{command}`.")


def damaged(name: str, folder: Path | None, cause: object) -> FsldepError:
    cause = " ".join(str(cause).split())[:200]
    return FsldepError(
        f"The fit of {name} in {folder or 'this space'} is damaged, or is from a later fsldep "
        f"({cause}). Delete methods/{name}.safetensors there, and fit it again."
    )


class FitFolder(Mapping[str, Fit]):
    """The files in FOLDER/methods, by method. Each is read when it is first wanted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "methods"
        self._read: dict[str, Fit] = {}
        self._priorities: dict[str, int] = {}

    def path(self, name: str) -> Path:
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
            self._read[name] = _load(self.path(name))
        return self._read[name]

    def priority(self, name: str) -> int:
        """A fit's priority, for which its weights are not read."""
        if name in self._read:
            return self._read[name].priority
        if name not in self._priorities:
            self._priorities[name] = _read_priority(self.path(name))
        return self._priorities[name]

    def save(self, name: str, fitted: Fit) -> None:
        about: dict[str, Any] = fitted._asdict() | {"format": FORMAT}
        arrays = about.pop("weights") | {"targets": about.pop("targets")}
        # It stands outside `about`, where a reader of format 1 refuses a key that it does not know.
        priority = str(about.pop("priority"))
        write_arrays(self.path(name), arrays, {"about": json.dumps(about), "priority": priority})
        self._read[name] = fitted


def read_priorities(fits: Mapping[str, Fit]) -> dict[str, int]:
    """The priority of each of a space's fits, by name. No weights are read."""
    if isinstance(fits, FitFolder):
        return {name: fits.priority(name) for name in fits}
    if isinstance(fits, ChainMap):
        return dict(ChainMap(*map(read_priorities, fits.maps)))
    return {name: fitted.priority for name, fitted in fits.items()}


def _read_priority(path: Path) -> int:
    """0 for a damaged file, which is reported only if its method is used."""
    from safetensors import SafetensorError, safe_open  # here, as training runs without it

    try:
        with safe_open(path, "numpy") as file:
            return int((file.metadata() or {}).get("priority", 0))
    except (SafetensorError, OSError, ValueError):
        return 0


def _load(path: Path) -> Fit:
    try:
        arrays, text = read_arrays(path)
        about = json.loads(text["about"])
        if about.pop("format") > FORMAT:
            raise FsldepError(f"{path} has a newer format than this fsldep reads. Upgrade fsldep.")
        priority = int(text.get("priority", 0))
        return Fit(**about, targets=arrays.pop("targets"), weights=arrays, priority=priority)
    except (ValueError, KeyError, TypeError) as error:
        raise FsldepError(
            f"The fitted method in {path} is damaged ({error}). Delete the file, and fit it again."
        ) from error
