"""What a million triples would cost the host of a GPU, measured without one.

    python benchmarks/host_time.py [OVERRIDE ...]

Calls are counted as PyTorch dispatches them. Their time is measured on tensors so small that the
arithmetic is free, and Triton's launcher runs up to the call of the driver. Both are then scaled
by the blocks and steps of a real epoch. The driver's own time, which only a GPU has, is left out.
"""

import time
import timeit
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from settings import corpus_of, settings
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import DataLoader
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from fsldep.apps.jobs import user_errors
from fsldep.corpus.training import TrainingCorpus
from fsldep.diagnostics.gpu_check import make_quiet_trainer
from fsldep.models.datamodule import TripleDataModule, choose_block_tokens
from fsldep.models.feed.base import Batch
from fsldep.models.feed.blocks import Blocks, Packed, ResidentBlocks, ResidentCorpus, Runs
from fsldep.models.kernels.choice import choose_batch_size, make_kernel
from fsldep.models.kernels.graphs import GraphedKernel
from fsldep.runtime.config import build
from fsldep.runtime.loggers import quieten_lightning

STREAMED_BLOCK = 2**21  # tokens, in the first release
WAITS = ("nonzero", "_local_scalar_dense", "bincount", "repeat_interleave", "masked_select")


class Calls(TorchDispatchMode):
    """Launches, and the calls among them that would make the host wait for the GPU."""

    launches = waits = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        Calls.launches += not (op.is_view or "empty" in name)
        masked = name == "index" and any(i is not None and i.dtype == torch.bool for i in args[1])
        Calls.waits += masked or (name in WAITS and not (kwargs or {}).get("output_size"))
        return op(*args, **kwargs or {})


def launch(*arguments: Any, **options: Any) -> None:
    Calls.launches += 1


def cost(work: Callable[[], Any]) -> np.ndarray:
    """Launches, waits and milliseconds."""
    work()
    Calls.launches = Calls.waits = 0
    with Calls():
        work()
    counted = Calls.launches, Calls.waits
    return np.array([*counted, 1000 * np.median(timeit.repeat(work, number=1, repeat=30))])


def pretend_an_h100() -> None:
    target, run = GPUTarget("cuda", 90, 32), JITFunction.run
    stream = {"get_current_device": lambda: 0, "get_current_stream": lambda device: 0}
    driver.set_active(SimpleNamespace(get_current_target=lambda: target, **stream))
    JITFunction.run = lambda *a, **k: launch(run(*a, **k | {"warmup": True}))  # type: ignore


def lightning_step(config: Any, corpus: TrainingCorpus, steps: int = 500) -> float:
    """Milliseconds, with a kernel and a feed that do nothing."""
    model = build(config.model)
    data = TripleDataModule(corpus, model.make_feed(corpus), block_tokens=4096, loaders=0)
    batch, started = next(iter(data.loader())), []
    data.train_dataloader = lambda: DataLoader([batch] * steps, None, collate_fn=lambda each: each)

    def begin() -> None:
        model.kernel = lambda *_: torch.zeros(())
        started.append(time.perf_counter())

    model.on_train_start = begin
    make_quiet_trainer("cpu", max_epochs=1).fit(model, datamodule=data)
    return 1000 * (time.perf_counter() - started[0]) / steps


def epoch(config: Any, corpus: TrainingCorpus, backend: str, tuned: bool) -> np.ndarray:
    """The cost of a million triples, without Lightning's, and how many blocks they fill."""
    model, tokens = build(config.model), corpus.store.token_count
    data = TripleDataModule(corpus, model.make_feed(corpus))
    size = choose_block_tokens(tokens, 1, on_gpu=True)
    if tuned:
        data.triples.resident = ResidentCorpus(corpus.store, torch.device("cpu"))
        blocks: Blocks = ResidentBlocks(corpus, size, seed=0)
        length = int(corpus.store.shards[0].starts[3])
        small: Any = Runs(torch.tensor([[length], [0]]), length, 0)
    else:
        blocks = Blocks(corpus, min(size, STREAMED_BLOCK), seed=0)
        whole = blocks[0, 0]
        small = Packed(whole.tokens[: whole.starts[3]], whole.starts[:3], 0)
    batch = data.triples(blocks[0, 0])
    for_block = cost(lambda: blocks[0, 1]) * [0, 0, 1] + cost(lambda: data.triples(small))

    # As many steps as the real batch has, each of one tile with one triple.
    batch_size = model.batch_size or choose_batch_size(tokens)
    steps = -(-len(batch.starts) // (batch_size // batch.tile_size))
    ones, zeros = torch.ones(steps, dtype=torch.int32), torch.zeros(steps, dtype=torch.int32)
    tiny = Batch(zeros, zeros, zeros, ones, zeros, batch.negatives[:steps, :1] * 0, 1)
    model.dim = 2
    tables, kernel = (
        model.make_tables(corpus, data.feed),
        make_kernel(backend, threads=1, batch_size=1),
    )
    if tuned:
        kernel = GraphedKernel(kernel, 1, lambda work, device: launch)
    for_block += cost(lambda: kernel(tables, tiny, model.negatives))
    return np.append(for_block, 1) * 1e6 / len(batch.targets)


def main() -> None:
    quieten_lightning()
    pretend_an_h100()
    torch.set_num_threads(1)
    config = settings("depmatrix")
    corpus = corpus_of(config)
    overhead = lightning_step(config, corpus)
    print(f"For a million triples. A Lightning step takes {overhead:.2f} ms, which is included.")
    for backend, tuned in [("torch", False), ("triton", False), ("triton", True)]:
        launches, waits, milliseconds, blocks = epoch(config, corpus, backend, tuned)
        path = "in a graph, corpus on the GPU" if tuned else "step by step, corpus streamed"
        print(
            f"{backend}, {path}: {launches:,.0f} launches, {waits:.1f} waits, "
            f"{milliseconds + blocks * overhead:.2f} ms"
        )


if __name__ == "__main__":
    with user_errors():
        main()
