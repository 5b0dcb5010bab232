"""The commands that Hydra runs: train, evaluate, prepare, train-parser and distil."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from fsldep.core.files import read_json, write_json
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.store import describe_store
from fsldep.errors import FsldepError
from fsldep.runtime.config import (
    CONFIG_ERRORS,
    describe_config_error,
    extend_import_path,
    read_settings,
    to_plain,
)
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.evaluation import Evaluation
from fsldep.runtime.folder import make_folder, read_out_setting
from fsldep.runtime.parser_training import distil, train_parser
from fsldep.runtime.training import train

_FULL_ERROR = "HYDRA_FULL_ERROR"
_OVERRIDES = ".overrides.json"  # in a sweep's folder, since Hydra tells a job only its own

OmegaConf.register_new_resolver(
    "fsldep.expand_user",
    lambda out: "" if out in (None, "") else str(read_out_setting(out)),
    replace=True,
)


def _train(config: DictConfig, folder: Path) -> float | None:
    return train(config, folder, to_plain(HydraConfig.get().job_logging))


def _evaluate(config: DictConfig, folder: Path) -> float | None:
    return Evaluation(config, folder, keep=not _in_sweep()).run()


def _prepare(config: DictConfig, folder: Path) -> None:
    data = read_settings(config, DataSettings, "data")
    store = CorpusPlan(data).prepare_alone()
    for name, value in describe_store(store, data.min_count, data.lowercase).items():
        print(f"{name + ':':<16}{value}")


# By the name of its config, each takes a job's config and folder, and returns a sweep's objective.
_JOBS: dict[str, Callable[[DictConfig, Path], float | None]] = {
    "train": _train,
    "evaluate": _evaluate,
    "prepare": _prepare,
    "train_parser": train_parser,
    "distil": distil,
}


def run_app(name: str) -> None:
    """Run a command such as "train" or "train_parser", with the arguments in `sys.argv`."""

    def run_job(config: DictConfig) -> float | None:
        return _run_job(name, config)

    with _exit_on_hydra_errors():
        hydra.main("pkg://fsldep.conf", name, version_base="1.3")(run_job)()


def _run_job(name: str, config: DictConfig) -> float | None:
    """Run one job, in the folder `out` or, in a sweep, in a folder of its own under that."""
    with _exit_on_job_errors():
        runtime = HydraConfig.get().runtime
        sources = runtime.config_sources
        extend_import_path(Path(each.path) for each in sources if each.schema == "file")
        folder = Path(runtime.output_dir)
        if _in_sweep():
            make_folder(folder)
            if config.logger.get("group", "") is None:  # W&B then groups the jobs by their sweep
                config.logger.group = "/".join(folder.parent.parts[-2:])
            if config.logger.get("name", "") is None:
                config.logger.name = _name_job(folder.parent).replace("${", "\\${") or None
        return _JOBS[name](config, folder)


def _name_job(sweep: Path) -> str:
    """Join those of a job's overrides that its sweep varies, as in "model=joint seed=1"."""
    shared = read_json(sweep / _OVERRIDES) if (sweep / _OVERRIDES).exists() else []
    parse = OverridesParser.create().parse_overrides
    fixed = {each.key_or_group for each in parse(shared) if not each.is_sweep_override()}
    own = parse(cast(list[str], OmegaConf.to_container(HydraConfig.get().overrides.task)))
    return " ".join(str(each.input_line) for each in own if each.key_or_group not in fixed)


def _in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


class MakeFolder(Callback):
    """A Hydra callback that checks and makes the folder `out`, before Hydra writes to it."""

    def __init__(self, for_single_runs: bool = True) -> None:
        self.for_single_runs = for_single_runs

    def on_run_start(self, config: DictConfig, **kwargs: object) -> None:
        if self.for_single_runs:
            with user_errors():
                make_folder(read_out_setting(config.hydra.run.dir))

    def on_multirun_start(self, config: DictConfig, **kwargs: object) -> None:
        with user_errors():
            folder = make_folder(read_out_setting(config.hydra.sweep.dir), sweep=True)
            write_json(folder / _OVERRIDES, OmegaConf.to_container(config.hydra.overrides.task))


@contextmanager
def _exit_on_hydra_errors() -> Iterator[None]:
    """Make Hydra raise its errors, so that they too take one line, unless the user wants more."""
    before = os.environ.get(_FULL_ERROR)
    os.environ[_FULL_ERROR] = "1"
    try:
        with nullcontext() if before == "1" else user_errors():
            yield
    finally:
        if before is None:
            del os.environ[_FULL_ERROR]


@contextmanager
def user_errors() -> Iterator[None]:
    """Exit with one line, in place of a traceback, on an error that the user can mend."""
    logging.raiseExceptions = False  # as when run.log is on a full disk
    try:
        yield
    except CONFIG_ERRORS as error:
        sys.exit(f"error: {describe_config_error(error)}")
    except (FsldepError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)  # as a shell reports it


@contextmanager
def _exit_on_job_errors() -> Iterator[None]:
    """Do as `user_errors` does, even for a job that a launcher has started in another process."""
    launched = _in_sweep() and "BasicLauncher" not in HydraConfig.get().launcher._target_
    try:
        with user_errors():
            yield
    except SystemExit as stop:
        if launched and isinstance(stop.code, str):
            raise _JobFailure(stop.code) from None
        raise


class _JobFailure(Exception):
    """An exit as an exception, which a launcher can send back. It is unpickled as the exit."""

    def __reduce__(self) -> tuple[type[SystemExit], tuple[object, ...]]:
        return SystemExit, self.args
