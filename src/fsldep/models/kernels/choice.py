"""Choose the kernel that trains a model. On a GPU, that is the fastest which passes its trial."""

import importlib.util
import logging
import os
from functools import partial

import torch

from fsldep.errors import FsldepError
from fsldep.models.kernels.base import PROGRAM_SHAPES, Kernel, ProgramShape
from fsldep.models.kernels.graphs import GraphedKernel
from fsldep.models.kernels.numba_kernel import NumbaKernel
from fsldep.models.kernels.torch_kernel import TorchKernel
from fsldep.models.kernels.trial import KernelTrial

log = logging.getLogger(__name__)

_TRITON_MAX_DIM = 512
_TRITON_MAX_SHARED_NEGATIVES = 64


def find_triton_obstacle(dim: int, shared_negatives: int) -> str | None:
    """Say why Triton cannot be used with these settings, or return None if it is worth a trial."""
    if importlib.util.find_spec("triton") is None:
        return "needs Triton, which has wheels only for Linux: `pip install triton`"
    if dim > _TRITON_MAX_DIM or shared_negatives > _TRITON_MAX_SHARED_NEGATIVES:
        return (
            f"takes model.dim up to {_TRITON_MAX_DIM} and model.shared_negatives up to "
            f"{_TRITON_MAX_SHARED_NEGATIVES}, not {dim} and {shared_negatives}"
        )
    return None


def choose_backend(backend: str, device: torch.device, *, dim: int, shared_negatives: int) -> str:
    """Resolve the setting `backend` for a device, before any trial. Fail if it cannot run there."""
    if backend == "auto":
        if device.type == "cuda" and not find_triton_obstacle(dim, shared_negatives):
            return "triton"
        return "numba" if device.type == "cpu" else "torch"
    if backend == "numba" and device.type != "cpu":
        raise FsldepError(
            f"model.backend=numba runs on the CPU, but the trainer chose {device}. "
            "Set trainer=cpu or model.backend=torch."
        )
    if backend == "triton":
        if device.type != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
            raise FsldepError(
                f"model.backend=triton needs a CUDA GPU. The trainer chose {device}, and PyTorch "
                f"sees {torch.cuda.device_count()} GPU(s). Set trainer=gpu or model.backend=auto."
            )
        if obstacle := find_triton_obstacle(dim, shared_negatives):
            raise FsldepError(f"model.backend=triton {obstacle}. Or set model.backend=torch.")
    return backend


def choose_batch_size(corpus_tokens: int) -> int:
    """Choose the triples in one Adagrad step, so that one rank's epoch has hundreds of steps."""
    size = min(max(corpus_tokens // 1024, 1024), 65536)
    return 1 << (size.bit_length() - 1)  # rounded down to a power of two


def make_kernel(
    backend: str, *, threads: int, batch_size: int, shape: ProgramShape = PROGRAM_SHAPES[0]
) -> Kernel:
    """Make a back end's kernel. Only numba uses `threads`, and only the others `batch_size`."""
    if backend == "triton":
        from fsldep.models.kernels.triton_kernel import TritonKernel  # Triton is optional

        return TritonKernel(batch_size, shape=shape)
    return NumbaKernel(threads) if backend == "numba" else TorchKernel(batch_size)


def choose_gpu_kernel(wanted: str, trial: KernelTrial) -> tuple[str, Kernel]:
    """Return the name and the kernel of the fastest CUDA back end that passes the trial.

    `wanted` is the setting `backend`. If it names triton, a failed trial is an error.
    """
    make = partial(make_kernel, threads=1, batch_size=trial.batch_size)
    backend = "torch"
    if wanted != "torch":
        dim = trial.tables.targets.weight.shape[1]
        obstacle = find_triton_obstacle(dim, trial.shared_negatives)
        fault = (
            f"it {obstacle}" if obstacle else trial.judge("triton", partial(make, "triton")).fault
        )
        if not fault:
            backend = "triton"
        elif wanted == "triton":
            raise FsldepError(f"Set model.backend=torch, since triton cannot be used: {fault}")
        else:
            log.warning("Using the slower torch back end, since triton cannot be used: %s", fault)

    def make_graphed(shape: ProgramShape) -> Kernel:
        return GraphedKernel(make(backend, shape=shape), trial.batch_size)

    # Shapes are compared only within a graph, since plain launches take the host's time.
    seconds: dict[ProgramShape, float] = {}
    for shape in PROGRAM_SHAPES if backend == "triton" else PROGRAM_SHAPES[:1]:
        name = f"triton with {shape}" if backend == "triton" else backend
        verdict = trial.judge(f"{name} in a CUDA graph", partial(make_graphed, shape))
        if not verdict.fault:
            seconds[shape] = verdict.seconds
        elif not seconds:  # so the graph is to blame, since this shape passed without one
            log.warning(
                "Launching each step alone, since a CUDA graph cannot be used: %s", verdict.fault
            )
            return backend, make(backend)
    return backend, make_graphed(min(seconds, key=seconds.__getitem__))
