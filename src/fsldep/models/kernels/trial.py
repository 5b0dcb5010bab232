"""Try a GPU kernel before a run relies on it: compare it with autograd, and time it."""

import faulthandler
import json
import logging
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import torch
from filelock import FileLock

from fsldep.core.files import read_json, write_json
from fsldep.core.locations import cache_folder, cache_key
from fsldep.errors import FsldepError
from fsldep.models.feed.base import Batch
from fsldep.models.feed.blocks import find_starts
from fsldep.models.kernels.base import Kernel, Table, Tables
from fsldep.models.kernels.graphs import STEPS_PER_GRAPH
from fsldep.models.kernels.torch_kernel import TorchKernel

log = logging.getLogger(__name__)

TOLERANCE = 0.02  # on an update's error, relative to its size. TF32 keeps 10 bits of a factor.
TRIAL_NEGATIVES = 15  # for each triple, as in the paper
_TRIAL_WORDS = 4096
_MOST_TIMED_WORDS = 100_000  # with fewer than a run has, more rows would collide and be in a cache
_TRIAL_LABELS = 8


class Verdict(NamedTuple):
    """What a kernel's trial has found."""

    fault: str | None  # why it must not be used
    seconds: float = 0  # that it took for a fixed batch, if it has no fault
    is_final: bool = True  # if not, the cause may be mended, and the next run tries again


def locate_verdicts() -> Path:
    """Return the folder where the results of trials are kept."""
    return cache_folder() / "kernels"


def read_verdict(path: Path) -> Verdict:
    """Read one of the files in that folder."""
    stored = read_json(path)
    return Verdict(**{key: stored[key] for key in Verdict._fields if key in stored})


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


def measure_seconds(work: Callable[[], object], repeats: int = 20) -> float:
    """Measure the mean seconds of a call, GPU work included, after one call to warm up."""
    work()
    _wait_for_gpu()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    _wait_for_gpu()
    return (time.perf_counter() - start) / repeats


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


@contextmanager
def _record_crash(path: Path) -> Iterator[None]:
    """Leave a traceback in a file if the process crashes. One that is killed leaves none."""
    was_enabled = faulthandler.is_enabled()
    with path.open("w") as file:
        faulthandler.enable(file)
        try:
            yield
        finally:
            faulthandler.disable()
            if was_enabled and sys.__stderr__:
                faulthandler.enable(sys.__stderr__)
    path.unlink()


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

    def judge(self, name: str, make: Callable[[], Kernel]) -> Verdict:
        """Give the verdict on the kernel that `make` makes, from the cache or from a new trial."""
        about = {"kernel": name} | self._list_conditions()
        path = locate_verdicts() / f"{cache_key(about)}.json"
        crash = path.with_suffix(".crash")
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if crash.exists() and crash.stat().st_size:
                write_json(path, about | {"fault": "its trial crashed"})
                crash.replace(path.with_suffix(".txt"))
            if not (path.exists() and read_verdict(path).is_final):
                log.info("Comparing %s with autograd, once for this machine and model", name)
                with _record_crash(crash):
                    verdict = self._try_kernel(make)
                is_usable = self._is_device_usable()
                verdict = verdict._replace(is_final=verdict.is_final or not is_usable)
                write_json(path, about | verdict._asdict())
                if not is_usable:
                    raise FsldepError(
                        f"The trial of {name} left the GPU unusable in this process, as "
                        f"{verdict.fault}. Run the same command again, which will do without it."
                    )
            verdict = read_verdict(path)
        if verdict.fault and verdict.is_final:
            return verdict._replace(fault=f"{verdict.fault}. To try again, delete {path}")
        return verdict

    def _try_kernel(self, make: Callable[[], Kernel]) -> Verdict:
        """Run the trial. An error, as for want of a C compiler, does not condemn it for good."""
        random = torch.Generator().manual_seed(0)
        tiles = max(1, self.batch_size // self.tile_size)
        # More steps than a graph has, and then a shorter batch in the same buffers.
        lengths = STEPS_PER_GRAPH * tiles + 1, tiles
        batches = [self._make_batch(length, _TRIAL_WORDS, random) for length in lengths]
        try:
            tables = self._make_tables(_TRIAL_WORDS, random)
            error = measure_update_error(make(), TorchKernel(self.batch_size), tables, *batches)
            if not error < TOLERANCE:
                return Verdict(f"it differs from autograd by {error:.0%}")
            words = min(len(self.tables.targets.weight), _MOST_TIMED_WORDS)
            tables, kernel = self._make_tables(words, random), make()
            batch = self._make_batch(STEPS_PER_GRAPH * tiles, words, random)
            repeats = 20 if self.device.type == "cuda" else 1
            seconds = measure_seconds(lambda: kernel(tables, batch, TRIAL_NEGATIVES), repeats)
            return Verdict(None, seconds)
        except torch.OutOfMemoryError:
            raise
        except Exception as failure:
            cause = " ".join(f"{type(failure).__name__}: {str(failure).strip()[-300:]}".split())
            return Verdict(f"it failed ({cause})", is_final=False)

    def _is_device_usable(self) -> bool:
        """Whether CUDA still takes work. After some failures it refuses all in this process."""
        try:
            torch.rand(1, device=self.device).item()
        except RuntimeError:
            return False
        return True

    def _make_tables(self, words: int, random: torch.Generator) -> Tables:
        """Make random tables with the widths and forms of the run's own, and so many rows."""

        def like(table: Table, rows: int, rate: float) -> Table:
            shape = rows, *table.weight.shape[1:]
            weight = torch.randn(shape, generator=random) / shape[1] ** 0.5
            made = Table(weight, rate=rate, rowwise=table.rowwise)
            made.accumulator.add_(1)  # from zero, Adagrad would hide a gradient's size
            return made

        own = self.tables
        targets = like(own.targets, words, rate=0.01)
        contexts = targets if own.tied else like(own.contexts, words, rate=0.01)
        matrices = like(own.matrices, _TRIAL_LABELS, rate=0.001) if own.matrices else None
        return Tables(targets, contexts, matrices, own.bands).to(self.device)

    def _make_batch(self, tiles: int, words: int, random: torch.Generator) -> Batch:
        """Make a batch of random triples, in which about half of the tiles are full."""

        def draw_words(*shape: int) -> torch.Tensor:
            """Draw by Zipf's law, so that some rows collide often and others occur once."""
            return (words ** torch.rand(shape, generator=random)).int() - 1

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
