"""Make Levy and Goldberg's contexts: a word joined with the directed label that leads to it."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from filelock import FileLock
from torch import Generator, Tensor, nn

from fsldep.core.files import atomic
from fsldep.core.locations import cache_folder, cache_key
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import FsldepError
from fsldep.models.feed.arcs import make_arc_triples, make_two_arc_triples, mark_arc_labels
from fsldep.models.feed.base import Feed
from fsldep.models.feed.blocks import Block, pick, read_blocks

log = logging.getLogger(__name__)

_FOLDED_PREPOSITIONS = 50  # the commonest get a label each, and the others stay words

_ROLES = {
    "is_object": {"pobj"},  # spaCy: head -prep-> preposition -pobj-> noun
    "is_preposition": {"prep", "agent", "dative"},
    "is_case": {"case"},  # Universal Dependencies: head -obl-> noun -case-> preposition
    "is_oblique": {"obl", "nmod"},
}


class LabelledContextFeed(Feed):
    """Makes the triples (word, context, 0), where a context is a word with a directed label.

    Args:
        corpus: The corpus whose contexts are counted and numbered.
        min_count: Rarer contexts are left out.
        fold_prepositions: Whether a `PrepositionFolder` first changes the arcs.
        two_arcs: Whether words two arcs away are contexts too.
        shared: The settings of `Feed`.
    """

    context_rows: Tensor  # (words, directed labels): each context's number, or UNKNOWN

    def __init__(
        self,
        corpus: TrainingCorpus,
        *,
        min_count: int,
        fold_prepositions: bool,
        two_arcs: bool = False,
        **shared: Any,
    ) -> None:
        arcs = _ArcFinder(corpus, fold_prepositions, two_arcs)
        cells, counts = _load_or_count(
            corpus, "contexts", [fold_prepositions, two_arcs], arcs.count_contexts
        )
        frequent = counts >= min_count
        if not frequent.any():
            raise FsldepError(
                f"No context occurs {min_count} times. Lower model.context_min_count, or use more "
                "text."
            )
        rows = np.full((len(corpus.vocabulary), arcs.label_count), UNKNOWN, np.int32)
        rows.flat[cells[frequent]] = np.arange(frequent.sum())

        context_counts = counts[frequent]
        super().__init__(corpus.vocabulary, context_counts=context_counts, label_count=1, **shared)
        self.arcs = arcs
        self.register_constant("context_rows", rows)

    def triples(self, block: Block, kept: Tensor, random: Generator) -> tuple[Tensor, ...]:
        targets, words, labels = self.arcs(block, kept)
        contexts = self.context_rows[words, labels]
        known = (contexts >= 0).nonzero()[:, 0]
        order = known[torch.randperm(len(known), generator=random, device=known.device)]
        return pick(targets, order), pick(contexts, order), order.new_full((1,), len(order))


class _ArcFinder(nn.Module):
    """Finds a block's (target, linked word, directed label), for counting and for training."""

    is_arc: Tensor

    def __init__(self, corpus: TrainingCorpus, fold_prepositions: bool, two_arcs: bool) -> None:
        super().__init__()
        self.folder = PrepositionFolder(corpus) if fold_prepositions else None
        self.two_arcs = two_arcs
        labels = self.folder.labels if self.folder else corpus.store.labels
        self.register_buffer("is_arc", torch.from_numpy(mark_arc_labels(labels)), persistent=False)
        # Each label has two directions. Over two arcs it has three more kinds, numbered after.
        self.one_arc_label_count = 2 * len(labels)
        self.label_count = self.one_arc_label_count + (3 * len(labels) if two_arcs else 0)

    def forward(self, block: Block, kept: Tensor) -> tuple[Tensor, ...]:
        if self.folder:
            block = self.folder(block)
        usable = pick(self.is_arc, block.labels)
        near = make_arc_triples(block, usable, kept)
        if not self.two_arcs:
            return near
        targets, words, labels = make_two_arc_triples(block, usable, kept)
        far = (targets, words, labels + self.one_arc_label_count)
        return tuple(torch.cat(pair) for pair in zip(near, far, strict=True))

    def count_contexts(self, corpus: TrainingCorpus) -> np.ndarray:
        """Count the corpus's pairs of a word and a directed label.

        Returns:
            (2, pairs that occur): each one's flat index in (words, labels), and its count.
        """
        counts = torch.zeros(len(corpus.vocabulary) * self.label_count, dtype=torch.int64)
        for block in read_blocks(corpus):
            _, words, labels = self(block, block.words >= 0)
            cells = words.long() * self.label_count + labels
            counts.index_add_(0, cells, torch.ones_like(cells))
        cells = counts.nonzero()[:, 0]
        return torch.stack([cells, counts[cells]]).numpy()


