"""What a GPU would run in training, on the CPU and on stand-ins."""

import copy
import os
import signal
import time

import devices
import numpy as np
import pytest
import torch
import toy
from conftest import MODELS, config, corpus_of, prepared, run
from lightning import Trainer
from steps import SHAPES, TILE, assert_same, make_batch, make_tables

import fsldep
from fsldep import FsldepError
from fsldep.corpus.training import TrainingCorpus
from fsldep.models import Joint, KernelModel, TripleDataModule, kernel_model
from fsldep.models.feed import labelled
from fsldep.models.feed.blocks import ResidentCorpus
from fsldep.models.kernels import choice, graphs
from fsldep.models.kernels.base import PROGRAM_SHAPES
from fsldep.models.kernels.choice import choose_backend
from fsldep.models.kernels.graphs import STEPS_PER_GRAPH, GraphedKernel
from fsldep.models.kernels.torch_kernel import TorchKernel
from fsldep.models.kernels.trial import KernelTrial
from fsldep.models.replicas import PendingMerge, choose_group_backend, lower_scores
from fsldep.runtime.config import build

CPU = torch.device("cpu")
BATCHES = [
    [16, 3] * STEPS_PER_GRAPH + [5],
    [9, 16],
    [16, 7] * 4 * STEPS_PER_GRAPH,
    [1],
]  # shorter and longer ones


@pytest.mark.parametrize("shape", SHAPES)
def test_replayed_steps_equal_launched_ones_as_batches_grow_and_shrink(shape):
    ours, reference = make_tables(shape, 6), make_tables(shape, 6)
    graphed = GraphedKernel(TorchKernel(2 * TILE), 2 * TILE, devices.recorded)
    for batch in map(make_batch, [*BATCHES[:3], [6]]):
        expected = TorchKernel(2 * TILE)(reference, batch, 15).item()
        assert graphed(ours, batch, 15).item() == pytest.approx(expected, rel=1e-4)
        assert_same(ours, reference)


def test_a_graph_is_recorded_again_only_for_a_new_rate_or_a_larger_batch():
    tables, captures = make_tables(SHAPES[2], 6), []

    def capture(work, device):
        captures.append(work)
        return work

    graphed = GraphedKernel(TorchKernel(TILE), TILE, capture)
    for sizes, rate, count in [(0, 0.1, 1), (1, 0.1, 1), (1, 0.2, 2), (2, 0.2, 3), (0, 0.2, 3)]:
        tables.targets.rate = rate
        graphed(tables, make_batch(BATCHES[sizes]), 15)
        assert len(captures) == count


@pytest.fixture
def trial(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path))
    monkeypatch.setattr(graphs, "capture_cuda_graph", lambda work, device: work)
    return KernelTrial(
        make_tables(SHAPES[2], 6), CPU, tile_size=TILE, shared_negatives=5, batch_size=TILE
    )


def break_triton(monkeypatch, broken):
    make = choice.make_kernel
    monkeypatch.setattr(
        choice, "make_kernel", lambda name, **k: broken if name == "triton" else make(name, **k)
    )


def cannot_compile(*arguments):
    raise RuntimeError("Failed to find C compiler")


def half_as_many_negatives(tables, batch, negatives):
    return TorchKernel(TILE)(tables, batch, negatives / 2)


def test_cuda_defaults_to_triton_within_its_limits():
    pytest.importorskip("triton")
    cuda = torch.device("cuda")
    chosen = [choose_backend("auto", cuda, dim=dim, shared_negatives=32) for dim in (512, 513)]
    assert chosen == ["triton", "torch"]


@pytest.mark.slow
def test_triton_passes_its_trial_and_is_not_tried_twice(trial, monkeypatch, caplog):
    backend, kernel = choice.choose_gpu_kernel("auto", trial)
    assert (backend, type(kernel.kernel).__name__) == ("triton", "TritonKernel")
    break_triton(monkeypatch, cannot_compile)
    assert choice.choose_gpu_kernel("auto", trial)[0] == "triton"
    assert "cannot be used" not in caplog.text
    trial.shared_negatives = 6
    assert choice.choose_gpu_kernel("auto", trial)[0] == "torch"


