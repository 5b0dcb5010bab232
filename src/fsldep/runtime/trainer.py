"""Make a run's Lightning Trainer, with any tools that the user adds."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint, ProgressBar, TQDMProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy, Strategy
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig

from fsldep.core.progress import is_watched
from fsldep.errors import FsldepError
from fsldep.models import EmbeddingModel
from fsldep.models.replicas import ReplicaStrategy
from fsldep.report.output import format_cell
from fsldep.runtime.checkpoints import AtomicCheckpoints, Checkpoints, FollowMovedCheckpoints
from fsldep.runtime.config import build, to_plain
from fsldep.runtime.devices import choose_accelerator, choose_devices, keep_one_device
from fsldep.runtime.ranks import Ranks
from fsldep.runtime.signals import PlainSignals

log = logging.getLogger(__name__)


def make_trainer(
    config: DictConfig,
    ranks: Ranks,
    folder: Path,
    loggers: list[Logger],
    callbacks: list[Callback],
    *,
    seed: int,
    uses_kernel: bool,
    **limits: int,
) -> Trainer:
    """Make the Trainer of a background model, from the config's `trainer` and `callbacks`.

    Ranks merge their tables if the model `uses_kernel`, and otherwise average their gradients.
    `limits` replace the config's max_epochs and max_steps.
    """
    settings = to_plain(config.trainer) | limits
    settings |= {"devices": choose_devices(settings["devices"], ranks), "num_nodes": ranks.nodes}
    settings["callbacks"] = [
        *_list_tools(to_plain(config.callbacks)),
        *_list_tools(settings.get("callbacks")),
    ]
    callbacks = [*callbacks, _RestartTimer()]
    if not uses_kernel:
        callbacks.append(_SeedEachStep(seed))
    if settings["enable_progress_bar"]:
        callbacks.append(_TrainingBar())
    strategy: Strategy | str = "auto"
    if ranks.count > 1:
        strategy = ReplicaStrategy() if uses_kernel else DDPStrategy()
    return _build_trainer(
        settings, callbacks, ranks.environment, folder, strategy=strategy, logger=loggers or False
    )


def make_fitting_trainer(
    trainer_config: DictConfig,
    folder: Path,
    loggers: list[Logger],
    epochs: int = 1,
    title: str = "Fitting",
    *,
    with_tools: bool = True,
    checkpoints: Checkpoints | None = None,
) -> Trainer:
    """Make the Trainer of a few-shot method or a parser, which has its own schedule and one device.

    Args:
        trainer_config: The config's `trainer`, of which the device and progress settings count.
        folder: Where the user's tools write.
        loggers: Those of the run.
        epochs: The number of passes over the batches.
        title: For the progress bar.
        with_tools: Whether the user's callbacks, plugins, strategy and profiler count too. In a run
            that trains a background model, they are for that model alone.
        checkpoints: The callback that saves them, unless the config disables that.
    """
    given = to_plain(trainer_config)
    kept = ["accelerator", "log_every_n_steps", "enable_progress_bar"]
    if with_tools:
        kept += ["callbacks", "plugins", "strategy", "profiler"]
    callbacks: list[Callback] = []
    if checkpoints and given["enable_checkpointing"]:
        callbacks.append(checkpoints)
    if given["enable_progress_bar"]:
        callbacks.append(_FittingBar(title))
    return _build_trainer(
        {key: given[key] for key in kept if key in given},
        callbacks,
        LightningEnvironment(),
        folder,
        devices=keep_one_device(given["devices"]),
        max_epochs=epochs,
        logger=loggers or False,
    )


def _build_trainer(
    settings: dict[str, Any],
    callbacks: list[Callback],
    environment: ClusterEnvironment,
    folder: Path,
    **defaults: object,
) -> Trainer:
    """Join the user's `settings` with our callbacks and `defaults`. The user's win."""
    settings["accelerator"] = choose_accelerator(settings["accelerator"])
    callbacks = _join_callbacks(callbacks, _list_tools(settings.pop("callbacks", None)), folder)
    their_plugins = [build(node) for node in _list_tools(settings.pop("plugins", None))]
    our_plugins = _drop_replaced(
        [environment, AtomicCheckpoints()], their_plugins, ClusterEnvironment, CheckpointIO
    )
    defaults |= {
        "default_root_dir": folder,
        "enable_checkpointing": any(isinstance(each, Checkpoint) for each in callbacks),
        "enable_model_summary": False,
    }
    unset = {key: value for key, value in defaults.items() if settings.get(key) in (None, "auto")}
    with convert_lightning_errors():
        node = {"_target_": "lightning.Trainer"} | settings
        trainer = build(node, callbacks=callbacks, plugins=our_plugins + their_plugins, **unset)
    spawns = isinstance(trainer.strategy.launcher, _MultiProcessingLauncher)
    if spawns or (trainer.world_size > 1 and not isinstance(trainer.strategy, DDPStrategy)):
        raise FsldepError(
            f"trainer.strategy is {settings['strategy']}, but fsldep starts the ranks itself, and "
            "each holds the whole model. Choose ddp or a DDPStrategy, or leave it out."
        )
    return trainer


def _join_callbacks(
    ours: list[Callback], nodes: list[dict[str, Any]], folder: Path
) -> list[Callback]:
    """Build the user's callbacks from their `nodes`, and put them in order among ours."""
    theirs = [build(node, Callback) for node in nodes]
    ours = _drop_replaced([PlainSignals(), *ours], theirs, ProgressBar)
    savers = [each for each in theirs if isinstance(each, ModelCheckpoint)]
    for saver in savers:
        saver.dirpath = saver.dirpath or str(folder.absolute() / "checkpoints")
    if savers:
        ours.append(FollowMovedCheckpoints())
    # Ours score before theirs look, and save after theirs have changed.
    first = [each for each in ours if not isinstance(each, Checkpoint)]
    last = [each for each in ours if isinstance(each, Checkpoint)]
    return [*first, *theirs, *last]


