import copy
import math

import pytest
import torch
from torch.nn.functional import logsigmoid

from fsldep.kernels import Table, Tables
from fsldep.kernels.numba_kernel import NumbaKernel
from fsldep.kernels.torch_kernel import TorchKernel, losses
from fsldep.triples import Batch

SHAPES = ["two vectors", "two vectors and matrices", "one vector and matrices"]
TILE = 16


def make_tables(shape, dim, rowwise=True, words=11, scale=0.4):
    torch.manual_seed(0)
    targets, contexts = (
        Table(scale * torch.randn(words, dim), rate=0.1, rowwise=rowwise) for _ in range(2)
    )
    matrices = Table(torch.randn(3, dim, dim) / dim**0.5, rate=0.025, rowwise=False)
    for table in (targets, contexts, matrices):
        table.squares += 0.1  # from zero, Adagrad's first step would hide the gradient's size
    tied, plain = shape.startswith("one"), "matrices" not in shape
    return Tables(targets, targets if tied else contexts, None if plain else matrices)


def make_batch(sizes=(16, 1, 7, 0, 16, 13), words=11, shared=5):
    """Ragged tiles out of order. With so few words, ids repeat within and across roles."""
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


def naive_loss(tables, batch, negatives):
    """Eq. 1, one triple and one negative at a time."""
    total = 0
    for start, size, label, noise in zip(*batch[2:6], strict=True):
        for i in range(start, start + size):
            query = tables.targets.weight[batch.targets[i]]
            if tables.matrices is not None:
                query = query @ tables.matrices.weight[label]
            total -= logsigmoid(query @ tables.contexts.weight[batch.contexts[i]])
            for word in noise:
                total -= logsigmoid(-query @ tables.contexts.weight[word]) * negatives / len(noise)
    return total


def assert_same(left, right):
    torch.testing.assert_close(left.state_dict(), right.state_dict(), rtol=1e-3, atol=1e-4)


def test_equations_1_and_2_by_hand():
    target, context, noise = torch.tensor([[1.0, 2], [1, 0], [0, 1]])[:, None, None]
    matrix = torch.tensor([[[0.0, 1], [3, 0]]])  # e T = (6, 1)
    expected = math.log(1 + math.exp(-6)) + 15 * math.log(1 + math.exp(1))
    assert losses(target, context, noise, matrix, 15).item() == pytest.approx(expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_torch_step_is_pytorchs_adagrad_on_equation_1(shape):
    ours, batch = make_tables(shape, 6, rowwise=False), make_batch()
    theirs = copy.deepcopy(ours)
    groups = [{"params": [table.weight], "lr": table.rate} for table in theirs.children()]
    optimizer = torch.optim.Adagrad(groups, initial_accumulator_value=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        expected = naive_loss(theirs, batch, 15)
        expected.backward()
        optimizer.step()
        assert TorchKernel(10_000)(ours, batch, 15) == pytest.approx(expected.item(), rel=1e-5)
    torch.testing.assert_close(list(ours.parameters()), list(theirs.parameters()))


def test_rowwise_adagrad_keeps_the_mean_square_of_the_summed_gradient():
    tables, batch = make_tables("two vectors", 6), make_batch()
    weight = tables.targets.weight
    (gradient,) = torch.autograd.grad(naive_loss(tables, batch, 15), weight)
    expected = weight - 0.1 * gradient / (0.1 + gradient.square().mean(1, keepdim=True)).sqrt()
    TorchKernel(10_000)(tables, batch, 15)
    torch.testing.assert_close(weight, expected)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dim", [1, 3, 37, 100])
@pytest.mark.parametrize("rowwise", [True, False])
def test_the_numba_step_matches_autograd(shape, dim, rowwise):
    fast, reference = make_tables(shape, dim, rowwise), make_tables(shape, dim, rowwise)
    loss = NumbaKernel(threads=1)(fast, make_batch(), 15)
    assert loss == pytest.approx(TorchKernel(TILE)(reference, make_batch(), 15).item(), rel=1e-4)
    assert_same(fast, reference)


def test_the_numba_step_matches_autograd_on_extreme_scores():
    fast, reference = (make_tables(SHAPES[0], 8, scale=5) for _ in range(2))
    loss = NumbaKernel(threads=1)(fast, make_batch(), 15)
    assert loss == pytest.approx(TorchKernel(TILE)(reference, make_batch(), 15).item(), rel=1e-4)
    assert_same(fast, reference)


def test_threads_share_out_every_tile_once():
    batch = make_batch(sizes=[TILE] * 7)
    apart = 11 * torch.arange(7)  # tiles with no word in common cannot race
    batch = batch._replace(
        targets=batch.targets + apart.repeat_interleave(TILE),
        contexts=batch.contexts + apart.repeat_interleave(TILE),
        negatives=batch.negatives + apart[batch.starts // TILE, None],
    )
    one, three = (make_tables(SHAPES[0], 8, words=77) for _ in range(2))
    assert NumbaKernel(3)(three, batch, 15) == pytest.approx(NumbaKernel(1)(one, batch, 15))
    assert_same(one, three)


def test_a_nan_weight_shows_in_the_loss():
    tables = make_tables(SHAPES[2], 8)
    tables.targets.weight.data[3] = math.nan
    assert math.isnan(NumbaKernel(1)(tables, make_batch(), 15))