@pytest.mark.parametrize(
    ("broken", "cause"),
    [(cannot_compile, "Failed to find C compiler"), (half_as_many_negatives, "differs from")],
)
def test_a_failed_trial_falls_back_and_says_why(trial, monkeypatch, caplog, broken, cause):
    break_triton(monkeypatch, broken)
    backend, kernel = choice.choose_gpu_kernel("auto", trial)
    assert (backend, kernel.kernel) == ("torch", TorchKernel(TILE))
    assert cause in caplog.text
    with pytest.raises(FsldepError, match=cause):
        choice.choose_gpu_kernel("triton", trial)


def test_a_graph_that_cannot_be_captured_leaves_plain_launches(trial, monkeypatch, caplog):
    monkeypatch.setattr(graphs, "capture_cuda_graph", cannot_compile)
    assert choice.choose_gpu_kernel("torch", trial) == ("torch", TorchKernel(TILE))
    assert "CUDA graph cannot be used" in caplog.text


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("end", [signal.SIGSEGV, signal.SIGTERM, signal.SIGKILL])
def test_only_a_trial_that_crashes_the_process_counts_as_failed(trial, end):
    if not (child := os.fork()):
        torch.set_num_threads(1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        trial.judge("some", lambda: signal.raise_signal(end))
        os._exit(0)
    assert os.WTERMSIG(os.waitpid(child, 0)[1]) == end
    for _ in range(2):
        fault = trial.judge("some", lambda: TorchKernel(TILE)).fault
        assert "crashed" in fault if end == signal.SIGSEGV else fault is None


def test_an_error_is_tried_again_but_a_wrong_result_is_not(trial):
    assert "C compiler" in trial.judge("some", lambda: cannot_compile).fault
    assert trial.judge("some", lambda: TorchKernel(TILE)).fault is None
    assert trial.judge("other", lambda: half_as_many_negatives).fault
    assert "delete" in trial.judge("other", lambda: TorchKernel(TILE)).fault


def test_the_fastest_shape_that_agrees_with_autograd_is_chosen(trial, monkeypatch):
    wrong, fast = PROGRAM_SHAPES[1:3]

    def make_kernel(backend, shape=PROGRAM_SHAPES[0], **options):
        def kernel(tables, batch, negatives):
            time.sleep(0 if shape in (wrong, fast) else 0.4)
            return TorchKernel(TILE)(tables, batch, negatives / (1 + (shape == wrong)))

        kernel.shape = shape
        return kernel

    monkeypatch.setattr(choice, "make_kernel", make_kernel)
    assert choice.choose_gpu_kernel("auto", trial)[1].kernel.shape == fast


def test_a_graph_of_the_torch_step_is_recorded_anew_in_each_epoch(tmp_path, monkeypatch):
    captures = []

    def capture(work, device):
        captures.append(work)
        return work

    kernel = GraphedKernel(TorchKernel(1024), 1024, capture)
    monkeypatch.setattr(kernel_model, "make_kernel", lambda *_, **__: kernel)
    data = TripleDataModule(corpus_of(tmp_path, toy.sentences(100)), block_tokens=10**6)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(max_epochs=3, **quiet).fit(Joint(dim=4, subsample=None), datamodule=data)
    assert len(captures) == 3


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "nccl"), (False, "gloo")])
def test_gpu_ranks_use_nccl_only_where_pytorch_has_it(monkeypatch, has_nccl, backend):
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    assert choose_group_backend(torch.device("cuda")) == backend
    assert choose_group_backend(CPU) == "gloo"


