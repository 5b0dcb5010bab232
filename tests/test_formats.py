"""Files that releases wrote, and that every later release must open. Never write them again.

They hold `toy.sentences(400)`. In formats/1, `required` has none of the optional keys and files,
and `optional` has them all, and a parser. test_migrations.py describes and tests formats/e04b510.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from conftest import metrics, prepared, refusal, run

import fsldep
from fsldep.models import DependencyMatrix
from fsldep.parsing.interface import find_parser
from fsldep.runtime.checkpoints import CHECKPOINT, SavedRun

FORMATS = Path(__file__).parent / "formats"
RELEASED = sorted(str(path.relative_to(FORMATS)) for path in FORMATS.glob("1/*"))
SETTINGS = "data.min_count=1 data.heldout_words=4 data.block_tokens=1000 model=depmatrix "
SETTINGS += "model.dim=4 model.subsample=null model.threads=1 evaluation.benchmarks=[heldout]"


def training(folder):
    data = ["data=files", f"data.path={folder / 'store'}", "trainer=cpu", "trainer.max_epochs=3"]
    return ["train", *SETTINGS.split(), *data, "resume=true", f"out={folder}"]


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_store_space_and_checkpoint_open_whole(name):
    store, space = prepared(FORMATS / name / "store"), fsldep.load(FORMATS / name)
    assert list(store.shards[0]) == toy.sentences(400)
    assert (space.words[:2], space.corpus) == (["the", "a"], store.fingerprint)
    weights = DependencyMatrix.load_from_checkpoint(FORMATS / name / CHECKPOINT).state_dict()
    assert np.array_equal(space.vectors, weights["tables.targets.weight"])
    assert np.array_equal(space.matrices, weights["tables.matrices.weight"])
    assert len(space.heldout.sentences) == 4 * len(space.heldout.words) > 0
    result = space.infer("dog", toy.sentences(400))
    assert result.method == ("alacarte" if "optional" in name else "dep_additive")


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_checkpoint_resumes(name, tmp_path, capsys):
    run(*training(shutil.copytree(FORMATS / name, tmp_path / "run")))
    assert "Resuming after" in capsys.readouterr().out
    assert SavedRun.load(tmp_path / "run" / CHECKPOINT).place == (12, 3, 0)
    assert "additive/heldout/1/mrr" in metrics(tmp_path / "run")


@pytest.mark.slow
def test_a_released_parser_parses_as_it_did():
    parses = toy.sentences(5, seed=1)
    parser = find_parser(str(FORMATS / "1" / "optional"))
    assert list(parser.parse_tokens([parse.words for parse in parses])) == parses


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FORMATS / "1" / "optional", tmp_path / "run")


def open_all(folder):
    prepared(folder / "store")
    dict(fsldep.load(folder).fits)
    find_parser(str(folder)).parse_tokens([["word"]])
    SavedRun.load(folder / CHECKPOINT)


FILES = sorted(
    str(path.relative_to(FORMATS / "1" / "optional"))
    for path in (FORMATS / "1" / "optional").rglob("*.*")
)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("fault", ["cut", "empty", "zeroed"])
def test_damage_to_any_file_is_named(copy, name, fault):
    data = (copy / name).read_bytes()
    half = data[: len(data) // 2]
    zeroed = half + bytes(len(data) // 4) + data[len(half) + len(data) // 4 :]
    (copy / name).write_bytes({"cut": half, "empty": b"", "zeroed": zeroed}[fault])
    with pytest.raises(fsldep.FsldepError, match="is damaged"):
        open_all(copy)


def test_a_newer_store_or_checkpoint_asks_for_an_upgrade(copy):
    content = torch.load(copy / CHECKPOINT)
    torch.save(content | {"fsldep": {"format": 2}}, copy / CHECKPOINT)
    assert "has format 2" in refusal(*training(copy))
    (copy / "store" / "store.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(fsldep.FsldepError, match=r"has format 2.*Upgrade"):
        prepared(copy / "store")


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(copy, tmp_path):
    payload = Payload(tmp_path / "ran")
    torch.save({"epoch": payload}, copy / CHECKPOINT)
    (copy / "config.yaml").write_text("resume: false\n")
    assert "could run code" in refusal(*training(copy))
    np.save(copy / "store" / "counts.npy", np.array([payload]), allow_pickle=True)
    with pytest.raises(fsldep.FsldepError, match="is damaged"):
        prepared(copy / "store")
    assert not payload.path.exists()
