"""Compile the Triton kernel for an H100 at each program shape, and print what it takes of the GPU.

    python benchmarks/occupancy.py [--dim 100]

It needs no GPU. *Occupancy* is the share of a multiprocessor's 64 warps that can be at work at
once, which registers and shared memory limit. A register that is *spilled* lives in slower memory.
"""

import argparse
import re
import subprocess
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime import JITFunction, driver

from fsldep.models.feed.base import Batch
from fsldep.models.kernels.base import PROGRAM_SHAPES, Table, Tables
from fsldep.models.kernels.triton_kernel import TritonKernel

# A multiprocessor of compute capability 9.0, by NVIDIA's CUDA programming guide.
WARPS, REGISTERS, SHARED_BYTES, BYTES_FOR_A_BLOCK = 64, 65536, 228 * 1024, 1024


def compile_in_place_of_launching() -> dict[str, CompiledKernel]:
    """From now on, a launch only compiles its program, and puts it into the returned dictionary."""
    compiled, launch = {}, JITFunction.run

    def run(*arguments, **options):
        kernel = launch(*arguments, **options | {"warmup": True})
        compiled[kernel.name] = kernel

    JITFunction.run = run
    driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
        )
    )
    return compiled


def describe(kernel: CompiledKernel) -> str:
    with tempfile.NamedTemporaryFile() as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    registers, spilled = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
    warps, shared = kernel.metadata.num_warps, kernel.metadata.shared
    allotted = 32 * warps * 8 * triton.cdiv(registers, 8)  # a thread gets them in eights
    blocks = min(
        WARPS // warps, REGISTERS // allotted, SHARED_BYTES // (shared + BYTES_FOR_A_BLOCK)
    )
    return f"{registers} | {spilled} | {blocks * warps / WARPS:.1%}"


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--dim", type=int, default=100)
    dim = options.parse_args().dim
    compiled = compile_in_place_of_launching()
    vectors = Table(torch.zeros(8, dim), rate=1, rowwise=True)
    matrices = Table(torch.zeros(2, dim, dim), rate=1, rowwise=False)
    ids = torch.zeros(1, dtype=torch.int32)
    batch = Batch(ids, ids, ids, ids, ids, ids.repeat(1, 32), tile_size=128)
    print("| Rows | Width | Warps | Registers | Bytes spilled | Occupancy |")
    for shape in PROGRAM_SHAPES:
        TritonKernel(1024, shape=shape)(Tables(vectors, vectors, matrices), batch, 15)
        print("|", " | ".join(map(str, shape)), "|", describe(compiled["train_pieces"]), "|")


if __name__ == "__main__":
    main()
