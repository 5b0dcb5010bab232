"""Choose the kernel that trains a model.

On a GPU, a kernel must first agree with autograd in a short trial. The result is its verdict.
"""

import importlib.util
import json
import logging
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch
from filelock import FileLock

from fsldep.core.files import read_json, write_json
from fsldep.core.locations import cache_folder, cache_key
from fsldep.errors import FsldepError
from fsldep.models.feed.base import Batch
from fsldep.models.feed.blocks import find_starts
from fsldep.models.kernels.base import Kernel, Table, Tables
from fsldep.models.kernels.graphs import STEPS_PER_GRAPH, GraphedKernel
from fsldep.models.kernels.numba_kernel import NumbaKernel
from fsldep.models.kernels.torch_kernel import TorchKernel

log = logging.getLogger(__name__)

TOLERANCE = 0.02  # on an update's error, relative to its size. TF32 keeps 10 bits of a factor.
TRIAL_NEGATIVES = 15  # for each triple, as in the paper
_TRIAL_WORDS = 4096
_TRIAL_LABELS = 8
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


def make_kernel(backend: str, *, threads: int, batch_size: int) -> Kernel:
    """Make a back end's kernel. Only numba uses `threads`, and only the others `batch_size`."""
    if backend == "triton":
        from fsldep.models.kernels.triton_kernel import TritonKernel  # Triton is optional

        return TritonKernel(batch_size)
    return NumbaKernel(threads) if backend == "numba" else TorchKernel(batch_size)


def choose_gpu_kernel(wanted: str, trial: "KernelTrial") -> tuple[str, Kernel]:
    """Return the name and the kernel of the fastest CUDA back end that passes the trial.

    `wanted` is the setting `backend`. If it names triton, a failed trial is an error.
    """
    make = partial(make_kernel, threads=1, batch_size=trial.batch_size)
    backend = "torch"
    if wanted != "torch":
        dim = trial.tables.targets.weight.shape[1]
        obstacle = find_triton_obstacle(dim, trial.shared_negatives)
        fault = f"it {obstacle}" if obstacle else trial.find_fault("triton", lambda: make("triton"))
        if not fault:
            backend = "triton"
        elif wanted == "triton":
            raise FsldepError(f"Set model.backend=torch, since triton cannot be used: {fault}")
        else:
            log.warning("Using the slower torch back end, since triton cannot be used: %s", fault)

    def make_graphed() -> Kernel:
        return GraphedKernel(make(backend), trial.batch_size)

    if fault := trial.find_fault(f"{backend} in a CUDA graph", make_graphed):
        log.warning("Launching each step alone, since a CUDA graph cannot be used: %s", fault)
        return backend, make(backend)
    return backend, make_graphed()


def locate_verdicts() -> Path:
    """Return the folder where the results of trials are kept."""
    return cache_folder() / "kernels"


def measure_update_error(
    kernel: Kernel, reference: Kernel, tables: Tables, *batches: Batch
) -> float:
    """Train with two kernels from the same start, and return their worst relative difference.

    The losses are compared, and so are the changes to each table's weights and accumulator.
    """
    tensors = list(tables.state_dict().values())
    start = [tensor.clone() for tensor in tensors]

    def train(chosen: Kernel) -> list[torch.Tensor]:
        for tensor, values in zip(tensors, start, strict=True):
            tensor.copy_(values)
        losses = torch.stack([chosen(tables, batch, TRIAL_NEGATIVES) for batch in batches])
        return [losses, *(now - then for now, then in zip(tensors, start, strict=True))]

    errors = [
        (found - expected).norm() / expected.norm().clamp(min=1e-9)
        for expected, found in zip(train(reference), train(kernel), strict=True)
    ]
    return float(torch.stack(errors).max())


