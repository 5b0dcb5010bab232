"""`fsldep fit` and `Space.fit`."""

import json

import pytest
import toy
from conftest import command

import fsldep


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


@pytest.mark.slow
def test_fit_is_one_step_and_says_what_it_gained(space, toy_file, tmp_path, caplog, capsys):
    space.export(tmp_path / "vectors.txt")
    command("fit", tmp_path / "vectors.txt", toy_file, "--out", tmp_path / "out")
    assert all(
        part in caplog.text for part in ("before", "(dep_additive)", "after", "(dep_alacarte)")
    )
    assert not fsldep.load(tmp_path / "vectors.txt").fits
    capsys.readouterr()
    command(
        "infer",
        tmp_path / "out",
        "wug",
        "The furry wug chases a cat.",
        "--json",
        "--method",
        "dep_alacarte",
    )
    found = json.loads(capsys.readouterr().out)
    assert (found["method"], found["fit"]) == ("dep_alacarte", "a fit on toy.conllu")
    assert toy.TOPIC_OF[found["neighbours"][0]["word"]] == 0
