"""Several ranks: each trains its own copy of the tables, and they merge after every step."""

from datetime import timedelta

import torch
import torch.distributed as dist
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor

from fsldep.kernels import Tables

# Ranks may wait days while the first one parses. A heartbeat, not this limit, detects failures.
PATIENCE = timedelta(days=30)


class ReplicaStrategy(DDPStrategy):
    """Lightning's ranks without DistributedDataParallel: there are no gradients to average."""

    def configure_ddp(self) -> None:
        pass


def merge(total: Tensor, energies: Tensor) -> Tensor:
    """One change for each row, from the sum of the ranks' changes and of their squared lengths.

    Ranks that move a row in unrelated directions have each learned something, and a mean would
    throw most of it away. Ranks that move it the same way have learned the same thing, and a sum
    would overshoot. The scale here is 1 in the first case, and 1 / ranks in the second.
    """
    lengths = total.square().sum(1)
    return total * torch.where(lengths > energies, energies / lengths, 1)[:, None]


class Replicas:
    """Keeps the tables equal on all ranks. Only rows that some rank changed are sent."""

    def __init__(self, tables: Tables) -> None:
        on_gpu = tables.targets.weight.is_cuda
        self.group = dist.new_group(backend="nccl" if on_gpu else "gloo", timeout=PATIENCE)
        self.live = [
            (table.weight.detach().flatten(1), table.squares.flatten(1))
            for table in tables.distinct()
        ]
        for pair in self.live:
            for tensor in pair:
                dist.broadcast(tensor, 0, self.group)
        self.agreed = [(weight.clone(), squares.clone()) for weight, squares in self.live]

    def synchronise(self) -> None:
        for live, agreed in zip(self.live, self.agreed, strict=True):
            self._synchronise(*live, *agreed)

    def sum(self, values: Tensor) -> Tensor:
        dist.all_reduce(values, group=self.group)
        return values

    def _synchronise(
        self, weight: Tensor, squares: Tensor, agreed_weight: Tensor, agreed_squares: Tensor
    ) -> None:
        # The live tables hold the changes for a moment, which spares a third copy.
        changes, gains = weight.sub_(agreed_weight), squares.sub_(agreed_squares)
        energies = self.sum(torch.linalg.vector_norm(changes, dim=1).square())
        rows = energies.nonzero()[:, 0]  # the same on every rank
        if len(rows):
            agreed_weight.index_add_(0, rows, merge(self.sum(changes[rows]), energies[rows]))
            agreed_squares.index_add_(0, rows, self.sum(gains[rows]))
        weight.copy_(agreed_weight)
        squares.copy_(agreed_squares)
