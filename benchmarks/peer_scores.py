"""Train gensim's Skip-Gram and fastText on the text of experiment=table, and score them.

    python benchmarks/peer_scores.py OUT [OVERRIDE ...]

Each becomes a run in OUT, so that `fsldep report` can test it against ours. The overrides choose
another corpus, as in `data=sample`.
"""

import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from gensim.models import FastText, Word2Vec
from peers import read_vectors, write_text

import fsldep
from fsldep.apps.jobs import user_errors
from fsldep.corpus.training import TrainingCorpus
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.space import VectorSpace

# The defaults of the word2vec and fastText programs for Skip-Gram, with our threshold in Eq. 3.
SHARED = {"sg": 1, "vector_size": 100, "window": 5, "negative": 5, "epochs": 5, "sample": 1e-4}
RATES = {Word2Vec: 0.025, FastText: 0.05}


class CharacterNgrams(FewShotMethod):
    """fastText's vector for an unseen word, which is the mean of those of its character n-grams."""

    name = "ngrams"
    spelling = True

    def __init__(self, model: FastText) -> None:
        self.model = model

    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        return np.zeros((len(contexts), 1), np.float32)  # as it reads no sentence

    def decode(self, sums: np.ndarray, words: Sequence[str] = ()) -> np.ndarray:
        return read_vectors(self.model, words)


def train_peer(kind: type[Word2Vec], text: Path) -> Word2Vec:
    start = time.perf_counter()
    model = kind(
        corpus_file=str(text), alpha=RATES[kind], min_count=1, workers=os.cpu_count(), **SHARED
    )
    print(f"{kind.__name__} trained in {time.perf_counter() - start:.0f} s", flush=True)
    return model


def make_space(name: str, model: Word2Vec, corpus: TrainingCorpus) -> VectorSpace:
    store = corpus.store
    return VectorSpace(
        vocabulary=corpus.vocabulary,
        vectors=read_vectors(model, corpus.vocabulary.words),
        heldout=corpus.heldout,
        labels=store.labels,
        model=name,
        parser=store.parser,
        language=store.language,
        corpus=store.fingerprint,
    )


def main(out: Path, overrides: list[str]) -> None:
    corpus = fsldep.prepare(overrides=["experiment=table", *overrides])
    with tempfile.TemporaryDirectory() as scratch:
        text = Path(scratch) / "corpus.txt"
        write_text(corpus, text)
        skipgram, fasttext = train_peer(Word2Vec, text), train_peer(FastText, text)

    space = make_space("gensim", skipgram, corpus)
    fsldep.evaluate(space, fewshot="additive", out=out / "gensim")
    # CRW's rare words are the only targets that fastText has not seen.
    fsldep.evaluate(
        make_space("fasttext", fasttext, corpus),
        fewshot=CharacterNgrams(fasttext),
        out=out / "fasttext",
        overrides=["benchmark=[crw,similarity]"],
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with user_errors():
        main(Path(sys.argv[1]), sys.argv[2:])
