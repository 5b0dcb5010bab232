"""What every kernel does, and the tables of weights that it updates."""

import os
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from fsldep.errors import FsldepError
from fsldep.models.feed.base import Batch

EPSILON = 1e-10  # as in torch.optim.Adagrad


class Table(nn.Module):
    """Weights with their Adagrad state.

    Args:
        weight: The starting values, with a row for each word, context or label.
        rate: The learning rate. At 0 the weights stay as they are.
        rowwise: Whether a whole row shares one accumulator, or each element has its own.
    """

    def __init__(self, weight: Tensor, *, rate: float, rowwise: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        self.rate = rate
        self.register_buffer("squares", torch.zeros_like(weight[:, :1] if rowwise else weight))

    @property
    def accumulator(self) -> Tensor:
        """Adagrad's sum of squared gradients. Checkpoints have it under the name `squares`."""
        return self.get_buffer("squares")

    @property
    def rowwise(self) -> bool:
        return self.accumulator.shape != self.weight.shape


class Tables(nn.Module):
    """All the weights of a model: vectors for targets and contexts, and perhaps matrices.

    Full matrices are stored as they are, with `bands` 0. Sparse ones are (labels, bands, dim),
    where entry [b, j] is T[j ^ b, j]: one band is the diagonal, and two make 2 x 2 blocks.
    """

    def __init__(
        self, targets: Table, contexts: Table, matrices: Table | None = None, bands: int = 0
    ) -> None:
        super().__init__()
        self.targets = targets
        self.contexts = contexts
        self.matrices = matrices
        self.bands = bands

    @property
    def tied(self) -> bool:
        """Whether a word has one vector for both roles, so that two of the tables are one."""
        return self.contexts is self.targets

    def distinct(self) -> list[Table]:
        """List the tables, with a tied one only once."""
        return [table for table in self.children() if isinstance(table, Table)]


def transform(vectors: Tensor, matrices: Tensor, bands: int) -> Tensor:
    """Multiply vectors, (n, rows, dim), by n matrices that are stored as in `Tables`: e T."""
    if not bands:
        return vectors @ matrices
    result = vectors * matrices[:, :1]
    if bands == 2:
        result = result + vectors.unflatten(-1, (-1, 2)).flip(-1).flatten(-2) * matrices[:, 1:]
    return result


class Kernel(Protocol):
    """One back end's implementation of the training step."""

    def __call__(self, tables: Tables, batch: Batch, negatives: int) -> Tensor:
        """Train on a batch, in place, and return its summed loss.

        The loss is Eq. 1 negated. A tile's K shared negatives each weigh `negatives` / K, so the
        expectation is that of drawing `negatives` for every triple. Tiles are taken in order, one
        or several at a time. Each time, a row's gradients are summed and it takes one Adagrad step.
        """
        ...


class ProgramShape(NamedTuple):
    """How the Triton kernel divides its work among a GPU's programs. It changes only the speed."""

    rows: int  # triples that one program takes
    width: int  # columns that it takes at a time
    warps: int  # its groups of 32 threads

    def __str__(self) -> str:
        return f"{self.rows} rows, {self.width} columns and {self.warps} warps"


# A trial chooses among these by time. benchmarks/occupancy.py shows how much of a GPU each fills.
PROGRAM_SHAPES = [
    ProgramShape(64, 32, 8),
    ProgramShape(32, 32, 8),
    ProgramShape(16, 32, 4),
    ProgramShape(64, 64, 8),
]


def check_memory(tables: Tables, device: torch.device, *, ranks: int, local_ranks: int) -> None:
    """Refuse tables that will not fit. They may be on the meta device, where they take no memory.

    `ranks` counts the job's processes, and `local_ranks` those on this machine.
    """
    size = sum(table.weight.nbytes + table.accumulator.nbytes for table in tables.distinct())
    copies = 1
    if ranks > 1:  # replicas keep further copies for their merges
        copies = 8 if device.type == "cuda" else 4
    needs = {}
    if device.type == "cuda":
        needs[f"free on {device}"] = (size * copies, torch.cuda.mem_get_info(device)[0])
    if hasattr(os, "sysconf"):
        host = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        resident = size * local_ranks * (copies if device.type == "cpu" else 1)
        needs["in this machine"] = (resident + size, host)  # and the copy that is scored or saved
    for where, (needed, available) in needs.items():
        if needed > available:
            shapes = [" x ".join(f"{n:,}" for n in t.weight.shape) for t in tables.distinct()]
            raise FsldepError(
                f"The tables ({', '.join(shapes)}) need {needed / 1e9:,.1f} GB, and there is "
                f"{available / 1e9:,.1f} GB {where}. Lower model.dim or raise data.min_count."
            )
