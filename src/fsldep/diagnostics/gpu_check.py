"""Check every GPU path against the CPU's, time it, and write what is found as JSON.

It needs neither spaCy nor Hydra, so that it runs on a bare node.
"""

import json
import os
import tempfile
import time
import traceback
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fsldep.core.cuda import advise_install, list_cards
from fsldep.core.sentence import Sentences
from fsldep.corpus.store import Store
from fsldep.corpus.training import TrainingCorpus
from fsldep.diagnostics.quiet import quiet_trainer
from fsldep.diagnostics.synthetic import purity, synthetic_store
from fsldep.errors import FsldepError
from fsldep.evaluation.statistics import gold_ranks
from fsldep.fewshot import Additive, Contexts, MatrixAdditive
from fsldep.models import DependencyMatrix, DependencySkipGram, KernelModel, SkipGram
from fsldep.models.datamodule import TripleDataModule
from fsldep.models.kernels import Tables, make_kernel
from fsldep.models.kernels.graphs import STEPS, GraphedKernel
from fsldep.models.kernels.trial import update_error
from fsldep.models.loader import Blocks
from fsldep.models.triples import Batch
from fsldep.parsing.neural.training import new_model
from fsldep.parsing.neural.treebank import Treebank

MODELS: dict[str, Any] = {m.name: m for m in (SkipGram, DependencySkipGram, DependencyMatrix)}
CASES: list[tuple[str, dict[str, Any]]] = [
    ("depmatrix", {}),
    ("skipgram", {}),
    ("depskipgram", {"dim": 300}),
    ("depmatrix", {"dim": 300, "tied": False, "adagrad": "elementwise"}),
    ("depmatrix", {"dim": 512}),
    ("depmatrix", {"relation": "diagonal"}),
    ("depmatrix", {"relation": "block_diagonal"}),
]
TOLERANCES = {"ieee": 1e-3, "tf32": 2e-2}  # on the error of an update, relative to its size
SHAPES = [(64, 64, 8), (64, 64, 4), (64, 128, 8), (128, 64, 8), (32, 64, 4)]  # rows, width, warps
BATCH = 32768


