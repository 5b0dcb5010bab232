"""The CPU step: one Adagrad step per tile, on threads that share the tables without locks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.linalg  # noqa: F401  (Numba multiplies with SciPy's BLAS, which we must find below)
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from fsldep.kernels.base import Table, Tables
from fsldep.kernels.numba_tiles import Arrays, train_tiles
from fsldep.triples import Batch


class NumbaKernel:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._libraries = ThreadpoolController()

    def __call__(self, tables: Tables, batch: Batch, negatives: int) -> Tensor:
        arguments = (
            _arrays(tables.targets),
            _arrays(tables.contexts),
            _arrays(tables.matrices),
            tables.contexts is tables.targets,
            *(ids.int().contiguous().numpy() for ids in batch[:-1]),
            batch.tile_size,
            negatives,
        )

        def share(thread: int) -> float:
            return train_tiles(*arguments, thread, self.threads)

        with (
            self._libraries.limit(limits=1, user_api="blas"),
            ThreadPoolExecutor(self.threads) as pool,
        ):
            return torch.tensor(sum(pool.map(share, range(self.threads))), dtype=torch.float64)


def _arrays(table: Table | None) -> Arrays:
    if table is None:
        return Arrays(np.empty((0, 0), np.float32), np.empty((0, 0), np.float32), np.float32(0))
    weight, squares = table.weight.detach().flatten(1), table.squares.flatten(1)
    return Arrays(weight.numpy(), squares.numpy(), np.float32(table.rate))
