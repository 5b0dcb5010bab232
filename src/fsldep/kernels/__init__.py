"""One training step, in several back ends with one signature."""

import torch

from fsldep.errors import FsldepError
from fsldep.kernels.base import Kernel, Table, Tables
from fsldep.kernels.numba_kernel import NumbaKernel
from fsldep.kernels.torch_kernel import TorchKernel

__all__ = ["BACKENDS", "Kernel", "Table", "Tables", "choose_backend", "make_kernel"]

BACKENDS = ("auto", "torch", "numba")


def choose_backend(backend: str, device: torch.device) -> str:
    """What `backend` means on a device. Fails if it cannot run there."""
    if backend == "auto":
        return "numba" if device.type == "cpu" else "torch"
    if backend == "numba" and device.type != "cpu":
        raise FsldepError(
            f"model.backend=numba runs on the CPU, but the trainer chose {device}. "
            "Set trainer=cpu or model.backend=torch."
        )
    return backend


def make_kernel(backend: str, *, threads: int, batch_size: int) -> Kernel:
    return NumbaKernel(threads) if backend == "numba" else TorchKernel(batch_size)
