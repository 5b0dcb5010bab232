"""Read a corpus as blocks of tokens."""

from collections.abc import Iterator

import numpy as np
import torch

from fsldep.corpus.training import TrainingCorpus
from fsldep.triples import Block


def read_block(corpus: TrainingCorpus, passages: np.ndarray, seed: int) -> Block:
    tokens, first = corpus.read(passages)
    return Block(
        words=torch.from_numpy(tokens["word"].copy()),
        heads=torch.from_numpy(tokens["head"].copy()),
        labels=torch.from_numpy(tokens["label"].astype(np.int32)),
        first=torch.from_numpy(first),
        seed=seed,
    )


def blocks_in_order(corpus: TrainingCorpus) -> Iterator[Block]:
    """One pass over the corpus, for counting."""
    for passage in corpus.passages(500_000):
        yield read_block(corpus, passage[None], seed=0)