@dataclass
class KernelTrial:
    """Compares a GPU kernel with autograd, on small random tables with the shapes of a run's own.

    The verdict is kept in the cache, so a trial runs once for each machine and set of shapes.
    """

    tables: Tables
    device: torch.device
    tile_size: int
    shared_negatives: int
    batch_size: int

    def find_fault(self, name: str, make: Callable[[], Kernel]) -> str | None:
        """Say why the kernel that `make` makes must not be used, or return None if it may be."""
        about = {"kernel": name} | self._list_conditions()
        path = locate_verdicts() / f"{cache_key(about)}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                log.info("Comparing %s with autograd, once for this machine and model", name)
                # This verdict stands if the trial takes the process with it.
                write_json(path, about | {"fault": "its trial crashed"})
                try:
                    write_json(path, about | {"fault": self._compare(name, make)})
                except (KeyboardInterrupt, SystemExit, torch.OutOfMemoryError):
                    path.unlink()
                    raise
            fault = read_json(path)["fault"]
        return fault and f"{fault}. To try again, delete {path}"

    def _compare(self, name: str, make: Callable[[], Kernel]) -> str | None:
        """Run the trial, and say what went wrong if anything did."""
        random = torch.Generator().manual_seed(0)
        tiles = max(1, self.batch_size // self.tile_size)
        # More steps than a graph has, and then a shorter batch in the same buffers.
        lengths = STEPS_PER_GRAPH * tiles + 1, tiles
        batches = [self._make_batch(length, random) for length in lengths]
        try:
            tables = self._make_tables(random)
            error = measure_update_error(make(), TorchKernel(self.batch_size), tables, *batches)
        except torch.OutOfMemoryError:
            raise
        except Exception as failure:
            cause = f"{type(failure).__name__}: {str(failure).strip()[-300:]}"
            cause = " ".join(cause.split())
            self._check_device(name, cause)
            return f"it failed ({cause})"
        return None if error < TOLERANCE else f"it differs from autograd by {error:.0%}"

    def _check_device(self, name: str, cause: str) -> None:
        """Stop if a failed trial has made CUDA refuse all further work in this process."""
        try:
            torch.rand(1, device=self.device).item()
        except RuntimeError:
            raise FsldepError(
                f"The trial of {name} left the GPU unusable in this process ({cause}). Run the "
                "same command again, which will do without it."
            ) from None

    def _make_tables(self, random: torch.Generator) -> Tables:
        """Make random tables with the widths and forms of the run's own, but with few rows."""

        def like(table: Table, rows: int, rate: float) -> Table:
            shape = rows, *table.weight.shape[1:]
            weight = torch.randn(shape, generator=random) / shape[1] ** 0.5
            made = Table(weight, rate=rate, rowwise=table.rowwise)
            made.accumulator.add_(1)  # from zero, Adagrad would hide a gradient's size
            return made

        own = self.tables
        targets = like(own.targets, _TRIAL_WORDS, rate=0.01)
        contexts = targets if own.tied else like(own.contexts, _TRIAL_WORDS, rate=0.01)
        matrices = like(own.matrices, _TRIAL_LABELS, rate=0.001) if own.matrices else None
        return Tables(targets, contexts, matrices, own.bands).to(self.device)

    def _make_batch(self, tiles: int, random: torch.Generator) -> Batch:
        """Make a batch of random triples, in which about half of the tiles are full."""

        def draw_words(*shape: int) -> torch.Tensor:
            """Draw by Zipf's law, so that some rows collide often and others occur once."""
            return (_TRIAL_WORDS ** torch.rand(shape, generator=random)).int() - 1

        sizes = torch.randint(1, 2 * self.tile_size, (tiles,), generator=random)
        sizes = sizes.clamp(max=self.tile_size)
        labels = torch.arange(tiles) % _TRIAL_LABELS
        targets, contexts = draw_words(2, int(sizes.sum()))
        negatives = draw_words(tiles, self.shared_negatives)
        starts = find_starts(sizes)
        batch = Batch(targets, contexts, starts, sizes, labels, negatives, self.tile_size)
        return batch.copy_to(self.device)

    def _list_conditions(self) -> dict[str, object]:
        """List all that a verdict depends on, which includes the kernels' source code."""
        code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        shapes = [(t.weight.shape[1:], t.accumulator.shape[1:]) for t in self.tables.distinct()]
        sizes = [shapes, self.tables.bands, self.tile_size, self.shared_negatives, self.batch_size]
        on_gpu = self.device.type == "cuda"
        return {
            "device": torch.cuda.get_device_name(self.device) if on_gpu else self.device.type,
            "versions": [torch.__version__, find_version("triton"), zlib.crc32(code)],
            "deterministic": torch.are_deterministic_algorithms_enabled(),
            "shapes": json.dumps(sizes),
        }


def find_version(package: str) -> str | None:
    """Return an installed package's version, or None if it is not installed."""
    try:
        return version(package)
    except PackageNotFoundError:
        return None
