"""Compile what TritonKernel would launch, for compute capabilities such as 90, without a GPU."""

import json
import sys
from types import SimpleNamespace

from steps import SHAPES, make_batch, make_tables
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from fsldep.models.kernels.triton_kernel import TritonKernel

driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
        get_current_device=lambda: capability,
        get_current_stream=lambda device: 0,
    )
)
launch = JITFunction.run


def compile_only(*arguments, **options):
    """Compile a program in place of launching it, and print a line of JSON about it."""
    kernel = launch(*arguments, **options | {"warmup": True})
    facts = {
        "name": kernel.name,
        "capability": kernel.metadata.target.arch,
        "machine_code": len(kernel.asm["cubin"]),
        "shared_memory": kernel.metadata.shared,
        "tensor_cores": "mma" in kernel.asm["ptx"],
    }
    print(json.dumps(facts))


JITFunction.run = compile_only
for shape, dim, shared, rowwise in [
    (0, 300, 32, True),
    (2, 100, 32, True),
    (1, 512, 64, False),
    (4, 100, 15, True),
]:
    batch = make_batch([128], shared=shared)._replace(tile_size=128)
    # Only the widest case, which needs the most shared memory, is compiled for the older cards too.
    capabilities = sorted(map(int, sys.argv[1:]))
    for capability in capabilities if dim == 512 else capabilities[-1:]:  # noqa: B007  (for the driver)
        TritonKernel(1024)(make_tables(SHAPES[shape], dim, rowwise), batch, 15)
