"""A space's files and its neighbours."""

import dataclasses

import numpy as np
import pytest
from conftest import space_of

import fsldep
from fsldep.space import save

SPACE = space_of(
    {"café": [1, 0], "new york": [2, 1], "=1+1": [0, 1]},
    counts=[3, 2, 1],
    stop_words=["café"],
    labels=["dep"],
    matrices=np.arange(8).reshape(2, 2, 2),
    context_vectors=np.ones((3, 2)),
)


@pytest.fixture
def saved(tmp_path):
    save(SPACE, tmp_path / "space")
    return tmp_path / "space"


def test_a_space_opens_whole(saved):
    space = fsldep.load(str(saved))
    for name in ("words", "vectors", "context_vectors", "matrices", "labels", "model", "parser"):
        assert np.array_equal(getattr(space, name), getattr(SPACE, name))
    assert space.vocabulary.counts.tolist() == [3, 2, 1]
    assert space.vocabulary.is_stop_word.tolist() == [True, False, False]


def test_neighbours():
    assert SPACE.neighbours("CAFÉ", 1) == [("new york", pytest.approx(2 / 5**0.5))]
    with pytest.raises(fsldep.FsldepError, match="'wug' is not among"):
        SPACE.neighbours("wug")


@pytest.mark.parametrize(
    "name", ["space.json", "vocabulary.json", "vectors.safetensors", "heldout.safetensors"]
)
def test_a_cut_file_is_named_as_damage(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:-5])
    with pytest.raises(fsldep.FsldepError, match="is damaged"):
        fsldep.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    (saved / "space.json").write_text('{"format": 2}')
    with pytest.raises(fsldep.FsldepError, match=r"has format 2.*Upgrade"):
        fsldep.load(saved)


def test_nan_is_never_saved(tmp_path):
    with pytest.raises(fsldep.FsldepError, match="NaN"):
        save(dataclasses.replace(SPACE, vectors=SPACE.vectors * np.nan), tmp_path / "space")
    assert not list(tmp_path.iterdir())
