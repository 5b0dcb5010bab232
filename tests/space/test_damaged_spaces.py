"""A damaged space or fit is named in one line."""

import json
import shutil

import pytest
from conftest import command, write

import fsldep
from fsldep.core.files import read_arrays, write_arrays


@pytest.fixture
def copy(learned_run, tmp_path):
    return shutil.copytree(learned_run, tmp_path / "copy")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"method": "later"}, "'later', which is not one of fsldep's"),
        ({"settings": {"depth": 3}}, "fit of alacarte .* is damaged"),
        ({"settings": None}, "fit of alacarte .* is damaged"),
        ({"method": "neural_alacarte", "settings": {}}, "fit of alacarte .* is damaged"),
    ],
)
def test_a_fit_with_unknown_metadata(copy, change, cause):
    arrays, text = read_arrays(path := copy / "space" / "methods" / "alacarte.safetensors")
    write_arrays(path, arrays, {"about": json.dumps(json.loads(text["about"]) | change)})
    with pytest.raises(SystemExit, match=cause):
        command("infer", copy, "wug", "A wug bites.", "--method", "alacarte")


def test_a_manifest_with_a_wrong_type(copy):
    path = copy / "space" / "space.json"
    write(path, json.dumps(json.loads(path.read_text()) | {"parser": None}))
    with pytest.raises(fsldep.FsldepError, match="its parser is None"):
        fsldep.load(copy)
