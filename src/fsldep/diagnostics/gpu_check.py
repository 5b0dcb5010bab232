"""Check every GPU path against the CPU's, time it, and write what is found as JSON.

It needs none of spaCy, Hydra and Typer, so that it runs on a bare node.
"""

import json
import math
import os
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Trainer

from fsldep.core.cuda import advise_install, list_cards
from fsldep.core.locations import check_apart, check_new
from fsldep.core.sentence import Sentences
from fsldep.corpus.store import Store
from fsldep.corpus.training import TrainingCorpus
from fsldep.diagnostics.synthetic import FINGERPRINT, make_synthetic_store, measure_purity
from fsldep.errors import FsldepError
from fsldep.evaluation.statistics import rank_true_words
from fsldep.fewshot import Additive, Contexts, MatrixAdditive
from fsldep.models import DependencyMatrix, DependencySkipGram, KernelModel, SkipGram
from fsldep.models.datamodule import TripleDataModule
from fsldep.models.feed.base import Batch
from fsldep.models.feed.blocks import Blocks
from fsldep.models.kernels.base import PROGRAM_SHAPES, Kernel, Tables
from fsldep.models.kernels.choice import make_kernel
from fsldep.models.kernels.graphs import STEPS_PER_GRAPH, GraphedKernel
from fsldep.models.kernels.trial import (
    TOLERANCE,
    TRIAL_NEGATIVES,
    measure_seconds,
    measure_update_error,
)
from fsldep.parsing.neural.training import build_parser_model
from fsldep.parsing.neural.treebank import Treebank

MODELS: dict[str, Any] = {m.name: m for m in (SkipGram, DependencySkipGram, DependencyMatrix)}
# Quality is compared on this model. On the made-up corpus, a tied one keeps its first loss for
# several epochs on every back end, so that its runs could not be told apart.
MODELS["untied"] = partial(DependencyMatrix, tied=False, window=None, fold_prepositions=False)
# The models and settings whose Triton step is compared with autograd.
CASES: list[tuple[str, dict[str, Any]]] = [
    ("depmatrix", {}),
    ("skipgram", {}),
    ("depskipgram", {"dim": 300}),
    ("depmatrix", {"dim": 300, "tied": False, "adagrad": "elementwise"}),
    ("depmatrix", {"dim": 512}),
    ("depmatrix", {"relation": "diagonal"}),
    ("depmatrix", {"relation": "block_diagonal"}),
]
TOLERANCES = {"ieee": 1e-3, "tf32": TOLERANCE}  # on the error of an update, relative to its size
BATCH_SIZE = 32768

# How far a GPU's results may be from the CPU's.
_PURITY_MARGIN = 0.02
_SHARE_OF_GAIN = 0.9
_SAME_RANKS = 0.99  # the least share of words whose ranks are within 1% of each other
_SAME_HEADS = 0.98  # the least share of tokens that get the same head


