"""What a network sees of a sentence: the words nearest its target, and how they relate to it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsldep.core.vocabulary import UNKNOWN
from fsldep.uses.contexts import NO_SLOT, Contexts

REACH = 12  # greater distances, in words or in arcs, look alike
NO_ARC = 0
PATH_ARCS = 3  # the size of `Tokens.arcs` for each word
LINKS = 3  # the size of `Tokens.links` for each word
_MAX_SLOTS = 2  # further occurrences of the target get only the places that no other word takes
_WORDS_PER_ARC = 4  # in choosing the nearest words, one arc counts as far as this many words


class Tokens(NamedTuple):
    """Sentences padded to one width, with the target first. Punctuation and capitals are gone."""

    rows: Tensor  # (distinct words,) in the vocabulary
    words: Tensor  # (sentences, width) 1 + an index into `rows`; 0 for any word with no vector
    real: Tensor  # false for padding
    offsets: Tensor  # from the target in the text, up to ±REACH; REACH + 1 if there is no slot
    depths: Tensor  # arcs from the target, up to REACH; REACH + 1 if there is no path
    arcs: Tensor  # (sentences, width, PATH_ARCS) the first, the second and the last on that path
    # The places of the next word toward the target in the text and in the tree, and of the first
    # word on the path.
    links: Tensor  # (sentences, width, LINKS)

    @property
    def known(self) -> Tensor:
        return self.words > 0


def count_arc_ids(labels: list[str]) -> int:
    """Count the values in `Tokens.arcs`: each label in both directions, and NO_ARC."""
    return 2 * len(labels) + 1


def take_nearest_tokens(
    contexts: Contexts, labels: list[str], width: int, *, parse: bool
) -> Tokens:
    """Describe the `width` words of each sentence that are nearest to its target.

    Any label that is not in `labels` becomes NO_ARC. Without `parse`, nothing depends on the trees.
    """
    everywhere = np.arange(len(contexts.words))
    distances = contexts.text_distance
    depths = contexts.tree_distance if parse else np.where(distances == 0, 0, NO_SLOT)
    offsets, beside = _find_text_steps(contexts)
    toward = contexts.toward if parse else everywhere
    first, second = _find_path_starts(toward, depths)

    remoteness = np.where(depths > 0, np.minimum(distances, _WORDS_PER_ARC * depths), distances)
    slots = np.flatnonzero(distances == 0)
    owners = contexts.sentence[slots]
    surplus_slots = slots[_MAX_SLOTS:][owners[_MAX_SLOTS:] == owners[:-_MAX_SLOTS]]
    remoteness[surplus_slots] = np.iinfo(np.int32).max
    kept, cells = _choose_nearest(contexts, remoteness, width)
    place = np.zeros(len(everywhere), np.int64)  # a link to a word that is left out finds place 0
    place[kept] = cells % width

    def pad(values: np.ndarray) -> Tensor:
        grid = np.zeros((len(contexts) * width, *values.shape[1:]), values.dtype)
        grid[cells] = values
        return torch.from_numpy(grid).unflatten(0, (-1, width))

    # The contexts have their own list of labels, which is translated to the network's here.
    ids = [labels.index(label) if label in labels else -1 for label in contexts.labels]
    arc_ids = np.array([1 + 2 * i + way if i >= 0 else NO_ARC for i in ids for way in (0, 1)], int)
    arc_of = np.append(np.where(depths >= 0, arc_ids[contexts.arc], NO_ARC) * parse, NO_ARC)
    rows, words = np.unique(np.append(contexts.words[kept], UNKNOWN), return_inverse=True)
    links = [beside[kept], toward[kept], np.where(first < 0, everywhere, first)[kept]]
    return Tokens(
        rows=torch.from_numpy(rows[1:].astype(np.int64)),
        words=pad(words[:-1]),
        real=pad(np.ones(len(kept), bool)),
        offsets=pad(offsets[kept]),
        depths=pad(np.where(depths < 0, REACH + 1, depths.clip(max=REACH))[kept].astype(int)),
        arcs=pad(arc_of[np.stack([first[kept], second[kept], kept], 1)]),
        links=pad(place[np.stack(links, 1)]),
    )


def _choose_nearest(
    contexts: Contexts, remoteness: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the tokens to keep, and give their cells in a flat grid of sentences by places."""
    tokens = np.flatnonzero(contexts.counted)
    sentences = contexts.sentence[tokens].astype(np.int64)
    order = np.argsort((sentences << 32) + remoteness[tokens], kind="stable")
    tokens = tokens[order]  # by sentence, and within that the nearest first
    lengths = np.bincount(sentences, minlength=len(contexts))
    places = np.arange(len(tokens)) - (np.cumsum(lengths) - lengths)[sentences]
    near = places < width
    return tokens[near], (sentences * width + places)[near]


def _find_text_steps(contexts: Contexts) -> tuple[np.ndarray, np.ndarray]:
    """Find each word's signed offset from the target, and its neighbour on the target's side."""
    words = np.flatnonzero(contexts.counted)
    before, after = np.roll(words, 1), np.roll(words, -1)
    sentence, distances = contexts.sentence, contexts.text_distance
    own = distances[words]
    # A word follows its nearest slot if the word before it is one step nearer to that.
    follows = (sentence[before] == sentence[words]) & (distances[before] == own - 1)
    follows &= before < words
    offsets = np.zeros(len(distances), np.int64)
    beside = np.arange(len(distances))
    signed = np.where(follows, own, -own).clip(-REACH, REACH)
    offsets[words] = np.where(own == NO_SLOT, REACH + 1, signed)
    beside[words] = np.where(own > 0, np.where(follows, before, after), words)
    return offsets, beside


def _find_path_starts(toward: np.ndarray, depths: np.ndarray) -> list[np.ndarray]:
    """Find the first and the second token on the path from the target to each token, or -1."""
    starts = []
    for depth in (1, 2):
        at = np.where(depths > depth, toward, np.arange(len(toward)))
        # Each round doubles the distance that a token has gone toward the target.
        while not np.array_equal(further := at[at], at):
            at = further
        starts.append(np.where(depths >= depth, at, -1))
    return starts
