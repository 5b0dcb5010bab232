"""Small tables and batches on which back ends are compared."""

import torch

from fsldep.models.feed.base import Batch
from fsldep.models.kernels.base import Table, Tables

SHAPES = [
    "two vectors",
    "two vectors and matrices",
    "one vector and matrices",
    "one vector and diagonal matrices",
    "one vector and block matrices",
]
TILE = 16


def make_tables(shape, dim, rowwise=True, words=11, scale=0.4):
    """Make seeded random tables in one of the SHAPES."""
    torch.manual_seed(0)
    targets, contexts = (
        Table(scale * torch.randn(words, dim), rate=0.1, rowwise=rowwise) for _ in range(2)
    )
    bands = 1 if "diagonal" in shape else 2 if "block" in shape else 0
    matrices = Table(
        torch.randn(3, bands or dim, dim) / (bands or dim) ** 0.5, rate=0.025, rowwise=False
    )
    # From zero, Adagrad's first step would hide the gradient's size.
    for table in (targets, contexts, matrices):
        table.accumulator.add_(0.1)
    tied, plain = shape.startswith("one"), "matrices" not in shape
    return Tables(targets, targets if tied else contexts, None if plain else matrices, bands)


def make_batch(sizes=(16, 1, 7, 0, 16, 13), words=11, shared=5):
    """Make ragged tiles out of order. With so few words, ids repeat within and across roles."""
    torch.manual_seed(1)
    sizes = torch.tensor(sizes)
    count, order = int(sizes.sum()), torch.randperm(len(sizes))
    targets = torch.randint(words, (count,))
    targets[2:6] = targets[2]  # a run, as in a window
    return Batch(
        targets=targets,
        contexts=torch.randint(words, (count,)),
        starts=(sizes.cumsum(0) - sizes)[order],
        sizes=sizes[order],
        labels=torch.randint(3, (len(sizes),)),
        negatives=torch.randint(words, (len(sizes), shared)),
        tile_size=TILE,
    )


def assert_same(left, right):
    torch.testing.assert_close(left.state_dict(), right.state_dict(), rtol=1e-3, atol=1e-4)