@pytest.mark.parametrize("model", MODELS)
def test_a_corpus_on_the_device_gives_the_batches_of_a_streamed_one(model, tmp_path, monkeypatch):
    monkeypatch.setattr("fsldep.corpus.store.SHARD_TOKENS", 1)
    for count in (300, 900):
        (tmp_path / f"{count}.conllu").write_text(toy.to_conllu(toy.corpus(count)))
    corpus = TrainingCorpus(prepared(tmp_path), min_count=2, lowercase=True, heldout_words=10)
    assert len(corpus.store.shards) == 2 and corpus.heldout.words
    model = build(config(f"model={model}", "model.subsample=0.01").model)
    data = TripleDataModule(corpus, model.make_feed(corpus), block_tokens=1500, loaders=0)
    streamed = list(data.loader(1, 2))
    data.triples.resident = ResidentCorpus(corpus.store, CPU)
    assert all(len(batch.targets) for batch in streamed)
    torch.testing.assert_close(list(data.loader(1, 2)), streamed, rtol=0, atol=0)


def test_contexts_are_counted_once_for_each_vocabulary(tmp_path, monkeypatch):
    corpus = corpus_of(tmp_path, toy.corpus(200))
    first = Joint(context_min_count=2).make_feed(corpus)
    monkeypatch.setattr(labelled, "read_blocks", cannot_compile)
    again = Joint(context_min_count=2).make_feed(corpus)
    torch.testing.assert_close(dict(again.named_buffers()), dict(first.named_buffers()))
    assert Joint(context_min_count=9).make_feed(corpus).context_count < first.context_count
    with pytest.raises(RuntimeError, match="compiler"):
        Joint().make_feed(corpus_of(tmp_path, toy.corpus(200), min_count=9))


def test_an_overlapped_merge_of_one_working_rank_loses_and_repeats_nothing():
    alone = make_tables(SHAPES[0], 6)
    ranks = [copy.deepcopy(alone) for _ in range(2)]
    merges, total = [PendingMerge(each.targets) for each in ranks], None
    for batch in map(make_batch, BATCHES[:3]):
        for tables in (alone, ranks[0]):
            TorchKernel(TILE)(tables, batch, 15)
        total = sum(each.exchange(total if total is None else total.clone()) for each in merges)
    for each, tables in zip(merges, ranks, strict=True):
        each.settle(total.clone())
        assert_same(tables.targets, alone.targets)


@pytest.mark.parametrize("changes", [{}, {"tied": False}, {"relation": "block_diagonal"}])
def test_replicas_start_off_the_plateau_where_all_scores_are_zero(toy_corpus, changes):
    model = fsldep.models.DependencyMatrix(**changes)
    tables = model.make_tables(toy_corpus, model.make_feed(toy_corpus))
    lower_scores(tables)
    batch = make_batch([TILE])
    assert TorchKernel(TILE)(tables, batch, 15) / TILE < 0.4 * 16 * np.log(2)


def test_each_rank_keeps_the_whole_batch_size(toy_corpus, monkeypatch):
    seen = []
    monkeypatch.setattr(kernel_model, "choose_batch_size", lambda n: seen.append(n) or 1024)
    monkeypatch.setattr(Trainer, "world_size", 8)
    model, data = fsldep.models.SkipGram(), TripleDataModule(toy_corpus)
    model.trainer = data.trainer = trainer = Trainer(accelerator="cpu", barebones=True)
    trainer.strategy.connect(model)
    trainer.datamodule = data
    data.setup("fit")
    model.setup("fit")
    assert seen == [toy_corpus.store.token_count]


@pytest.mark.slow
def test_a_run_resumes_on_a_device_with_another_block_size(small, tmp_path, monkeypatch):
    app = [each for each in small if "block_tokens" not in each]
    app += ["evaluation.benchmarks=[]", "resume=true"]
    with monkeypatch.context() as gpu:
        gpu.setattr(KernelModel, "default_block_tokens", lambda *_: 15_000)
        run("train", *app, f"out={tmp_path / 'whole'}")
        run("train", *app, "trainer.max_steps=2", f"out={tmp_path / 'moved'}")
    run("train", *app, f"out={tmp_path / 'moved'}")
    assert np.array_equal(*(fsldep.load(tmp_path / name).vectors for name in ("whole", "moved")))