class PrepositionFolder(nn.Module):
    """Folds prepositions into labels, as Levy and Goldberg do.

    "saw -prep-> with -pobj-> lens" becomes "saw -prep_with-> lens". `labels` lists the corpus's
    labels and then the new ones.
    """

    # These four mark the labels that `_ROLES` names.
    is_object: Tensor
    is_preposition: Tensor
    is_case: Tensor
    is_oblique: Tensor
    folded_labels: Tensor  # the new label for each word, or -1. The last entry is for UNKNOWN.

    def __init__(self, corpus: TrainingCorpus) -> None:
        super().__init__()
        labels, words = corpus.store.labels, corpus.vocabulary.words
        for role, names in _ROLES.items():
            marks = torch.tensor([label.partition(":")[0] in names for label in labels])
            self.register_buffer(role, marks, persistent=False)

        counts = torch.from_numpy(
            _load_or_count(corpus, "prepositions", None, self._count_prepositions)
        )
        common = counts.argsort(descending=True, stable=True)[:_FOLDED_PREPOSITIONS]
        common = common[counts[common] > 0]
        self.labels = labels + [f"prep_{words[word]}" for word in common.tolist()]
        folded = torch.full((len(words) + 1,), -1, dtype=torch.int32)
        folded[common] = torch.arange(len(labels), len(self.labels), dtype=torch.int32)
        self.register_buffer("folded_labels", folded, persistent=False)

    def forward(self, block: Block) -> Block:
        """Link each phrase's noun straight to its governor, and unlink its preposition."""
        prepositions, nouns, governors = self._find_phrases(block)
        folded = self.folded_labels[block.words[prepositions]]
        # Of a noun's several prepositions ("from under"), the first is folded.
        first = torch.full_like(block.heads, len(block.heads), dtype=torch.int64)
        first.scatter_reduce_(0, nouns, prepositions, "amin")
        chosen = ((folded >= 0) & (first[nouns] == prepositions)).nonzero()[:, 0]

        heads, labels = block.heads.clone(), block.labels.clone()
        heads[nouns[chosen]] = (governors - nouns)[chosen].to(heads.dtype)
        labels[nouns[chosen]] = folded[chosen]
        heads[prepositions[chosen]] = 0  # a root has no arc
        return block._replace(heads=heads, labels=labels)

    def _count_prepositions(self, corpus: TrainingCorpus) -> np.ndarray:
        """Count how often each word is the preposition of a phrase."""
        counts = torch.zeros(len(corpus.vocabulary), dtype=torch.int64)
        for block in read_blocks(corpus):
            found = block.words[self._find_phrases(block)[0]]
            counts += torch.bincount(found[found >= 0], minlength=len(counts))
        return counts.numpy()

    def _find_phrases(self, block: Block) -> tuple[Tensor, Tensor, Tensor]:
        """Find the positions of each prepositional phrase's preposition, noun and governor."""
        labels = block.labels
        heads = torch.arange(len(labels), device=labels.device) + block.heads
        head_labels = pick(labels, heads)
        is_object = pick(self.is_object, labels) & pick(self.is_preposition, head_labels)
        is_case = pick(self.is_case, labels) & pick(self.is_oblique, head_labels)
        objects, cases = is_object.nonzero()[:, 0], is_case.nonzero()[:, 0]
        prepositions = torch.cat([heads[objects], cases])
        nouns = torch.cat([objects, heads[cases]])
        return prepositions, nouns, heads[heads[torch.cat([objects, cases])]]


def _load_or_count(
    corpus: TrainingCorpus,
    name: str,
    settings: object,
    count: Callable[[TrainingCorpus], np.ndarray],
) -> np.ndarray:
    """Call `count` only once for a corpus and these settings, and keep its result with the store.

    The result must depend on nothing else. If the store is read-only, it goes into the cache.
    """
    home = corpus.store.folder if os.access(corpus.store.folder, os.W_OK) else cache_folder()
    path = home / "counts" / f"{name}-{cache_key([corpus.fingerprint, settings])}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        with suppress(FileNotFoundError, BadZipFile, EOFError, ValueError), np.load(path) as file:
            return file["counts"]
        log.info("Counting the corpus's %s, once for this vocabulary", name)
        counts = count(corpus)
        with atomic(path) as scratch, scratch.open("wb") as output:
            np.savez(output, counts=counts)
        return counts
