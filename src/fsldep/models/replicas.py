"""Train on several ranks. Each has a replica of the tables, and they merge after every step."""

import copy
from datetime import timedelta

import torch
import torch.distributed as dist
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor

from fsldep.models.kernels.base import EPSILON, Table, Tables

# How long a rank waits for the others. They may wait days while the first one parses.
# A heartbeat, not this limit, detects failures.
RANK_TIMEOUT = timedelta(days=30)
# Scores start at about -_OFFSET^2, which is near the logit of a sample being the true context.
_OFFSET = 1.5


class ReplicaStrategy(DDPStrategy):
    """Runs Lightning's ranks without DistributedDataParallel, as kernels leave no gradients."""

    def configure_ddp(self) -> None:
        pass


@torch.no_grad()
def lower_scores(tables: Tables) -> None:
    """Make all scores start below zero, by shifting the vectors along their first axis.

    Most samples are negative, so training first finds a direction that lowers all scores. Left to
    themselves, ranks would find different ones, which cancel in each merge for epochs on end.
    """
    matrices = tables.matrices
    if not tables.tied:
        tables.contexts.weight[:, 0] -= _OFFSET
    elif matrices is not None and matrices.rate:
        matrices.weight[:, 0, 0] *= -1
    else:
        return
    tables.targets.weight[:, 0] += _OFFSET


def unscale_changes(changes: Tensor, old_accumulator: Tensor, new_accumulator: Tensor) -> Tensor:
    """Undo Adagrad's scaling of one rank's changes, in place.

    As a row's accumulator grows from a to b, its steps are divided by about (sqrt a + sqrt b) / 2.
    """
    return changes.mul_(new_accumulator.sqrt().add_(old_accumulator.sqrt()))


def merge_changes(
    total: Tensor, squared_norms: Tensor, old_accumulator: Tensor, new_accumulator: Tensor
) -> Tensor:
    """Turn the ranks' summed changes into one change for each row, in place.

    Scaling the sum by the ranks' joint accumulator gives about what one rank would have done with
    all the gradients. But a frequent word settles within a step, and ranks that each move it to
    the same place would overshoot. So, as in the method AdaSum, unrelated changes add up and equal
    ones count once.

    Args:
        total: The sum over the ranks of what `unscale_changes` gave: (rows, dim).
        squared_norms: The sum over the ranks of each change's squared length: (rows,).
        old_accumulator: Adagrad's accumulator before the step.
        new_accumulator: The same with what all the ranks added to it.
    """
    total_squared_norms = total.square().sum(1)
    overshoots = total_squared_norms > squared_norms
    total *= torch.where(overshoots, squared_norms / total_squared_norms, 1)[:, None]
    return total.div_(old_accumulator.sqrt().add_(new_accumulator.sqrt()).add_(EPSILON))


def choose_group_backend(device: torch.device) -> str:
    """Name the library that sends a device's tensors. Windows has no NCCL, and gloo takes any."""
    return "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"


def share_tables(tables: Tables) -> dist.ProcessGroup:
    """Give all ranks the first one's tables, and return a process group for their merges."""
    backend = choose_group_backend(tables.targets.weight.device)
    group = dist.new_group(backend=backend, timeout=RANK_TIMEOUT)
    for tensor in tables.state_dict().values():
        dist.broadcast(tensor, 0, group)
    return group


