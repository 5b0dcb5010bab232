"""The Lightning Trainer of a run, with any callbacks, plugins and strategy of the user's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig

from fsldep.errors import FsldepError
from fsldep.models.replicas import ReplicaStrategy
from fsldep.runtime.callbacks import FittingBar, PlainSignals, TrainingBar
from fsldep.runtime.checkpoints import AtomicCheckpoints, FollowMovedCheckpoints
from fsldep.runtime.config import build, to_plain
from fsldep.runtime.devices import accelerator_for, devices_setting
from fsldep.runtime.ranks import Ranks


@contextmanager
def lightning_errors() -> Iterator[None]:
    try:
        yield
    except MisconfigurationException as error:
        raise FsldepError(" ".join(str(error).split())) from error


def _listed(node: Any) -> list[Any]:
    """Tools may stand in a list, in a dictionary by name, or alone."""
    if isinstance(node, dict) and "_target_" not in node:
        node = list(node.values())
    nodes = [*filter(None, node if isinstance(node, list) else [node])]
    for each in nodes:
        if not (isinstance(each, dict) and "_target_" in each):
            raise FsldepError(f"{each!r} has no _target_. Write {{_target_: MODULE.CLASS}}.")
    return nodes


def _unless_given(ours: list[Any], theirs: list[Any], *kinds: type) -> list[Any]:
    """Lightning takes only one of each of these kinds, so the user's replaces ours."""
    given = tuple(kind for kind in kinds if any(isinstance(each, kind) for each in theirs))
    return [each for each in ours if not isinstance(each, given)]


def _trainer(
    settings: dict[str, Any], callbacks: list[Callback], plugins: list[Any], **defaults: Any
) -> Trainer:
    """The user's `settings` win over our `defaults`."""
    settings["accelerator"] = accelerator_for(settings["accelerator"])
    theirs = [build(node, Callback) for node in _listed(settings.pop("callbacks", None))]
    savers = [each for each in theirs if isinstance(each, ModelCheckpoint)]
    for saver in savers:
        saver.dirpath = saver.dirpath or str(
            defaults["default_root_dir"].absolute() / "checkpoints"
        )
    ours = _unless_given([PlainSignals(), *callbacks], theirs, ProgressBar)
    if savers:
        ours.append(FollowMovedCheckpoints())
    # Ours score before theirs look, and save after theirs have changed.
    first, last = ([c for c in ours if isinstance(c, Checkpoint) == late] for late in (False, True))
    given = [build(node) for node in _listed(settings.pop("plugins", None))]
    defaults |= {"enable_checkpointing": bool(savers or last), "enable_model_summary": False}
    with lightning_errors():
        trainer = build(
            {"_target_": "lightning.Trainer"} | settings,
            callbacks=[*first, *theirs, *last],
            plugins=_unless_given(plugins, given, ClusterEnvironment, CheckpointIO) + given,
            **{
                key: value for key, value in defaults.items() if settings.get(key) in (None, "auto")
            },
        )
    spawns = isinstance(trainer.strategy.launcher, _MultiProcessingLauncher)
    if spawns or (trainer.world_size > 1 and not isinstance(trainer.strategy, DDPStrategy)):
        raise FsldepError(
            f"trainer.strategy is {settings['strategy']}, but fsldep starts the ranks itself, and "
            "each holds the whole model. Choose ddp or a DDPStrategy, or leave it out."
        )
    return trainer


def make_trainer(
    config: DictConfig,
    ranks: Ranks,
    folder: Path,
    loggers: list[Logger],
    callbacks: list[Callback],
    *,
    kernel: bool,
    **limits: int,
) -> Trainer:
    """For a background model. Ranks merge a `kernel`'s tables, and average others' gradients."""
    settings = to_plain(config.trainer) | limits
    settings |= {"devices": devices_setting(config.trainer, ranks), "num_nodes": ranks.nodes}
    settings["callbacks"] = _listed(to_plain(config.callbacks)) + _listed(settings.get("callbacks"))
    return _trainer(
        settings,
        callbacks + [TrainingBar()] * bool(settings["enable_progress_bar"]),
        [ranks.environment, AtomicCheckpoints()],
        strategy="auto" if ranks.count == 1 else ReplicaStrategy() if kernel else DDPStrategy(),
        default_root_dir=folder,
        logger=loggers or False,
    )


def fitting_trainer(
    config: DictConfig,
    folder: Path,
    loggers: list[Logger],
    epochs: int = 1,
    title: str = "Fitting",
    callbacks: Sequence[Callback] = (),
) -> Trainer:
    """For a few-shot method or a parser, which has its own schedule and needs only one device.
    In a run that trains a background model, the user's tools are for that model alone."""
    kept, given = (
        ["accelerator", "log_every_n_steps", "enable_progress_bar"],
        to_plain(config.trainer),
    )
    kept += [] if "callbacks" in config else ["callbacks", "plugins", "strategy", "profiler"]
    return _trainer(
        {key: given[key] for key in kept if key in given},
        [*callbacks] + [FittingBar(title)] * bool(given["enable_progress_bar"]),
        [LightningEnvironment(), AtomicCheckpoints()],
        devices=given["devices"][:1] if isinstance(given["devices"], list) else 1,
        max_epochs=epochs,
        default_root_dir=folder,
        logger=loggers or False,
    )
