"""The stream of triples: shuffled, subsampled, seeded, and the same size for any corpus."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler

from fsldep.corpus.training import TrainingCorpus
from fsldep.feed.base import Feed
from fsldep.feed.blocks import read_block
from fsldep.triples import Batch, Block

_PASSAGES_PER_BLOCK = 128


class Blocks(Dataset[Block]):
    """The block for each (epoch, number). An epoch's blocks hold every sentence once."""

    def __init__(self, corpus: TrainingCorpus, block_tokens: int, seed: int) -> None:
        self.corpus, self.seed = corpus, seed
        self.passages = corpus.passages(max(1, block_tokens // _PASSAGES_PER_BLOCK))
        self.count = -(-corpus.store.token_count // block_tokens)
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __getitem__(self, key: tuple[int, int]) -> Block:
        epoch, number = key
        if epoch != self._epoch:
            random = np.random.default_rng([self.seed, epoch])
            self._epoch, self._order = epoch, random.permutation(len(self.passages))
        seed = np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1)
        passages = self.passages[self._order[number :: self.count]]
        return read_block(self.corpus, passages, int(seed[0]))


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
        self, corpus: TrainingCorpus, feed: Feed, *, block_tokens: int, loaders: int, seed: int
    ) -> None:
        super().__init__()
        self.corpus, self.feed, self.loaders = corpus, feed, loaders
        self.blocks = Blocks(corpus, block_tokens, seed)

    def train_dataloader(self) -> DataLoader[Block]:
        keys = EpochKeys(range(self.blocks.count))
        return DataLoader(self.blocks, batch_size=None, sampler=keys, num_workers=self.loaders)

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Batch:
        return self.feed.to(batch.words.device)(batch)
