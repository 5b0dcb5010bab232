"""Serve a corpus to Lightning as the batches of triples that a model trains on."""

from typing import Any

import torch
from lightning import LightningDataModule
from torch import Tensor, nn

from fsldep.core.settings import Count, Natural, check_value
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.feed.base import Batch, Feed
from fsldep.models.feed.blocks import Packed, ResidentCorpus, Runs, unpack
from fsldep.models.loader import Blocks, ResidentBlocks, ResumableLoader

_SMALLEST_BLOCK = 2**12  # tokens


def choose_block_tokens(corpus_tokens: int, ranks: int, on_gpu: bool) -> int:
    """Choose how many tokens a kernel trains on in one of Lightning's steps.

    A block must be large enough to hide Lightning's overhead. With several ranks, it must also be
    small enough that their tables merge often.
    """
    if on_gpu:
        largest = 2**23
        steps_per_epoch = 4 if ranks == 1 else 16
    else:
        largest = 2**18
        steps_per_epoch = 8 if ranks == 1 else 64
    return max(_SMALLEST_BLOCK, min(corpus_tokens // (steps_per_epoch * ranks), largest))


def _choose_loader_count(on_gpu: bool) -> int:
    """Choose how many processes read blocks. One keeps up with about six CPU training threads."""
    return 3 if on_gpu else min(4, (torch.get_num_threads() + 4) // 6)


class TripleMaker(nn.Module):
    """Brings a block's tokens to this module's device, and has the feed make their triples."""

    rows: Tensor  # the vocabulary's row for each of the store's words

    def __init__(self, corpus: TrainingCorpus, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self.resident: ResidentCorpus | None = None
        self.register_buffer("rows", torch.from_numpy(corpus.rows))

    def forward(self, packed: Packed | Runs) -> Batch:
        if isinstance(packed, Runs):
            assert self.resident is not None
            return self.feed(self.resident.gather(packed, self.rows))
        tokens = packed.tokens.to(self.rows.device, non_blocking=True)
        starts = packed.starts.to(self.rows.device, non_blocking=True)
        return self.feed(unpack(Packed(tokens, starts, packed.seed), self.rows))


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
        self._stream: torch.cuda.Stream | None = None  # on which a GPU makes triples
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
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None
        self.triples.to(device if self._stream else "cpu")
        if self._stream:
            size = ResidentCorpus.BYTES_PER_TOKEN * self.corpus.store.token_count
            if not self.triples.resident and size < torch.cuda.mem_get_info(device)[0] / 3:
                self.triples.resident = ResidentCorpus(self.corpus.store, device)
            self._stream.wait_stream(torch.cuda.current_stream(device))
        return self.loader(self.trainer.global_rank, self.trainer.world_size)

    def teardown(self, stage: str) -> None:
        self.triples.resident = None
        self._stream = None
        self.triples.cpu()

    def loader(self, rank: int = 0, ranks: int = 1) -> ResumableLoader:
        """Make one rank's loader, which gives batches on the CPU and blocks for a GPU."""
        on_gpu = self._stream is not None
        tokens = self.corpus.store.token_count
        size = self.block_tokens or self._default_block_tokens(tokens, ranks, on_gpu)
        resident = self.triples.resident is not None
        blocks = (ResidentBlocks if resident else Blocks)(self.corpus, size, self.seed, ranks)
        default_loaders = 0 if resident else _choose_loader_count(on_gpu)
        return ResumableLoader(
            blocks,
            range(rank, blocks.count, ranks),
            default_loaders if self.loaders is None else self.loaders,
            collate_fn=None if on_gpu else self.triples,
            pin_memory=on_gpu,
        )

    def transfer_batch_to_device(
        self, batch: Batch | Packed | Runs, device: torch.device, index: int
    ) -> Batch:
        """Move a batch to its device. A CUDA GPU gets a block instead, and makes the batch."""
        if self._stream is None:
            return super().transfer_batch_to_device(batch, device, index)
        # The feed must read a few sizes back. On a stream of its own it waits only for itself,
        # while the GPU goes on with the training that is already queued.
        with torch.cuda.stream(self._stream):
            made = self.triples(batch)
        training = torch.cuda.current_stream(device)
        training.wait_stream(self._stream)
        for tensor in made.tensors():
            tensor.record_stream(training)
        return made
