"""A corpus as the batches of triples that a model trains on."""

from typing import Any

import torch
from lightning import LightningDataModule
from torch import Tensor, nn

from fsldep.core.settings import Count, Natural, check_value
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.feed.base import Feed
from fsldep.models.feed.blocks import unpack
from fsldep.models.feed.resident import BYTES_PER_TOKEN, ResidentCorpus
from fsldep.models.loader import BlockLoader, Blocks, ResidentBlocks
from fsldep.models.triples import Batch, Packed, Runs


def default_block_tokens(corpus_tokens: int, ranks: int, on_gpu: bool) -> int:
    """Large enough to hide Lightning's overhead, and small enough that replicas merge often."""
    alone, together = (4, 16) if on_gpu else (8, 64)
    steps = alone if ranks == 1 else together  # an epoch, at least
    return max(2**12, min(corpus_tokens // (steps * ranks), 2**23 if on_gpu else 2**18))


def default_loaders(on_gpu: bool) -> int:
    """On the CPU, one loader keeps up with about six training threads."""
    return 3 if on_gpu else min(4, (torch.get_num_threads() + 4) // 6)


class TripleMaker(nn.Module):
    """From tokens on the host to triples on this module's device."""

    rows: Tensor

    def __init__(self, corpus: TrainingCorpus, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self.resident: ResidentCorpus | None = None
        self.register_buffer("rows", torch.from_numpy(corpus.rows))

    def forward(self, packed: Packed | Runs) -> Batch:
        if isinstance(packed, Runs):
            assert self.resident is not None
            return self.feed(self.resident.block(packed, self.rows))
        tokens, starts = (each.to(self.rows.device, non_blocking=True) for each in packed[:2])
        return self.feed(unpack(Packed(tokens, starts, packed.seed), self.rows))


class TripleDataModule(LightningDataModule):
    """Triples are made while the last batch trains: on a GPU by the GPU, else by the loaders.
    A corpus that takes under a third of a GPU's free memory is kept there.

    Args:
        corpus: What `fsldep.prepare` gave.
        feed: What turns its tokens into triples. None takes the model's own.
        block_tokens: The tokens in one step of one rank. None leaves that to the model.
        loaders: The number of loader processes. None suits the device.
        seed: For the order of the text, the subsampling and the negatives.
    """

    feed: Feed

    def __init__(
        self,
        corpus: TrainingCorpus,
        feed: Feed | None = None,
        *,
        block_tokens: int | None = None,
        loaders: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.corpus, self._given_feed, self.seed = corpus, feed, check_value("seed", seed, Natural)
        self.block_tokens = check_value("block_tokens", block_tokens, Count | None)
        self.loaders = check_value("loaders", loaders, Natural | None)
        self._default_block_tokens = default_block_tokens
        self._stream: torch.cuda.Stream | None = None
        if feed:
            self.feed, self.triples = feed, TripleMaker(corpus, feed)

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        model: Any = self.trainer.lightning_module
        if not self._given_feed:
            self.feed = model.make_feed(self.corpus)
            self.triples = TripleMaker(self.corpus, self.feed)
        self._default_block_tokens = model.default_block_tokens

    def train_dataloader(self) -> BlockLoader:
        assert self.trainer is not None
        device = self.trainer.strategy.root_device
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None
        self.triples.to(device if self._stream else "cpu")
        if self._stream:
            size = BYTES_PER_TOKEN * self.corpus.store.token_count
            if not self.triples.resident and size < torch.cuda.mem_get_info(device)[0] / 3:
                self.triples.resident = ResidentCorpus(self.corpus.store, device)
            self._stream.wait_stream(torch.cuda.current_stream(device))
        return self.loader(self.trainer.global_rank, self.trainer.world_size)

    def teardown(self, stage: str) -> None:
        self.triples.resident, self._stream = None, None
        self.triples.cpu()

    def loader(self, rank: int = 0, ranks: int = 1) -> BlockLoader:
        on_gpu, tokens = self._stream is not None, self.corpus.store.token_count
        size = self.block_tokens or self._default_block_tokens(tokens, ranks, on_gpu)
        resident = self.triples.resident is not None
        blocks = (ResidentBlocks if resident else Blocks)(self.corpus, size, self.seed, ranks)
        usual = 0 if resident else default_loaders(on_gpu)
        return BlockLoader(
            blocks,
            range(rank, blocks.count, ranks),
            usual if self.loaders is None else self.loaders,
            collate_fn=None if on_gpu else self.triples,
            pin_memory=on_gpu,
        )

    def transfer_batch_to_device(self, batch: Any, device: torch.device, index: int) -> Batch:
        if self._stream is None:
            return super().transfer_batch_to_device(batch, device, index)
        # The feed must read a few sizes back. On a stream of its own it waits only for itself,
        # while the GPU goes on with the training that is already queued.
        with torch.cuda.stream(self._stream):
            made = self.triples(batch)
        training = torch.cuda.current_stream(device)
        training.wait_stream(self._stream)
        for tensor in made[:-1]:
            tensor.record_stream(training)
        return made
