"""A run's manifest, and what it lets a later command do in its folder."""

import math

import pytest
from conftest import files_in, write

from fsldep import FsldepError
from fsldep.core.files import read_json
from fsldep.core.ownership import is_run
from fsldep.runtime.folder import RunFolder, make_folder

IDENTITY = {"seed": 1, "model.sizes": (2, 3), "model.limit": math.inf}


def begin(path, command="train", identity=IDENTITY, *, resume=True):
    run = RunFolder(make_folder(path), command, resume=resume)
    with run.claim():
        run.check(identity)
        run.record(identity)


@pytest.fixture
def begun(tmp_path):
    """A folder whose run has made something."""
    begin(tmp_path)
    write(tmp_path / "fitting" / "alacarte.ckpt")
    return tmp_path


def test_the_manifest_has_the_command_and_the_identity(begun):
    assert read_json(begun / "run.json") == {
        "format": 1,
        "command": "train",
        "identity": {"seed": 1, "model.sizes": [2, 3], "model.limit": "Infinity"},
    }
    assert is_run(begun)


def test_the_same_run_goes_on_even_with_a_newer_setting(begun):
    begin(begun, identity=IDENTITY | {"model.newer": True})


@pytest.mark.parametrize(
    ("command", "change", "message"),
    [("train", {"seed": 2}, "seed has changed from 1 to 2"), ("evaluate", {}, "a run of train")],
)
def test_another_run_is_refused_and_changes_nothing(begun, command, change, message):
    before = files_in(begun)
    with pytest.raises(FsldepError, match=message):
        begin(begun, command, IDENTITY | change)
    assert files_in(begun) == before


def test_a_run_that_made_nothing_gives_way_to_any_other(tmp_path):
    begin(tmp_path)
    begin(tmp_path, "evaluate", {"seed": 2})
    assert read_json(tmp_path / "run.json")["command"] == "evaluate"


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "is damaged"), ("[]", "is damaged"), ('{"format": 2}', "Upgrade")],
)
def test_a_damaged_or_newer_manifest_is_named(begun, content, message):
    write(begun / "run.json", content)
    with pytest.raises(FsldepError, match=message):
        begin(begun)


def test_a_users_own_file_of_that_name_is_no_manifest(tmp_path):
    write(tmp_path / "run.json", "{}")
    with pytest.raises(FsldepError, match="not from a run"):
        make_folder(tmp_path)


def test_a_sweeps_folder_may_get_a_users_notes(tmp_path):
    write(make_folder(tmp_path, sweep=True) / "notes.txt")
    make_folder(tmp_path, sweep=True)
