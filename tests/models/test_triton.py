"""The real kernels, run by Triton's interpreter and compiled for GPUs that need not be here."""

import json
import os
import subprocess
import sys
from itertools import product

import pytest
from conftest import ROOT, run
from steps import SHAPES, TILE, assert_same, make_batch, make_tables

import fsldep
from fsldep.models.kernels.base import ProgramShape
from fsldep.models.kernels.torch_kernel import TorchKernel

pytestmark = pytest.mark.slow

TritonKernel = pytest.importorskip("fsldep.models.kernels.triton_kernel").TritonKernel

SHARED_MEMORY = {80: 163 * 1024, 90: 227 * 1024}  # the most for one block


def compare(kernel, shape, dim, batch, **table):
    fast, reference = make_tables(shape, dim, **table), make_tables(shape, dim, **table)
    expected = TorchKernel(kernel.batch_size)(reference, batch, 15).item()
    assert kernel(fast, batch, 15).item() == pytest.approx(expected, rel=1e-4)
    assert_same(fast, reference)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rowwise", [True, False])
def test_the_step_matches_autograd_on_rows_that_collide_and_rows_that_do_not(shape, rowwise):
    kernel = TritonKernel(
        4 * TILE, shape=ProgramShape(64, 16, 8)
    )  # two steps, and two rounds of columns
    compare(kernel, shape, 22, make_batch(words=60), words=60, rowwise=rowwise)


@pytest.mark.parametrize("dim", [1, 100, 300, 512])
def test_any_dimension(dim):
    compare(TritonKernel(TILE * 2), SHAPES[2], dim, make_batch([16, 5]), scale=0.1)


def test_a_tile_in_several_pieces_with_one_word_everywhere():
    batch = make_batch([40, 3, 17], words=1)._replace(tile_size=40)
    compare(TritonKernel(120, shape=ProgramShape(16, 64, 8)), SHAPES[2], 6, batch)


def test_a_whole_run_equals_the_torch_back_ends(small, tmp_path):
    brief = ["trainer.max_steps=2", "data.block_tokens=100", "evaluation.benchmarks=[]"]
    for backend in ("torch", "triton"):
        run("train", *small, *brief, f"model.backend={backend}", f"out={tmp_path / backend}")
    ours, reference = (fsldep.load(tmp_path / backend) for backend in ("triton", "torch"))
    assert ours.vectors == pytest.approx(reference.vectors, abs=1e-3)


def test_the_kernels_compile_for_a100_and_h100(tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "tests" / "compile_triton.py", *map(str, SHARED_MEMORY)],
        env=os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    kernels = [json.loads(line) for line in done.stdout.splitlines()]
    names = {"count_uses", "train_pieces", "apply_collisions", "apply_matrices"}
    assert {(k["name"], k["capability"]) for k in kernels} == set(product(names, SHARED_MEMORY))
    for kernel in kernels:
        assert kernel["machine_code"] > 0
        assert kernel["shared_memory"] <= SHARED_MEMORY[kernel["capability"]]
        assert kernel["tensor_cores"] == (kernel["name"] == "train_pieces")
