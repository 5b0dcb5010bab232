"""Hold back the signals that end a run until its checkpoint is written."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from lightning import Callback, LightningModule, Trainer

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_DEFAULT_HANDLERS = (signal.SIG_DFL, signal.default_int_handler, None)
# submitit requeues a job on SIGUSR2, and SLURM scripts often ask for SIGUSR1.
_REQUEUE_SIGNALS = [
    getattr(signal, name) for name in ("SIGUSR1", "SIGUSR2") if hasattr(signal, name)
]


class Interrupted(SystemExit):
    """All ranks stop in good order, with the exit status that a shell gives for the signal."""

    def __init__(self, signum: int) -> None:
        super().__init__(128 + signum)


class Signals:
    """Remembers the process's signal handlers, holds signals back, and delivers them later.

    Make it before Lightning sets its own handler, which would exit with 0, or deadlock the ranks
    by broadcasting in the middle of a step.
    """

    def __init__(self) -> None:
        found = {signum: signal.getsignal(signum) for signum in (*_STOP_SIGNALS, *_REQUEUE_SIGNALS)}
        self.originals: dict[int, Any] = {
            signum: handler
            for signum, handler in found.items()
            if callable(handler) or (signum in _STOP_SIGNALS and handler != signal.SIG_IGN)
        }
        self.pending = 0  # the signal that is held back, if one is

    def ends(self, signum: int) -> bool:
        """Whether the signal ends the job. Otherwise a launcher's own handler decides."""
        return signum in _STOP_SIGNALS and self.originals.get(signum) in _DEFAULT_HANDLERS

    def hold(self, at_once: Callable[[int], None]) -> None:
        """From now on, only note a signal and call `at_once` with it. A second Ctrl-C acts."""

        def note(signum: int, frame: FrameType | None) -> None:
            if signum == self.pending == signal.SIGINT:
                raise KeyboardInterrupt
            self.pending = signum
            at_once(signum)

        _set_handlers(dict.fromkeys(self.originals, note))

    def release(self) -> None:
        """Put the original handlers back."""
        _set_handlers(
            {signum: handler or signal.SIG_DFL for signum, handler in self.originals.items()}
        )

    def deliver(self, signum: int) -> None:
        """Do what the signal would have done."""
        if self.ends(signum):
            raise Interrupted(signum)
        self.pending = 0
        if signum in self.originals:
            self.originals[signum](signum, None)


class PlainSignals(Callback):
    """Removes Lightning's signal handler, so that signals act at once unless they are held."""

    def __init__(self) -> None:
        self.signals = Signals()

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        self.signals.release()


def _set_handlers(handlers: dict[int, Any]) -> None:
    if threading.current_thread() is threading.main_thread():
        for signum, handler in handlers.items():
            signal.signal(signum, handler)
