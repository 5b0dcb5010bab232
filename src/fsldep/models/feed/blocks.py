"""Read a corpus as blocks of tokens. A block is the text of one training step.

A block reaches its device in one of two forms: as `Packed` tokens that the host has read, or as
`Runs` that point into a `ResidentCorpus` on the device. Both become the same `Block`.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsldep.corpus.store import Store
from fsldep.corpus.training import TrainingCorpus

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
    """Split packed tokens into their fields. `rows` maps the store's words to vocabulary rows."""
    first = torch.zeros_like(packed.tokens, dtype=torch.bool).index_fill_(0, packed.starts, True)
    return _split_fields(packed.tokens, first, packed.seed, rows)


def _split_fields(tokens: Tensor, first: Tensor, seed: int, rows: Tensor) -> Block:
    """Split by the layout of `sentence.TOKEN`: 32 bits of word, 16 of head and 16 of label."""
    words = tokens.int()
    heads = (tokens >> 32).short()
    labels = (tokens >> 48).int()
    return Block(pick(rows, words), heads, labels, first, seed)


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