def _list_tools(node: Any) -> list[dict[str, Any]]:
    """List the configs of callbacks or plugins. They may be in a list, in a dictionary or alone."""
    if isinstance(node, dict) and "_target_" not in node:
        node = list(node.values())
    nodes = [each for each in (node if isinstance(node, list) else [node]) if each]
    for each in nodes:
        if not (isinstance(each, dict) and "_target_" in each):
            raise FsldepError(f"{each!r} has no _target_. Write {{_target_: MODULE.CLASS}}.")
    return nodes


def _drop_replaced(ours: list[Any], theirs: list[Any], *kinds: type) -> list[Any]:
    """Drop our tool of each of these kinds if the user has one, as Lightning takes only one."""
    given = tuple(kind for kind in kinds if any(isinstance(each, kind) for each in theirs))
    return [each for each in ours if not isinstance(each, given)]


@contextmanager
def convert_lightning_errors() -> Iterator[None]:
    """Raise Lightning's complaints about its settings as an FsldepError of one line."""
    try:
        yield
    except MisconfigurationException as error:
        raise FsldepError(" ".join(str(error).split())) from error


# Callbacks


class _SeedEachStep(Callback):
    """Seeds PyTorch for each step and rank, so that dropout is the same in a resumed run."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(
        self, trainer: Trainer, model: LightningModule, batch: object, index: int
    ) -> None:
        key = trainer.current_epoch, index, trainer.global_rank
        torch.manual_seed(np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1)[0])


class _RestartTimer(Callback):
    """Gives a resumed run all of trainer.max_time. Lightning would count earlier starts too."""

    def on_load_checkpoint(
        self, trainer: Trainer, model: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["callbacks"].pop("Timer", None)


class _TrainingBar(TQDMProgressBar):
    """Shows a background model's loss and speed. A redirected output gets a line for an epoch."""

    def setup(self, trainer: Trainer, model: LightningModule, stage: str) -> None:
        super().setup(trainer, model, stage)
        if not is_watched(sys.stdout):
            self.disable()

    def name_epoch(self, trainer: Trainer) -> str:
        return f"Epoch {trainer.current_epoch}"

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        super().on_train_epoch_end(trainer, model)
        metrics = self.get_metrics(trainer, model)
        if self.is_disabled and trainer.is_global_zero and metrics:
            figures = ", ".join(f"{name} {format_cell(value)}" for name, value in metrics.items())
            log.info("%s: %s", self.name_epoch(trainer), figures)

    def on_train_start(self, trainer: Trainer, *_: object) -> None:
        super().on_train_start()
        self.on_train_epoch_start(trainer)  # which an epoch that is resumed does not get

    def on_exception(
        self, trainer: Trainer, model: LightningModule, exception: BaseException
    ) -> None:
        if self._train_progress_bar is not None:
            self._train_progress_bar.close()  # so that the message gets a line of its own

    def get_metrics(self, trainer: Trainer, model: LightningModule) -> dict[str, Any]:
        assert isinstance(model, EmbeddingModel)
        latest = model.meter.latest
        if not latest:
            return {}
        loss, speed = latest["train/loss"], latest["train/triples_per_second"]
        return {"loss": f"{loss:.3f}", "triples/s": f"{speed:,.0f}"} | trainer.progress_bar_metrics


class _FittingBar(_TrainingBar):
    """Shows what a few-shot method or a parser logs, under a title."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title

    def name_epoch(self, trainer: Trainer) -> str:
        if trainer.max_epochs == 1:
            return self.title
        return f"{self.title} {trainer.current_epoch + 1}/{trainer.max_epochs}"

    def on_train_epoch_start(self, trainer: Trainer, *_: object) -> None:
        super().on_train_epoch_start(trainer)
        self.train_progress_bar.set_description(self.name_epoch(trainer))

    def get_metrics(self, trainer: Trainer, model: LightningModule) -> dict[str, Any]:
        return {key.rpartition("/")[2]: v for key, v in trainer.progress_bar_metrics.items()}
