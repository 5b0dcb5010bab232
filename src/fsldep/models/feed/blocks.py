"""Read a corpus as blocks of tokens. A block is the text of one training step.

A block reaches its device in one of two forms: as `Packed` tokens that the host has read, or as
`Runs` that point into a `ResidentCorpus` on the device. Both become the same `Block`.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from fsldep.corpus.store import Store
from fsldep.corpus.training import TrainingCorpus

_PASSAGES_PER_BLOCK = 128  # so that each block mixes text from all over the corpus
_COUNTING_BLOCK_TOKENS = 500_000


class Block(NamedTuple):
    """Whole sentences from all over the corpus. Each tensor has one entry for each token."""

    words: Tensor  # vocabulary rows; negative for a token that training ignores
    heads: Tensor  # offset to the head; 0 at a root
    labels: Tensor  # of the arc to the head
    first: Tensor  # whether the token begins a sentence
    seed: int  # for every random choice made about this block


class Packed(NamedTuple):
    """A block as it is stored and sent to a device, with each token's fields in one int64."""

    tokens: Tensor
    starts: Tensor  # of sentences
    seed: int


class Runs(NamedTuple):
    """A block as the places of its runs of consecutive tokens in a `ResidentCorpus`."""

    bounds: Tensor  # (2, runs): each run's end in the block, and how much later it is in the corpus
    tokens: int  # how many the block has
    seed: int


def pick(values: Tensor, indices: Tensor) -> Tensor:
    """Return values[indices], several times faster on the CPU. No index may be negative."""
    return values.index_select(0, indices)


def find_starts(lengths: Tensor) -> Tensor:
    """Find where each part starts, when parts of these lengths are laid end to end."""
    return lengths.cumsum(0, dtype=lengths.dtype) - lengths


def read_packed(corpus: TrainingCorpus, passages: np.ndarray, seed: int) -> Packed:
    """Read some of the passages that `corpus.passages` lists, as one block."""
    tokens, lengths = corpus.read(passages)
    return Packed(torch.from_numpy(tokens), find_starts(torch.from_numpy(lengths)), seed)


def unpack(packed: Packed, rows: Tensor) -> Block:
    """Unpack a block on the device of `rows`, which maps the store's words to vocabulary rows."""
    tokens = packed.tokens.to(rows.device, non_blocking=True)
    starts = packed.starts.to(rows.device, non_blocking=True)
    first = torch.zeros_like(tokens, dtype=torch.bool).index_fill_(0, starts, True)
    return _split_fields(tokens, first, packed.seed, rows)


def _split_fields(tokens: Tensor, first: Tensor, seed: int, rows: Tensor) -> Block:
    """Split by the layout of `sentence.TOKEN`: 32 bits of word, 16 of head and 16 of label."""
    words = tokens.int()
    heads = (tokens >> 32).short()
    labels = (tokens >> 48).int()
    return Block(pick(rows, words), heads, labels, first, seed)


class Blocks(Dataset[Packed | Runs]):
    """The block for each (epoch, index). An epoch's blocks hold every sentence once.

    A block is made of passages, which are stretches of neighbouring sentences, shuffled anew in
    each epoch. The count of blocks is a multiple of `ranks`, so all ranks take equally many steps.
    In a tiny corpus, some blocks are empty.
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


def read_blocks(corpus: TrainingCorpus) -> Iterator[Block]:
    """Read the whole corpus once and in order, so that something in it can be counted."""
    for passage in corpus.passages(_COUNTING_BLOCK_TOKENS):
        yield unpack(read_packed(corpus, passage[None], seed=0), torch.from_numpy(corpus.rows))


class ResidentCorpus:
    """A whole corpus in a device's memory, so that the host need only say which parts to take."""

    BYTES_PER_TOKEN = 9  # an int64 in `tokens` and a bool in `first`

    def __init__(self, store: Store, device: torch.device) -> None:
        self.tokens = torch.empty(store.token_count, dtype=torch.int64, device=device)
        self.first = torch.zeros(store.token_count, dtype=torch.bool, device=device)
        offsets = accumulate((len(shard.tokens) for shard in store.shards), initial=0)
        for offset, shard in zip(offsets, store.shards, strict=False):
            tokens = torch.from_numpy(shard.tokens.view(np.int64).copy())  # the map is read-only
            self.tokens[offset : offset + len(tokens)].copy_(tokens)
            starts = torch.from_numpy(shard.starts[:-1].astype(np.int64) + offset)
            self.first.index_fill_(0, starts.to(device), True)

    def gather(self, runs: Runs, rows: Tensor) -> Block:
        """Join runs of tokens into a block. `rows` maps the store's words to vocabulary rows."""
        ends, shifts = runs.bounds.to(rows.device, non_blocking=True)
        places = torch.arange(runs.tokens, device=rows.device)
        places += pick(shifts, torch.searchsorted(ends, places, right=True))
        return _split_fields(pick(self.tokens, places), pick(self.first, places), runs.seed, rows)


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
