"""Time an epoch of each model through the whole Lightning loop, beside its peers.

    python benchmarks/cpu_speed.py [OVERRIDE ...]

The corpus is wiki38m unless an override says otherwise. Run it on an idle machine.
"""

import platform
import sys
import time
from typing import Any

import torch
from hydra import compose, initialize_config_module
from lightning import LightningModule, Trainer
from omegaconf import DictConfig
from peers import PlainDependencyMatrix, gensim_epoch, plain_batches

from fsldep.apps.config import build
from fsldep.apps.run import quieten_lightning, user_errors
from fsldep.apps.train import load_corpus
from fsldep.corpus.download import fetch
from fsldep.corpus.training import TrainingCorpus
from fsldep.datamodule import TripleDataModule
from fsldep.evaluation.similarity import Similarity
from fsldep.models import BackgroundModel

PLAIN_BATCH = 1024


def settings(model: str) -> DictConfig:
    with initialize_config_module("fsldep.conf", version_base="1.3"):
        return compose("train", [f"model={model}", "data=wiki38m", *sys.argv[1:]])


def timed_fit(model: LightningModule, data: Any, max_steps: int = -1) -> float:
    trainer = Trainer(
        accelerator="cpu",
        max_epochs=1,
        max_steps=max_steps,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    start = time.perf_counter()
    trainer.fit(model, data)
    return time.perf_counter() - start


def epoch(name: str, corpus: TrainingCorpus) -> tuple[BackgroundModel, float, float]:
    """The trained model, seconds and triples a second. Reading and building triples count."""
    config = settings(name)
    model = build(config.model)
    feed = model.make_feed(corpus)
    data = TripleDataModule(corpus, feed, block_tokens=config.data.block_tokens, loaders=0, seed=0)
    timed_fit(build(config.model), data, max_steps=1)  # Numba compiles once for each install
    seconds = timed_fit(model, data)
    rate = model.epoch_triples / seconds
    print(f"{name}: {seconds:.1f} s an epoch, {rate:,.0f} triples/s", flush=True)
    return model, seconds, rate


def main() -> None:
    quieten_lightning()
    torch.manual_seed(0)
    config, threads = settings("skipgram"), torch.get_num_threads()
    corpus = load_corpus(config)
    men = Similarity(fetch("similarity"), corpus.vocabulary, name="men")
    print(f"{platform.machine()}, {threads} threads, {corpus.store.token_count:,} tokens")

    model, _, rate = epoch("depmatrix", corpus)
    plain = PlainDependencyMatrix(len(corpus.vocabulary), model.data.feed.label_count, model.dim)
    batches = list(plain_batches(model.data, PLAIN_BATCH, model.negatives))
    timed_fit(plain, iter(batches), max_steps=3)
    plain_rate = len(batches) * PLAIN_BATCH / timed_fit(plain, iter(batches))
    print(
        f"  plain autograd: {plain_rate:,.0f} triples/s; we are {rate / plain_rate:.0f} times as fast"
    )

    epoch("depskipgram", corpus)

    model, seconds, _ = epoch("skipgram", corpus)
    peer_seconds, peer_vectors = gensim_epoch(corpus, config.model, threads)
    ours, theirs = (men.score(each)[men.name] for each in (model.space().vectors, peer_vectors))
    print(f"  gensim: {peer_seconds:.1f} s; we are {peer_seconds / seconds:.1f} times as fast")
    print(f"  MEN after that epoch: ours {ours:.3f}, gensim's {theirs:.3f}")


if __name__ == "__main__":
    with user_errors():
        main()
