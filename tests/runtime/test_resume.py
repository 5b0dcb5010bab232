"""Runs that are stopped and go on. The toy corpus has five steps in each of two epochs."""

import os
import resource
import signal
import sys
import time

import numpy as np
import pytest
import torch
import toy
from conftest import MODELS, metrics, quickly, refusal, run
from filelock import FileLock

import fsldep
from fsldep.corpus.readers import Reader
from fsldep.models import KernelModel
from fsldep.runtime import folder, training

pytestmark = pytest.mark.slow


@pytest.fixture
def app(small, tmp_path):
    return ["train", *small, "evaluation.benchmarks=[heldout]", f"out={tmp_path}"]


def saved_step(out):
    return torch.load(out / "checkpoints" / "last.ckpt", weights_only=True)["global_step"]


def same_vectors(first, second):
    return np.array_equal(fsldep.load(first).vectors, fsldep.load(second).vectors)


class Killed(BaseException):
    pass


def kill():
    raise Killed


def stop_in(step, how, app):
    """Run, call `how` just before that step is taken, and return what ended the run."""
    original = KernelModel.training_step

    def training_step(model, batch, index):
        if model.global_step + 1 == step:
            how()
        original(model, batch, index)

    with pytest.MonkeyPatch.context() as patch, pytest.raises((SystemExit, Killed)) as stop:
        patch.setattr(KernelModel, "training_step", training_step)
        run(*app)
    return stop.value


@pytest.mark.parametrize("model", MODELS)
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(app, runs, tmp_path, model):
    app += [f"model={model}", "resume=true", "checkpoint.steps=1"]
    for step in (3, 6, 10):
        stop_in(step, kill, app)
        assert saved_step(tmp_path) == step - 1
    run(*app)
    assert same_vectors(tmp_path, runs[model])
    key = "additive/heldout/1/mrr"
    assert metrics(tmp_path)[key] == metrics(runs[model])[key]
    assert len(list((tmp_path / "logs").rglob("metrics.csv"))) == 4


@pytest.mark.parametrize("cause", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_first(app, runs, tmp_path, cause):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    before = signal.getsignal(cause)
    assert stop_in(7, lambda: signal.raise_signal(cause), app).code == 128 + cause
    assert (saved_step(tmp_path), signal.getsignal(cause)) == (7, before)
    assert not (tmp_path / "space").exists()
    run(*app, "resume=true", "data.loaders=2")
    assert same_vectors(tmp_path, runs["depmatrix"])


def test_a_launchers_own_handler_runs_after_the_save(app, tmp_path):
    before = signal.signal(signal.SIGUSR2, lambda *_: sys.exit(saved_step(tmp_path)))
    try:
        assert stop_in(3, lambda: signal.raise_signal(signal.SIGUSR2), app).code == 3
    finally:
        signal.signal(signal.SIGUSR2, before)


def test_sigterm_to_all_of_a_jobs_processes_saves_first(start, app, tmp_path):
    endless = ["trainer.max_epochs=100000", "evaluation.every_n_epochs=0", "data.loaders=2"]
    job = start(*app, *endless, "trainer.enable_progress_bar=false")
    while job.process.is_alive() and not (tmp_path / "checkpoints" / "last.ckpt").exists():
        time.sleep(0.1)
    os.killpg(job.pid, signal.SIGTERM)
    text = job.output(143)
    assert f"{saved_step(tmp_path)} steps saved" in text


@pytest.mark.parametrize(("setting", "step"), [("minutes=1e-9", 8), ("steps=3", 6), ("steps=9", 5)])
def test_checkpoints_follow_the_timer_the_steps_and_the_epochs(app, tmp_path, setting, step):
    stop_in(9, kill, [*app, f"checkpoint.{setting}"])
    assert saved_step(tmp_path) == step


def test_a_finished_run_is_left_alone_or_else_kept_when_training_goes_on(app, runs, tmp_path):
    run(*app, "trainer.max_steps=7")
    short = fsldep.load(tmp_path).vectors.copy()
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    run(*app, "trainer.max_steps=7", "resume=true")
    assert stamps == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    run(*app, "resume=true")
    assert same_vectors(tmp_path, runs["depmatrix"])
    assert np.array_equal(fsldep.load(tmp_path / "earlier" / "1").vectors, short)


def test_a_run_killed_after_training_fits_only_what_it_lacks(app, tmp_path, monkeypatch, capsys):
    app += [*quickly("alacarte", "neural_alacarte", epochs=1), "data.heldout_words=12"]
    fit = training.fit_within_run
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(
            training, "fit_within_run", lambda *a, **k: kill() if a[1].fits else fit(*a, **k)
        )
        run(*app)
    capsys.readouterr()
    run(*app, "resume=true")
    assert "Fitting alacarte" not in capsys.readouterr().out
    assert {"alacarte/heldout/1/mrr", "neural_alacarte/heldout/1/mrr"} <= metrics(tmp_path).keys()


def test_changes_are_refused_before_any_work_and_leave_the_run_whole(
    app, runs, tmp_path, monkeypatch
):
    stop_in(7, kill, app)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.[cjy]*")}
    other = tmp_path / "other.txt"
    other.write_text(toy.to_conllu(toy.sentences(9)))
    monkeypatch.delattr(Reader, "pieces")
    for change, cause in [
        (f"data.path={other}", "the corpus has changed"),
        ("data.min_count=200", "data.min_count has changed from 5 to 200"),
        ("model=skipgram", "has changed"),
        ("model.rate=0.01", "model.rate has changed"),
        (f"pretrained.vectors={runs['skipgram']}", "pretrained.vectors has changed"),
        ("seed=1", "seed has changed"),
        ("data.block_tokens=999", "data.block_tokens has changed"),
    ]:
        assert cause in refusal(*app, "resume=true", change)
    assert "a run of train" in refusal("evaluate", f"space={runs['skipgram']}", app[-1])
    assert "a run of train" in refusal("train_parser", "resume=true", app[-1])
    assert before == {path: path.read_bytes() for path in before}


def test_starting_again_keeps_the_old_checkpoint(app, tmp_path):
    stop_in(7, kill, app)
    run(*app)
    assert (saved_step(tmp_path), saved_step(tmp_path / "earlier" / "1")) == (10, 5)


def test_one_folder_takes_one_run_at_a_time(app, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_PATIENCE", 0)
    with FileLock(tmp_path / ".lock"):
        assert "Another run is using" in refusal(*app, "resume=true")


def test_a_failed_save_spares_the_last_checkpoint(app, runs, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        stop = stop_in(
            7, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1])), app
        )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in stop.code
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["last.ckpt"]
    run(*app, "resume=true")
    assert same_vectors(tmp_path, runs["depmatrix"])
