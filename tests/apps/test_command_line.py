"""The ways of typing a command, its help, and how it ends."""

import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from conftest import command, write

import fsldep
from fsldep.analysis.settings import ChangeOptions, CompareOptions, list_options
from fsldep.apps import cli, commands


@pytest.fixture
def read(monkeypatch, tmp_path):
    """Give the arguments with which a command line first calls a method of the space."""

    class Called(Exception):
        pass

    def read(line):
        space = mock.Mock(parser="en_core_web_sm", source=None, folder=None)
        for name in ("infer_many", "compare", "change"):
            getattr(space, name).side_effect = Called
        monkeypatch.setattr(fsldep, "load", lambda *_, **__: space)
        with pytest.raises(Called):
            command(*shlex.split(line))
        return space.mock_calls[0]

    monkeypatch.chdir(tmp_path)
    return read


@pytest.mark.parametrize(
    "line",
    [
        "compare v t.csv --words a b 'c d' --formula f",
        "compare --words a b --formula f v t.csv --words 'c d'",
        "compare --words=a v t.csv --formula=f --words 'b, c d'",
        "change --by f --words a b 'c d' -- v t.csv",
    ],
)
def test_words_takes_several_values_and_may_be_repeated(read, line):
    assert read(line).args == (Path("t.csv"), ["a", "b", "c d"])


@pytest.mark.parametrize(
    ("typed", "word", "sentences"),
    [
        (
            "wug 'A wug.' --json 'The wug.' --neighbours 3 Wug!",
            "wug",
            ["A wug.", "The wug.", "Wug!"],
        ),
        ("--json -- -ish '-ish ends it.' --raw", "-ish", ["-ish ends it.", "--raw"]),
        ("wug '- Is that the wug?' '--so a wug'", "wug", ["- Is that the wug?", "--so a wug"]),
    ],
)
def test_options_and_dashes_may_stand_among_the_sentences(read, typed, word, sentences):
    (request,) = read(f"infer v {typed}").args[0]
    assert (request.word, [text.strip() for text in request.inputs]) == (word, sentences)


@pytest.mark.parametrize(
    ("typed", "cluster"), [("", None), ("--cluster who", "who"), ("--no-cluster", False)]
)
def test_a_studys_options_reach_it(read, typed, cluster):
    given = read(
        f"compare v t.csv --formula f --matrix=~/A.txt --seed 3 --tokenised {typed}"
    ).kwargs
    defaults = {name: option.default for name, _, option in list_options(CompareOptions)}
    changed = {"matrix": Path.home() / "A.txt", "seed": 3, "tokenised": True, "cluster": cluster}
    assert given == defaults | changed | {"formula": "f", "workers": None}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Missing command"),
        ("infre", "infre"),
        ("infer v wug --jsno", "--jsno"),
        ("infer v wug --neighbours many", "--neighbours"),
        ("compare v t.csv", "--formula"),
        ("compare v t.csv --formula f --cluster who --no-cluster", "either --cluster"),
        ("harvest v corpus --out ''", "path is empty"),
        ("harvest v corpus --out --json", "path is empty"),
        ("export v out --format pdf", "gensim"),
    ],
)
def test_a_mistyped_command_gets_one_line(capsys, line, message):
    with pytest.raises(SystemExit) as stop:
        command(*shlex.split(line))
    (shown,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2
    assert shown.startswith("error: ") and message in shown


def test_ctrl_c_ends_a_command_quietly(monkeypatch):
    monkeypatch.setattr(fsldep, "load", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(SystemExit) as stop:
        command("infer", "v", "wug")
    assert stop.value.code == 130


@pytest.mark.slow
def test_a_closed_pipe_ends_a_command_quietly(tmp_path):
    write(tmp_path / "v.txt", "cat 1 0\ndog 1 1\n")
    write(tmp_path / "wug.conllu", "1\twug\t_\t_\t_\t_\t0\troot\t_\t_\n\n")
    line = [sys.executable, "-u", "-m", "fsldep", "infer", "v.txt", "wug", "--conllu=wug.conllu"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*line, "--json"], cwd=tmp_path, text=True, **pipes) as process:
        process.stdout.close()
        assert not re.search("(?i)error|traceback", process.stderr.read())
    assert process.returncode == 1


def test_help_has_examples_and_imports_no_heavy_library():
    names = ["", "train", "evaluate", *(each.__name__ for each in cli.COMMANDS)]
    code = f"""
import sys
from fsldep.apps.cli import main
for name in {names}:
    for flag in "-h", "--help":
        sys.argv = ["fsldep", *name.split(), flag]
        main()
assert not {{"numpy", "torch", "spacy", "hydra"}} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("examples:")) == (0, 2 * len(names)), done.stderr


@pytest.mark.parametrize(
    ("name", "options"), [("compare", CompareOptions), ("change", ChangeOptions)]
)
def test_both_kinds_of_help_explain_every_option_of_a_study(capsys, name, options):
    command(name, "--help")
    shown = " ".join(capsys.readouterr().out.split())
    docstring = " ".join(getattr(fsldep.Space, name).__doc__.split())
    for key, _, option in list_options(options):
        assert f"--{key.replace('_', '-')} " in shown
        assert f"{key}: {option.explanation[:30]}" in docstring
    assert "The default is 1000." in docstring and "[default: 1000]" in shown


@pytest.mark.parametrize("name", ["infer", "harvest", "fit", "export"])
def test_a_commands_defaults_are_those_of_its_method(name):
    of_command = inspect.signature(getattr(commands, name)).parameters
    for key, parameter in inspect.signature(getattr(fsldep.Space, name)).parameters.items():
        # A command parses on every core, and a script on one unless it asks.
        if key in of_command and key not in ("word", "sentences", "workers"):
            assert of_command[key].default == parameter.default, key


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"permutation": 5}, "permutation is not a setting"),
        ({"min_count": 5}, "min_count is not a setting"),
        ({"controls": 1001}, "limit of 1,000"),
        ({"seed": -1}, "0 or more"),
        ({"window": 0}, "1 or more"),
        ({"tokenised": "yes"}, "true or false"),
        ({"report": 3}, "report is 3"),
    ],
)
def test_a_studys_options_are_checked_by_their_types(tmp_path, options, message):
    space = fsldep.load(write(tmp_path / "v.txt", "cat 1 0\ndog 1 1\n"))
    with pytest.raises(fsldep.FsldepError, match=message):
        space.compare("t.csv", formula="f", **options)