class Check:
    def __init__(self, corpus: TrainingCorpus, device: str, batch_size: int) -> None:
        self.corpus, self.device, self.batch_size = corpus, device, batch_size
        tiny = {"subsample": None, "context_min_count": 1}
        self.overrides = {"depskipgram": tiny} if device == "cpu" else {}

    def make(self, name: str, **changes: Any) -> tuple[KernelModel, TripleDataModule]:
        torch.manual_seed(0)
        model = MODELS[name](**self.overrides.get(name, {}) | changes)
        feed = model.make_feed(self.corpus)
        return model, TripleDataModule(self.corpus, feed, block_tokens=None, loaders=None, seed=0)

    def state(self, name: str, steps: int, **changes: Any) -> tuple[Tables, Batch]:
        """Tables away from their start, and real tiles for at most so many Adagrad steps."""
        model, data = self.make(name, **changes)
        tables = model.make_tables(self.corpus, data.feed).to(self.device)
        for table in tables.distinct():
            table.weight.data += 0.1 * torch.randn_like(table.weight)
            table.accumulator.add_(1)
        batch = data.triples(Blocks(self.corpus, 2**21, seed=0)[0, 0])
        count = steps * max(1, self.batch_size // batch.tile_size)
        tensors = [*batch[:2], *(each[:count] for each in batch[2:-1])]
        return tables, Batch._make([*(each.to(self.device) for each in tensors), batch.tile_size])

    def kernel(self, backend: str) -> Any:
        return make_kernel(backend, threads=1, batch_size=self.batch_size)

    def against_autograd(
        self, name: str, changes: dict[str, Any], precision: str
    ) -> dict[str, Any]:
        tables, batch = self.state(name, 2, **changes)
        ours = replace(self.kernel("triton"), precision=precision)
        error = update_error(ours, self.kernel("torch"), tables, batch)
        case = {"model": name, **changes, "precision": precision}
        return case | {"error": error, "passed": error < TOLERANCES[precision]}

    def graph_against_launches(self, backend: str) -> dict[str, Any]:
        tables, batch = self.state("depmatrix", STEPS + 3)
        graphed = GraphedKernel(self.kernel(backend), self.batch_size)
        error = update_error(graphed, self.kernel(backend), tables, batch, batch)
        return {"graph_of": backend, "error": error, "passed": error < TOLERANCES["tf32"]}

    def run(self, name: str, backend: str, epochs: int) -> dict[str, Any]:
        """Through Lightning. The speed is the last epoch's, so it leaves out compiling."""
        model, data = self.make(name, backend=backend)
        accelerator = "cpu" if backend == "numba" else self.device
        quiet_trainer(accelerator, max_epochs=epochs).fit(model, datamodule=data)
        result = {key.removeprefix("train/"): value for key, value in model.meter.latest.items()}
        if self.corpus.store.fingerprint == "synthetic":
            result["purity"] = purity(model.space())
        if (name, backend) == ("depmatrix", "numba"):
            self.space = model.space()
        return result

    def few_shot(self) -> dict[str, Any]:
        """Infer and rank 2,000 words on the device and on the CPU."""
        text = first_sentences(self.corpus, 2000)
        targets = [sentence.words[0] for sentence in text]
        contexts = Contexts.build(text, targets, self.space.vocabulary)
        gold = contexts.targets.clip(0)
        report: dict[str, Any] = {}
        for kind in (Additive, MatrixAdditive):
            ranks = []
            for device in ("cpu", self.device):
                method, start = kind().to(device), time.perf_counter()
                vectors = method.decode(method.encode(self.space, contexts))
                ranks.append(gold_ranks(vectors, gold, self.space.vectors, device))
                report[f"{kind.name}_{device}_seconds"] = time.perf_counter() - start
            report[f"{kind.name}_same_ranks"] = float(np.isclose(ranks[0], ranks[1], 0.01).mean())
        same = [share > 0.99 for key, share in report.items() if key.endswith("ranks")]
        return report | {"passed": all(same)}

    def kernel_speeds(self) -> dict[str, Any]:
        """The step alone, against the time to read and write each triple's rows once."""
        tables, batch = self.state("depmatrix", 1000)
        triples, (tiles, shared) = int(batch.sizes.sum()), batch.negatives.shape

        def rate(kernel: Any) -> Any:
            return attempt(lambda: triples / seconds(lambda: kernel(tables, batch, 15)))

        triton = {
            f"rows={r} width={w} warps={n}": rate(
                replace(self.kernel("triton"), rows=r, width=w, warps=n)
            )
            for r, w, n in SHAPES
        }
        source = torch.empty(2**28, device=self.device)
        copied = torch.empty_like(source)
        bandwidth = 2 * source.nbytes / seconds(lambda: copied.copy_(source))
        moved = 2 * tables.targets.weight[0].nbytes * (2 * triples + tiles * shared)
        return {
            "triton": triton,
            "torch": rate(self.kernel("torch")),
            **{
                f"{name}_graph": rate(GraphedKernel(self.kernel(name), self.batch_size))
                for name in ("triton", "torch")
            },
            "bandwidth_floor": triples * bandwidth / moved,
            "bytes_per_second": bandwidth,
        }

    def never_waits(self) -> bool:
        tables, batch = self.state("depmatrix", 2)
        kernel = GraphedKernel(self.kernel("triton"), self.batch_size)
        kernel(tables, batch, 15)
        torch.cuda.set_sync_debug_mode("error")
        try:
            kernel(tables, batch, 15)
        except RuntimeError:
            return False
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return True


def first_sentences(corpus: TrainingCorpus, count: int) -> Sentences:
    shard = corpus.store.shards[0]
    starts = shard.starts[: count + 1]
    return Sentences(shard.tokens[: starts[-1]], starts, shard.words, shard.labels)


def parser_decoding(corpus: TrainingCorpus) -> dict[str, Any]:
    """An untrained parser's batched decoding on the GPU, beside its compiled one on the CPU."""
    text = first_sentences(corpus, 20_000)
    tags = [(label, "_") for label in text.labels]
    sizes: dict[str, Any] = {"tagger": {"hidden": 200, "window": 2, "combine": "concatenate"}}
    sizes |= {"dim": 50, "parser": {"hidden": 200}}
    model = new_model(Treebank(text, text.tokens["label"], tags), "xx", sizes, None)
    report, heads = {}, []
    for device in ("cpu", "cuda"):
        work = partial(model.to(device).analyse, text.tokens["word"], text.words, text.starts)
        report[f"{device}_tokens_per_second"] = len(text.tokens) / seconds(work, repeats=1)
        heads.append(work().sentences.heads)
    return report | {"same_heads": float((heads[0] == heads[1]).mean())}


def attempt(work: Any, *arguments: Any) -> Any:
    """The result, or the failure as data: time on a GPU is scarce, so the other checks go on."""
    try:
        return work(*arguments)
    except Exception:
        return {"failure": traceback.format_exc()}


def seconds(work: Any, repeats: int = 20) -> float:
    work()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def check_all(check: Check, out: Path, interpret: bool) -> bool:
    report: dict[str, Any] = {"torch": torch.__version__, "tokens": check.corpus.store.token_count}
    started = time.perf_counter()

    def record(key: str, value: Any) -> Any:
        """Write as we go, so that a crash or a time limit loses nothing."""
        report.update({key: value, "seconds": time.perf_counter() - started})
        out.write_text(json.dumps(report, indent=1) + "\n")
        print(key, json.dumps(value), flush=True)
        return value

    record("device", "Triton's interpreter" if interpret else torch.cuda.get_device_name())
    record("cards", [card._asdict() for card in list_cards()])
    epochs = 1 if interpret else 3
    plans = [("depmatrix", backend) for backend in ("torch", "numba", "triton")]
    plans += [] if interpret else [("skipgram", "triton"), ("depskipgram", "triton")]
    runs = [record("_".join(plan), attempt(check.run, *plan, epochs)) for plan in plans]
    passed = all("failure" not in run for run in runs)
    if passed and not interpret:
        plain, cpu, ours = runs[:3]
        record("speedup_over_torch", ours["triples_per_second"] / plain["triples_per_second"])
        as_pure = ours.get("purity", 1) > cpu.get("purity", 0) - 0.02
        passed = record("same_quality", as_pure and ours["loss"] < 1.05 * cpu["loss"])

    cases = [(*case, "tf32") for case in CASES[: 3 if interpret else None]] + [(*CASES[0], "ieee")]
    results = record("autograd", [attempt(check.against_autograd, *case) for case in cases])
    passed &= all(result.get("passed") for result in results)
    passed &= bool(record("few_shot", attempt(check.few_shot)).get("passed"))
    if not interpret:
        graphs = [attempt(check.graph_against_launches, name) for name in ("triton", "torch")]
        passed &= all(result.get("passed") for result in record("graphs", graphs))
        passed &= record("never_waits", attempt(check.never_waits)) is True
        record("kernel_triples_per_second", attempt(check.kernel_speeds))
        decoding = record("parser", attempt(parser_decoding, check.corpus))
        passed &= decoding.get("same_heads", 0) > 0.98
    return record("passed", passed)


def check_gpu(out: Path, store: Path | None = None, *, interpret: bool = False) -> bool:
    """Whether every check passed.

    Args:
        out: The JSON file.
        store: A prepared corpus. None makes up 40M tokens.
        interpret: Rehearse on the CPU at a tiny size, where only the comparisons mean anything.
    """
    os.environ["TRITON_INTERPRET"] = str(int(interpret))
    if not interpret and not torch.cuda.is_available():
        raise FsldepError(
            f"PyTorch sees no GPU. {advise_install()} To rehearse on the CPU, add --interpret."
        )
    with tempfile.TemporaryDirectory() as scratch:
        size = (500, 200) if interpret else (40_000_000, 50_000)
        text = Store(store) if store else synthetic_store(Path(scratch) / "store", *size)
        least = 1 if interpret else 20
        corpus = TrainingCorpus(text, min_count=least, lowercase=True, heldout_words=0)
        check = Check(corpus, "cpu" if interpret else "cuda", 256 if interpret else BATCH)
        return check_all(check, out, interpret)
