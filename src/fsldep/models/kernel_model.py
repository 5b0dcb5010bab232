"""The base class of the paper's models, which a kernel trains on Eq. 1 with Adagrad."""

import inspect
import logging
import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from fsldep.core.settings import Count, Positive, Probability, check_arguments
from fsldep.core.vocabulary import UNKNOWN, Vocabulary, compute_noise_distribution
from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import FsldepError
from fsldep.migrations import FIRST_KERNEL_MODEL
from fsldep.models.datamodule import choose_block_tokens
from fsldep.models.embedding_model import EmbeddingModel, Pretrained, Sizes, is_last_batch, to_array
from fsldep.models.feed.base import Batch, Feed
from fsldep.models.kernels.base import Kernel, Table, Tables, check_memory, transform
from fsldep.models.kernels.choice import (
    choose_backend,
    choose_batch_size,
    choose_gpu_kernel,
    make_kernel,
)
from fsldep.models.kernels.graphs import GraphedKernel
from fsldep.models.kernels.torch_kernel import TorchKernel
from fsldep.models.kernels.trial import KernelTrial
from fsldep.models.replicas import OverlappedReplicas, Replicas, lower_scores, share_tables
from fsldep.models.resuming import read_entry
from fsldep.space import MATRICES, MAX_DIM, VectorSpace, unit

log = logging.getLogger(__name__)

_DIVERGED = 20  # times the loss of an untrained model
_PRETRAINED_LENGTH = 2.5  # at which products of related words are a few nats, as the loss expects
_PRETRAINED_ACCUMULATOR = 10.0  # Adagrad's first step from 0 would be as long as the vector itself
_PRETRAINED_CHUNK = 20_000  # vectors in memory at once