class GpuCheck:
    """The checks of training and inference on one device. Each returns what the report shows."""

    def __init__(self, corpus: TrainingCorpus, device: str, batch_size: int) -> None:
        self.corpus = corpus
        self.device = device
        self.batch_size = batch_size
        # A rehearsal on the CPU has too little text for the defaults.
        tiny = {"subsample": None, "context_min_count": 1}
        self.overrides = {"depskipgram": tiny} if device == "cpu" else {}

    def _make_model(self, name: str, **changes: Any) -> tuple[KernelModel, TripleDataModule]:
        torch.manual_seed(0)
        model = MODELS[name](**self.overrides.get(name, {}) | changes)
        return model, TripleDataModule(self.corpus, model.make_feed(self.corpus))

    def _make_inputs(self, name: str, steps: int, **changes: Any) -> tuple[Tables, Batch]:
        """Make tables that are away from their start, and real tiles for at most so many steps."""
        model, data = self._make_model(name, **changes)
        tables = model.make_tables(self.corpus, data.feed).to(self.device)
        for table in tables.distinct():
            table.weight.data += 0.1 * torch.randn_like(table.weight)
            table.accumulator.add_(1)
        batch = data.triples(Blocks(self.corpus, 2**21, seed=0)[0, 0])
        tiles = min(len(batch.starts), steps * max(1, self.batch_size // batch.tile_size))
        return tables, batch.select_tiles(torch.arange(tiles)).copy_to(self.device)

    def _make_kernel(self, backend: str, **options: object) -> Kernel:
        """Make a back end's kernel, with `options` in place of its fields' defaults."""
        kernel = make_kernel(backend, threads=1, batch_size=self.batch_size)
        return replace(kernel, **options)  # type: ignore[type-var]

    def compare_with_autograd(
        self, name: str, changes: dict[str, Any], precision: str
    ) -> dict[str, Any]:
        """Compare two of Triton's steps with the torch back end's, for a model and its settings."""
        tables, batch = self._make_inputs(name, 2, **changes)
        ours = self._make_kernel("triton", precision=precision)
        error = measure_update_error(ours, self._make_kernel("torch"), tables, batch)
        case = {"model": name, **changes, "precision": precision}
        return case | {"error": error, "passed": error < TOLERANCES[precision]}

    def compare_graph_with_launches(self, backend: str) -> dict[str, Any]:
        """Compare steps that a CUDA graph replays with the same steps launched one by one."""
        tables, batch = self._make_inputs("depmatrix", STEPS_PER_GRAPH + 3)
        graphed = GraphedKernel(self._make_kernel(backend), self.batch_size)
        error = measure_update_error(graphed, self._make_kernel(backend), tables, batch, batch)
        return {"graph_of": backend, "error": error, "passed": error < TOLERANCES["tf32"]}

    def train(self, name: str, backend: str, epochs: int) -> dict[str, Any]:
        """Train through Lightning. The speed is the last epoch's, so it leaves out compiling."""
        model, data = self._make_model(name, backend=backend)
        accelerator = "cpu" if backend == "numba" else self.device
        make_quiet_trainer(accelerator, max_epochs=epochs).fit(model, datamodule=data)
        result = {key.removeprefix("train/"): value for key, value in model.meter.latest.items()}
        if self.corpus.store.fingerprint == FINGERPRINT:
            result["purity"] = measure_purity(model.space())
        if (name, backend) == ("untied", "numba"):
            self.space = model.space()  # for `compare_few_shot`
        return result

    def compare_few_shot(self) -> dict[str, Any]:
        """Infer and rank 2,000 words on the device and on the CPU."""
        text = _read_first_sentences(self.corpus, 2000)
        targets = [sentence.words[0] for sentence in text]
        contexts = Contexts.build(text, targets, self.space.vocabulary)
        gold = contexts.targets.clip(0)
        report: dict[str, Any] = {}
        passed = True
        for kind in (Additive, MatrixAdditive):
            ranks = []
            for device in ("cpu", self.device):
                method = kind().to(device)
                start = time.perf_counter()
                vectors = method.decode(method.encode(self.space, contexts))
                ranks.append(rank_true_words(vectors, gold, self.space.vectors, device))
                report[f"{kind.name}_{device}_seconds"] = time.perf_counter() - start
            same_ranks = float(np.isclose(ranks[0], ranks[1], rtol=0.01).mean())
            report[f"{kind.name}_same_ranks"] = same_ranks
            passed &= same_ranks > _SAME_RANKS
        return report | {"passed": passed}

    def time_kernels(self) -> dict[str, Any]:
        """Time the step alone, beside the time to read and write each triple's rows once."""
        tables, batch = self._make_inputs("depmatrix", 1000)
        triples = int(batch.sizes.sum())
        tiles, shared = batch.negatives.shape

        def rate(kernel: Kernel) -> float | dict[str, str]:
            step = partial(kernel, tables, batch, TRIAL_NEGATIVES)
            return _attempt(lambda: triples / measure_seconds(step))

        def rate_in_graph(backend: str, **options: object) -> float | dict[str, str]:
            return rate(GraphedKernel(self._make_kernel(backend, **options), self.batch_size))

        source = torch.empty(2**28, device=self.device)  # 1 GiB, far more than any cache
        copied = torch.empty_like(source)
        # Both a copy and a step read each byte once and write it once.
        bandwidth = 2 * source.nbytes / measure_seconds(lambda: copied.copy_(source))
        rows_used = 2 * triples + tiles * shared  # targets, contexts and negatives
        moved = 2 * tables.targets.weight[0].nbytes * rows_used
        return {
            # Without a graph, a kernel waits for the host's launches, whatever its shape.
            "triton_graph": {str(s): rate_in_graph("triton", shape=s) for s in PROGRAM_SHAPES},
            "torch_graph": rate_in_graph("torch"),
            **{name: rate(self._make_kernel(name)) for name in ("triton", "torch")},
            "bandwidth_floor": triples * bandwidth / moved,
            "bytes_per_second": bandwidth,
        }

    def never_waits(self) -> bool:
        """Whether a recorded step runs without making the host wait for the GPU."""
        tables, batch = self._make_inputs("depmatrix", 2)
        kernel = GraphedKernel(self._make_kernel("triton"), self.batch_size)
        kernel(tables, batch, TRIAL_NEGATIVES)
        torch.cuda.set_sync_debug_mode("error")
        try:
            kernel(tables, batch, TRIAL_NEGATIVES)
        except RuntimeError:
            return False
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return True


def make_quiet_trainer(accelerator: str, *, max_epochs: int, max_steps: int = -1) -> Trainer:
    """Make a Trainer that only trains, with no logger, checkpoint, summary or progress bar."""
    return Trainer(
        accelerator=accelerator,
        devices=1,
        max_epochs=max_epochs,
        max_steps=max_steps,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )


def _read_first_sentences(corpus: TrainingCorpus, count: int) -> Sentences:
    shard = corpus.store.shards[0]
    starts = shard.starts[: count + 1]
    return Sentences(shard.tokens[: starts[-1]], starts, shard.words, shard.labels)


def _compare_parser_decoding(corpus: TrainingCorpus) -> dict[str, Any]:
    """Compare an untrained parser's batched decoding on the GPU with its compiled CPU decoding."""
    text = _read_first_sentences(corpus, 20_000)
    tags = [(label, "_") for label in text.labels]
    sizes: dict[str, Any] = {"tagger": {"hidden": 200, "window": 2, "combine": "concatenate"}}
    sizes |= {"dim": 50, "parser": {"hidden": 200}}
    model = build_parser_model(Treebank(text, text.tokens["label"], tags), "xx", sizes, None)
    report, heads = {}, []
    for device in ("cpu", "cuda"):
        work = partial(model.to(device).analyse, text.tokens["word"], text.words, text.starts)
        report[f"{device}_tokens_per_second"] = len(text.tokens) / measure_seconds(work, repeats=1)
        heads.append(work().sentences.heads)
    return report | {"same_heads": float((heads[0] == heads[1]).mean())}


def _attempt(work: Callable[..., Any], *arguments: object) -> Any:
    """Return a check's result, or else its failure as data, so that the other checks go on."""
    try:
        return work(*arguments)
    except Exception:
        return {"failure": traceback.format_exc()}


def has_same_quality(triton: dict[str, Any], autograd: dict[str, Any], cpu: dict[str, Any]) -> bool:
    """Whether Triton's run has learned as much as the others, by what `GpuCheck.train` gave.

    A model that has learned only how rare true contexts are has nearly the final loss. So losses
    are compared by their gains over that one, and with autograd's, which takes the same steps.
    """
    share = 1 / (1 + TRIAL_NEGATIVES)
    ignorant = -math.log(share) - TRIAL_NEGATIVES * math.log(1 - share)
    gain, expected = (ignorant - run["loss"] for run in (triton, autograd))
    # Only the made-up corpus gives a purity.
    is_as_pure = triton.get("purity", 1) > cpu.get("purity", 0) - _PURITY_MARGIN
    return is_as_pure and gain > _SHARE_OF_GAIN * expected > 0


def _run_checks(check: GpuCheck, out: Path, interpret: bool) -> bool:
    """Run every check that the device allows, write the report, and say whether all passed."""
    report: dict[str, Any] = {"torch": torch.__version__, "tokens": check.corpus.store.token_count}
    started = time.perf_counter()

    def record(key: str, value: Any) -> Any:
        """Add a result to the file at once, so that a crash or a time limit loses nothing."""
        report.update({key: value, "seconds": time.perf_counter() - started})
        out.write_text(json.dumps(report, indent=1) + "\n")
        print(key, json.dumps(value), flush=True)
        return value

    record("device", "Triton's interpreter" if interpret else torch.cuda.get_device_name())
    record("cards", [card._asdict() for card in list_cards()])
    epochs = 1 if interpret else 3
    plans = [("untied", backend) for backend in ("torch", "numba", "triton")]
    if not interpret:
        plans += [("skipgram", "triton"), ("depskipgram", "triton")]
    runs = [record("_".join(plan), _attempt(check.train, *plan, epochs)) for plan in plans]
    passed = all("failure" not in run for run in runs)
    if passed and not interpret:
        autograd, cpu, triton = runs[:3]
        record("speedup_over_torch", triton["triples_per_second"] / autograd["triples_per_second"])
        passed = record("same_quality", has_same_quality(triton, autograd, cpu))

    cases = [(*case, "tf32") for case in CASES[: 3 if interpret else None]] + [(*CASES[0], "ieee")]
    results = record("autograd", [_attempt(check.compare_with_autograd, *case) for case in cases])
    passed &= all(result.get("passed") for result in results)
    passed &= bool(record("few_shot", _attempt(check.compare_few_shot)).get("passed"))
    if not interpret:
        graphs = [_attempt(check.compare_graph_with_launches, name) for name in ("triton", "torch")]
        passed &= all(result.get("passed") for result in record("graphs", graphs))
        passed &= record("never_waits", _attempt(check.never_waits)) is True
        record("kernel_triples_per_second", _attempt(check.time_kernels))
        decoding = record("parser", _attempt(_compare_parser_decoding, check.corpus))
        passed &= decoding.get("same_heads", 0) > _SAME_HEADS
    return record("passed", passed)


def run_gpu_check(out: Path, store: Path | None, overwrite: bool, interpret: bool) -> None:
    """Check the GPU and write a report. If any check fails, raise an FsldepError at the end.

    Args:
        out: The JSON file.
        store: A prepared corpus. None makes up 40M tokens.
        overwrite: Whether `out` may exist already.
        interpret: Rehearse on the CPU at a tiny size, where only the comparisons mean anything.
    """
    check_apart([out], [store])
    check_new(out, overwrite=overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    os.environ["TRITON_INTERPRET"] = str(int(interpret))
    if not interpret and not torch.cuda.is_available():
        raise FsldepError(
            f"PyTorch sees no GPU. {advise_install()} To rehearse on the CPU, add --interpret."
        )
    with tempfile.TemporaryDirectory() as scratch:
        tokens, words = (500, 200) if interpret else (40_000_000, 50_000)
        text = (
            Store(store) if store else make_synthetic_store(Path(scratch) / "store", tokens, words)
        )
        min_count = 1 if interpret else 20
        corpus = TrainingCorpus(text, min_count=min_count, lowercase=True, heldout_words=0)
        check = GpuCheck(corpus, "cpu" if interpret else "cuda", 256 if interpret else BATCH_SIZE)
        if not _run_checks(check, out, interpret):
            raise FsldepError(f"A check failed. {out} says which.")
    print(f"All checks passed. The figures are in {out}")
