"""A run's folder: which run it belongs to, and that nothing in it is overwritten."""

import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import DictConfig, OmegaConf

from fsldep.core.files import atomic, open_manifest, remove_scratch, write_json
from fsldep.core.ownership import MARK, RUN_MANIFEST, is_hidden, is_run
from fsldep.corpus.store import is_store, store_folder
from fsldep.errors import FsldepError
from fsldep.migrations import infer_manifest, is_run_without_manifest, upgrade_targets
from fsldep.runtime.config import CONFIG_ERRORS

log = logging.getLogger(__name__)

# What a resumed run must share with the run that it goes on with. The keys are settings, such as
# "model.dim", or phrases, such as "the corpus". Messages show them as they are.
Identity = dict[str, Any]

_FORMAT = 1
_PATIENCE = 15  # seconds to wait for the lock; a killed run's loaders keep it for up to 5

# A folder that has one of these is taken only with resume=true.
_RESULTS = ("metrics.json", "space", "parser")
# Until a folder has one of these, its run has made nothing, and any other run may take its place.
_WORK = (*_RESULTS, "checkpoints", "fitting", "methods", "treebank")
# Hydra and Optuna may write these into a folder that has no manifest.
_HYDRA_FILES = ("run.log", "optimization_results.yaml")

_REMEDY = "Go back to the earlier settings, or choose another out."


def check_same_run(
    path: Path, earlier: Mapping[str, Any], now: Mapping[str, Any], remedy: str = _REMEDY
) -> None:
    """Refuse to resume the run or the fit at `path`, if its identity has changed.

    Only the keys that both identities have are compared. So a run can check each part as soon as
    it is known, and a setting that is newer than the earlier run does not count.
    """
    earlier = upgrade_targets(_to_json_values(earlier))
    for key, value in upgrade_targets(_to_json_values(now)).items():
        if earlier.get(key, value) == value:
            continue
        verb = "have" if key.endswith(" words") else "has"
        message = f"Cannot resume {path}: {key} {verb} changed from {earlier[key]} to {value}."
        if key == "the corpus" and is_store(store := store_folder(earlier[key])):
            remedy += f" The earlier corpus is data.path={store}."
        raise FsldepError(f"{message} {remedy}")


def _to_json_values(identity: Mapping[str, Any]) -> Identity:
    """Give an identity as a manifest holds it: with lists for tuples, and text for infinity."""
    return json.loads(json.dumps(identity, default=str), parse_constant=str)


