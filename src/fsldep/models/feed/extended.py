"""Make the Dependency Matrix model's triples: arcs, and further links with labels of their own."""

from typing import Any

import torch
from torch import Generator, Tensor

from fsldep.corpus.training import TrainingCorpus
from fsldep.models.feed.arcs import ArcFeed, make_arc_triples
from fsldep.models.feed.blocks import Block, pick
from fsldep.models.feed.labelled import PrepositionFolder
from fsldep.models.feed.windows import make_window_triples

_WINDOW_SHARE = 0.5  # of a window's pairs that are used, as they would outnumber the arcs fourfold


class ExtendedArcFeed(ArcFeed):
    """Makes the triples of `ArcFeed`, and two further kinds whose labels are numbered after those.

    Args:
        corpus: The corpus whose labels are used.
        fold_prepositions: Whether "saw -prep-> with -pobj-> lens" also gives the arc
            "saw -prep_with-> lens".
        window: How far apart the words may be that are linked under one last label, whatever
            their parse. None links none.
        shared: The settings of `Feed`.
    """

    def __init__(
        self, corpus: TrainingCorpus, *, fold_prepositions: bool, window: int | None, **shared: Any
    ) -> None:
        super().__init__(corpus, **shared)
        self.folder = PrepositionFolder(corpus) if fold_prepositions else None
        self.window = window
        labels = self.folder.labels if self.folder else corpus.store.labels
        self.label_count = 2 * len(labels) + bool(window)

    def find_arcs(self, block: Block, kept: Tensor) -> tuple[Tensor, ...]:
        arcs = super().find_arcs(block, kept)
        if not self.folder:
            return arcs
        folded = self.folder(block)
        phrases = make_arc_triples(folded, folded.labels != block.labels, kept)
        return tuple(torch.cat(pair) for pair in zip(arcs, phrases, strict=True))

    def triples(self, block: Block, kept: Tensor, random: Generator) -> tuple[Tensor, ...]:
        targets, contexts, counts = super().triples(block, kept, random)
        if not self.window:
            return targets, contexts, counts
        words, neighbours, _ = make_window_triples(block, kept, self.window, random)
        draws = torch.rand(len(words), generator=random, device=words.device)
        used = (draws < _WINDOW_SHARE).nonzero()[:, 0]
        counts[-1:].fill_(len(used))
        targets = torch.cat([targets, pick(words, used)])
        return targets, torch.cat([contexts, pick(neighbours, used)]), counts