class KernelModel(EmbeddingModel):
    """A model whose gradients and Adagrad steps a kernel computes, in place of autograd.

    A subclass says which triples it learns from (`make_feed`), and may say which weights score
    them (`make_tables`). The arguments of its constructor go into `hparams`, and so into
    checkpoints, if they are plain values. If it fixes one of the settings below and passes on the
    rest, it must take that one out with `self.save_hyperparameters(ignore=NAME)`.

    Args:
        dim: The width of a vector.
        negatives: How many negative samples Eq. 1 has for each triple.
        subsample: The threshold in Eq. 3, by which frequent tokens are dropped. None keeps all.
        rate: Adagrad's learning rate for vectors.
        adagrad: Whether each vector or each of its elements has an accumulator.
        whitening: How far the trained vectors are whitened, from 0, which only centres them, to 1,
            which gives all directions the same variance. None leaves them as they were trained.
        backend: The kernel that takes the steps. `auto` is numba on the CPU, and on CUDA it is
            triton if that passes a check against autograd.
        tile_size: How many triples share a label and a set of negatives.
        shared_negatives: The size of that set.
        batch_size: The triples in an Adagrad step of `torch` and `triton`. None suits the corpus.
        threads: How many CPU threads train. None takes one for each core.
    """

    # All the constructors' arguments, a subclass's too. Ours are checked by their annotations, and
    # NumPy's scalars have become Python's, so a constructor reads its own arguments from here.
    settings: dict[str, Any]
    tables: Tables
    kernel: Kernel
    replicas: Replicas | OverlappedReplicas | None = None
    bands = 0  # how the matrices are stored, as `Tables` explains
    revision = 2  # which checkpoints record, so that an earlier one gets the model that it had
    first_revision = FIRST_KERNEL_MODEL

    def __init__(
        self,
        *,
        dim: Count = 100,
        negatives: Count = 15,
        subsample: Positive | None = 1e-4,
        rate: Positive = 0.2,
        adagrad: Literal["rowwise", "elementwise"] = "rowwise",
        whitening: Probability | None = None,
        backend: Literal["auto", "torch", "numba", "triton"] = "auto",
        tile_size: Count = 128,
        shared_negatives: Count = 32,
        batch_size: Count | None = None,
        threads: Count | None = None,
        **unknown: object,
    ) -> None:
        super().__init__()
        if unknown:
            raise FsldepError(f"model.{min(unknown)} is not a setting. Check its spelling.")
        # A subclass may change a value before it passes it on. Training uses the innermost value,
        # and a checkpoint needs the outermost to build the model again.
        calls = _read_constructor_calls(self)
        self.settings = check_arguments("model", type(self), ChainMap(*calls))
        self.hparams.update(_keep_plain_values(ChainMap(*reversed(calls))))

        self.dim = self.settings["dim"]
        if self.dim > MAX_DIM:
            raise FsldepError(f"model.dim is {dim:,}, past the limit of {MAX_DIM:,}. Lower it.")
        self.negatives = self.settings["negatives"]
        self.rate = self.settings["rate"]
        self.rowwise = adagrad == "rowwise"
        self.whitening = self.settings["whitening"]
        self.backend = self.settings["backend"]
        self.batch_size = self.settings["batch_size"]
        self.threads = self.settings["threads"]
        self.feed_settings = {
            name: self.settings[name] for name in ("subsample", "tile_size", "shared_negatives")
        }
        self.automatic_optimization = False

    def make_tables(self, corpus: TrainingCorpus, feed: Feed) -> Tables:
        """Make the weights: a vector for each word and one for each context."""
        return Tables(
            self.vector_table(len(corpus.vocabulary)), self.vector_table(feed.context_count)
        )

    def vector_table(self, rows: int) -> Table:
        """Make a table of short random vectors, with the model's width and learning rate."""
        weight = torch.empty(rows, self.dim).normal_(std=0.1 / math.sqrt(self.dim))
        return Table(weight, rate=self.rate, rowwise=self.rowwise)

    def start_from(self, pretrained: Pretrained) -> None:
        """Start training from these vectors, whose width replaces `dim`."""
        if pretrained.freeze and self.parts != {MATRICES}:
            raise FsldepError(
                "With pretrained.freeze=true only matrices are learned, so it needs "
                "model=depmatrix with model.tied=true. To fit a few-shot method alone, run "
                "`fsldep evaluate space=VECTORS fewshot=NAME data.path=CORPUS`."
            )
        self.pretrained = pretrained
        self.dim = pretrained.space.vectors.shape[1]
        self.hparams["dim"] = self.dim
        if pretrained.freeze:  # what later revisions added serves only to improve the vectors
            self._take_first_revisions_settings()

    def backend_on(self, device: torch.device) -> str:
        """Name the back end that would train on a device, or fail if the chosen one cannot."""
        shared = self.feed_settings["shared_negatives"]
        return choose_backend(self.backend, device, dim=self.dim, shared_negatives=shared)

    def default_block_tokens(self, corpus_tokens: int, ranks: int, on_gpu: bool) -> int:
        return choose_block_tokens(corpus_tokens, ranks, on_gpu)

    def build(self, sizes: Sizes) -> None:
        """Make the tables if they fit in memory, and choose the kernel that will train them."""
        corpus, feed = self.data.corpus, self.data.feed
        device = self.trainer.strategy.root_device
        ranks = self.trainer.world_size
        with torch.device("meta"):  # which allocates nothing
            planned = self.make_tables(corpus, feed)
        check_memory(planned, device, ranks=ranks, local_ranks=self.trainer.num_devices)
        self.tables = self.make_tables(corpus, feed)
        if self.pretrained:
            _copy_pretrained(self.pretrained, self.tables.targets, corpus.vocabulary)
        elif ranks > 1 and is_trained_by_kernel(self):
            lower_scores(self.tables)

        threads = self.threads or torch.get_num_threads()
        backend, self.kernel = self._choose_kernel(device, threads)
        torch.set_num_threads(threads)
        where = f"{threads} CPU thread(s)" if device.type == "cpu" else str(device)
        if ranks > 1:
            where += f" in each of {ranks} ranks"
        log.info("Training %s with the %s back end on %s", self.name, backend, where)

    def _choose_kernel(self, device: torch.device, threads: int) -> tuple[str, Kernel]:
        """Return a back end's name and its kernel. On CUDA, the kernel must pass a trial first."""
        backend = self.backend_on(device)
        batch_size = self.batch_size or choose_batch_size(self.data.corpus.store.token_count)
        if device.type != "cuda" or not is_trained_by_kernel(self):
            return backend, make_kernel(backend, threads=threads, batch_size=batch_size)
        feed = self.data.feed
        trial = KernelTrial(self.tables, device, feed.tile_size, feed.shared_negatives, batch_size)
        with torch.cuda.device(device):
            return choose_gpu_kernel(self.backend, trial)

    def adopt_revision(self, revision: int) -> bool:
        """Become the kind of model that wrote a checkpoint. Returns whether that is a change."""
        if revision >= self.revision:
            return False
        self.revision = revision
        self._take_first_revisions_settings()
        return True

    def _take_first_revisions_settings(self) -> None:
        vars(self).update(self.first_revision)
        self.hparams.update({k: v for k, v in self.first_revision.items() if k in self.hparams})

    def description(self) -> dict[str, Any]:
        return super().description() | {"revision": self.revision}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.adopt_revision(read_entry(checkpoint)["revision"]) and self._sizes:
            self._sizes = None  # as the feed and the tables were made for another revision
            self.data.setup("fit")
            self.setup("fit")
        super().on_load_checkpoint(checkpoint)

    def restore(self, sizes: Sizes, weights: dict[str, Tensor]) -> None:
        def table(name: str) -> Table:
            weight = weights[f"tables.{name}.weight"]
            accumulator = weights[f"tables.{name}.squares"]
            return Table(weight, rate=self.rate, rowwise=accumulator.shape != weight.shape)

        matrices = table("matrices") if "tables.matrices.weight" in weights else None
        self.tables = Tables(table("targets"), table("contexts"), matrices, self.bands)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return _StepCounter(self.parameters(), {})

    def on_train_start(self) -> None:
        if self.trainer.world_size > 1 and is_trained_by_kernel(self):
            kind = OverlappedReplicas if self.overlaps_merges else Replicas
            self.replicas = kind(self.tables, share_tables(self.tables))

    def on_train_epoch_start(self) -> None:
        """Record a graph of the torch back end anew.

        Any other Trainer that has run since, as for a fit at an epoch's end, has freed the
        workspaces of cuBLAS that the graph's matrix products write to.
        """
        if isinstance(self.kernel, GraphedKernel) and isinstance(self.kernel.kernel, TorchKernel):
            self.kernel.drop_recording()

    @property
    def overlaps_merges(self) -> bool:
        """Whether ranks send a step's changes while they train on the next batch.

        On the CPU they do not: sending takes the same cores, and a resumed run then stays exact.
        """
        return self.device.type == "cuda"

    def training_step(self, batch: Batch, index: int) -> None:
        """Have the kernel update the tables on a batch, and merge them with other ranks'."""
        optimizer: Any = self.optimizers()
        self.meter.add(optimizer.step(lambda: self.kernel(self.tables, batch, self.negatives)))
        if self.replicas:
            self.replicas.synchronise()

    def on_train_batch_end(self, outputs: object, batch: Batch, index: int) -> None:
        if self.replicas and (is_last_batch(self.trainer, index) or self.trainer.should_stop):
            self.replicas.settle()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.replicas:
            self.replicas.settle()  # in place, and the checkpoint shares the tables' memory

    def on_fit_end(self) -> None:
        """Free the replicas' copies of the tables, and a CUDA graph's buffers."""
        self.replicas = None
        if isinstance(self.kernel, GraphedKernel):
            self.kernel = self.kernel.kernel

    def check_loss(self, loss: float) -> None:
        untrained_loss = (1 + self.negatives) * math.log(2)  # Eq. 1 when all scores are 0
        if not loss < _DIVERGED * untrained_loss:
            raise self._make_divergence_error(loss, f"Lower model.rate, which is {self.rate:g}.")

    def word_vectors(self) -> Tensor:
        return self.tables.targets.weight

    def context_vectors(self) -> Tensor:
        # Contexts that are not words, as `Joint` has, come after the words.
        return self.tables.contexts.weight[: len(self.word_vectors())]

    def full_matrices(self) -> np.ndarray | None:
        if self.tables.matrices is None:
            return None
        saved = 2 * len(self._origin["labels"])  # any later labels are not those of parses
        weight = torch.from_numpy(to_array(self.tables.matrices.weight[:saved]))
        identities = torch.eye(self.dim).expand(len(weight), -1, -1)
        return transform(identities, weight, self.tables.bands).numpy()

    def space(self) -> VectorSpace:
        if self.pretrained and self.pretrained.freeze:  # training saw them centred and scaled
            return replace(super().space(), vectors=self.pretrained.space.vectors, fingerprint="")
        if self.whitening is None:
            return super().space()
        return super().space().whiten(self.whitening)


