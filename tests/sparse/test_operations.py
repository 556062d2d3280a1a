"""Arithmetic, pruning and broadcast beside dense arrays, and torch's own layers among ours."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kinesight import sparse
from kinesight.sparse import SparseTensor
from tests.sparse.obvious import random_tensor

torch = pytest.importorskip("torch")


def dense(x):
    return x.dense((6, 6), origin=-3)


def with_gradients(x):
    return x.with_features(torch.tensor(x.features, requires_grad=True))


@pytest.mark.parametrize("combine", [operator.add, operator.sub, operator.mul])
@pytest.mark.parametrize("same_cells", [False, True])
def test_arithmetic_and_its_gradients_equal_the_dense_ones(combine, same_cells):
    rng = np.random.default_rng(0)
    a, b = random_tensor(rng, 2, 40), random_tensor(rng, 2, 40)
    b = a.with_features(a.features[::-1] + 1) if same_cells else b
    expected = combine(dense(a), dense(b))
    assert_allclose(dense(combine(a, b)), expected, atol=1e-6)
    assert len(combine(a, b)) == np.count_nonzero(expected.any(axis=1))

    a, b = with_gradients(a), with_gradients(b)
    ours, theirs = (
        torch.autograd.grad(result.square().sum(), [a.features, b.features])
        for result in (combine(a, b).features, combine(dense(a), dense(b)))
    )
    for found, wanted in zip(ours, theirs, strict=True):
        assert wanted.abs().sum() > 0
        assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("convert", [lambda x: x, with_gradients])
def test_numbers_act_on_the_cells_that_exist(convert):
    x = convert(SparseTensor([[1, 2], [3, 4]], [[0, 0], [0, 5]]))
    gate = x.with_features(x.features[:, :1])
    results = 2 * x, np.array([1, 10]) * x, 1 - x, x - [1, 2], -x + 1, x * gate
    assert [each.features.tolist()[1] for each in results] == [
        *([6, 8], [3, 40], [-2, -3], [2, 2], [-2, -3], [9, 12])
    ]
    with pytest.raises(ValueError, match="cannot multiply"):
        x * sparse.concatenate(x, gate)


def test_a_round_trip_through_dense_keeps_gradients():
    x = with_gradients(random_tensor(np.random.default_rng(0), 3, low=0))
    SparseTensor.from_dense(x.dense() * 3).features.sum().backward()
    assert (x.features.grad == 3).all()


def test_pruning_keeps_order_gradients_and_the_way_back_up():
    x = with_gradients(random_tensor(np.random.default_rng(0), 2))
    kernel = sparse.Kernel.cube(2, 2)
    coarse = sparse.pool(x, kernel, "mean", stride=2)
    keep = coarse.features[:, 0] > 0
    pruned = sparse.prune(coarse, keep)
    assert_array_equal(pruned.coordinates, coarse.coordinates[keep.numpy()])
    back = sparse.pool(pruned, kernel, "sum", stride=2, transposed=True)
    assert back.shares_cells(x)
    back.features.sum().backward()
    assert_array_equal(x.features.grad[:, 0] != 0, back.features[:, 0].detach() > 0)
    assert not len(sparse.pool(sparse.prune(x, np.zeros(len(x), bool)), kernel, "max"))
    for wrong in (keep, np.ones(len(x), int)):
        with pytest.raises(ValueError, match=f"keep must be {len(x)} booleans"):
            sparse.prune(x, wrong)


def test_broadcast_gives_each_cell_its_own_samples_row():
    x = SparseTensor([[1], [5], [3], [9]], [[4, 0], [1, 0], [4, 1], [1, 7]])
    centred = x - sparse.broadcast(sparse.global_pool(x), x)
    assert centred.features.ravel().tolist() == [-1, -2, 1, 2]
    with pytest.raises(ValueError, match="one row for each sample"):
        sparse.broadcast(x, x)
    with pytest.raises(ValueError, match="batch index 1"):
        sparse.broadcast(SparseTensor([[1]], [[4, 0]]), x)


class Mixed(sparse.Layer):
    def __init__(self):
        self.own = sparse.Linear(3, 4, seed=0)
        self.heads = {"a": [torch.nn.Linear(4, 2), torch.nn.Dropout(0.5)]}
        self.gain = torch.nn.Parameter(torch.ones(2))

    def __call__(self, x):
        linear, dropout = self.heads["a"]
        return x.with_features(dropout(linear(self.own(x).features)) * self.gain)


def test_torchs_own_layers_are_trained_switched_saved_and_never_exported_untrained():
    module = sparse.TorchModule(sparse.Sequential(Mixed())).double()
    x = random_tensor(np.random.default_rng(0), 2)
    assert (module(x).features == 0).any()
    module(x).features.sum().backward()
    assert [each.grad.abs().sum() > 0 for each in module.parameters()] == [True] * 5
    torch.optim.SGD(module.parameters(), 0.1).step()

    twin = sparse.TorchModule(sparse.Sequential(Mixed())).double()
    twin.load_state_dict(module.state_dict())
    assert torch.equal(twin.eval()(x).features, module.eval()(x).features)
    with pytest.raises(ValueError, match=r"layers\.0\.heads\.a\.0 is torch's own"):
        module.export()
