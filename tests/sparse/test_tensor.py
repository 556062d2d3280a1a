import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kinesight import sparse
from kinesight.sparse import IGNORE_LABEL, Kernel, SparseTensor, quantize
from tests.sparse import obvious

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dimensions", range(1, 8))
@pytest.mark.parametrize("how", ["mean", "sum", "max"])
def test_quantize_merges_the_points_of_each_voxel(dimensions, how):
    rng = np.random.default_rng(dimensions)
    points, features = rng.uniform(-0.5, 0.5, (300, dimensions)), rng.normal(size=(300, 2))
    batch, labels = rng.integers(0, 2, 300), rng.random(300) < 0.1
    tensor, inverse, merged = quantize(
        points, features, labels, voxel_size=0.5, batch=batch, reduce=how
    )
    assert_array_equal(
        tensor.coordinates[inverse], np.column_stack([batch, np.floor(points / 0.5)])
    )
    for row in range(len(tensor)):
        members = inverse == row
        assert_allclose(
            tensor.features[row], getattr(np, how)(features[members], axis=0), atol=1e-5
        )
        agreed = set(labels[members])
        assert merged[row] == (agreed.pop() if len(agreed) == 1 else IGNORE_LABEL)


def test_integers_beyond_a_floats_precision_stay_apart():
    voxels = quantize(np.array([[2**55], [2**55 + 1], [2**55]]))
    assert voxels.inverse.tolist() == [0, 1, 0]


def test_a_box_that_nearly_fills_the_keys_is_exact():
    far = 2**31 - 4
    x = SparseTensor([[1], [2], [4]], [[0, far, far], [0, -far, 0], [0, far, far - 1]])
    assert sparse.pool(x, Kernel.cube(3, 2), "sum").features.ravel().tolist() == [5, 2, 5]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: SparseTensor(np.ones((2, 1)), [[0] + [0] * 7, [0] + [600] * 7]), "63-bit keys"),
        (lambda: SparseTensor([[1]], np.array([[0, 2**63]], np.uint64)), "too large"),
        (lambda: quantize([[1e30]]), "too large"),
        (lambda: quantize([[np.nan]]), "NaN"),
        (lambda: quantize([[1.0]], voxel_size=0), "voxel_size"),
        (lambda: quantize([[1.0]], labels=[1, 2]), "as many labels"),
        (lambda: quantize([[1.0]], labels=[0.5]), "integers"),
        (lambda: quantize([[1.0]], reduce="avg"), "'mean'"),
        (lambda: SparseTensor([[1], [1]], [[0, 5], [0, 5]]), r"\[0, 5\] occurs twice"),
        (lambda: SparseTensor([[1]], [[0, 0.5]]), "integers"),
        (lambda: SparseTensor([[1]], [[-1, 0]]), "batch index"),
        (lambda: SparseTensor([[1]], [[0] * 9]), "1 to 7"),
        (lambda: SparseTensor([[1], [2]], [[0, 0]]), "a row for each"),
        (lambda: SparseTensor([[1]], [[0, -1]]).dense(), "outside"),
        (lambda: SparseTensor([[1]], [[0, 10**6, 10**6]]).dense(), "too large"),
        (lambda: SparseTensor([[1j]], [[0, 0]]), "real numbers"),
        (lambda: sparse.quantize([[1j]]), "real numbers"),
        (lambda: sparse.quantize([[0], [1]], batch=[0, 1, 2]), "one index, or 2"),
        (lambda: sparse.quantize([[0], [1]], batch=[0, 2**63 - 1]), "too large"),
        (lambda: SparseTensor([[1]], [[0, 1]], stride=2).map.strided(2), "not multiples"),
        (lambda: SparseTensor([[1]], [[0, 1]]).dense((3, 3)), "1 sides"),
        (lambda: sparse.MinkowskiNet(1, 2)(SparseTensor([[1]], [[0, 1]])), "kernel is 3D"),
        (lambda: sparse.Linear(0, 2), "at least one input"),
        (lambda: Kernel([[0], [0]]), "differ"),
        (lambda: Kernel.cube(0, 2), "size"),
        (lambda: Kernel.cube(99, 7), "at most"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_a_kernel_that_reaches_past_the_keys_is_refused():
    x = SparseTensor(np.ones((2, 1)), [[0] + [0] * 7, [0] + [510] * 7])
    with pytest.raises(ValueError, match="63-bit keys"):
        sparse.pool(x, Kernel.cross(3, 7), "sum")


def test_kernel_shapes():
    assert [len(shape(3, 4)) for shape in (Kernel.cube, Kernel.hybrid, Kernel.cross)] == [81, 29, 9]
    in_time = [offset for offset in Kernel.hybrid(3, 4).offsets.tolist() if offset[3]]
    assert in_time == [[0, 0, 0, -1], [0, 0, 0, 1]]
    assert Kernel.cube((2, 1), 2).offsets.tolist() == [[0, 0], [1, 0]]


def test_dense_round_trip():
    x = obvious.random_tensor(np.random.default_rng(0), 2, count=30)
    dense = x.dense((6, 6), origin=-3)
    batch, a, b = x.coordinates.T
    assert_array_equal(dense[batch, :, a + 3, b + 3], x.features)
    assert_array_equal(SparseTensor.from_dense(dense).dense((6, 6)), dense)


def test_add_takes_the_union_and_concatenate_needs_the_same_cells():
    a, b = SparseTensor([[1], [2]], [[0, 1], [0, 0]]), SparseTensor([[4], [8]], [[0, 1], [0, 2]])
    assert (a + b).dense().ravel().tolist() == [2, 5, 8]
    assert sparse.concatenate(a, a + a).features.tolist() == [[1, 2], [2, 4]]
    with pytest.raises(ValueError, match="same cells"):
        sparse.concatenate(a, b)


def test_maps_are_cached_and_freed_with_their_tensor():
    x = obvious.random_tensor(np.random.default_rng(0), 3)
    pairs = x.map.kernel_map(x.map, Kernel.cube(3, 3))
    assert x.map.kernel_map(x.map, Kernel.cube(3, 3)) is pairs
    assert x.map.strided(2) is x.map.strided((2, 2, 2))
    assert_array_equal(pickle.loads(pickle.dumps(x)).coordinates, x.coordinates)
    y = sparse.pool(x, Kernel.cube(2, 3), "max", stride=2)
    watched = [weakref.ref(each) for each in (pairs, x.map, y.map)]
    gc.disable()
    try:
        del x, y, pairs
        assert [each() for each in watched] == [None] * 3
    finally:
        gc.enable()
