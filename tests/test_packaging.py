import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile

import pytest
from conftest import EXAMPLES, ROOT, metrics

import fsldep

pytestmark = pytest.mark.slow


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The source that a wheel was built from, and where that wheel is installed."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for folder in ("src", "conf"):
        ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, source / folder, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    python("-c", "from setuptools.build_meta import build_wheel; build_wheel('dist')", cwd=source)
    zipfile.ZipFile(next(source.glob("dist/*.whl"))).extractall(site)
    return source, site


def test_the_wheel_carries_every_file(installed):
    source, site = installed

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    assert files(source / "src" / "fsldep") <= files(site / "fsldep")
    assert files(source / "conf") == files(site / "fsldep" / "conf")


def test_the_four_examples_run_outside_the_checkout_on_the_wheel(installed, toy_file, tmp_path):
    site, examples = installed[1], shutil.copytree(EXAMPLES, tmp_path / "mine")
    code = "import fsldep.conf, fsldep.apps.cli as c; print(fsldep.conf.__file__); c.main()"
    chosen = [f"--config-dir={examples / 'conf'}", "model=distmult", "callbacks=watch"]
    chosen += ["fewshot=[dep_additive,fill_mask]", "benchmark=[heldout,kinds]"]
    shrunk = ["data=files", f"data.path={toy_file}", "data.heldout_words=4", "model.subsample=0.01"]
    shrunk += ["trainer=cpu", "trainer.devices=2", "trainer.max_epochs=1", "out=run"]
    environment = os.environ | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"}
    environment["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    shown = python("-c", code, "train", *chosen, *shrunk, cwd=tmp_path, env=environment)
    assert str(site) in shown
    scores = metrics(tmp_path / "run")
    assert scores["dep_additive/kinds/accuracy"] > 0.8  # where chance is 1/6
    assert scores["fill_mask/kinds/accuracy"] > 0.5
    watched = (tmp_path / "run" / "neighbours.txt").read_text()
    assert f"{scores['dev/dep_additive/heldout/4/mrr']:.3f}" in watched
    assert fsldep.load(tmp_path / "run").neighbours("king", 1)[0][0] in watched


def test_the_manual_shows_the_examples_as_they_are():
    manual = (ROOT / "docs" / "development.md").read_text(encoding="utf-8")
    for path in EXAMPLES.glob("*.py"):
        assert path.read_text(encoding="utf-8") in manual


def test_the_gpu_check_runs_without_spacy_and_hydra(tmp_path):
    pytest.importorskip("triton")
    absent = (
        "spacy hydra typer click pandas omegaconf gensim wandb safetensors pooch loky xopen psutil"
    )
    code = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({absent.split()}))
sys.path.insert(0, {str(ROOT / "benchmarks")!r})
runpy.run_module("gpu_check", run_name="__main__")
"""
    python("-c", code, "--interpret", cwd=tmp_path)
    report = json.loads((tmp_path / "gpu_check.json").read_text())
    assert report["passed"]
    assert all(0 < case["error"] < 1e-3 for case in report["autograd"])
    assert report["untied_triton"]["loss"] == pytest.approx(
        report["untied_torch"]["loss"], rel=1e-3
    )
