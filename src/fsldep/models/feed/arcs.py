"""Make triples from the arcs of dependency parses."""

from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from fsldep.core.sentence import PUNCTUATION_LABEL
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.feed.base import Feed
from fsldep.models.feed.blocks import Block, pick


class ArcFeed(Feed):
    """Makes the triples (word, linked word, directed label), two for each arc.

    Root and punctuation arcs are left out. The settings are those of `Feed`.
    """

    is_arc: Tensor

    def __init__(self, corpus: TrainingCorpus, **shared: Any) -> None:
        vocabulary, labels = corpus.vocabulary, corpus.store.labels
        super().__init__(
            vocabulary, context_counts=vocabulary.counts, label_count=2 * len(labels), **shared
        )
        self.register_constant("is_arc", mark_arc_labels(labels))

    def find_arcs(self, block: Block, kept: Tensor) -> tuple[Tensor, ...]:
        """Give the triples' targets, contexts and labels, in any order."""
        return make_arc_triples(block, pick(self.is_arc, block.labels), kept)

    def triples(self, block: Block, kept: Tensor, random: Generator) -> tuple[Tensor, ...]:
        targets, contexts, labels = self.find_arcs(block, kept)
        labels, order = labels.short().sort(stable=True)
        # Count the triples with each label. Unlike bincount, this need not wait for a GPU.
        edges = torch.arange(self.label_count + 1, dtype=labels.dtype, device=labels.device)
        counts = torch.searchsorted(labels, edges).diff()
        return pick(targets, order), pick(contexts, order), counts


def mark_arc_labels(labels: list[str]) -> np.ndarray:
    """Mark the labels whose arcs give triples, which are all but those of punctuation."""
    return np.array([label.partition(":")[0] != PUNCTUATION_LABEL for label in labels])


def make_arc_triples(block: Block, usable: Tensor, kept: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Make the targets, contexts and labels of two triples for each arc between kept tokens.

    For an arc labelled i, the label is 2i where the head is the target, and 2i + 1 where the
    dependent is. `usable` marks the tokens whose arc to their head counts.
    """
    heads = torch.arange(len(kept), device=kept.device) + block.heads
    dependents = (usable & kept & pick(kept, heads) & (block.heads != 0)).nonzero()[:, 0]
    head_words = pick(block.words, pick(heads, dependents))
    dependent_words = pick(block.words, dependents)
    labels = 2 * pick(block.labels, dependents)
    return (
        torch.cat([head_words, dependent_words]),
        torch.cat([dependent_words, head_words]),
        torch.cat([labels, labels + 1]),
    )


def make_two_arc_triples(
    block: Block, usable: Tensor, kept: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Make the targets, contexts and labels of two triples for kept tokens two arcs apart.

    The token between them need not be kept. If the arc that reaches the context is labelled i,
    the label is 3i for a grandchild, 3i + 1 for a grandparent and 3i + 2 for a sibling. Siblings
    pair up with their next neighbours only. `usable` marks the tokens whose arc counts.
    """
    heads = torch.arange(len(kept), device=kept.device) + block.heads
    linked = usable & (block.heads != 0)
    dependents = (linked & kept).nonzero()[:, 0]
    parents = pick(heads, dependents)
    grandchildren = dependents[pick(linked & pick(kept, heads), parents)]
    between = pick(heads, grandchildren)
    grandparents = pick(heads, between)

    parents, order = parents.sort(stable=True)
    dependents = pick(dependents, order)
    same_parent = parents[1:] == parents[:-1]
    left, right = dependents[:-1][same_parent], dependents[1:][same_parent]

    # For each of the four groups of triples: the tokens that bear its label, and its kind.
    groups = [(grandchildren, 0), (between, 1), (right, 2), (left, 2)]
    return (
        pick(block.words, torch.cat([grandparents, grandchildren, left, right])),
        pick(block.words, torch.cat([grandchildren, grandparents, right, left])),
        torch.cat([3 * pick(block.labels, tokens) + kind for tokens, kind in groups]),
    )
