"""Machines whose GPU is missing, too old or badly installed."""

import json
from types import SimpleNamespace

import pytest
import torch
from conftest import command, config, refusal
from lightning.pytorch.accelerators import MPSAccelerator

from fsldep.core import cuda
from fsldep.core.cuda import Card
from fsldep.runtime.devices import cuda_fault, first_device

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update it."
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def machine(monkeypatch):
    """A CUDA 13 build of PyTorch on a machine with this card."""

    def install(name, capability, driver, seen=1):
        def init():
            if int(driver[:3]) < 580:
                raise RuntimeError(OLD_DRIVER)

        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(cuda, "list_cards", lambda: [Card(name, capability, 80, driver)])
        for function, value in {
            "init": init,
            "device_count": lambda: seen,
            "get_arch_list": lambda: CUDA_13,
            "get_device_name": lambda index: name,
            "get_device_capability": lambda index: divmod(capability, 10),
        }.items():
            monkeypatch.setattr(torch.cuda, function, value)

    return install


@pytest.mark.parametrize(
    ("card", "parts"),
    [
        (("A100", 80, "535.104.05"), ["too old", "--torch-backend=cu126", "CUDA=12.6"]),
        (("V100", 70, "580.65.06"), ["no code for the V100", "cu126"]),
        (("B200", 100, "570.86.10"), ["too old", "cu129"]),
        (("K80", 37, "470.57.02"), ["No build of PyTorch suits"]),
    ],
)
def test_an_unusable_gpu_gets_one_line_with_the_build_that_suits_it(
    machine, small, tmp_path, card, parts
):
    machine(*card)
    message = refusal("train", *small, "trainer=default", f"out={tmp_path}")
    assert all(part in message for part in [*parts, "trainer=cpu"]) and "\n" not in message


@pytest.mark.parametrize("capability", [75, 89, 90, 121, 130])
def test_a_card_that_the_build_has_code_for_is_accepted(machine, capability):
    machine("Some", capability, "580.65.06")
    assert cuda_fault([0]) is None


def test_a_build_without_cuda_on_a_machine_with_a_gpu_warns(machine, caplog):
    machine("RTX 4090", 89, "581.15", seen=0)
    assert first_device(config().trainer).type == "cpu"
    assert "does not see" in caplog.text and "cu130" in caplog.text


def test_a_mac_trains_on_its_cpu_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    assert first_device(config().trainer).type == "cpu"


@pytest.mark.parametrize(("build", "major"), [("2.13.0", 13), ("2.13.0+cu126", 12)])
def test_cupy_matches_pytorchs_cuda(monkeypatch, build, major):
    monkeypatch.setattr(cuda, "version", lambda package: build)
    monkeypatch.setattr(cuda, "list_cards", list)
    assert cuda.choose_cupy_package() == f"cupy-cuda{major}x"


def test_the_doctor_describes_a_sound_machine(machine, monkeypatch, capsys, environment):
    machine("H100", 90, "580.65.06")
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=1e11))
    monkeypatch.setattr("fsldep.models.kernels.choice.importlib.util.find_spec", lambda name: True)
    command("doctor")
    text = capsys.readouterr().out
    for part in ("H100", "triton on cuda", torch.__version__, "en_core_web_sm-3", "No problems"):
        assert part in text
    assert str(environment / "cache") in text and str(environment / "data" / "crw") in text


def test_the_doctor_says_what_to_do_about_each_problem(machine, monkeypatch, capsys, tmp_path):
    machine("A100", 80, "535.104.05")
    monkeypatch.setenv("FSLDEP_DATA", str(tmp_path / "gone"))
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path))
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=6e7))
    (tmp_path / "kernels").mkdir()
    verdict = {"kernel": "triton", "device": "A100", "fault": "its trial crashed"}
    (tmp_path / "kernels" / "one.json").write_text(json.dumps(verdict))
    with pytest.raises(SystemExit, match="1"):
        command("doctor")
    facts, advice = capsys.readouterr().out.split("To do:")
    assert "numba on cpu" in facts and "its trial crashed" in facts
    for part in ("cu126", "FSLDEP_DATA is", "Set FSLDEP_CACHE", "one.json"):
        assert part in advice


@pytest.mark.skipif(torch.cuda.is_available(), reason="it would run the benchmark")
def test_the_benchmark_needs_a_gpu_and_a_new_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    out = tmp_path / "check.json"
    with pytest.raises(SystemExit, match="sees no GPU"):
        command("doctor", "--benchmark", "--out", out)
    out.write_text("mine")
    with pytest.raises(SystemExit, match="exists"):
        command("doctor", "--benchmark", "--interpret", "--out", out)
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("ours", "autograds", "passes"), [(3.61, 3.6, True), (3.74, 3.6, False), (3.8, 3.8, False)]
)
def test_a_model_that_knows_only_the_share_of_negatives_lacks_the_quality(ours, autograds, passes):
    from fsldep.diagnostics.gpu_check import has_same_quality

    assert has_same_quality({"loss": ours}, {"loss": autograds}, {}) == passes
