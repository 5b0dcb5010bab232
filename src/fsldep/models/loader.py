"""A corpus as shuffled blocks, and a loader that can resume at any batch."""

import math
import signal
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from fsldep.corpus.training import TrainingCorpus
from fsldep.migrations import upgrade_loader_state
from fsldep.models.feed.blocks import Packed, Runs, read_packed

_PASSAGES_PER_BLOCK = 128  # so that each block mixes text from all over the corpus
_WORKER_GRACE = 60  # seconds for which a loader process outlives SIGTERM


class Blocks(Dataset[Packed | Runs]):
    """The block for each (epoch, index). An epoch's blocks hold every sentence once.

    Their count is a multiple of `ranks`, so all ranks take equally many steps whatever the shards
    and the subsampling. In a tiny corpus, some blocks are empty.
    """

    def __init__(self, corpus: TrainingCorpus, block_tokens: int, seed: int, ranks: int = 1):
        self.corpus, self.seed = corpus, seed
        self.passages = corpus.passages(max(1, block_tokens // _PASSAGES_PER_BLOCK))
        self.count = ranks * math.ceil(corpus.store.token_count / (block_tokens * ranks))
        self._epoch = -1
        self._order = np.empty(0, np.int64)  # of the passages in that epoch

    def __getitem__(self, key: tuple[int, int]) -> Packed | Runs:
        epoch, index = key
        if epoch != self._epoch:
            random = np.random.default_rng([self.seed, epoch])
            self._epoch, self._order = epoch, random.permutation(len(self.passages))
        seed = np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1)
        return self._read(self._order[index :: self.count], int(seed[0]))

    def _read(self, chosen: np.ndarray, seed: int) -> Packed | Runs:
        return read_packed(self.corpus, self.passages[chosen], seed)


class ResidentBlocks(Blocks):
    """The same blocks for a corpus that is kept on a GPU. Each only says where its tokens are."""

    @cached_property
    def _extents(self) -> np.ndarray:
        return self.corpus.extents(self.passages)

    def _read(self, chosen: np.ndarray, seed: int) -> Runs:
        starts, ends = self.corpus.runs(self._extents[chosen])
        passed = np.cumsum(ends - starts)  # the block's tokens, up to the end of each run
        token_count = int(passed[-1]) if len(passed) else 0
        return Runs(torch.from_numpy(np.stack([passed, ends - passed])), token_count, seed)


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
