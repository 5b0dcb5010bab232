"""Whole runs, through Hydra and Lightning."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import toy
from conftest import METHODS, MODELS, ROOT, SMALL_CRW, config, metrics, prepared, run
from omegaconf import OmegaConf

import fsldep
from fsldep.runtime.scoring import make_methods

pytestmark = pytest.mark.slow


def same_topic_share(space):
    nouns = [noun for group in toy.NOUNS for noun in group]
    nearest = [space.neighbours(noun, 1)[0][0] for noun in nouns]
    pairs = zip(nouns, nearest, strict=True)
    return np.mean([toy.TOPIC_OF[noun] == toy.TOPIC_OF.get(other) for noun, other in pairs])


@pytest.mark.parametrize("model", MODELS)
def test_each_model_learns_the_topics(runs, model):
    assert same_topic_share(fsldep.load(runs[model] / "space")) > 0.9
    scores = metrics(runs[model])
    assert scores["similarity/men"] > 0.45
    assert scores["dep_additive/crw/4"] > 0.45
    assert ("dm_additive/dn/mrr" in scores) == (model == "depmatrix")


@pytest.mark.parametrize("model", MODELS)
def test_each_model_learns_on_the_torch_back_end(small, tmp_path, model, capsys):
    run("train", f"model={model}", *small, "model.backend=torch", f"out={tmp_path}")
    assert "with the torch back end" in capsys.readouterr().out
    assert same_topic_share(fsldep.load(tmp_path)) > 0.9


@pytest.mark.parametrize("model", MODELS)
def test_evaluate_gives_the_callbacks_numbers(runs, tmp_path, model):
    run("evaluate", f"space={runs[model] / 'space'}", *SMALL_CRW, f"out={tmp_path}")
    assert metrics(tmp_path) == metrics(runs[model])


def test_metrics_have_the_documented_keys(runs):
    keys = ["dn/mrr", "dn/median_rank", "chimera/l2", "chimera/l6", "crw/1", "heldout/4/mrr"]
    expected = {f"{dev}{m}/{key}" for dev in ("", "dev/") for m in METHODS for key in keys}
    scores = metrics(runs["depmatrix"])
    assert expected | {"similarity/simlex", "similarity/men"} <= scores.keys()
    assert scores["coverage/dn"] == 6 / 7


def test_a_run_keeps_its_config_curves_and_checkpoint(runs):
    folder = runs["depmatrix"]
    assert OmegaConf.load(folder / "config.yaml").model.dim == 20
    assert "with the numba back end" in (folder / "run.log").read_text()
    with (folder / "logs" / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    losses = [float(row["train/loss"]) for row in rows if row["train/loss"]]
    assert len(losses) == 10
    assert losses[-1] < losses[0]
    assert [row["epoch"] for row in rows if row["similarity/men"]] == ["0", "1"]
    checkpoint = torch.load(folder / "checkpoints" / "last.ckpt", weights_only=True)
    assert checkpoint["global_step"] == 10
    vectors = checkpoint["state_dict"]["tables.targets.weight"]
    space = fsldep.load(folder)
    assert np.array_equal(space.whitening.apply(vectors.numpy()), space.vectors)


def test_a_run_cut_short_by_max_steps_is_still_scored_and_saved(small, tmp_path):
    run("train", *small, "trainer.max_steps=3", "evaluation.every_n_epochs=0", f"out={tmp_path}")
    assert torch.load(tmp_path / "checkpoints" / "last.ckpt")["global_step"] == 3
    assert "similarity/men" in metrics(tmp_path)


def test_two_vectors_per_word_serve_every_method(small, tmp_path):
    both = [f"fewshot.{method}.vectors=both" for method in METHODS]
    run("train", "model=depmatrix", *small, "model.tied=false", *both, f"out={tmp_path}")
    space = fsldep.load(tmp_path)
    assert not np.allclose(space.vectors, space.context_vectors)
    assert {f"{method}/dn/mrr" for method in METHODS} <= metrics(tmp_path).keys()


@pytest.mark.parametrize(
    ("overrides", "block"),
    [
        (["model.relation=diagonal"], 1),
        (["model.relation=block_diagonal"], 2),
        (["model.relation=diagonal", "model.fixed_signs=true"], 1),
    ],
)
def test_sparse_matrices_learn_and_keep_their_form(small, tmp_path, overrides, block):
    run("train", "model=depmatrix", *small, *overrides, f"out={tmp_path}")
    space = fsldep.load(tmp_path)
    assert same_topic_share(space) > 0.8
    subject = space.matrices[2 * space.labels.index("nsubj")]
    assert np.array_equal(subject != 0, np.kron(np.eye(20 // block), np.ones((block, block))))
    fixed = np.array_equal(subject, np.diag([1] * 10 + [-1] * 10))
    assert fixed == ("model.fixed_signs=true" in overrides)


def test_one_thread_repeats_exactly_whatever_the_hash_seed(small, runs, tmp_path):
    command = [sys.executable, ROOT / "train.py", "model=depmatrix", *small, f"out={tmp_path}"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert np.array_equal(fsldep.load(tmp_path).vectors, fsldep.load(runs["depmatrix"]).vectors)
    for shown in ("Epoch 1: loss", "triples/s", "dm_additive", "CRW, 4", "SimLex-999"):
        assert shown in done.stdout


def test_a_sweep_gives_each_job_its_own_folder(small, tmp_path):
    run("train", "-m", "model=skipgram,depmatrix", "seed=1,2", *small, f"out={tmp_path}")
    spaces = [fsldep.load(tmp_path / str(job)) for job in range(4)]
    assert [space.model for space in spaces] == ["skipgram"] * 2 + ["depmatrix"] * 2
    assert not np.allclose(spaces[0].vectors, spaces[1].vectors)


@pytest.mark.parametrize("model", MODELS)
def test_the_papers_recipe_runs(toy_file, tmp_path, model):
    data = ["data=files", f"data.path={toy_file}", "evaluation.benchmarks=[heldout]"]
    run(
        "train",
        "experiment=paper",
        f"model={model}",
        *data,
        "trainer.max_steps=1",
        f"out={tmp_path}",
    )
    used = OmegaConf.load(tmp_path / "config.yaml").model
    assert (used.backend, used.batch_size, used.rate, used.dim) == ("torch", 5, 0.025, 100)
    assert "additive/heldout/1/mrr" in metrics(tmp_path)


@pytest.mark.parametrize("choice", METHODS)
def test_the_printed_constants_reach_any_chosen_method(runs, choice):
    settings = config("experiment=paper", f"fewshot={choice}", name="evaluate")
    (method,) = make_methods(settings, fsldep.load(runs["depmatrix"]).parts, "depmatrix", "en")
    assert (method.name, method.threshold, method.negatives, method.window) == (choice, 1e-6, 15, 5)


def test_missing_benchmarks_cost_one_line_each_and_the_rest_run(
    small, tmp_path, monkeypatch, capsys
):
    monkeypatch.delenv("FSLDEP_DATA")
    run("train", *small, f"out={tmp_path}")
    skipped = [line for line in capsys.readouterr().out.splitlines() if "Skipping" in line]
    assert len(skipped) == 5
    assert all("$FSLDEP_DATA/" in line for line in skipped)
    assert "dep_additive/heldout/1/mrr" in metrics(tmp_path)


def test_labels_unlike_the_parsers_are_pointed_out_once(small, toy_file, tmp_path, capsys):
    other = tmp_path / "other.conllu"
    other.write_text(toy_file.read_text().replace("det", "article"))
    run("train", *small, f"data.path={other}", f"out={tmp_path / 'run'}")
    assert capsys.readouterr().out.count("labels that the corpus lacks") == 1
    scored = {key.rpartition("/")[0] for key in metrics(tmp_path / "run")}
    assert {"additive/dn", "dm_additive/heldout/1"} <= scored
    assert "dm_additive/dn" not in scored


def test_a_store_in_another_language_gets_its_stop_words_and_no_english_test(
    small, toy_file, tmp_path
):
    run("train", *small, f"data.path={prepared(toy_file, language='fr').folder}", f"out={tmp_path}")
    stop_words = fsldep.load(tmp_path).vocabulary.stop_words
    assert "nous" in stop_words
    assert "the" not in stop_words
    assert "additive/heldout/1/mrr" in metrics(tmp_path)
    assert "additive/dn/mrr" not in metrics(tmp_path)


def test_the_sample_learns_real_words(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("FSLDEP_DATA")
    half = ["data.max_tokens=240000", "evaluation.every_n_epochs=0"]
    run("train", "model=depmatrix", *half, f"out={tmp_path}")
    scores = metrics(tmp_path)
    assert scores["dm_additive/heldout/4/mrr"] > 10 * scores["chance_mrr"]
    assert "data=wiki38m" in capsys.readouterr().out
