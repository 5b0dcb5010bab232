"""Resume training at the very next batch: a loader that counts, and its place in a checkpoint."""

import signal
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from lightning import Callback, Trainer
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from fsldep.migrations import upgrade_checkpoint_entry, upgrade_loader_state

ENTRY = "fsldep"  # our own key in a Lightning checkpoint
FORMAT = 1  # of that entry
_WORKER_GRACE = 60  # seconds for which a loader process outlives SIGTERM


class EpochKeys(DistributedSampler[Any]):
    """Yields (epoch, index) for those of one rank's batches that are still to come in an epoch.

    Lightning tells a sampler the epoch, and the keys carry it on to the dataset's workers. It is a
    DistributedSampler only because Lightning would share out any other kind among the ranks again.
    """

    def __init__(self, indices: range) -> None:
        self.indices, self.epoch, self.done = indices, 0, 0

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.epoch:
            self.epoch, self.done = epoch, 0

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter([(self.epoch, index) for index in self.indices[self.done :]])


class ResumableLoader(DataLoader[Any]):
    """Loads a background model's or a fit's batches, and saves its place in a checkpoint.

    Args:
        batches: Gives a whole batch for each key (epoch, index).
        indices: Those of this rank's batches in an epoch.
        workers: The number of loader processes.
        options: Further arguments for DataLoader.
    """

    sampler: EpochKeys

    def __init__(self, batches: Dataset[Any], indices: range, workers: int, **options: Any) -> None:
        # In a job of joblib's, the default would be loky's start method, which fails here.
        start_method = "fork" if sys.platform == "linux" else "spawn"
        options.setdefault("multiprocessing_context", start_method if workers else None)
        super().__init__(
            batches,
            batch_size=None,
            sampler=EpochKeys(indices),
            num_workers=workers,
            persistent_workers=workers > 0,
            worker_init_fn=_outlive_signals,
            **options,
        )

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        """Yield the epoch's remaining batches, and count them.

        Lightning calls this before it sets the epoch. Being a generator, it reads nothing by then.
        """
        self.sampler.done %= len(self.sampler)
        for batch in super().__iter__():
            self.sampler.done += 1
            yield batch

    def state_dict(self) -> dict[str, int]:
        return {"epochs": self.sampler.epoch, "batches": self.sampler.done}

    def load_state_dict(self, state: dict[str, int]) -> None:
        state = upgrade_loader_state(state)
        self.sampler.epoch, self.sampler.done = state["epochs"], state["batches"]


def _outlive_signals(worker: int) -> None:
    """Keep a loader process alive until the checkpoint is written.

    Terminals and SLURM signal all of a job's processes, and a dead loader would end the job.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(_WORKER_GRACE))


def read_entry(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Return our entry in a checkpoint, with defaults for whatever it lacks."""
    return upgrade_checkpoint_entry(checkpoint.get(ENTRY, {}), checkpoint)


def write_entry(checkpoint: dict[str, Any], trainer: Trainer, **more: Any) -> None:
    """Put the place that the trainer's loader has reached, and any `more`, into our entry."""
    loader = trainer.train_dataloader
    place = loader.state_dict() if loader else {"epochs": 0, "batches": 0}
    if place["batches"] >= trainer.num_training_batches:
        place = {"epochs": place["epochs"] + 1, "batches": 0}
    checkpoint.setdefault(ENTRY, {}).update({"format": FORMAT} | place | more)


class Place(NamedTuple):
    """How much of training is done."""

    steps: int
    epochs: int
    batches: int  # of the next epoch

    @classmethod
    def of(cls, checkpoint: dict[str, Any]) -> Self:
        """Read the place at which a checkpoint was written."""
        entry = read_entry(checkpoint)
        return cls(checkpoint["global_step"], entry["epochs"], entry["batches"])


class Bookmark(Callback):
    """Makes every checkpoint of a background model resumable, whichever callback writes it.

    Lightning itself restores the weights, the optimisers, the callbacks and the loader's place.
    """

    def on_save_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        write_entry(checkpoint, trainer, reading=model.meter.latest, **model.description())

    def on_load_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        """Restate the loaded copy of Lightning's counters, as if it was saved between two steps.

        The saved counters depend on the hook that saved them. After an epoch's last step, or a stop
        in its middle, Lightning 2.6 would miscount the next epoch or skip the rest of this one. It
        has no public way to say where training goes on.
        """
        steps, epochs, batches = Place.of(checkpoint)
        model.meter.latest = read_entry(checkpoint)["reading"]
        loop = checkpoint["loops"]["fit_loop"]
        loop["state_dict"]["combined_loader"] = [{"epochs": epochs, "batches": batches}]
        loop["epoch_loop.state_dict"]["_batches_that_stepped"] = steps
        begun = epochs + 1 if batches else epochs
        counts = {"ready": begun, "started": begun, "processed": epochs, "completed": epochs}
        loop["epoch_progress"] = {"total": counts, "current": counts}
        taken = loop["epoch_loop.batch_progress"]["total"]["processed"]
        loop["epoch_loop.batch_progress"] = {
            "total": dict.fromkeys(counts, taken),
            "current": dict.fromkeys(counts, batches),
            "is_last_batch": False,
        }
