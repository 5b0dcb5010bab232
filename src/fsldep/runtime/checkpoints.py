"""Write a run's checkpoint: on a timer, after each epoch, at the end, and before a signal acts."""

import logging
import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from fsldep.core.files import atomic
from fsldep.models.bookmark import ENTRY
from fsldep.runtime.ranks import Ranks
from fsldep.runtime.resume import CHECKPOINT
from fsldep.runtime.settings import CheckpointSettings
from fsldep.runtime.signals import Signals

log = logging.getLogger(__name__)

_PATH_KEYS = ("best_model_path", "kth_best_model_path", "last_model_path")  # in Lightning's state


class Checkpoints(ModelCheckpoint):
    """Saves only between steps, when the ranks agree, and before any slow scoring."""

    def __init__(
        self, folder: Path, settings: CheckpointSettings, ranks: Ranks, identity: dict[str, Any]
    ) -> None:
        """`identity` is what a resumed run must share with this one."""
        self.path, self.ranks, self.identity = folder / CHECKPOINT, ranks, identity
        super().__init__(self.path.parent)
        self.seconds, self.steps = 60 * (settings.minutes or math.inf), settings.steps
        self.signals, self._stopped_early = Signals(), False

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        self._seen_step = self._saved_step = trainer.global_step
        self._saved_at = time.monotonic()
        self._scoring = False  # between epochs, when all is saved and a signal need not wait
        self.signals.hold(lambda received: self._deliver(received) if self._scoring else None)

    def on_train_batch_end(
        self, trainer: Trainer, model: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        step, self._was_stopping = trainer.global_step, trainer.should_stop
        if step == self._seen_step:  # gradients are still adding up, and no checkpoint holds them
            return
        self._seen_step = step
        ending = index + 1 == trainer.num_training_batches or step == trainer.max_steps
        due = ending or bool(self.steps and step % self.steps == 0)
        due |= time.monotonic() - self._saved_at >= self.seconds
        received, any_due = self.ranks.greatest([self.signals.pending, due])
        if received or any_due:
            self._save(trainer, model)
        if received:
            self._deliver(received)
        self._scoring = ending and self.ranks.count == 1

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        self._scoring = False

    def on_train_epoch_end(self, trainer: Any, model: Any) -> None:
        """The last batch has saved already, unless the epoch was cut short. But a callback such as
        EarlyStopping has seen the scores since then."""
        self._stopped_early = trainer.should_stop and not self._was_stopping
        if self._stopped_early:
            log.info("\nA callback has stopped training after %d steps.", trainer.global_step)
        changed = self._stopped_early or any(each.state_dict() for each in trainer.callbacks)
        if changed or trainer.global_step != self._saved_step:
            self._save(trainer, model)

    def on_validation_end(self, trainer: Trainer, model: Any) -> None:
        """ModelCheckpoint's own files are not wanted."""

    def on_train_end(self, trainer: Trainer, model: Any) -> None:
        self.signals.release()
        if received := self.ranks.greatest([self.signals.pending])[0]:
            self._deliver(received)

    def on_exception(self, trainer: Trainer, model: Any, exception: BaseException) -> None:
        self.signals.release()

    def on_save_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        about = {"identity": self.identity, "stopped_early": self._stopped_early}
        checkpoint.setdefault(ENTRY, {}).update(about)

    def state_dict(self) -> dict[str, Any]:
        return {}

    def _save(self, trainer: Trainer, model: Any) -> None:
        model.meter.report(trainer, model)  # which keeps a diverged run from being saved
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self.path)
        self._saved_step, self._saved_at = trainer.global_step, time.monotonic()
        self.best_model_path = str(self.path)
        for logger in trainer.loggers:
            logger.after_save_checkpoint(self)

    def _deliver(self, received: int) -> None:
        log.info("\nInterrupted, with %d steps saved. To go on, add resume=true.", self._saved_step)
        self.signals.deliver(received)


class FollowMovedCheckpoints(Callback):
    """Lets each ModelCheckpoint keep its best scores when its folder was moved or copied.

    Lightning forgets them if the saved `dirpath` is not the present one, and then lets any epoch
    replace the best. So this points the saved paths to the present folder, if the files are there.
    """

    def on_load_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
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
    """The same place in the folder `new`. A path outside `old` gives Lightning's "" for none."""
    return new + path.removeprefix(old) if path.startswith(old) else ""


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own writer moves a file from the temporary folder, which may be another disk."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # raised on closing the archive, over the true cause
                raise error.__context__ or error from None
