"""Make triples from words that stand near each other, as Skip-Gram does."""

from typing import Any

import torch
from torch import Generator, Tensor

from fsldep.core.vocabulary import Vocabulary
from fsldep.models.feed.base import Feed
from fsldep.models.feed.blocks import Block, find_starts, pick


class WindowFeed(Feed):
    """Makes the triples (word, nearby word, 0). All have the same label.

    As in word2vec, dropped tokens close up, and each window reaches from 1 to `window` tokens
    each way, at random. The other settings are those of `Feed`.
    """

    def __init__(self, vocabulary: Vocabulary, *, window: int, **shared: Any) -> None:
        super().__init__(vocabulary, context_counts=vocabulary.counts, label_count=1, **shared)
        self.window = window

    def triples(self, block: Block, kept: Tensor, random: Generator) -> tuple[Tensor, ...]:
        return make_window_triples(block, kept, self.window, random)


def make_window_triples(
    block: Block, kept: Tensor, window: int, random: Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Give the targets and the contexts of `WindowFeed`'s triples, and their number."""
    survivors = kept.nonzero()[:, 0]
    words = pick(block.words, survivors)
    sentences = pick(block.first.cumsum(0), survivors)
    device = words.device

    # Count each word's contexts on either side, within its sentence and its reach.
    lengths = torch.bincount(sentences)
    before = torch.arange(len(words), device=device) - pick(find_starts(lengths), sentences)
    after = pick(lengths, sentences) - before - 1
    reach = torch.randint(1, window + 1, words.shape, generator=random, device=device)
    before = before.minimum(reach).int()
    after = after.minimum(reach).int()

    # Pairs stay in the order of the text, so that a tile reuses the rows that it has fetched.
    counts = before + after
    centres = torch.repeat_interleave(counts)  # the position of each pair's target
    offsets = torch.arange(len(centres), device=device, dtype=torch.int32)
    offsets -= pick(find_starts(counts) + before, centres)
    offsets += offsets >= 0  # step over the target itself
    return pick(words, centres), pick(words, offsets + centres), counts.sum(0, keepdim=True)


class JointFeed(WindowFeed):
    """Makes window triples with the label 0, and another feed's triples with the label 1.

    The other feed must have only one label, and its contexts are numbered after the words. Each
    kind of triple gets negatives of its own kind.
    """

    def __init__(self, vocabulary: Vocabulary, other: Feed, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        self.other = other
        self.word_count = len(vocabulary)
        self.context_count = self.word_count + other.context_count
        self.label_count = 2

    def triples(self, block: Block, kept: Tensor, random: Generator) -> tuple[Tensor, ...]:
        windows = super().triples(block, kept, random)
        targets, contexts, count = self.other.triples(block, kept, random)
        others = (targets, contexts + self.word_count, count)
        return tuple(torch.cat(pair) for pair in zip(windows, others, strict=True))

    def negatives(self, labels: Tensor, random: Generator) -> Tensor:
        others = self.other.negatives(labels, random) + self.word_count
        return torch.where(labels[:, None] == 0, super().negatives(labels, random), others)
