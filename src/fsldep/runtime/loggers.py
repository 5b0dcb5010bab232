"""Where a run's messages, config and curves go."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from omegaconf import DictConfig, OmegaConf

from fsldep.core.files import atomic, read_json, write_json
from fsldep.errors import FsldepError
from fsldep.runtime.config import build, to_plain
from fsldep.runtime.folder import Identity, RunFolder

_WANDB_RUN = "wandb.json"


@contextmanager
def show_messages(folder: Path | None) -> Iterator[None]:
    """Print our messages, and keep them in any folder's run.log, as Hydra does for a command."""
    logger = logging.getLogger("fsldep")
    handlers: list[logging.Handler] = []
    if not logger.hasHandlers():
        handlers.append(logging.StreamHandler(sys.stdout))
    if folder:
        handlers.append(logging.FileHandler(folder / "run.log", encoding="utf-8", delay=True))
    level = logger.level
    logger.setLevel(level or logging.INFO)
    for handler in handlers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.setLevel(level)
        for handler in handlers:
            logger.removeHandler(handler)
            handler.close()


@contextmanager
def start_run(run: RunFolder, identity: Identity, config: DictConfig) -> Iterator[list[Logger]]:
    """Write a run's manifest and config, and yield its loggers. They learn how the job ended."""
    folder = run.path
    run.record(identity)
    with atomic(folder / "config.yaml") as scratch:
        OmegaConf.save(config, scratch, resolve=True)
    loggers = [_make_logger(config.logger, run)] if config.logger else []
    online = [logger for logger in loggers if isinstance(logger, WandbLogger)]
    for logger in online:
        _start_wandb(logger)
        write_json(folder / _WANDB_RUN, {"id": logger.experiment.id})
    exit_code = 1
    try:
        for each in loggers:
            each.log_hyperparams(to_plain(config))
        yield loggers
        exit_code = 0
    finally:
        for each in loggers:
            each.finalize("failed" if exit_code else "success")
        for logger in online:
            logger.experiment.finish(exit_code)  # or a sweep's next job would join this run


def _make_logger(node: DictConfig, run: RunFolder) -> Logger:
    """Build the config's logger. A resumed run goes on in its W&B run, or in a new CSV file."""
    options = {"save_dir": str(run.path)}
    kind = node._target_.rpartition(".")[2]
    if run.resume and kind == WandbLogger.__name__ and (run.path / _WANDB_RUN).exists():
        options["id"] = read_json(run.path / _WANDB_RUN)["id"]
    if run.resume and kind == CSVLogger.__name__ and node.version == "":
        logs = run.path / node.name
        earlier = [*logs.glob("metrics.csv"), *logs.glob("resumed_*")]
        if earlier:  # which Lightning would delete
            options["version"] = f"resumed_{len(earlier)}"
    return build(node, **options)


def _start_wandb(logger: WandbLogger) -> None:
    import wandb

    try:
        logger.experiment  # noqa: B018  (the first use starts the run)
    except wandb.Error as error:
        raise FsldepError(
            f"W&B could not start a run ({str(error).splitlines()[0]}). Run `wandb login`, or set "
            "logger.offline=true."
        ) from error


def quieten_lightning() -> None:
    """Hide those of Lightning's messages and warnings that a user of fsldep cannot act on."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    for tools in ("callbacks", "profilers"):  # which speak only when the user asks them to
        logging.getLogger(f"lightning.pytorch.{tools}").setLevel(logging.INFO)
    # A block takes milliseconds to read, so the advice to add loader processes does not apply.
    warnings.filterwarnings("ignore", ".*does not have many workers")
    warnings.filterwarnings("ignore", ".*LeafSpec")
    warnings.filterwarnings("ignore", ".*directory .* exists and is not empty")
    warnings.filterwarnings("ignore", ".*smaller than the logging interval")  # we log the last step
