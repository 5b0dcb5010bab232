"""Lightning's own callbacks, plugins and checkpoints. An epoch of the toy corpus has five steps."""

import csv
import shutil

import numpy as np
import pytest
import torch
from conftest import MODELS, ROOT, config, files_in, metrics, quickly, refusal, run
from hydra.utils import get_class
from spies import spy

import fsldep
from fsldep.models import DependencyMatrix

pytestmark = pytest.mark.slow

SCORE = "dev/dep_additive/heldout/4/mrr"
IMPATIENT = ["callbacks=early_stopping", "+callbacks.early_stopping.min_delta=1"]


@pytest.fixture
def app(small, tmp_path):
    return ["train", *small, "benchmark=[heldout]", f"out={tmp_path}"]


def saved(out, name="last"):
    return torch.load(out / "checkpoints" / f"{name}.ckpt", weights_only=True)


def test_early_stopping_monitors_a_dev_score_and_a_stopped_run_stays_stopped(app, tmp_path):
    app += ["trainer.max_epochs=6", "resume=true"]
    for _ in range(2):
        run(*app, *IMPATIENT, "callbacks.early_stopping.patience=2")
        assert saved(tmp_path)["global_step"] == 15
    assert SCORE in metrics(tmp_path)
    run(*app)
    assert saved(tmp_path)["global_step"] == 30


def test_its_patience_outlasts_a_resume(app, tmp_path):
    app += ["trainer.max_epochs=6", "resume=true", *IMPATIENT]
    with pytest.raises(SystemExit, match="143"):
        run(*app, spy(rank=0, step=12))
    run(*app)
    assert saved(tmp_path)["global_step"] == 20


def test_early_stopping_stops_all_ranks(start, app, tmp_path):
    endless = ["trainer.max_epochs=1000", "trainer.devices=2"]
    start(*app, *endless, *IMPATIENT, "callbacks.early_stopping.patience=1").output()
    assert saved(tmp_path)["fsldep"]["epochs"] == 2


def test_the_best_epoch_is_kept_and_gives_a_space_with_its_score(app, tmp_path):
    run(*app, "callbacks=best_checkpoint", "callbacks.best_checkpoint.mode=min")
    with (tmp_path / "logs" / "metrics.csv").open() as file:
        curve = [float(row[SCORE]) for row in csv.DictReader(file) if row[SCORE]]
    assert saved(tmp_path, "best")["global_step"] == 5 * (1 + np.argmin(curve))
    assert saved(tmp_path)["global_step"] == 10
    best = DependencyMatrix.load_from_checkpoint(tmp_path / "checkpoints" / "best.ckpt").space()
    assert fsldep.Space.of(best).infer("wug", "The wug chases a cat.", "dm_additive").vector.any()


@pytest.mark.parametrize("copied", [False, True], ids=["moved", "copied"])
def test_a_run_in_another_folder_keeps_its_best_checkpoints(small, tmp_path, copied):
    """The loss falls, so every later epoch is worse for one callback and better for the other."""
    latest = "_target_:lightning.pytorch.callbacks.ModelCheckpoint,monitor:train/loss"
    app = ["train", *small, "benchmark=[]", "fewshot=additive", "callbacks=best_checkpoint"]
    app += ["callbacks.best_checkpoint.monitor=train/loss"]
    app += [f"+trainer.callbacks=[{{{latest},save_top_k:2}}]"]
    old, new = tmp_path / "old", tmp_path / "new"
    run(*app, f"out={old}")
    (shutil.copytree if copied else shutil.move)(old, new)
    originals = files_in(old)
    run(*app, f"out={new}", "resume=true", "trainer.max_epochs=3")
    assert saved(new, "best")["global_step"] == 5
    kept = {path.stem for path in (new / "checkpoints").iterdir()}
    assert kept == {"best", "last", "epoch=1-step=10", "epoch=2-step=15"}
    assert files_in(old) == originals and old.exists() == copied


@pytest.mark.parametrize("model", MODELS)
def test_load_from_checkpoint_gives_the_runs_space(runs, model):
    kind = get_class(config(f"model={model}").model._target_)
    loaded = kind.load_from_checkpoint(runs[model] / "checkpoints" / "last.ckpt").space()
    space = fsldep.load(runs[model])
    assert (loaded.fingerprint, loaded.labels) == (space.fingerprint, space.labels)
    for part in ("context_vectors", "matrices"):
        assert np.array_equal(getattr(loaded, part), getattr(space, part))


def test_a_released_checkpoint_loads_too():
    path = ROOT / "tests" / "formats" / "1" / "required" / "checkpoints" / "last.ckpt"
    weights = torch.load(path, weights_only=True)["state_dict"]
    loaded = DependencyMatrix.load_from_checkpoint(path)
    assert torch.equal(loaded.word_vectors(), weights["tables.targets.weight"])


def test_a_plugin_replaces_ours(app, tmp_path):
    run(*app, "+trainer.plugins=[{_target_:spies.Stamping}]")
    assert saved(tmp_path)["stamped"]


def test_a_strategy_and_a_profiler_are_used(start, app, tmp_path):
    job = start(*app, "+trainer.strategy={_target_:spies.Counting}", "+trainer.profiler=simple")
    assert "FIT Profiler Report" in job.output()
    assert (tmp_path / "steps.txt").read_text() == "10"


def test_evaluate_gives_its_callbacks_to_the_fit(learned_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = [*quickly("neural_alacarte", epochs=1), "benchmark=[]", spy()]
    run("evaluate", f"space={learned_run}", *fit, "out=out")
    assert "network.map.1.weight" in torch.load("rank0.pt")


def test_max_time_counts_for_each_start(app, runs, tmp_path):
    run(*app, "+trainer.max_time={microseconds:1}")
    assert saved(tmp_path)["global_step"] < 10
    run(*app, "+trainer.max_time=00:01:00:00", "resume=true")
    assert np.array_equal(fsldep.load(tmp_path).vectors, fsldep.load(runs["depmatrix"]).vectors)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["callbacks.early_stopping.monitor=dev/additive/mrr"], "The nearest are dev/additive/"),
        (["evaluation.every_n_epochs=0"], "Set evaluation.every_n_epochs=1"),
        (["+trainer.callbacks=[{patience:1}]"], "has no _target_"),
        (["+trainer.strategy=ddp_spawn"], "starts the ranks itself"),
        (["+trainer.strategy=best"], "best"),
        (["+trainer.epochs=3"], "has no argument epochs"),
    ],
)
def test_a_tool_that_cannot_work_is_refused(app, overrides, message):
    assert message in refusal(*app, "callbacks=early_stopping", *overrides)
