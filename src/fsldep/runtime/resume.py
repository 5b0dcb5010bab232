"""Read a checkpoint, and check that it is this run's."""

import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from omegaconf import DictConfig, OmegaConf

from fsldep.corpus.prepare import store_folder
from fsldep.corpus.store import is_store
from fsldep.errors import FsldepError
from fsldep.models.bookmark import ENTRY, FORMAT, Place
from fsldep.models.pretrained import Pretrained
from fsldep.runtime.config import to_plain

CHECKPOINT = Path("checkpoints", "last.ckpt")

_FREE = ("threads", "backend")  # of the model's settings, those that a resumed run may change
_REMEDY = "Go back to the earlier settings, or choose another out."


def identity_of(config: DictConfig, pretrained: Pretrained | None) -> dict[str, Any]:
    """The settings that decide the weights, and are known before the corpus is."""
    model = {f"model.{k}": v for k, v in to_plain(config.model).items() if k not in _FREE}
    keys = ("data.min_count", "data.lowercase", "data.heldout_words", "pretrained.freeze", "seed")
    start = {"pretrained.vectors": pretrained.space.fingerprint if pretrained else None}
    return model | start | {key: OmegaConf.select(config, key) for key in keys}


@dataclass(frozen=True)
class SavedRun:
    path: Path
    place: Place
    identity: dict[str, Any]
    stopped_early: bool  # by a callback such as EarlyStopping

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with zipfile.ZipFile(path) as archive:
                if name := archive.testzip():
                    raise ValueError(f"{name} has the wrong checksum")
            content = torch.load(path, "cpu", weights_only=True, mmap=True)
            about = content.get(ENTRY, {})
            if about.get("format", FORMAT) > FORMAT:
                raise FsldepError(
                    f"The checkpoint {path} has format {about['format']}, and this fsldep reads "
                    f"up to format {FORMAT}. Upgrade fsldep."
                )
            stopped = about.get("stopped_early", False)
            return cls(path, Place.of(content), about.get("identity", {}), stopped)
        except pickle.UnpicklingError:
            cause = "it holds objects whose loading could run code"
        except (zipfile.BadZipFile, RuntimeError, ValueError, LookupError, TypeError) as error:
            cause = str(error).partition("\n")[0]
        raise FsldepError(
            f"The checkpoint {path} is damaged ({cause}). Restore it from a copy, or delete it to "
            "train from the start."
        )

    def check(self, identity: dict[str, Any]) -> None:
        for key, value in identity.items():
            if self.identity.get(key, value) != value:
                store = store_folder(str(self.identity[key]))
                kept = f" The earlier corpus is data.path={store}." * is_store(store)
                raise FsldepError(
                    f"Cannot resume {self.path}: {key} has changed from {self.identity[key]} to "
                    f"{value}. {_REMEDY}{kept}"
                )

    def is_end(self, config: DictConfig) -> bool:
        """A run that a callback stopped goes on only once its callbacks are taken away."""
        trainer, place = config.trainer, self.place
        stopped = self.stopped_early and bool(config.callbacks or trainer.get("callbacks"))
        return (
            stopped or place.epochs >= trainer.max_epochs or 0 <= trainer.max_steps <= place.steps
        )
