"""The contract that the learned methods' networks meet."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag
from torch.utils._pytree import tree_map_only

from fsldep.fewshot.learned.tokens import Tokens, nearest_tokens
from fsldep.space import VectorSpace
from fsldep.uses.contexts import Contexts


class Episodes(NamedTuple):
    """Some words to infer, each from several sets of sentences."""

    rows: Tensor  # (words,)
    tokens: Any  # what `Network.read` made of equally many sentences for each word
    forms: Any  # what `Network.forms` made of their spellings
    negatives: Tensor  # rows of other words


class Annotated(NamedTuple):
    tokens: Any
    notes: Any  # the same sentences' rows of `LearnedMethod.notes`


def annotated(tokens: Any, notes: Any, sentences: Any) -> Any:
    if notes is None:
        return tokens
    return Annotated(tokens, tree_map_only(Tensor, lambda tensor: tensor[sentences], notes))


class Network(nn.Module, ABC):
    """Its state holds what was learned. The space's frozen tables only follow it to a device."""

    vectors: Tensor
    log_counts: Tensor
    width: int  # the words of a sentence that it reads
    parse = False  # whether it reads the tree
    mixed_precision = False  # whether a CPU that is fast at bfloat16 may use that to fit it

    def __init__(self, space: VectorSpace) -> None:
        super().__init__()
        self.dim, self.labels = space.vectors.shape[1], space.labels
        self.frozen("vectors", space.vectors)
        self.frozen("log_counts", np.log(space.vocabulary.counts, dtype=np.float32))

    def frozen(self, name: str, array: np.ndarray) -> None:
        self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def calibrate(self, rows: Tensor, words: Sequence[str]) -> None:
        """Before fitting, take any statistics that are needed from the fitting targets."""

    def forms(self, words: Sequence[str], reserved: np.ndarray | None = None) -> Any:
        """Spellings as tensors, for `decode`. Rows marked in `reserved` must not be used."""
        return ()

    def read(self, contexts: Contexts) -> Any:
        """Sentences as tensors, for `encode`. A network that wants the text takes
        `contexts.texts()`. Loader processes run this and `forms`, so neither may use a weight."""
        return nearest_tokens(contexts, self.labels, self.width, parse=self.parse)

    @abstractmethod
    def encode(self, tokens: Tokens) -> Tensor:
        """(sentences, features). The last is 1 for a sentence with something to go on, else 0."""

    @abstractmethod
    def decode(self, sums: Tensor, forms: Any) -> Tensor:
        """(words, episodes, features) -> (words, episodes, dim); zero with nothing to go on."""

    def losses(self, inferred: Tensor, episodes: Episodes) -> Tensor:
        """(words, episodes)"""
        return (inferred - self.vectors[episodes.rows, None]).square().sum(-1)


def moved_to(device: str, tensors: Any) -> Any:
    return tree_map_only(Tensor, lambda tensor: tensor.to(device), tensors)


def lookup(table: Tensor, ids: Tensor) -> Tensor:
    """table[ids], several times faster on the CPU, and with a deterministic gradient there."""
    return table.index_select(0, ids.flatten()).unflatten(0, ids.shape)


def weighted_sums(table: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    """weights @ table[ids], without that copy: (n, width), (n, sums, width) -> (n, sums, dim)."""
    bags = ids[:, None].expand_as(weights).flatten(0, 1)
    sums = embedding_bag(bags, table, mode="sum", per_sample_weights=weights.flatten(0, 1))
    return sums.unflatten(0, weights.shape[:2])


def with_blank(table: Tensor) -> Tensor:
    """Zeros as row 0, which is where `Tokens.words` sends words that have no vector."""
    return torch.cat([table.new_zeros(1, *table.shape[1:]), table])
