"""What both apps do around their work: the run's folder, its logger, and how it ends."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fsldep.apps.config import build, plain
from fsldep.errors import FsldepError


@contextmanager
def user_errors() -> Iterator[None]:
    """End with one message and no traceback where the fault is not the program's."""
    try:
        yield
    except (FsldepError, MisconfigurationException, OmegaConfBaseException, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def run_folder() -> Path:
    """`out`, or a job's own folder under it in a sweep. It must hold no finished run."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    if (folder / "space").exists() or (folder / "metrics.json").exists():
        raise FsldepError(f"{folder} already holds a run. Choose another out, or remove it.")
    return folder


@contextmanager
def logged_run(config: DictConfig, folder: Path) -> Iterator[list[Logger]]:
    """Record the config, start the logger, and close its run with the job's true outcome."""
    quieten_lightning()
    OmegaConf.save(config, folder / "config.yaml", resolve=True)
    loggers: list[Logger] = (
        [build(config.logger, **_logger_place(config, folder))] if config.logger else []
    )
    online = [logger for logger in loggers if isinstance(logger, WandbLogger)]
    for logger in online:
        _start_wandb(logger)
    exit_code = 1
    try:
        for each in loggers:
            each.log_hyperparams(plain(config))
        yield loggers
        exit_code = 0
    finally:
        for each in loggers:
            each.finalize("failed" if exit_code else "success")
        for logger in online:
            logger.experiment.finish(exit_code)  # or a sweep's next job would join this run


def _logger_place(config: DictConfig, folder: Path) -> dict[str, str]:
    place = {"save_dir": str(folder)}
    if (
        "group" in config.logger
        and not config.logger.group
        and HydraConfig.get().mode == RunMode.MULTIRUN
    ):
        place["group"] = "/".join(folder.parent.parts[-2:])
    return place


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
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    # A block takes milliseconds to read, so the advice to add loader processes does not apply.
    warnings.filterwarnings("ignore", ".*does not have many workers")
    warnings.filterwarnings("ignore", ".*LeafSpec")