def is_trained_by_kernel(model: EmbeddingModel) -> bool:
    """Whether a kernel updates the model. If not, it has gradients for the ranks to average."""
    return type(model).configure_optimizers is KernelModel.configure_optimizers


class _StepCounter(torch.optim.Optimizer):
    """An optimiser that only runs the kernel, because Lightning counts an optimiser's steps."""

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        return closure()


def _copy_pretrained(pretrained: Pretrained, table: Table, vocabulary: Vocabulary) -> None:
    """Copy pretrained vectors into a table. Words that have none keep their random start.

    The copies are centred and given one length, since tools differ in both.
    """
    vectors = pretrained.space.vectors
    rows = pretrained.space.vocabulary.ids(vocabulary.words)
    found = np.flatnonzero(rows != UNKNOWN)
    if not len(found) or vocabulary.counts.max() < 2:  # a word that the corpus lacks counts 1
        raise FsldepError("The corpus has none of the words in pretrained.vectors. Check both.")
    log.info(f"{len(found):,} of {len(rows):,} words start from pretrained vectors")
    chunks = np.array_split(found, math.ceil(len(found) / _PRETRAINED_CHUNK))
    weights = compute_noise_distribution(vocabulary.counts) * (rows != UNKNOWN)
    centre = sum(weights[chunk] @ vectors[rows[chunk]] for chunk in chunks) / weights.sum()
    for chunk in chunks:
        scaled = _PRETRAINED_LENGTH * unit(vectors[rows[chunk]] - centre)
        table.weight.data[chunk] = torch.from_numpy(scaled).float()
    table.accumulator[found] = _PRETRAINED_ACCUMULATOR
    if pretrained.freeze:
        table.rate = 0.0


def _read_constructor_calls(model: KernelModel) -> list[dict[str, Any]]:
    """Read the arguments of each `__init__` that is building this model, the innermost first.

    Lightning's `save_hyperparameters` reads the call stack too, but it would mix in the arguments
    of another LightningModule whose constructor builds this one.
    """
    calls = []
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name == "__init__":
            names, _, keywords, values = inspect.getargvalues(frame)
            if names and values.get(names[0]) is model:
                named = {name: values[name] for name in names[1:] if name in values}
                calls.append(named | values.get(keywords or "", {}))
        frame = frame.f_back
    return calls


def _keep_plain_values(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the arguments that a config and a checkpoint can hold. NumPy's scalars are converted."""
    converted = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in arguments.items()
    }
    return {name: value for name, value in converted.items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_plain, value.items()))
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