class RunFolder:
    """The folder of one run. Its manifest, run.json, has the run's command and its identity.

    A command `claim`s the folder, `check`s its identity against the run that is there, and only
    then `begin`s to write. So a refusal leaves the folder as it was. It `record`s its identity just
    before it makes something, so that a start that fails earlier leaves the other run resumable.

    Args:
        path: A folder that `make_folder` has accepted.
        command: As the user types it, such as "train-parser".
        resume: Whether to go on with the run that is there, if there is one.
    """

    def __init__(self, path: Path, command: str, *, resume: bool) -> None:
        self.path, self.command, self.resume = path, command, resume
        self._earlier: Identity = {}  # of the run whose work is in the folder

    @property
    def is_finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Lock the folder. Refuse it if it has another command's run, or results to lose."""
        path = self.path
        try:
            lock = FileLock(path / ".lock").acquire(timeout=_PATIENCE)
        except Timeout:
            raise FsldepError(f"Another run is using {path}. Choose another out.") from None
        with lock:
            command, self._earlier = self._read_manifest()
            if command not in (None, self.command):
                raise FsldepError(f"{path} already holds a run of {command}. Choose another out.")
            if not self.resume and self._has_any(_RESULTS):
                raise FsldepError(
                    f"{path} already holds a run. Choose another out, or add resume=true."
                )
            for inner in ("", "checkpoints", "fitting", "space/methods"):
                remove_scratch(path / inner)
            yield

    def check(self, identity: Identity) -> None:
        """Refuse to go on if the run that is resumed had another identity."""
        if self.resume:
            check_same_run(self.path, self._earlier, identity)

    def begin(self, config: DictConfig) -> None:
        """Make the folder this command's, and write its config.yaml."""
        self.record(self._earlier)
        with atomic(self.path / "config.yaml") as scratch:
            OmegaConf.save(config, scratch, resolve=True)

    def read_resumed_setting(self, key: str) -> str | None:
        """Read a setting of the run that is resumed, if there is one and its config is whole."""
        with suppress(OSError, ValueError, *CONFIG_ERRORS):
            if self.resume:
                value = OmegaConf.select(OmegaConf.load(self.path / "config.yaml"), key)
                return None if value is None else str(value)
        return None

    def record(self, identity: Identity) -> None:
        """Write the identity into the manifest."""
        _write_manifest(self.path, self.command, identity)

    def set_aside(self, names: tuple[str, ...], reason: str) -> None:
        """Move what the run is about to replace into earlier/N, beside a copy of its settings."""
        candidates = (self.path / "earlier" / str(number) for number in count(1))
        earlier = next(path for path in candidates if not path.exists())
        earlier.mkdir(parents=True)
        for name in ("config.yaml", RUN_MANIFEST, MARK):
            if (self.path / name).exists():
                shutil.copy(self.path / name, earlier)
        for name in names:
            if (self.path / name).exists():
                (self.path / name).rename(earlier / name)
        log.warning("%s, so what was there is now in %s", reason, earlier)

    def _read_manifest(self) -> tuple[str | None, Identity]:
        """Return the command and the identity of the run whose work is in the folder, if any is."""
        if not self._has_any(_WORK):
            return None, {}
        if not is_run(self.path):
            manifest = infer_manifest(self.path)
            return manifest["command"], manifest["identity"]
        remedy = f"Delete its {RUN_MANIFEST}, or choose another out."
        with open_manifest(self.path, "run", _FORMAT, remedy) as manifest:
            return manifest["command"], dict(manifest["identity"])

    def _has_any(self, names: tuple[str, ...]) -> bool:
        return any((self.path / name).exists() for name in names)


def _write_manifest(folder: Path, command: str, identity: Identity) -> None:
    (folder / MARK).touch()
    manifest = {"format": _FORMAT, "command": command, "identity": _to_json_values(identity)}
    write_json(folder / RUN_MANIFEST, manifest)


def read_out_setting(out: object) -> Path:
    """Turn the setting `out` into a path."""
    if out is None or not str(out).strip():
        raise FsldepError("out is empty. Set it to a new folder, or leave it out.")
    return Path(str(out)).expanduser()


def make_folder(folder: Path, *, sweep: bool = False) -> Path:
    """Make the folder for a run or a sweep, and refuse one with files that no run wrote."""
    foreign = next(_find_foreign_files(folder), None)
    # Another rank may be writing the run's first files meanwhile, so ask again after finding one.
    if _holds_run(folder):
        return folder
    if foreign:
        raise FsldepError(
            f"{folder} holds files that are not from a run, such as {foreign}. Set out to a new "
            "or empty folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARK).touch()
        if sweep:
            _write_manifest(folder, "sweep", {})
    except OSError as error:
        raise FsldepError(
            f"Cannot make the folder {folder} ({error.strerror}). Choose another out."
        ) from None
    return folder


def _holds_run(folder: Path) -> bool:
    return is_run(folder) or is_run_without_manifest(folder)


def _find_foreign_files(folder: Path) -> Iterator[Path]:
    """Yield the files that a run might harm. A user's notes in a run's folder do not count."""
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        if _holds_run(here):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        is_job = here.name.isdecimal() and _holds_run(here.parent)
        is_begun = MARK in names or is_job or _holds_run(here / "0")
        for name in sorted(names):
            if not is_hidden(name) and not (is_begun and name in _HYDRA_FILES):
                yield here / name
