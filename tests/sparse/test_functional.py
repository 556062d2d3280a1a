import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kinesight import sparse
from kinesight.sparse import Kernel, SparseTensor
from tests.sparse import obvious

pytestmark = pytest.mark.kernels


def random_kernel(rng, dimensions):
    return Kernel(rng.permutation(np.unique(rng.integers(-2, 3, (9, dimensions)), axis=0)))


def check_against_brute_force(x, kernel, rng, outputs=5, stride=1, dilation=1):
    weight = rng.normal(size=(len(kernel), x.channels, outputs))
    offsets = kernel.offsets * dilation * x.stride
    y = sparse.convolve(x, weight, kernel, stride=stride, dilation=dilation)
    steps = np.array([1, *y.stride])
    assert obvious.as_set(y.coordinates) == obvious.as_set(x.coordinates // steps * steps)
    assert_allclose(y.features, obvious.convolve(x, weight, y.coordinates, offsets), atol=1e-4)
    for how in ("max", "mean", "sum"):
        pooled = sparse.pool(x, kernel, how, stride=stride, dilation=dilation)
        assert_allclose(pooled.features, obvious.pool(x, how, y.coordinates, offsets), atol=1e-5)

    weight = weight.transpose(0, 2, 1) / 5
    back = sparse.convolve(y, weight, kernel, stride=stride, dilation=dilation, transposed=True)
    assert back.map is x.map
    assert_allclose(back.features, obvious.convolve(y, weight, x.coordinates, -offsets), atol=1e-4)
    return y


@pytest.mark.parametrize(
    "kernel",
    [
        Kernel.cube(3, 4),
        Kernel.hybrid(3, 4),
        Kernel.cube((5, 5, 5, 1), 4),
        Kernel.cross(3, 7),
        Kernel.hybrid(3, 7, range(3, 7)),
        Kernel.cube(2, 7),
    ],
    ids=repr,
)
def test_named_kernels_equal_brute_force(kernel):
    rng = np.random.default_rng(0)
    x = obvious.random_tensor(rng, kernel.dimensions, low=-1, high=2)
    assert_array_equal(check_against_brute_force(x, kernel, rng).coordinates, x.coordinates)
    coarse = check_against_brute_force(x, kernel, rng, stride=2)
    check_against_brute_force(coarse, kernel, rng)


@given(
    seed=st.integers(0, 2**32),
    dimensions=st.integers(1, 7),
    stride=st.integers(1, 3),
    dilation=st.integers(1, 2),
    inputs=st.integers(1, 20),
    outputs=st.integers(1, 40),
)
def test_custom_kernels_equal_brute_force(seed, dimensions, stride, dilation, inputs, outputs):
    rng = np.random.default_rng(seed)
    x = obvious.random_tensor(rng, dimensions, 40, inputs, low=-2, high=2)
    check_against_brute_force(x, random_kernel(rng, dimensions), rng, outputs, stride, dilation)


def test_any_output_coordinates_in_the_order_given():
    rng = np.random.default_rng(0)
    x, cells = obvious.random_tensor(rng, 3), obvious.random_tensor(rng, 3, high=9).coordinates
    kernel, weight, bias = Kernel.cube(3, 3), rng.normal(size=(27, 3, 2)), np.array([1, -1])
    y = sparse.convolve(x, weight, kernel, bias, coordinates=cells)
    assert_array_equal(y.coordinates, cells)
    assert_allclose(
        y.features, obvious.convolve(x, weight, cells, kernel.offsets) + bias, atol=1e-4
    )


def test_weights_in_panels_give_the_same_sums():
    rng = np.random.default_rng(0)
    cells = np.argwhere(np.ones((1, 20, 20)))
    x, kernel = SparseTensor(rng.normal(size=(400, 7)), cells), Kernel.cross(3, 2)
    weight = rng.normal(size=(5, 7, 40))
    expected = obvious.convolve(x, weight, cells, kernel.offsets)
    assert_allclose(sparse.convolve(x, weight, kernel).features, expected, atol=1e-4)


def test_many_tiles_on_many_threads():
    rng = np.random.default_rng(0)
    x = obvious.random_tensor(rng, 2, 3000, channels=48, low=-20, high=20)
    kernel, weight = Kernel.cube(3, 2), rng.normal(size=(9, 48, 64)) / 10
    previous = sparse.set_threads(3)
    try:
        y = sparse.convolve(x, weight, kernel)
    finally:
        sparse.set_threads(previous)
    assert_allclose(
        y.features, obvious.convolve(x, weight, x.coordinates, kernel.offsets), atol=1e-4
    )


@pytest.mark.parametrize("how", ["max", "mean", "sum"])
def test_global_pooling_keeps_samples_apart(how):
    x = obvious.random_tensor(np.random.default_rng(0), 3)
    expected = [getattr(np, how)(x.features[x.coordinates[:, 0] == b], axis=0) for b in (0, 1)]
    assert_allclose(sparse.global_pool(x, how).features, expected, atol=1e-5)


def test_empty_input_feeds_nothing():
    empty = sparse.quantize(np.empty((0, 2)), labels=[]).tensor
    kernel, weight = Kernel.cube(3, 2), np.ones((9, 1, 2))
    assert sparse.convolve(empty, weight, kernel, stride=2).features.shape == (0, 2)
    assert sparse.pool(empty, kernel, "max", coordinates=[[0, 1, 1]]).features.tolist() == [[0]]
    assert len(sparse.global_pool(empty)) == len(empty + empty) == 0
    full = SparseTensor([[1]], [[0, 0, 0]])
    assert len(sparse.convolve(full, weight, kernel, coordinates=empty)) == 0


def test_nan_is_not_hidden():
    x = SparseTensor([[np.nan], [1]], [[0, 0], [0, 1]])
    assert np.isnan(sparse.ConvolutionUnit(1, 1, Kernel.cube(3, 1))(x).features).all()
    assert np.isnan(sparse.pool(x, Kernel.cube(3, 1), "max").features).all()


def test_mismatches_are_refused():
    x = SparseTensor([[1]], [[0, 0, 0]])
    with pytest.raises(ValueError, match=r"must be \[9, 1, outputs\]"):
        sparse.convolve(x, np.ones((9, 2, 1)), Kernel.cube(3, 2))
    with pytest.raises(ValueError, match="kernel is 3D"):
        sparse.pool(x, Kernel.cube(3, 3), "max")
    with pytest.raises(ValueError, match="finer"):
        sparse.pool(x, Kernel.cube(2, 2), "sum", stride=2, transposed=True)
