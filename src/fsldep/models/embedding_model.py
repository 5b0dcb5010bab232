"""The base class of every background model, and the callback that measures its training."""

import json
import math
import time
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from fsldep.core.progress import Forecast
from fsldep.core.sentence import UNPARSED
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import FsldepError
from fsldep.models.datamodule import TripleDataModule
from fsldep.models.feed.base import Batch, Feed
from fsldep.models.resuming import ENTRY, Bookmark
from fsldep.space import CONTEXT_VECTORS, VectorSpace


class Sizes(NamedTuple):
    """How many different targets, contexts and labels a model's triples have."""

    words: int
    contexts: int
    labels: int


class Pretrained(NamedTuple):
    """Vectors that training starts from, and whether they stay as they are."""

    space: VectorSpace
    freeze: bool


class EmbeddingModel(LightningModule, ABC):
    """An ordinary LightningModule that learns a vector for each word.

    A subclass says which triples it learns from (`make_feed`), makes its weights (`build`), and
    hands over its vectors (`word_vectors`). Its `training_step` gets a `Batch` and returns the
    mean loss, and `configure_optimizers` is Lightning's. Ranks average their gradients.
    """

    parts: frozenset[str] = frozenset()  # which of CONTEXT_VECTORS and MATRICES its space has
    pretrained: Pretrained | None = None

    def __init__(self) -> None:
        super().__init__()
        self.meter = Meter()
        self._sizes: Sizes | None = None
        self._origin: dict[str, Any] = {}  # its space's fields that come from the corpus

    @property
    def name(self) -> str:
        """The model's name in spaces and reports."""
        return type(self).__name__.lower()

    @property
    def reads_parses(self) -> bool:
        """Whether its feed needs a parsed corpus. If not, raw text is only tokenised for it."""
        return True

    @abstractmethod
    def make_feed(self, corpus: TrainingCorpus) -> Feed:
        """Make the feed that turns this corpus's tokens into the model's triples."""

    @abstractmethod
    def build(self, sizes: Sizes) -> None:
        """Make the weights. This comes before training, and before a checkpoint is loaded."""

    @abstractmethod
    def word_vectors(self) -> Tensor:
        """Return each word's vector as a target: (words, dim)."""

    def context_vectors(self) -> Tensor:
        """Return each word's vector as a context, if `parts` has CONTEXT_VECTORS: (words, dim)."""
        raise NotImplementedError

    def full_matrices(self) -> np.ndarray | None:
        """Return each directed label's matrix, if `parts` has MATRICES: (labels, dim, dim)."""
        return None

    def start_from(self, pretrained: Pretrained) -> None:
        """Start training from these vectors. A model that can do so overrides this."""
        raise FsldepError(f"{self.name} cannot start from pretrained.vectors. Leave that out.")

    def default_block_tokens(self, corpus_tokens: int, ranks: int, on_gpu: bool) -> int:
        """Choose how many tokens a step reads, so that the optimiser gets 1,000 steps an epoch."""
        return min(max(corpus_tokens // (1000 * ranks), 2**8), 2**16)

    def check_loss(self, loss: float) -> None:
        """Stop a run that has diverged, before it is saved."""
        if not math.isfinite(loss):
            raise self._make_divergence_error(loss, "Lower the learning rate.")

    def _make_divergence_error(self, loss: float, remedy: str) -> FsldepError:
        return FsldepError(
            f"Training diverged at step {self.global_step}, with a loss of {loss:.3g}, so no "
            f"space was written. {remedy}"
        )

    def space(self) -> VectorSpace:
        """Copy what has been learned so far into a space."""
        if not self._origin:
            raise FsldepError(f"This {self.name} knows no corpus yet. Give it to `Trainer.fit`.")
        has_contexts = CONTEXT_VECTORS in self.parts
        return VectorSpace(
            vectors=to_array(self.word_vectors()),
            context_vectors=to_array(self.context_vectors()) if has_contexts else None,
            matrices=self.full_matrices(),
            model=self.name,
            **self._origin,
        )

    @property
    def data(self) -> TripleDataModule:
        """The data module that the model is being trained on."""
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, TripleDataModule):
            raise FsldepError(f"Fit {self.name} on a TripleDataModule(fsldep.prepare(CORPUS)).")
        return data

    def configure_callbacks(self) -> list[Callback]:
        return [self.meter, Bookmark()]

    def setup(self, stage: str) -> None:
        """Build the weights for the corpus. A model that has some already keeps their values."""
        corpus, feed = self.data.corpus, self.data.feed
        if self.reads_parses and not corpus.store.is_parsed:
            raise FsldepError(f"{self.name} needs parses. Prepare its corpus without data.parse.")
        weights = self.state_dict()
        had_weights = self._sizes is not None
        known = self._origin.get("vocabulary")
        if known and known.words != corpus.vocabulary.words:
            raise FsldepError(f"This {self.name} has another corpus's words. Make a new model.")
        self._sizes = Sizes(len(corpus.vocabulary), feed.context_count, feed.label_count)
        self.build(self._sizes)
        if had_weights:
            self.load_state_dict(weights)
        parses = corpus.store if corpus.store.is_parsed else corpus.heldout.sentences
        self._origin = {
            "vocabulary": corpus.vocabulary,
            "heldout": corpus.heldout,
            "labels": [label for label in parses.labels if label != UNPARSED],
            "corpus": corpus.store.fingerprint,
            "parser": corpus.store.parser,
            "language": corpus.store.language,
        }

    def description(self) -> dict[str, Any]:
        """List what a checkpoint needs, besides the weights, to give a space without the corpus."""
        origin = {key: value for key, value in self._origin.items() if key != "heldout"}
        origin["vocabulary"] = origin["vocabulary"].as_json()
        return {"sizes": list(self._sizes or ()), "origin": json.dumps(origin)}

    def restore(self, sizes: Sizes, weights: dict[str, Tensor]) -> None:
        """Build weights of the shapes that a checkpoint has, with no corpus at hand."""
        self.build(sizes)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Build a new model's weights for a checkpoint, or check that a resumed one's fit it."""
        weights = checkpoint["state_dict"]
        about = checkpoint.get(ENTRY, {})
        if self._sizes is None:  # as in `load_from_checkpoint`
            self._sizes = Sizes(*about.get("sizes", (0, 0, 0)))
            self.restore(self._sizes, weights)
            if origin := json.loads(about.get("origin", "{}")):
                self._origin = origin | {"vocabulary": Vocabulary.from_json(origin["vocabulary"])}
        elif _list_shapes(weights) != _list_shapes(self.state_dict()):
            raise FsldepError(
                "Cannot resume: the model or the vocabulary has changed. Go back to the earlier "
                "settings, or choose another out."
            )


def to_array(weight: Tensor) -> np.ndarray:
    """Copy weights from any device into a float32 array."""
    return weight.detach().to("cpu", copy=True).float().numpy()


def _list_shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size | None]:
    return {name: getattr(weight, "shape", None) for name, weight in weights.items()}


class Meter(Callback):
    """Measures the loss and the speed of training over all ranks, and logs them.

    The loss is added up on its device. `self.log` would make every step wait for a GPU.
    """

    def __init__(self) -> None:
        self.latest: dict[str, float] = {}  # the mean loss between two reports, and the speed
        self._forecast = Forecast("Training")

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        self.started = time.perf_counter()
        self.epoch_triples = 0
        self._loss = torch.zeros((), device=model.device)  # summed since the last report
        self._triples = 0

    def on_train_epoch_start(self, trainer: Trainer, model: LightningModule) -> None:
        self.on_train_start(trainer, model)  # Lightning calls only that one in a resumed epoch

    def add(self, summed_loss: Tensor) -> None:
        """Count a batch's loss, for a model whose `training_step` does not return it."""
        self._loss += summed_loss

    def on_train_batch_end(
        self, trainer: Trainer, model: LightningModule, outputs: Any, batch: Batch, index: int
    ) -> None:
        triples = len(batch.targets)
        self._triples += triples
        if triples and outputs and "loss" in outputs:
            # That loss is a mean, which Lightning has divided by the batches that it accumulates.
            self.add(outputs["loss"].detach() * (triples * trainer.accumulate_grad_batches))
        every = trainer.log_every_n_steps  # type: ignore[attr-defined]
        last = is_last_batch(trainer, index)
        if last or (every and trainer.global_step % every == 0):
            self.report(trainer, model)
            self._forecast.update(trainer.global_step / max(1, trainer.estimated_stepping_batches))
        if last and trainer.is_global_zero and not self.latest:
            raise FsldepError(
                "The corpus gave no triples: too few words in the vocabulary stand together. "
                "Lower data.min_count, set model.subsample=null, or use more text."
            )

    def report(self, trainer: Trainer, model: LightningModule) -> None:
        """Log and check the mean loss since the last report. All ranks must call this together."""
        sums = torch.stack([self._loss, torch.full_like(self._loss, self._triples)])
        loss, triples = trainer.strategy.reduce(sums, reduce_op="sum").tolist()
        self._loss = torch.zeros_like(self._loss)
        self._triples = 0
        if not triples:
            return
        self.epoch_triples += round(triples)
        speed = self.epoch_triples / (time.perf_counter() - self.started)
        self.latest = {"train/loss": loss / triples, "train/triples_per_second": speed}
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in self.latest.items()})
        if trainer.is_global_zero:
            assert isinstance(model, EmbeddingModel)
            model.check_loss(loss / triples)
            for logger in trainer.loggers:
                logger.log_metrics(
                    self.latest | {"epoch": trainer.current_epoch}, model.global_step
                )


def is_last_batch(trainer: Trainer, index: int) -> bool:
    """Whether the batch that was just trained on ends its epoch, or reaches `max_steps`."""
    return index + 1 == trainer.num_training_batches or trainer.global_step == trainer.max_steps
