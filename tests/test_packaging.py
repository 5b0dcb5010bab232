import os
import shutil
import subprocess
import sys
import zipfile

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


def test_training_from_a_store_needs_no_spacy_hydra_gensim_or_wandb(toy_corpus, tmp_path):
    code = f"""
import pathlib, sys
sys.modules.update(dict.fromkeys(["spacy", "hydra", "omegaconf", "gensim", "wandb"]))
from lightning import Trainer
from fsldep.corpus.store import Store
from fsldep.corpus.training import TrainingCorpus
from fsldep.datamodule import TripleDataModule
from fsldep.models import SkipGram
store = Store(pathlib.Path({str(toy_corpus.store.folder)!r}))
corpus = TrainingCorpus(store, min_count=1, lowercase=True, heldout_words=0)
model = SkipGram(window=2, dim=8, negatives=5, subsample=None, rate=0.1, adagrad="rowwise",
    backend="auto", tile_size=64, shared_negatives=8, batch_size=512, threads=1)
data = TripleDataModule(corpus, model.make_feed(corpus), block_tokens=9999, loaders=0, seed=0)
Trainer(max_epochs=1, logger=False).fit(model, datamodule=data)
print(model.space().vectors.shape)
"""
    assert python("-c", code, cwd=tmp_path).endswith(f"({len(toy_corpus.vocabulary)}, 8)\n")
