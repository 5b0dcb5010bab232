"""Sweeps whose jobs run in other processes."""

import numpy as np
import pytest
from conftest import refusal

import fsldep

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_sweep_finishes_its_good_job_and_names_the_bad_ones_fault(
    small, runs, tmp_path, monkeypatch, launcher
):
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))  # both jobs prepare it at once
    sweep = ["-m", f"hydra/launcher={launcher}", "model.rate=0.2,1e6", "model=skipgram", *small]
    sweep += ["hydra.launcher.n_jobs=2", "data.loaders=1"] if launcher == "joblib" else []
    assert "diverged" in refusal("train", *sweep, "evaluation.benchmarks=[]", f"out={tmp_path}")
    assert np.array_equal(
        fsldep.load(tmp_path / "0").vectors, fsldep.load(runs["skipgram"]).vectors
    )
    assert sum("Preparing" in log.read_text() for log in tmp_path.glob("[01]/run.log")) == 1
