"""Note in a checkpoint where training stands, so that it goes on at the very next batch."""

from typing import Any, NamedTuple, Self

from lightning import Callback, Trainer

from fsldep.migrations import upgrade_checkpoint_entry

ENTRY = "fsldep"  # our own key in a Lightning checkpoint
FORMAT = 1


def read_entry(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Return our entry in a checkpoint, with defaults for whatever it lacks."""
    return upgrade_checkpoint_entry(checkpoint.get(ENTRY, {}), checkpoint["epoch"])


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
