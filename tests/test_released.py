"""The first release's public interface and runs keep working. See released/__init__.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from conftest import command, run
from omegaconf import OmegaConf
from released import SETTINGS, surface

import fsldep
from fsldep.diagnostics.gpu_check import make_quiet_trainer
from fsldep.fewshot.registry import restore_method
from fsldep.models import DependencyMatrix, TripleDataModule

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parent / "released"
SURFACE = json.loads((RELEASED / "surface.json").read_text())
VECTORS = np.load(RELEASED / "vectors.npz")
MODELS = ["skipgram", "depskipgram", "depmatrix", "joint"]
# The defaults whose upgrade steps are in CHANGELOG.md.
CHANGED = {"evaluation.disguise": True, "fewshot.dm_additive.max_path": "auto"}
CHANGED |= {"data.gpus": None}
CHANGED |= {f"fewshot.{n}additive.negatives": "auto" for n in ("", "dep_", "dm_")}
PAPERS_MATRICES = ["model.window=null", "model.fold_prepositions=false"]


@pytest.fixture(autouse=True)
def beside_the_store(tmp_path, monkeypatch):
    shutil.copytree(RELEASED.parent / "formats" / "1" / "optional" / "store", tmp_path / "store")
    monkeypatch.chdir(tmp_path)


def assert_vectors(found, name):
    """They are equal to the bit on one machine. Other processors round differently."""
    assert found == pytest.approx(VECTORS[name], abs=2e-3)


def test_every_name_takes_its_arguments_and_needs_no_more():
    now = json.loads(json.dumps(surface.members(fsldep.load(RELEASED / "finished"))))
    for name, then in SURFACE["members"].items():
        positional = [each for each in then if each[1] != "KEYWORD_ONLY"]
        assert now[name][: len(positional)] == positional
        assert all(each in now[name] for each in then)
        assert all(each in then for each in now[name] if each[2] == "required")


@pytest.mark.parametrize("name", SURFACE["flags"])
def test_every_command_has_its_flags(name):
    assert set(SURFACE["flags"][name]) <= set(surface.flags(name))


def assert_keeps(now, then, changed=CHANGED):
    for key, value in then.items():
        if not key.endswith("_target_"):
            expected = f"{value}_margin" if key == "objective" and value else value
            assert now[key] == changed.get(key, expected), key


@pytest.mark.parametrize("app", SURFACE["apps"])
def test_every_config_key_has_its_default(app):
    assert_keeps(surface.settings(app), SURFACE["apps"][app], CHANGED | {"data.parser": None})


@pytest.mark.parametrize("option", SURFACE["options"])
def test_every_option_of_a_group_sets_what_it_did(option):
    now, then = surface.settings("train", option), SURFACE["options"][option]
    if option == "experiment=best":  # whose fit is whichever is the most accurate
        assert now.keys() >= then.keys()
        then = {key: value for key, value in then.items() if not key.startswith("fewshot.")}
    assert_keeps(now, then, {} if option == "experiment=paper" else CHANGED)


@pytest.mark.parametrize("model", MODELS)
def test_one_thread_and_one_seed_give_the_same_vectors(model):
    as_released = ["model.whitening=null", *(PAPERS_MATRICES if model == "depmatrix" else [])]
    run("train", *SETTINGS, f"model={model}", *as_released, "out=run")
    assert_vectors(fsldep.load("run").vectors, model)


@pytest.mark.parametrize("steps", [4, 6])
def test_a_stopped_run_resumes_and_ends_as_an_unbroken_one(steps, capsys):
    out = shutil.copytree(RELEASED / f"stopped_at_{steps}", Path("run")).absolute()
    run("train", *SETTINGS, "out=run", "resume=true")
    assert f"Resuming after {steps} steps" in capsys.readouterr().out
    assert torch.load(out / "checkpoints" / "last.ckpt")["global_step"] == 8
    assert_vectors(fsldep.load(out).vectors, "depmatrix")


def test_a_run_that_is_stopped_again_still_keeps_its_model():
    shutil.copytree(RELEASED / "stopped_at_4", "run")
    run("train", *SETTINGS, "trainer.max_steps=6", "out=run", "resume=true")
    run("train", *SETTINGS, "out=run", "resume=true")
    assert_vectors(fsldep.load("run").vectors, "depmatrix")
    assert OmegaConf.load("run/config.yaml").model.window is None


def test_a_checkpoint_gives_the_space_that_its_run_saved():
    path = shutil.copytree(RELEASED / "stopped_at_4", Path("run")) / "checkpoints" / "last.ckpt"
    run("train", *SETTINGS, "out=run", "resume=true")
    assert_vectors(DependencyMatrix.load_from_checkpoint(path).space().vectors, "depmatrix")


def test_a_plain_trainer_resumes_a_checkpoint():
    settings = [each for each in SETTINGS if each.startswith("data")]
    data = TripleDataModule(fsldep.prepare(overrides=settings), block_tokens=1000, loaders=0)
    model = DependencyMatrix(dim=4, subsample=None, threads=1)
    trainer = make_quiet_trainer("cpu", max_epochs=2)
    trainer.fit(model, data, ckpt_path=RELEASED / "stopped_at_4" / "checkpoints" / "last.ckpt")
    assert_vectors(model.space().vectors, "depmatrix")


@pytest.mark.parametrize("method", sorted(VECTORS.keys() - MODELS))
def test_each_method_infers_what_it_did(method):
    result = fsldep.load(RELEASED / "finished").infer("dog", toy.sentences(400), method)
    assert_vectors(result.vector, method)


def test_the_spelling_network_has_its_stored_weights_names():
    space = fsldep.load(RELEASED / "finished")
    stored = space.fits["dep_alacarte"]
    stored = stored._replace(
        settings=stored.settings | {"spelling": True, "hidden": 48, "decoder": 512}
    )
    network = restore_method(space.with_fit("spelled", stored), "spelled").network(space)
    shapes = {name: list(weight.shape) for name, weight in network.state_dict().items()}
    assert shapes == json.loads((RELEASED / "speller.json").read_text())


def test_a_report_pools_an_old_run_with_a_new_one_of_another_seed(capsys):
    shutil.copytree(RELEASED / "finished", "runs/old")
    methods = list(OmegaConf.load("runs/old/config.yaml").fewshot)
    small = ["neural_alacarte.hidden", "form_context.ngram_dim", "dep_alacarte.hidden"]
    chosen = [f"fewshot.{key}=4" for key in (*small, "dep_alacarte.decoder")]
    chosen += ["evaluation.disguise=false", "model.whitening=null", *PAPERS_MATRICES]
    run("train", *SETTINGS, f"fewshot=[{','.join(methods)}]", *chosen, "seed=1", "out=runs/new")
    command("report", "runs")
    shown = capsys.readouterr().out
    for method in methods:
        assert f"| depmatrix_arcs + {method} | 2 |" in shown
