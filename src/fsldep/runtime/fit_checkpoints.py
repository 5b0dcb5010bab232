"""The checkpoint of a learned method's fit, which exists only until the fit is saved."""

import hashlib
import logging
import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint

from fsldep.errors import FsldepError
from fsldep.models.bookmark import ENTRY, FORMAT
from fsldep.runtime.resume import SavedRun
from fsldep.runtime.settings import CheckpointSettings
from fsldep.runtime.signals import Signals

log = logging.getLogger(__name__)

_RESERVED = "the reserved words"


class FitCheckpoints(Checkpoint):
    """Saves on a timer, and before a signal acts."""

    def __init__(self, path: Path, settings: CheckpointSettings, identity: dict[str, Any]) -> None:
        """`identity` is what a resumed fit must share with this one."""
        self.path, self.identity, self.signals = path, identity, Signals()
        self.seconds, self.steps = 60 * (settings.minutes or math.inf), settings.steps
        self.resumed: SavedRun | None = None

    def resume(self) -> None:
        """Go on from the checkpoint if there is one, and refuse one of another fit."""
        if self.path.exists():
            self.resumed = SavedRun.load(self.path)
            self.resumed.check(self.identity)

    @property
    def can_reserve(self) -> bool:
        """False for a resumed checkpoint that does not record its reserved words. Its fit held out
        none of its corpus's words, and may have learned from any that were held out now."""
        return self.resumed is None or _RESERVED in self.resumed.identity

    def start(self, reserved: np.ndarray) -> Path | None:
        """Record the rows that the fit reserves. Returns the checkpoint to go on from, if any.

        A fit that went on with other reserved words would misreport what it had learned from.
        """
        if self.can_reserve:
            digest = hashlib.sha256(np.packbits(reserved).tobytes()).hexdigest()[:8]
            self.identity[_RESERVED] = f"{reserved.sum():,} ({digest})"
        if self.resumed is None:
            return None
        before, now = self.resumed.identity.get(_RESERVED), self.identity.get(_RESERVED)
        if before != now:
            raise FsldepError(
                f"Cannot resume {self.path}: {_RESERVED} have changed from {before} to {now}. Go "
                "back to the earlier benchmarks, their files and the space's earlier fits, or "
                "delete the checkpoint to fit from the start."
            )
        batches = self.resumed.place.batches
        log.info("Resuming the fit of %s after %d batches", self.path.stem, batches)
        return self.path

    def on_train_start(self, trainer: Trainer, learner: Any) -> None:
        self._saved_at = time.monotonic()
        self.signals.hold(lambda received: None)

    def on_train_batch_end(
        self, trainer: Any, learner: Any, loss: Any, batch: Any, index: int
    ) -> None:
        done = trainer.train_dataloader.done = index + 1
        if done == trainer.num_training_batches:  # the fit itself is about to be saved
            return
        due = bool(self.steps and done % self.steps == 0)
        due |= time.monotonic() - self._saved_at >= self.seconds
        if (received := self.signals.pending) or due:
            trainer.save_checkpoint(self.path)
            self._saved_at = time.monotonic()
        if received:
            log.info("\nInterrupted, with %d batches saved. To go on, add resume=true.", done)
            self.signals.deliver(received)

    def on_train_end(self, trainer: Trainer, learner: Any) -> None:
        self.signals.release()

    def on_exception(self, trainer: Trainer, learner: Any, exception: BaseException) -> None:
        self.signals.release()

    def on_save_checkpoint(self, trainer: Any, learner: Any, checkpoint: dict[str, Any]) -> None:
        place = {"epochs": 0, "batches": trainer.train_dataloader.done}
        checkpoint[ENTRY] = {"format": FORMAT, "identity": self.identity} | place

    def finish(self) -> None:
        """Call this once the fit is saved. A signal that came in the last step acts now."""
        self.path.unlink(missing_ok=True)
        with suppress(OSError):
            self.path.parent.rmdir()
        if self.signals.pending:
            self.signals.deliver(self.signals.pending)
