"""The torch kernel against the paper's equations, and the numba kernel against torch."""

import copy
import math

import pytest
import torch
from steps import SHAPES, TILE, assert_same, make_batch, make_tables
from torch.nn.functional import logsigmoid

from fsldep.models.kernels.base import transform
from fsldep.models.kernels.numba_kernel import NumbaKernel
from fsldep.models.kernels.torch_kernel import TorchKernel, compute_losses


def full_matrix(stored, bands):
    if not bands:
        return stored
    full = torch.diag(stored[0])
    for j in range(0, len(full) if bands == 2 else 0, 2):
        full[j + 1, j], full[j, j + 1] = stored[1, j], stored[1, j + 1]
    return full


def naive_loss(tables, batch, negatives):
    """Eq. 1, one triple and one negative at a time."""
    total = 0
    for start, size, label, noise in zip(*batch[2:6], strict=True):
        for i in range(start, start + size):
            query = tables.targets.weight[batch.targets[i]]
            if tables.matrices is not None:
                query = query @ full_matrix(tables.matrices.weight[label], tables.bands)
            total -= logsigmoid(query @ tables.contexts.weight[batch.contexts[i]])
            for word in noise:
                total -= logsigmoid(-query @ tables.contexts.weight[word]) * negatives / len(noise)
    return total


def test_equations_1_and_2_by_hand():
    target, context, noise = torch.tensor([[1.0, 2], [1, 0], [0, 1]])[:, None, None]
    matrix = torch.tensor([[[0.0, 1], [3, 0]]])  # e T = (6, 1)
    expected = math.log(1 + math.exp(-6)) + 15 * math.log(1 + math.exp(1))
    assert compute_losses(transform(target, matrix, 0), context, noise, 15).item() == pytest.approx(
        expected
    )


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
@pytest.mark.parametrize("dim", [2, 6, 54, 100])
@pytest.mark.parametrize("rowwise", [True, False])
def test_the_numba_step_matches_autograd(shape, dim, rowwise):
    fast, reference = make_tables(shape, dim, rowwise), make_tables(shape, dim, rowwise)
    loss = NumbaKernel(threads=1)(fast, make_batch(), 15)
    assert loss == pytest.approx(TorchKernel(TILE)(reference, make_batch(), 15).item(), rel=1e-4)
    assert_same(fast, reference)


@pytest.mark.parametrize(("shape", "dim", "scale"), [(0, 8, 5), (2, 1, 0.4), (2, 23, 0.4)])
def test_the_numba_step_matches_autograd_on_extreme_scores_and_odd_sizes(shape, dim, scale):
    fast, reference = (make_tables(SHAPES[shape], dim, scale=scale) for _ in range(2))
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
