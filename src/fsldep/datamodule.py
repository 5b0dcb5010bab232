"""The stream of triples: shuffled, subsampled, seeded, and the same size for any corpus."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler

from fsldep.corpus.training import TrainingCorpus
from fsldep.feed.base import Feed
from fsldep.feed.blocks import read_packed, unpack
from fsldep.triples import Batch, Packed

_PASSAGES_PER_BLOCK = 128
_GPU_LOADERS = 3


def default_block_tokens(corpus_tokens: int, ranks: int, on_gpu: bool) -> int:
    """Large enough to hide Lightning's overhead, and small enough that replicas merge often."""
    steps = 64 if ranks > 1 else 8  # an epoch, at least
    return max(2**12, min(corpus_tokens // (steps * ranks), 2**21 if on_gpu else 2**18))


class Blocks(Dataset[Packed]):
    """The block for each (epoch, number). An epoch's blocks hold every sentence once.

    Their count is a multiple of `ranks`, so all ranks take equally many steps whatever the shards
    and the subsampling. In a tiny corpus, some blocks are empty.
    """

    def __init__(self, corpus: TrainingCorpus, block_tokens: int, seed: int, ranks: int = 1):
        self.corpus, self.seed = corpus, seed
        self.passages = corpus.passages(max(1, block_tokens // _PASSAGES_PER_BLOCK))
        self.count = ranks * -(-corpus.store.token_count // (block_tokens * ranks))
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __getitem__(self, key: tuple[int, int]) -> Packed:
        epoch, number = key
        if epoch != self._epoch:
            random = np.random.default_rng([self.seed, epoch])
            self._epoch, self._order = epoch, random.permutation(len(self.passages))
        seed = np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1)
        passages = self.passages[self._order[number :: self.count]]
        return read_packed(self.corpus, passages, int(seed[0]))


class EpochKeys(Sampler[tuple[int, int]]):
    """Lightning tells a sampler the epoch; the keys carry it on to the dataset's workers."""

    def __init__(self, numbers: range) -> None:
        self.numbers, self.epoch = numbers, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return ((self.epoch, number) for number in self.numbers)


class TripleDataModule(LightningDataModule):
    """The loader moves compact blocks of tokens, and `feed` makes triples of them on the device."""

    def __init__(
        self,
        corpus: TrainingCorpus,
        feed: Feed,
        *,
        block_tokens: int | None,
        loaders: int | None,
        seed: int,
    ) -> None:
        super().__init__()
        self.corpus, self.feed, self._rows = corpus, feed, torch.from_numpy(corpus.rows)
        self.block_tokens, self.loaders, self.seed = block_tokens, loaders, seed
        self._stream: torch.cuda.Stream | None = None

    def train_dataloader(self) -> DataLoader[Packed]:
        assert self.trainer is not None
        device = self.trainer.strategy.root_device
        self.feed, self._rows = self.feed.to(device), self._rows.to(device)
        if device.type == "cuda":
            self._stream = torch.cuda.Stream(device)
        return self.loader(self.trainer.global_rank, self.trainer.world_size)

    def loader(self, rank: int = 0, ranks: int = 1) -> DataLoader[Packed]:
        on_gpu, tokens = self._stream is not None, self.corpus.store.token_count
        size = self.block_tokens or default_block_tokens(tokens, ranks, on_gpu)
        blocks = Blocks(self.corpus, size, self.seed, ranks)
        workers = _GPU_LOADERS * on_gpu if self.loaders is None else self.loaders
        return DataLoader(
            blocks,
            batch_size=None,
            sampler=EpochKeys(range(rank, blocks.count, ranks)),
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=on_gpu,
        )

    def triples(self, packed: Packed) -> Batch:
        device = self._rows.device
        tokens, starts = (each.to(device, non_blocking=True) for each in packed[:2])
        return self.feed(unpack(Packed(tokens, starts, packed.seed), self._rows))

    def transfer_batch_to_device(self, batch: Any, device: torch.device, _: int) -> Batch:
        if self._stream is None:
            return self.triples(batch)
        # The feed must read a few sizes back. On a stream of its own it waits only for itself,
        # while the GPU goes on with the training that is already queued.
        with torch.cuda.stream(self._stream):
            made = self.triples(batch)
        training = torch.cuda.current_stream(device)
        training.wait_stream(self._stream)
        for tensor in made[:-1]:
            tensor.record_stream(training)
        return made
