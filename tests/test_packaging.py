import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from conftest import ROOT


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_carries_every_file_and_finds_its_configs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("src", "conf"):
        ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, source / folder, ignore=ignore)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    python("-c", "from setuptools.build_meta import build_wheel; build_wheel('dist')", cwd=source)
    zipfile.ZipFile(next(source.glob("dist/*.whl"))).extractall(site)

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    assert files(source / "src" / "fsldep") <= files(site / "fsldep")
    assert files(source / "conf") == files(site / "fsldep" / "conf")
    code = "import fsldep.conf, fsldep.apps.cli as c; print(fsldep.conf.__file__); c.main()"
    environment = os.environ | {"PYTHONPATH": str(site)}
    shown = python("-c", code, "train", "--cfg", "job", cwd=tmp_path, env=environment)
    assert str(site) in shown
    assert "fsldep.models.DependencyMatrix" in shown


def test_the_gpu_check_trains_with_torch_lightning_triton_numba_and_numpy_alone(tmp_path):
    pytest.importorskip("triton")
    absent = "spacy hydra omegaconf gensim wandb safetensors pooch loky xopen psutil"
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
    assert report["depmatrix_triton"]["loss"] == pytest.approx(
        report["depmatrix_torch"]["loss"], rel=1e-3
    )
