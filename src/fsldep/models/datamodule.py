"""Serve a corpus to Lightning as batches of (target, context, label) triples.

A block is the text of one training step, and the model's feed turns it into one batch. Each rank,
which is one of a job's training processes, gets its own share of the blocks.
"""

from typing import Any

import torch
from lightning import LightningDataModule
from torch import Tensor, nn

from fsldep.core.settings import Count, Natural, check_value
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.feed.base import Batch, Feed
from fsldep.models.feed.blocks import Blocks, Packed, ResidentBlocks, ResidentCorpus, Runs, unpack
from fsldep.models.resuming import ResumableLoader

_SMALLEST_BLOCK = 2**12  # tokens


def choose_block_tokens(corpus_tokens: int, ranks: int, on_gpu: bool) -> int:
    """Choose how many tokens a kernel trains on in one of Lightning's steps.

    A block must be large enough to hide Lightning's overhead. With several ranks, it must also be
    small enough that they merge their weights often, which they do after each step.
    """
    if on_gpu:
        largest = 2**23
        steps_per_epoch = 4 if ranks == 1 else 16
    else:
        largest = 2**18
        steps_per_epoch = 8 if ranks == 1 else 64
    return max(_SMALLEST_BLOCK, min(corpus_tokens // (steps_per_epoch * ranks), largest))


class TripleMaker(nn.Module):
    """Brings a block's tokens to this module's device, and has the feed make their triples."""

    rows: Tensor  # the vocabulary's row for each of the store's words

    def __init__(self, corpus: TrainingCorpus, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self.resident: ResidentCorpus | None = None  # the whole corpus, if it is on the GPU
        self.register_buffer("rows", torch.from_numpy(corpus.rows))

    def forward(self, block: Packed | Runs) -> Batch:
        if isinstance(block, Runs):  # which only says where the tokens are in `resident`
            assert self.resident is not None
            return self.feed(self.resident.gather(block, self.rows))
        return self.feed(unpack(block, self.rows))


class TripleDataModule(LightningDataModule):
    """Reads a corpus in shuffled blocks, and turns each into a batch of triples.

    The next batch is made while one trains: by the GPU if there is one, or else by the loader
    processes. A corpus that takes under a third of a GPU's free memory is kept there.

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
        self.corpus = corpus
        self.seed = check_value("seed", seed, Natural)
        self.block_tokens = check_value("block_tokens", block_tokens, Count | None)
        self.loaders = check_value("loaders", loaders, Natural | None)
        self._given_feed = feed
        self._default_block_tokens = choose_block_tokens
        self._stream: torch.cuda.Stream | None = None  # None unless a GPU makes the triples
        if feed:
            self.feed = feed
            self.triples = TripleMaker(corpus, feed)

    def setup(self, stage: str) -> None:
        """Ask the model for its feed, unless one was given, and for its size of block."""
        assert self.trainer is not None
        model: Any = self.trainer.lightning_module
        if not self._given_feed:
            self.feed = model.make_feed(self.corpus)
            self.triples = TripleMaker(self.corpus, self.feed)
        self._default_block_tokens = model.default_block_tokens

    def train_dataloader(self) -> ResumableLoader:
        """Make this rank's loader. On a GPU, first move the feed there, and a corpus that fits."""
        assert self.trainer is not None
        device = self.trainer.strategy.root_device
        if device.type == "cuda":
            self.triples.to(device)
            size = ResidentCorpus.BYTES_PER_TOKEN * self.corpus.store.token_count
            free, _ = torch.cuda.mem_get_info(device)
            if not self.triples.resident and size < free / 3:
                self.triples.resident = ResidentCorpus(self.corpus.store, device)
            self._stream = torch.cuda.Stream(device, priority=-1)  # which goes ahead of training
            self._stream.wait_stream(torch.cuda.current_stream(device))
        else:
            self.triples.cpu()
            self._stream = None
        return self.loader(self.trainer.global_rank, self.trainer.world_size)

    def teardown(self, stage: str) -> None:
        """Free the GPU's memory."""
        self.triples.resident = None
        self._stream = None
        self.triples.cpu()

    def loader(self, rank: int = 0, ranks: int = 1) -> ResumableLoader:
        """Make one rank's loader, which gives batches on the CPU and blocks for a GPU."""
        on_gpu = self._stream is not None
        tokens = self.corpus.store.token_count
        size = self.block_tokens or self._default_block_tokens(tokens, ranks, on_gpu)
        kind = ResidentBlocks if self.triples.resident else Blocks
        blocks = kind(self.corpus, size, self.seed, ranks)
        return ResumableLoader(
            blocks,
            indices=range(rank, blocks.count, ranks),
            workers=self._count_workers(on_gpu),
            collate_fn=None if on_gpu else self.triples,
            pin_memory=on_gpu,
        )

    def _count_workers(self, on_gpu: bool) -> int:
        """Choose how many processes read blocks. One keeps up with about six training threads."""
        if self.loaders is not None:
            return self.loaders
        if self.triples.resident:  # there is nothing to read
            return 0
        return 3 if on_gpu else min(4, (torch.get_num_threads() + 4) // 6)

    def transfer_batch_to_device(
        self, batch: Batch | Packed | Runs, device: torch.device, index: int
    ) -> Batch:
        """Move a batch to its device. A CUDA GPU gets a block instead, and makes the batch."""
        if self._stream is None:
            return super().transfer_batch_to_device(batch, device, index)
        # The feed makes the host wait for a few tensors' sizes. On a CUDA stream of its own it
        # waits only for itself, while the GPU goes on with the training that is already queued.
        with torch.cuda.stream(self._stream):
            made = self.triples(batch)
        training = torch.cuda.current_stream(device)
        training.wait_stream(self._stream)
        for tensor in made.tensors():
            tensor.record_stream(training)  # or its memory could be reused while it is trained on
        return made
