"""A fit within a run: its checkpoints, its scores at epochs' ends, and stored fits."""

import csv
import shutil
import signal

import numpy as np
import pytest
import torch
from conftest import SMALL_CRW, metrics, quickly, refusal, run
from lightning import Callback

import fsldep
from fsldep.space import FitFolder


class Interrupt(Callback):
    steps = []  # noqa: RUF012

    def __init__(self, at):
        self.at = at

    def on_train_batch_start(self, trainer, model, batch, index):
        self.steps.append(index)
        if index == self.at:
            signal.raise_signal(signal.SIGTERM)


def interrupting(at):
    return f"+trainer.callbacks=[{{_target_:test_fit_checkpoints.Interrupt,at:{at}}}]"


@pytest.fixture
def bare(runs, tmp_path):
    return shutil.copytree(runs["skipgram"] / "space", tmp_path / "space")


@pytest.mark.parametrize("name", ["alacarte", "dep_alacarte_spelling"])
def test_an_interrupted_fit_resumes_to_the_same_weights(bare, tmp_path, name):
    shared = [f"space={bare}", *quickly(name, epochs=5), "benchmark=dn", "refit=true"]
    run("evaluate", *shared, f"out={tmp_path / 'whole'}")
    out = tmp_path / "broken"
    with pytest.raises(SystemExit) as stop:
        run("evaluate", *shared, interrupting(3), f"out={out}")
    assert stop.value.code == 128 + signal.SIGTERM
    assert torch.load(out / "fitting" / f"{name}.ckpt", weights_only=True)["fsldep"]["batches"] == 4
    assert "has changed" in refusal("evaluate", *shared, "seed=1", f"out={out}", "resume=true")

    Interrupt.steps.clear()
    run("evaluate", *shared, interrupting(-1), f"out={out}", "resume=true")
    assert Interrupt.steps[0] == 4
    whole, resumed = (FitFolder(folder)[name].weights for folder in (tmp_path / "whole", out))
    assert all(np.array_equal(array, resumed[key]) for key, array in whole.items())
    assert not (out / "fitting").exists()


def curve(out, key):
    with (out / "logs" / "metrics.csv").open() as file:
        return [float(row[key]) for row in csv.DictReader(file) if row.get(key)]


def test_learned_methods_are_scored_at_the_ends_of_epochs(small, tmp_path):
    shared = [*small, *SMALL_CRW, "benchmark=dn", *quickly("alacarte", "form_context", epochs=1)]
    run("train", *shared, f"out={tmp_path / 'a'}")
    assert [len(curve(tmp_path / "a", f"{m}/dn/mrr")) for m in ("alacarte", "form_context")] == [
        2,
        1,
    ]
    assert curve(tmp_path / "a", "alacarte/dn/mrr")[1] == metrics(tmp_path / "a")["alacarte/dn/mrr"]

    watching = [
        "callbacks=early_stopping",
        "callbacks.early_stopping.monitor=dev/form_context/mean",
    ]
    message = refusal("train", *shared, *watching, f"out={tmp_path / 'b'}")
    assert "evaluation.fit_each_time=[form_context]" in message
    run(
        "train",
        *shared,
        *watching,
        "evaluation.fit_each_time=[form_context]",
        f"out={tmp_path / 'c'}",
    )
    assert len(curve(tmp_path / "c", "dev/form_context/mean")) == 2
    assert np.array_equal(*(fsldep.load(tmp_path / out).vectors for out in "ac"))


def test_a_fit_of_the_first_release_is_still_used(learned_run, tmp_path):
    space = shutil.copytree(learned_run / "space", tmp_path / "space")
    old = fsldep.load(space).fits["dep_alacarte"]
    del old.settings["wary"], old.settings["fit"]["pool_words"]
    FitFolder(space).save("dep_alacarte", old._replace(corpus=""))
    run(
        "evaluate",
        f"space={space}",
        *quickly("dep_alacarte"),
        "benchmark=dn",
        f"out={tmp_path / 'a'}",
    )
    assert not (tmp_path / "a" / "methods").exists()
