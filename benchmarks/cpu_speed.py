"""Time an epoch of each model through the whole Lightning loop, beside its peers.

    python benchmarks/cpu_speed.py [OVERRIDE ...]

The corpus is wiki38m unless an override says otherwise. Run it on an idle machine.
"""

import operator
import platform
import statistics
import time
import timeit
from functools import partial
from typing import Any

import torch
from lightning import LightningModule
from peers import PlainDependencyMatrix, gensim_epoch, plain_batches
from settings import corpus_of, settings, similarities

from fsldep.apps.jobs import user_errors
from fsldep.corpus.training import TrainingCorpus
from fsldep.diagnostics.gpu_check import make_quiet_trainer
from fsldep.models import KernelModel
from fsldep.models.datamodule import TripleDataModule
from fsldep.runtime.config import build
from fsldep.runtime.loggers import quieten_lightning

PLAIN_BATCH = 1024
ROUNDS = 5


def timed_fit(model: LightningModule, data: Any, max_steps: int = -1) -> float:
    trainer = make_quiet_trainer("cpu", max_epochs=1, max_steps=max_steps)
    start = time.perf_counter()
    trainer.fit(model, data)
    return time.perf_counter() - start


def epoch(name: str, corpus: TrainingCorpus) -> tuple[KernelModel, float, float]:
    """The trained model, seconds and triples a second. Reading and building triples count."""
    config = settings(name)
    model = build(config.model)
    feed = model.make_feed(corpus)
    stream = {"block_tokens": config.data.block_tokens, "loaders": config.data.loaders}
    data = TripleDataModule(corpus, feed, **stream, seed=0)
    timed_fit(build(config.model), data, max_steps=1)  # Numba compiles once for each install
    seconds = timed_fit(model, data)
    rate = model.meter.epoch_triples / seconds
    print(f"{name}: {seconds:.1f} s an epoch, {rate:,.0f} triples/s", flush=True)
    return model, seconds, rate


def matmul_rate(side: int = 2048, repeats: int = 30) -> float:
    """Float32 operations a second on all cores: NumPy's or PyTorch's, whichever is faster."""
    seconds = []
    for matrix in (torch.rand(side, side).numpy(), torch.rand(side, side)):
        timings = timeit.repeat(partial(operator.matmul, matrix, matrix), number=1, repeat=repeats)
        seconds.append(statistics.median(timings))
    return 2 * side**3 / min(seconds)


def main() -> None:
    quieten_lightning()
    torch.manual_seed(0)
    config, threads = settings("skipgram"), torch.get_num_threads()
    corpus = corpus_of(config)
    print(f"{platform.machine()}, {threads} threads, {corpus.store.token_count:,} tokens")

    # The two take turns, since a shared machine's speed drifts.
    peaks, rates = [], []
    for _ in range(ROUNDS):
        peaks.append(matmul_rate())
        model, _, rate = epoch("depmatrix_arcs", corpus)
        rates.append(rate)
    peak, rate = statistics.median(peaks), statistics.median(rates)
    useful = rate * 6 * model.dim * (model.dim + model.feed_settings["shared_negatives"])
    print(f"  median {rate:,.0f} triples/s, which is {useful / 1e9:.0f} GFLOP/s")
    print(f"  a large matrix product: {peak / 1e9:.0f} GFLOP/s; we reach {useful / peak:.0%}")
    plain = PlainDependencyMatrix(len(corpus.vocabulary), model.data.feed.label_count, model.dim)
    batches = list(plain_batches(model.data, PLAIN_BATCH, model.negatives))
    timed_fit(plain, iter(batches), max_steps=3)
    slow = len(batches) * PLAIN_BATCH / timed_fit(plain, iter(batches))
    print(f"  plain autograd: {slow:,.0f} triples/s; we are {rate / slow:.0f} times as fast")

    epoch("depmatrix", corpus)
    epoch("depskipgram", corpus)

    model, seconds, _ = epoch("skipgram", corpus)
    peer_seconds, peer_vectors = gensim_epoch(corpus, config.model, threads)
    ours, theirs = (
        similarities(corpus, each)["men"] for each in (model.space().vectors, peer_vectors)
    )
    print(f"  gensim: {peer_seconds:.1f} s; we are {peer_seconds / seconds:.1f} times as fast")
    print(f"  MEN after that epoch: ours {ours:.3f}, gensim's {theirs:.3f}")


if __name__ == "__main__":
    with user_errors():
        main()
