"""Write and read the checkpoints of a background model or of a fit."""

import logging
import math
import pickle
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO
from omegaconf import DictConfig

from fsldep.core.files import atomic
from fsldep.errors import FsldepError
from fsldep.models import EmbeddingModel
from fsldep.models.resuming import ENTRY, FORMAT, Place, read_entry, write_entry
from fsldep.runtime.folder import Identity
from fsldep.runtime.ranks import Ranks
from fsldep.runtime.settings import CheckpointSettings
from fsldep.runtime.signals import Signals

log = logging.getLogger(__name__)

CHECKPOINT = Path("checkpoints", "last.ckpt")  # a background model's, within its run's folder

_PATH_KEYS = ("best_model_path", "kth_best_model_path", "last_model_path")  # in Lightning's state


@dataclass(frozen=True)
class SavedRun:
    """What a checkpoint says about the run or the fit that wrote it."""

    path: Path
    place: Place
    identity: Identity
    stopped_early: bool  # by a callback such as EarlyStopping
    revision: int  # of a background model, as `KernelModel` explains

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a checkpoint, and refuse one that is damaged, too new or unsafe."""
        try:
            with zipfile.ZipFile(path) as archive:
                if name := archive.testzip():
                    raise ValueError(f"{name} has the wrong checksum")
            content = torch.load(path, "cpu", weights_only=True, mmap=True)
            version = content.get(ENTRY, {}).get("format", FORMAT)
            if version > FORMAT:
                raise FsldepError(
                    f"The checkpoint {path} has format {version}, and this fsldep reads up to "
                    f"format {FORMAT}. Upgrade fsldep."
                )
            entry = read_entry(content)
            about = entry["identity"], entry["stopped_early"], entry["revision"]
            return cls(path, Place.of(content), *about)
        except pickle.UnpicklingError:
            cause = "it holds objects whose loading could run code"
        except (zipfile.BadZipFile, RuntimeError, ValueError, LookupError, TypeError) as error:
            cause = str(error).partition("\n")[0]
        raise FsldepError(
            f"The checkpoint {path} is damaged ({cause}). Restore it from a copy, or delete it to "
            "train from the start."
        )

    def is_trained(self, config: DictConfig) -> bool:
        """Whether a background model has reached the config's limits, or a callback stopped it.

        A run that a callback stopped goes on only once its callbacks are taken away.
        """
        trainer, place = config.trainer, self.place
        if self.stopped_early and (config.callbacks or trainer.get("callbacks")):
            return True
        return place.epochs >= trainer.max_epochs or 0 <= trainer.max_steps <= place.steps


class Checkpoints(ModelCheckpoint):
    """Saves a checkpoint on a timer, after each epoch, and before a signal ends the job.

    It saves only between steps, when the ranks agree, and before any slow scoring. It is a
    ModelCheckpoint so that loggers can upload the file, but it writes none of that class's own.

    Args:
        path: The one file, which each save replaces.
        settings: How often to save.
        identity: Goes into the file, which can then be checked even in another folder.
        ranks: The default is this process alone.
        for_fit: Whether this is a learned method's fit. That is saved as a whole at its end, so it
            needs no checkpoint then. The caller saves it, and then calls `discard`.
    """

    def __init__(
        self,
        path: Path,
        settings: CheckpointSettings,
        identity: Identity,
        ranks: Ranks | None = None,
        *,
        for_fit: bool = False,
    ) -> None:
        super().__init__(path.parent)
        self.path, self.settings, self.identity = path, settings, identity
        self.ranks, self.for_fit = ranks or Ranks(), for_fit
        self.signals = Signals()
        self._stopped_early = False

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        self._step = self._saved_step = trainer.global_step
        self._saved_at = time.monotonic()
        self._between_epochs = False
        self.signals.hold(self._deliver_between_epochs)

    def on_train_epoch_start(self, trainer: Trainer, model: LightningModule) -> None:
        self._between_epochs = False

    def on_train_batch_end(
        self, trainer: Trainer, model: LightningModule, outputs: object, batch: object, index: int
    ) -> None:
        self._was_stopping = trainer.should_stop
        # A fit counts its batches, since one that is solved in closed form takes no steps.
        step = index + 1 if self.for_fit else trainer.global_step
        if step == self._step:  # gradients are still adding up, and no checkpoint holds them
            return
        self._step = step
        is_last = index + 1 == trainer.num_training_batches or step == trainer.max_steps
        if is_last and self.for_fit:
            return
        received, is_due = self.ranks.greatest([self.signals.pending, is_last or self._is_due()])
        if received or is_due:
            self._save(trainer, model)
        if received:
            self._deliver(received)
        self._between_epochs = is_last

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        """Save again if the epoch was cut short, or if a callback has seen the scores since."""
        if self.for_fit:
            return
        self._stopped_early = trainer.should_stop and not self._was_stopping
        if self._stopped_early:
            log.info("\nA callback has stopped training after %d steps.", trainer.global_step)
        callbacks: list[Callback] = trainer.callbacks  # type: ignore[attr-defined]
        has_state = any(callback.state_dict() for callback in callbacks)
        if self._stopped_early or has_state or trainer.global_step != self._saved_step:
            self._save(trainer, model)

    def on_validation_end(self, trainer: Trainer, model: LightningModule) -> None:
        """Do nothing, where ModelCheckpoint would write a file of its own."""

    def on_train_end(self, trainer: Trainer, model: LightningModule) -> None:
        self.signals.release()
        (received,) = self.ranks.greatest([self.signals.pending])
        if received and not self.for_fit:
            self._deliver(received)

    def on_exception(self, trainer: Trainer, model: LightningModule, error: BaseException) -> None:
        self.signals.release()

    def on_save_checkpoint(
        self, trainer: Trainer, model: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        write_entry(checkpoint, trainer, identity=self.identity, stopped_early=self._stopped_early)

    def state_dict(self) -> dict[str, Any]:
        return {}

    def discard(self) -> None:
        """Delete the checkpoint of a fit that is saved. A signal from its last step acts now."""
        self.path.unlink(missing_ok=True)
        with suppress(OSError):  # if another fit's checkpoint is there
            self.path.parent.rmdir()
        if self.signals.pending:
            self.signals.deliver(self.signals.pending)

    def _is_due(self) -> bool:
        minutes, steps = self.settings.minutes or math.inf, self.settings.steps
        if steps and self._step % steps == 0:
            return True
        return time.monotonic() - self._saved_at >= 60 * minutes

    def _save(self, trainer: Trainer, model: LightningModule) -> None:
        if isinstance(model, EmbeddingModel):
            model.meter.report(trainer, model)  # which keeps a diverged run from being saved
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self.path)
        self._saved_step, self._saved_at = self._step, time.monotonic()
        if not self.for_fit:
            self.best_model_path = str(self.path)
            for logger in trainer.loggers:
                logger.after_save_checkpoint(self)

    def _deliver_between_epochs(self, received: int) -> None:
        """While an epoch is scored all is saved, so a signal need wait only for other ranks."""
        if self._between_epochs and self.ranks.count == 1:
            self._deliver(received)

    def _deliver(self, received: int) -> None:
        log.info(
            "\nInterrupted, with %d steps saved. To go on, repeat it with resume=true.",
            self._saved_step,
        )
        self.signals.deliver(received)


class FollowMovedCheckpoints(Callback):
    """Lets each ModelCheckpoint keep its best scores when its folder was moved or copied.

    Lightning forgets them if the saved `dirpath` is not the present one, and then lets any epoch
    replace the best. So this points the saved paths to the present folder, if the files are there.
    """

    def on_load_checkpoint(
        self, trainer: Trainer, model: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        for saver in trainer.checkpoint_callbacks:
            state = checkpoint["callbacks"].get(saver.state_key, {})
            if not isinstance(saver, ModelCheckpoint) or not state.get("dirpath"):
                continue
            if state["dirpath"] == saver.dirpath:
                continue
            move = partial(_move_path, old=str(state["dirpath"]), new=str(saver.dirpath))
            moved = {key: move(state[key]) for key in _PATH_KEYS}
            scores = {move(path): score for path, score in state["best_k_models"].items()}
            files = filter(None, [*moved.values(), *scores])
            if any(saver.file_exists(file, trainer) for file in files):
                state |= moved | {"best_k_models": scores, "dirpath": saver.dirpath}


def _move_path(path: str, *, old: str, new: str) -> str:
    """Move a path from the folder `old` to `new`. Any other becomes "", Lightning's none."""
    return new + path.removeprefix(old) if path.startswith(old) else ""


class AtomicCheckpoints(TorchCheckpointIO):
    """Writes each checkpoint beside its path and then renames it, so that it is never cut.

    Lightning's own writer moves it from the temporary folder, which may be on another disk.
    """

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: object = None
    ) -> None:
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # raised on closing the archive, over the true cause
                raise error.__context__ or error from None
