"""The models that a kernel trains on Eq. 1, with Adagrad and without autograd."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from fsldep.core.settings import Count, Positive, check_arguments
from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import FsldepError
from fsldep.models.datamodule import default_block_tokens
from fsldep.models.embedding_model import EmbeddingModel, Sizes, to_array
from fsldep.models.feed.base import Feed
from fsldep.models.kernels import (
    Kernel,
    Table,
    Tables,
    choose_backend,
    default_batch_size,
    make_kernel,
)
from fsldep.models.kernels.base import transform
from fsldep.models.kernels.choice import proven_kernel
from fsldep.models.kernels.graphs import GraphedKernel
from fsldep.models.kernels.trial import KernelTrial
from fsldep.models.memory import check_fits
from fsldep.models.pretrained import Pretrained
from fsldep.models.replicas import OverlappedReplicas, Replicas, join, orient
from fsldep.models.triples import Batch
from fsldep.space import MATRICES, MAX_DIM, VectorSpace

log = logging.getLogger(__name__)

_DIVERGED = 20  # times the loss of a model that knows nothing


class KernelModel(EmbeddingModel):
    """A subclass says which triples it learns from, and may say which tables score them.

    Args:
        dim: The width of a vector.
        negatives: How many negative samples Eq. 1 has for each triple.
        subsample: The threshold in Eq. 3, by which frequent tokens are dropped. None keeps all.
        rate: Adagrad's learning rate for vectors.
        adagrad: Whether each vector or each of its elements has an accumulator.
        backend: The kernel that takes the steps. `auto` is numba on the CPU, and on CUDA it is
            triton if that passes a check against autograd.
        tile_size: How many triples share a label and a set of negatives.
        shared_negatives: The size of that set.
        batch_size: The triples in an Adagrad step of `torch` and `triton`. None suits the corpus.
        threads: None takes one for each core.
    """

    tables: Tables
    kernel: Kernel
    replicas: Replicas | OverlappedReplicas | None = None
    bands = 0  # of sparse matrices, as in `Tables`

    def __init__(
        self,
        *,
        dim: Count = 100,
        negatives: Count = 15,
        subsample: Positive | None = 1e-4,
        rate: Positive = 0.2,
        adagrad: Literal["rowwise", "elementwise"] = "rowwise",
        backend: Literal["auto", "torch", "numba", "triton"] = "auto",
        tile_size: Count = 128,
        shared_negatives: Count = 32,
        batch_size: Count | None = None,
        threads: Count | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)  # Lightning collects a subclass's arguments too
        self.hparams.update(check_arguments("model", type(self), self.hparams))
        if dim > MAX_DIM:
            raise FsldepError(f"model.dim is {dim:,}, past the limit of {MAX_DIM:,}. Lower it.")
        self.automatic_optimization = False
        self.dim, self.negatives, self.rate = dim, negatives, rate
        self.rowwise, self.backend = adagrad == "rowwise", backend
        self.batch_size, self.threads = batch_size, threads
        self.feed_settings: dict[str, Any] = {
            "subsample": subsample,
            "tile_size": tile_size,
            "shared_negatives": shared_negatives,
        }

    def make_tables(self, corpus: TrainingCorpus, feed: Feed) -> Tables:
        """A vector for each word and for each context."""
        return Tables(
            self.vector_table(len(corpus.vocabulary)), self.vector_table(feed.context_count)
        )

    def vector_table(self, rows: int) -> Table:
        weight = torch.empty(rows, self.dim).normal_(std=0.1 / math.sqrt(self.dim))
        return Table(weight, rate=self.rate, rowwise=self.rowwise)

    def start_from(self, pretrained: Pretrained) -> None:
        """Its dimension replaces the model's."""
        if pretrained.freeze and self.parts != {MATRICES}:
            raise FsldepError(
                "With pretrained.freeze=true only matrices are learned, so it needs "
                "model=depmatrix with model.tied=true. To fit a few-shot method alone, run "
                "`fsldep evaluate space=VECTORS fewshot=NAME data.path=CORPUS`."
            )
        self.pretrained, self.dim = pretrained, pretrained.space.vectors.shape[1]
        self.hparams["dim"] = self.dim

    def backend_on(self, device: torch.device) -> str:
        shared = self.feed_settings["shared_negatives"]
        return choose_backend(self.backend, device, dim=self.dim, shared_negatives=shared)

    def default_block_tokens(self, corpus_tokens: int, ranks: int, on_gpu: bool) -> int:
        return default_block_tokens(corpus_tokens, ranks, on_gpu)

    def build(self, sizes: Sizes) -> None:
        trainer, corpus = self.trainer, self.data.corpus
        device, ranks = trainer.strategy.root_device, trainer.world_size
        with torch.device("meta"):
            planned = self.make_tables(corpus, self.data.feed)
        check_fits(planned, device, ranks=ranks, local_ranks=trainer.num_devices)
        self.tables = self.make_tables(corpus, self.data.feed)
        if self.pretrained:
            self.pretrained.fill(self.tables.targets, corpus.vocabulary)
        elif ranks > 1 and steps_by_kernel(self):
            orient(self.tables)

        backend, threads = self.backend_on(device), self.threads or torch.get_num_threads()
        batch_size = self.batch_size or default_batch_size(corpus.store.token_count)
        if device.type == "cuda" and steps_by_kernel(self):
            feed = self.data.feed
            shapes = {"tile_size": feed.tile_size, "shared": feed.shared_negatives}
            with torch.cuda.device(device):
                trial = KernelTrial(self.tables, device, **shapes, batch_size=batch_size)
                backend, self.kernel = proven_kernel(self.backend, trial)
        else:
            self.kernel = make_kernel(backend, threads=threads, batch_size=batch_size)
        torch.set_num_threads(threads)
        where = f"{threads} CPU thread(s)" if device.type == "cpu" else str(device)
        where += f" in each of {ranks} ranks" if ranks > 1 else ""
        log.info("Training %s with the %s back end on %s", self.name, backend, where)

    def restore(self, sizes: Sizes, weights: dict[str, Tensor]) -> None:
        def table(name: str) -> Table:
            weight, squares = (weights[f"tables.{name}.{part}"] for part in ("weight", "squares"))
            return Table(weight, rate=self.rate, rowwise=squares.shape != weight.shape)

        matrices = table("matrices") if "tables.matrices.weight" in weights else None
        self.tables = Tables(table("targets"), table("contexts"), matrices, self.bands)

    def configure_optimizers(self) -> Any:
        return _KernelSteps(self.parameters(), {})

    def on_train_start(self) -> None:
        if self.trainer.world_size > 1 and steps_by_kernel(self):
            kind = OverlappedReplicas if self.overlaps_merges else Replicas
            self.replicas = kind(self.tables, join(self.tables))

    @property
    def overlaps_merges(self) -> bool:
        """Not on the CPU, where sending takes the same cores, and resuming is exact."""
        return self.device.type == "cuda"

    def training_step(self, batch: Batch, index: int) -> None:
        optimizer: Any = self.optimizers()
        self.meter.add(optimizer.step(lambda: self.kernel(self.tables, batch, self.negatives)))
        if self.replicas:
            self.replicas.synchronise()

    def on_train_batch_end(self, outputs: Any, batch: Any, index: int) -> None:
        trainer = self.trainer
        last = index + 1 == trainer.num_training_batches or self.global_step == trainer.max_steps
        if self.replicas and (last or trainer.should_stop):
            self.replicas.settle()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.replicas:
            self.replicas.settle()  # in place, and the checkpoint shares the tables' memory

    def on_fit_end(self) -> None:
        self.replicas = None  # which hold further copies of the tables
        if isinstance(self.kernel, GraphedKernel):
            self.kernel = self.kernel.kernel

    def check_loss(self, loss: float) -> None:
        if not loss < _DIVERGED * (1 + self.negatives) * math.log(2):
            raise self.diverged(loss, f"Lower model.rate, which is {self.rate:g}.")

    def word_vectors(self) -> Tensor:
        return self.tables.targets.weight

    def context_vectors(self) -> Tensor:
        return self.tables.contexts.weight[: len(self.word_vectors())]  # any others come after

    def full_matrices(self) -> np.ndarray | None:
        if (stored := self.tables.matrices) is None:
            return None
        weight = torch.from_numpy(to_array(stored.weight))
        identities = torch.eye(self.dim).expand(len(weight), -1, -1)
        return transform(identities, weight, self.tables.bands).numpy()

    def space(self) -> VectorSpace:
        if self.pretrained and self.pretrained.freeze:  # training saw them centred and scaled
            return replace(super().space(), vectors=self.pretrained.space.vectors, fingerprint="")
        return super().space()


def steps_by_kernel(model: EmbeddingModel) -> bool:
    """Otherwise there are gradients for the ranks to average."""
    return type(model).configure_optimizers is KernelModel.configure_optimizers


class _KernelSteps(torch.optim.Optimizer):
    """Kernels apply Adagrad themselves, but Lightning counts only the steps of an optimiser."""

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        return closure()
