"""The definition of a training step: the paper's loss, and autograd. It runs on any device."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from fsldep.models.feed.base import Batch
from fsldep.models.kernels.base import EPSILON, Table, Tables, transform


def compute_losses(
    queries: Tensor,  # (tiles, tile size, dim)
    contexts: Tensor,  # (tiles, tile size, dim)
    negative_vectors: Tensor,  # (tiles, shared negatives, dim)
    negatives: int,
) -> Tensor:  # (tiles, tile size)
    """Compute each triple's loss, which is Eq. 1 negated.

    A query is what the contexts are multiplied by: e_t T_d (Eq. 2), v_t T_d (Eq. 9) or, with no
    matrix, e_t. The mean over the shared negatives counts as `negatives` samples.
    """
    positive = logsigmoid((queries * contexts).sum(-1))
    negative = logsigmoid(-(queries @ negative_vectors.mT)).mean(-1)
    return -(positive + negatives * negative)


@torch.no_grad()
def apply_adagrad(table: Table, rows: Tensor, gradients: Tensor) -> None:
    """Take one step for each distinct row, on the sum of its gradients. No other row is touched."""
    # Each row picks one of its occurrences to hold the sum. The others add zeros below.
    holders = torch.empty(len(table.weight), dtype=torch.int64, device=rows.device)
    holders[rows] = torch.arange(len(rows), device=rows.device)
    summed = torch.zeros_like(gradients).index_add_(0, holders[rows], gradients)
    squared = summed.square()
    if table.rowwise:
        squared = squared.mean(1, keepdim=True)
    table.accumulator.index_add_(0, rows, squared)
    steps = summed.div_(table.accumulator.index_select(0, rows).sqrt_().add_(EPSILON))
    table.weight.index_add_(0, rows, steps.mul_(-table.rate))


@dataclass(frozen=True)
class TorchKernel:
    """The `Kernel` that the others are checked against."""

    batch_size: int  # triples in one Adagrad step, rounded to whole tiles

    def __call__(self, tables: Tables, batch: Batch, negatives: int) -> Tensor:
        total = torch.zeros((), device=batch.targets.device)
        tiles_per_step = max(1, self.batch_size // batch.tile_size)
        for start in range(0, len(batch.starts), tiles_per_step):
            total += _train_step(tables, batch, slice(start, start + tiles_per_step), negatives)
        return total


def _gather(table: Table, rows: Tensor) -> Tensor:
    return table.weight.detach().index_select(0, rows.flatten()).unflatten(0, rows.shape)


@torch.enable_grad()
def _train_step(tables: Tables, batch: Batch, tiles: slice, negatives: int) -> Tensor:
    """Take one Adagrad step on some of a batch's tiles, and return their summed loss."""
    # Pad each tile to the full size. The loss leaves out the triples that are not `real`.
    offsets = torch.arange(batch.tile_size, device=batch.targets.device)
    real = offsets < batch.sizes[tiles, None]  # (tiles, tile size)
    triples = (batch.starts[tiles, None] + offsets).clamp_(max=len(batch.targets) - 1)
    lookups = [
        (tables.targets, batch.targets[triples]),
        (tables.contexts, batch.contexts[triples]),
        (tables.contexts, batch.negatives[tiles]),
    ]
    if tables.matrices is not None:
        lookups.append((tables.matrices, batch.labels[tiles]))
    gathered = [_gather(table, rows).requires_grad_() for table, rows in lookups]

    targets, contexts, negative_vectors, *matrices = gathered
    queries = transform(targets, matrices[0], tables.bands) if matrices else targets
    loss = (compute_losses(queries, contexts, negative_vectors, negatives) * real).sum()
    gradients = torch.autograd.grad(loss, gathered)

    for table in tables.distinct():
        uses = [i for i, (used, _) in enumerate(lookups) if used is table]
        apply_adagrad(
            table,
            torch.cat([lookups[i][1].flatten() for i in uses]).long(),
            torch.cat([gradients[i].reshape(-1, *table.weight.shape[1:]) for i in uses]),
        )
    return loss.detach()
