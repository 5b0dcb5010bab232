"""Triples from dependency arcs."""

from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from fsldep.corpus.training import TrainingCorpus
from fsldep.feed.base import Feed
from fsldep.feed.indexing import pick
from fsldep.sentence import PUNCTUATION_LABEL
from fsldep.triples import Block


def is_arc_label(labels: list[str]) -> np.ndarray:
    return np.array([label.partition(":")[0] != PUNCTUATION_LABEL for label in labels])


def arc_triples(block: Block, usable: Tensor, kept: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Two triples for each arc between kept tokens, labelled as in `directed_labels`.

    `usable` marks the tokens whose arc to their head counts.
    """
    heads = torch.arange(len(kept), device=kept.device) + block.heads
    dependents = (usable & kept & pick(kept, heads) & (block.heads != 0)).nonzero()[:, 0]
    above, below = pick(block.words, pick(heads, dependents)), pick(block.words, dependents)
    labels = 2 * pick(block.labels, dependents)
    return torch.cat([above, below]), torch.cat([below, above]), torch.cat([labels, labels + 1])


class ArcFeed(Feed):
    """(word, word, directed label). Root and punctuation arcs are left out."""

    is_arc: Tensor

    def __init__(self, corpus: TrainingCorpus, **shared: Any) -> None:
        vocabulary, labels = corpus.vocabulary, corpus.store.labels
        super().__init__(
            vocabulary, context_counts=vocabulary.counts, label_count=2 * len(labels), **shared
        )
        self.constant("is_arc", is_arc_label(labels))

    def triples(self, block: Block, kept: Tensor, random: Generator) -> tuple[Tensor, ...]:
        usable = pick(self.is_arc, block.labels)
        targets, contexts, labels = arc_triples(block, usable, kept)
        order = labels.short().argsort(stable=True)
        counts = torch.bincount(labels, minlength=self.label_count)
        return pick(targets, order), pick(contexts, order), counts
