"""A fault in a config is named in one line."""

import shutil

import pytest
from conftest import metrics, refusal, run, write


@pytest.fixture
def copy(learned_run, tmp_path):
    return shutil.copytree(learned_run, tmp_path / "copy")


@pytest.mark.parametrize("content", ["model: {dim: [1,", "model:\ntrainer:\n", b"\xff\0"])
def test_a_cut_config_beside_a_space_costs_only_a_warning(copy, tmp_path, capsys, content):
    write(copy / "config.yaml", content)
    run("evaluate", f"space={copy}", "fewshot=additive", "benchmark=heldout", f"out={tmp_path}/out")
    assert "config.yaml is cut or damaged" in capsys.readouterr().out
    assert metrics(tmp_path / "out")["additive/heldout/1/mrr"] > 0


def test_hydras_own_errors_take_one_line(tmp_path):
    write(tmp_path / "model" / "cut.yaml", "dim: [1,")
    for arguments, cause in [
        (["--config-dir", tmp_path, "model=cut"], "is not YAML"),
        (["model=none_such"], "skipgram"),
        (["model.dims=3"], "model.dims"),
        (["model.dim=[3"], "error: "),
    ]:
        message = refusal("train", *arguments)
        assert cause in message and "\n" not in message


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("data.encoding=hex", "no encoding of text"),
        ("data.encoding=rot13", "no encoding of text"),
        ("pretrained.freeze=true", "pretrained.freeze needs pretrained.vectors"),
        ("pretrained.limit=5", "pretrained.limit needs pretrained.vectors"),
    ],
)
def test_a_setting_that_cannot_be_obeyed(small, tmp_path, override, cause):
    assert cause in refusal("train", *small, override, f"out={tmp_path}")