class Replicas:
    """Keeps the tables equal on all ranks. Only rows that some rank changed are sent."""

    def __init__(self, tables: Tables, group: dist.ProcessGroup) -> None:
        self.tables = tables
        self.agreed = copy.deepcopy(tables)  # the result of the last merge
        self.group = group

    def settle(self) -> None:
        """Do nothing, since the tables are equal after every `synchronise`."""

    @torch.no_grad()
    def synchronise(self) -> None:
        """Merge the changes that all ranks have made since the last call."""
        for live, agreed in zip(self.tables.distinct(), self.agreed.distinct(), strict=True):
            self._merge_into(agreed, live)
            live.weight.copy_(agreed.weight)
            live.accumulator.copy_(agreed.accumulator)

    def _sum_over_ranks(self, values: Tensor) -> Tensor:
        dist.all_reduce(values, group=self.group)
        return values

    def _merge_into(self, agreed: Table, live: Table) -> None:
        """Add to `agreed` the merged changes by which each rank's `live` differs from it."""
        weight, accumulator = agreed.weight.flatten(1), agreed.accumulator.flatten(1)
        own_accumulator = live.accumulator.flatten(1)
        # The live table holds the changes for a moment, which spares a third copy.
        changes = unscale_changes(live.weight.flatten(1).sub_(weight), accumulator, own_accumulator)
        squared_norms = self._sum_over_ranks(torch.linalg.vector_norm(changes, dim=1).square())
        rows = squared_norms.nonzero()[:, 0]  # the same on every rank
        if len(rows):
            old = accumulator[rows]
            new = old + self._sum_over_ranks(own_accumulator[rows] - old)
            accumulator[rows] = new
            total = self._sum_over_ranks(changes[rows])
            weight.index_add_(0, rows, merge_changes(total, squared_norms[rows], old, new))


class PendingMerge:
    """Merges one table in two halves, sending and receiving, between which the rank trains on."""

    def __init__(self, live: Table) -> None:
        self.live = live
        # Copies of the weights and the accumulator: after the last merge, and before this step.
        self.agreed = [each.clone() for each in self._get_live_tensors()]
        self.start = [each.clone() for each in self._get_live_tensors()]

    def _get_live_tensors(self) -> list[Tensor]:
        return [self.live.weight.detach().flatten(1), self.live.accumulator.flatten(1)]

    def exchange(self, total: Tensor | None) -> Tensor:
        """Apply the sum of the ranks' last messages, if any, and return this step's message.

        A message has, for each row, the unscaled change of its weights, the growth of its
        accumulator, and the squared length of that change. The rank keeps its own latest changes
        until they come back in the next sum.
        """
        live = self._get_live_tensors()
        changes, growth = (now - then for now, then in zip(live, self.start, strict=True))
        unscaled = unscale_changes(changes.clone(), self.start[1], live[1])
        message = torch.cat([unscaled, growth, unscaled.square().sum(1, keepdim=True)], 1)
        if total is not None:
            self._apply(total)
        own = changes, growth
        for now, start, agreed, change in zip(live, self.start, self.agreed, own, strict=True):
            start.copy_(torch.add(agreed, change, out=now))
        return message

    def settle(self, total: Tensor) -> None:
        """Apply the sum of the ranks' last messages, if no step was taken since they were sent."""
        self._apply(total)
        live = self._get_live_tensors()
        for now, start, agreed in zip(live, self.start, self.agreed, strict=True):
            start.copy_(now.copy_(agreed))

    def _apply(self, total: Tensor) -> None:
        """Merge the sum of the ranks' messages into the copy on which they all agree."""
        weight, accumulator = self.agreed
        changes, growth, squared_norms = total.split([weight.shape[1], accumulator.shape[1], 1], 1)
        new = accumulator + growth
        weight += merge_changes(changes, squared_norms[:, 0], accumulator, new)
        accumulator.copy_(new)


class OverlappedReplicas:
    """Merges the ranks' tables one step late, so that changes travel while the next batch trains.

    All rows are sent, since finding the changed ones would make the host wait for the GPU. With
    NCCL, `wait` holds up only the GPU's stream.
    """

    def __init__(self, tables: Tables, group: dist.ProcessGroup) -> None:
        self.group = group
        self.merges = [*map(PendingMerge, tables.distinct())]
        self._sent: dict[PendingMerge, tuple[Tensor, dist.Work]] = {}

    def synchronise(self) -> None:
        """Receive the previous step's changes, and start to send this step's."""
        for each in self.merges:
            message = each.exchange(self._receive(each) if each in self._sent else None)
            self._sent[each] = message, dist.all_reduce(message, group=self.group, async_op=True)

    def settle(self) -> None:
        """Wait for the changes that are on their way, which makes the tables equal on all ranks."""
        for each in list(self._sent):
            each.settle(self._receive(each))

    def _receive(self, pending: PendingMerge) -> Tensor:
        total, work = self._sent.pop(pending)
        work.wait()
        return total
