"""What fsldep is timed against: gensim's Skip-Gram, and the Dependency Matrix in plain autograd."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from gensim.models import Word2Vec
from lightning import LightningModule
from omegaconf import DictConfig
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from fsldep.corpus.training import TrainingCorpus
from fsldep.models.datamodule import TripleDataModule
from fsldep.models.feed.blocks import read_blocks


def write_text(corpus: TrainingCorpus, path: Path) -> None:
    """Write the tokens that our models train on, with a line for each sentence."""
    words = np.array(corpus.vocabulary.words, dtype=object)
    with path.open("w", encoding="utf-8") as file:
        for block in read_blocks(corpus):
            for rows in np.split(block.words.numpy(), np.flatnonzero(block.first)[1:]):
                print(*words[rows[rows >= 0]], file=file)


def read_vectors(peer: Word2Vec, words: Iterable[str]) -> np.ndarray:
    """Look words up in a gensim model. One for which it has no vector gets zeros."""
    zeros = np.zeros(peer.vector_size, np.float32)
    return np.array([peer.wv[word] if word in peer.wv else zeros for word in words])  # noqa: SIM401


def gensim_epoch(
    corpus: TrainingCorpus, model: DictConfig, threads: int
) -> tuple[float, np.ndarray]:
    """Seconds for an epoch over the same tokens, and the vectors. Only `train` is timed."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "corpus.txt"
        write_text(corpus, path)
        peer = Word2Vec(
            sg=1,
            vector_size=model.dim,
            window=model.window,
            negative=model.negatives,
            sample=model.subsample,
            min_count=1,
            workers=threads,
        )
        peer.build_vocab(corpus_file=str(path))
        start = time.perf_counter()
        peer.train(corpus_file=str(path), total_words=peer.corpus_total_words, epochs=1)
        seconds = time.perf_counter() - start
    return seconds, read_vectors(peer, corpus.vocabulary.words)


class PlainDependencyMatrix(LightningModule):
    """Eq. 1 and 9 as one would first write them: a matrix and fresh negatives for each triple."""

    def __init__(self, words: int, labels: int, dim: int) -> None:
        super().__init__()
        self.vectors = nn.Embedding(words, dim, sparse=True)
        self.matrices = nn.Embedding.from_pretrained(
            torch.eye(dim).flatten().repeat(labels, 1), freeze=False
        )
        nn.init.normal_(self.vectors.weight, std=0.01)

    def training_step(self, batch: tuple[Tensor, ...], index: int) -> Tensor:
        targets, contexts, labels, negatives = batch
        dim = self.vectors.embedding_dim
        queries = self.vectors(targets)[:, None] @ self.matrices(labels).view(-1, dim, dim)
        scores = (queries @ self.vectors(torch.column_stack([contexts, negatives])).mT)[:, 0]
        return -(logsigmoid(scores[:, 0]) + logsigmoid(-scores[:, 1:]).sum(1)).mean()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adagrad(self.parameters(), lr=0.025)


def plain_batches(
    data: TripleDataModule, size: int, negatives: int
) -> Iterator[tuple[Tensor, ...]]:
    """The first block's triples, shuffled, in whole batches."""
    targets, contexts, labels, noise = next(iter(data.loader())).flat()
    noise = noise.flatten()
    for chosen in torch.randperm(len(labels)).split(size)[:-1]:
        drawn = noise[torch.randint(len(noise), (size, negatives))]
        yield targets[chosen], contexts[chosen], labels[chosen], drawn
