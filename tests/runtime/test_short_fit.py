"""`fsldep fit` and `Space.fit`."""

import json

import pytest
import toy
from conftest import command, write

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


def test_vectors_with_no_fit_get_the_command_that_makes_one(space, runs, tmp_path, capsys):
    space.export(path := tmp_path / "my vectors.txt")
    text = write(tmp_path / "text.txt", "The furry wug chases a cat.\n" * 5)
    hint = f"With a million tokens of text, run: fsldep fit '{path}' CORPUS --out fitted"
    command("infer", path, "wug", "The furry wug chases a cat.", "--limit", 90)
    assert f"{hint} --limit 90\n" in capsys.readouterr().err
    command("harvest", path, text, "--out", tmp_path / "out")
    assert f"{hint}\n" in capsys.readouterr().err
    command("infer", path, "wug", "The furry wug chases a cat.", "--method", "additive")
    command("infer", runs["skipgram"], "wug", "The furry wug chases a cat.")
    assert "far better" not in capsys.readouterr().err
