"""The steps that all feeds share: subsampling, cutting tiles and drawing negative samples."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn

from fsldep.core.vocabulary import Vocabulary, compute_noise_distribution
from fsldep.models.feed.blocks import Block, find_starts, pick


class Batch(NamedTuple):
    """(target, context, label) triples, cut into tiles.

    Tile i is the `sizes[i]` triples from `starts[i]` on. They share one dependency label and one
    set of negative contexts, which turns all their arithmetic into small matrix products.
    """

    targets: Tensor  # (triples,)
    contexts: Tensor  # (triples,)
    starts: Tensor  # (tiles,)
    sizes: Tensor  # (tiles,)
    labels: Tensor  # (tiles,)
    negatives: Tensor  # (tiles, shared negatives)
    tile_size: int  # no tile is larger

    def tensors(self) -> tuple[Tensor, ...]:
        """List all the fields but `tile_size`, in order."""
        return self[:-1]

    def copy_to(self, device: torch.device | str) -> "Batch":
        """Copy the batch to a device, where no tensor is a view of another."""
        copies = [tensor.to(device, copy=True) for tensor in self.tensors()]
        return Batch._make([*copies, self.tile_size])

    def select_tiles(self, tiles: Tensor) -> "Batch":
        """Make a batch of only the tiles with these indices. The triples are not copied."""
        return self._replace(
            starts=pick(self.starts, tiles),
            sizes=pick(self.sizes, tiles),
            labels=pick(self.labels, tiles),
            negatives=pick(self.negatives, tiles),
        )

    def flat(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Undo the tiling, for a model that scores each triple on its own.

        Returns:
            Each triple's target, context and label, all (triples,), and its negatives,
            (triples, shared negatives).
        """
        order = self.starts.argsort()
        tiles = torch.repeat_interleave(order, self.sizes[order], output_size=len(self.targets))
        labels, negatives = self.labels[tiles], self.negatives[tiles]
        return self.targets.long(), self.contexts.long(), labels.long(), negatives.long()


class Feed(nn.Module, ABC):
    """Turns a `Block` into a `Batch`. The result depends on the block alone, seed included.

    Args:
        vocabulary: The words that can be targets.
        context_counts: How often each context occurs, which decides how often it is a negative.
        label_count: How many different labels the triples have.
        subsample: The threshold in Eq. 3, by which frequent tokens are dropped. None keeps all.
        tile_size: How many triples share a label and a set of negatives.
        shared_negatives: The size of that set.
    """

    keep_probabilities: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        *,
        context_counts: np.ndarray,
        label_count: int,
        subsample: float | None,
        tile_size: int,
        shared_negatives: int,
    ) -> None:
        super().__init__()
        self.context_count = len(context_counts)
        self.label_count = label_count
        self.tile_size = tile_size
        self.shared_negatives = shared_negatives
        # The index is a word's row + 1, so that UNKNOWN, which is -1, finds the probability 0.
        probabilities = np.append(0, vocabulary.subsampling_weights(subsample))
        self.register_constant("keep_probabilities", probabilities.astype(np.float32))
        self.sampler = NegativeSampler(context_counts)

    def register_constant(self, name: str, value: np.ndarray) -> None:
        """Keep an array that follows the feed to its device but stays out of checkpoints."""
        self.register_buffer(name, torch.from_numpy(value), persistent=False)

    @abstractmethod
    def triples(self, block: Block, kept: Tensor, random: Generator) -> tuple[Tensor, ...]:
        """Make the triples of the tokens that survived subsampling, which `kept` marks.

        Returns:
            The targets and the contexts, sorted by label, and the number of triples with each
            label.
        """

    def negatives(self, labels: Tensor, random: Generator) -> Tensor:
        """Draw a set of negative contexts for each tile, given the tiles' labels."""
        tiles = len(labels)
        drawn = self.sampler(tiles * self.shared_negatives, random)
        return drawn.view(tiles, self.shared_negatives)

    def forward(self, block: Block) -> Batch:
        """Subsample a block's tokens, make their triples, and cut those into shuffled tiles."""
        device = block.words.device
        random = Generator(device).manual_seed(block.seed)
        draws = torch.rand(len(block.words), generator=random, device=device)
        kept = draws < pick(self.keep_probabilities, block.words + 1)
        targets, contexts, counts = self.triples(block, kept, random)

        # Each label's triples fill whole tiles, and then one smaller tile.
        tile_counts = (counts + self.tile_size - 1) // self.tile_size
        labels = torch.repeat_interleave(tile_counts)
        within_label = torch.arange(len(labels), device=device) - find_starts(tile_counts)[labels]
        sizes = (counts[labels] - within_label * self.tile_size).clamp_(max=self.tile_size)

        order = torch.randperm(len(labels), generator=random, device=device)
        labels = labels[order]
        return Batch(
            targets=targets,
            contexts=contexts,
            starts=find_starts(sizes)[order],
            sizes=sizes[order],
            labels=labels,
            negatives=self.negatives(labels, random),
            tile_size=self.tile_size,
        )


class NegativeSampler(nn.Module):
    """Draws contexts by Eq. 5, in constant time each, with Walker's alias method.

    A draw chooses a context uniformly. It keeps that context with the context's entry in
    `probabilities`, and otherwise takes the more frequent one that `aliases` names.
    """

    probabilities: Tensor
    aliases: Tensor

    def __init__(self, counts: np.ndarray) -> None:
        super().__init__()
        # These are scaled to a mean of 1. A frequent context's excess fills up the rare ones.
        probabilities = (compute_noise_distribution(counts) * len(counts)).tolist()
        aliases = list(range(len(counts)))
        rare = [i for i, probability in enumerate(probabilities) if probability < 1]
        frequent = [i for i, probability in enumerate(probabilities) if probability >= 1]
        while rare and frequent:
            context, alias = rare.pop(), frequent[-1]
            aliases[context] = alias
            probabilities[alias] -= 1 - probabilities[context]
            if probabilities[alias] < 1:
                rare.append(frequent.pop())
        self.register_buffer("probabilities", torch.tensor(probabilities, dtype=torch.float32))
        self.register_buffer("aliases", torch.tensor(aliases, dtype=torch.int32))

    def forward(self, count: int, random: Generator) -> Tensor:
        device = self.aliases.device
        ids = torch.randint(len(self.aliases), (count,), generator=random, device=device).int()
        keep = torch.rand(count, generator=random, device=device) < pick(self.probabilities, ids)
        return torch.where(keep, ids, pick(self.aliases, ids))
