"""Each fault ends the run with one message, a non-zero exit, and nothing exported."""

from types import SimpleNamespace

import pytest
import torch
from conftest import metrics, refusal

from fsldep.parsing.spacy_parser import SpacyParser


@pytest.mark.parametrize(
    ("content", "overrides", "cause"),
    [
        (None, [], "does not exist. Set data.path"),
        ("", [], "The corpus is empty"),
        ("\n \n", [], "The corpus is empty"),
        ("Too few words.", [], "data.min_count is 5"),
        ("one\none\n", ["data.min_count=1"], "no triples"),
        ("1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n2\tb\n", [], "line 2"),
        ("Some text.", ["data.parser=xx_no_such"], "python -m spacy download xx_no_such"),
        ("Some text.", ["data.language=klingon"], "data.language"),
    ],
)
def test_a_bad_corpus(tmp_path, content, overrides, cause):
    path, out = tmp_path / "corpus.txt", tmp_path / "out"
    if content is not None:
        path.write_text(content)
    quick = ["model=skipgram", "evaluation.benchmarks=[heldout]"]
    assert cause in refusal(
        "train", "data=files", f"data.path={path}", *quick, *overrides, f"out={out}"
    )
    assert not (out / "space").exists()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["data=files"], "data.path is not set"),
        (["model=skipgram", "fewshot=dm_additive"], "needs dependency matrices"),
        (["fewshot=additive", "fewshot.additive.vectors=both"], "needs context vectors"),
        (["model.dim=0"], "model.dim is 0"),
        (["model.dim=20001"], "past the limit of 20,000"),
        (["checkpoint.minutes=0"], "checkpoint.minutes is 0"),
        (["data.max_tokens=0.5"], "data.max_tokens is 0.5"),
        (["data.replace=[['(','']]"], "data.replace is wrong"),
        (["+trainer.colour=red"], "colour"),
        (["data=wikipedia"], "FSLDEP_OFFLINE forbids downloading wikimedia/wikipedia (20231101.en"),
        (["model.dim=big"], "model.dim is 'big'"),
        (["+model.colour=red"], "colour"),
        (["model.backend=abacus"], "Choose from: auto"),
        (["model.fixed_signs=true"], "needs model.relation=diagonal"),
        (["model.relation=block_diagonal", "model.dim=7"], "even model.dim"),
        (["model.backend=triton", "model.dim=513"], "up to 512"),
        (["trainer.num_nodes=2"], "the job has 1 node"),
        (["evaluation.benchmarks=[glue]"], "Choose from: dn"),
        (["data.min_count=-1"], "data.min_count"),
        (["trainer.accelerator=abacus"], "abacus"),
        (["data=wiki38m"], "$FSLDEP_DATA/wiki38m"),
    ],
)
def test_a_bad_setting_is_refused_before_any_parsing(tmp_path, monkeypatch, overrides, cause):
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.delattr(SpacyParser, "parse_text")
    monkeypatch.delattr(SpacyParser, "parse_tokens")
    assert cause in refusal("train", "data.workers=1", *overrides, f"out={tmp_path}")


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine with no GPU")
@pytest.mark.parametrize("override", ["trainer=gpu", "model.backend=triton"])
def test_a_gpu_that_is_not_there(tmp_path, monkeypatch, override):
    monkeypatch.delenv("TRITON_INTERPRET")
    assert "sees 0 GPU(s)" in refusal("train", override, f"out={tmp_path}")


def test_tables_that_cannot_fit(small, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "fsldep.models.kernels.base.os", SimpleNamespace(sysconf=lambda name: 100_000)
    )
    message = refusal("train", *small, "model.dim=20000", f"out={tmp_path}")
    assert "27 x 20,000 x 20,000) need 172.8 GB, and there is 10.0 GB" in message


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("rate", ["1e6", "1e30"])
def test_a_diverged_run_stops_and_exports_nothing(small, tmp_path, backend, rate):
    overrides = [f"model.rate={rate}", f"model.backend={backend}", f"out={tmp_path}"]
    assert "diverged" in refusal("train", *small, *overrides)
    assert not {"space", "metrics.json", "checkpoints"} & {p.name for p in tmp_path.iterdir()}


def test_an_out_that_is_a_file(toy_file):
    assert "Choose another out" in refusal("train", f"out={toy_file}")


def test_a_finished_run_is_not_overwritten(small, runs):
    before = metrics(runs["skipgram"])
    assert "already holds a run" in refusal("train", *small, f"out={runs['skipgram']}")
    assert metrics(runs["skipgram"]) == before


def test_evaluate_needs_a_space_that_fits(runs, tmp_path):
    out = f"out={tmp_path}"
    assert "space is not set" in refusal("evaluate", out)
    assert "no space in" in refusal("evaluate", f"space={tmp_path / 'nothing'}", out)
    message = refusal("evaluate", f"space={runs['skipgram']}", "fewshot=dm_additive", out)
    assert "model=depmatrix" in message
