"""Merging points into the voxels of a sparse tensor."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.sparse.backend import Array, Reduction, as_features, backend_of, check_reduction
from kinesight.sparse.keys import MAX_COORDINATE, MAX_DIMENSIONS, Integers, Rows, check_magnitude
from kinesight.sparse.maps import CoordinateMap
from kinesight.sparse.tensor import SparseTensor
from kinesight_drivers.jit import kernel

IGNORE_LABEL = -100
"""The label of points that count in no loss and no score. It is torch's default too."""


class Voxels(NamedTuple):
    tensor: SparseTensor
    inverse: Rows
    """Each point's row: `tensor.features[inverse]` goes back to the points."""
    labels: Integers | None
    """Each voxel's label, or the ignore label where its points disagree."""


def quantize(
    points: ArrayLike,
    features: Array | None = None,
    labels: ArrayLike | None = None,
    *,
    voxel_size: ArrayLike = 1,
    batch: ArrayLike = 0,
    reduce: Reduction = "mean",
    ignore_label: int = IGNORE_LABEL,
) -> Voxels:
    """Merge the `[n, D]` points that fall in the same voxel, `floor(point / voxel_size)`.

    `batch` is one index, or one for each point. Without `features`, each point has a single 1.
    """
    cells = cells_of(points, voxel_size, batch)
    voxels, inverse = CoordinateMap.of_distinct(cells)
    features = as_features(np.ones((len(cells), 1)) if features is None else features, len(cells))
    check_reduction(reduce)
    merged = backend_of(features).reduce(features, None, inverse, len(voxels), reduce)
    agreed = None
    if labels is not None:
        given = _integers(labels, "labels")
        if given.shape != inverse.shape:
            raise ValueError(f"{len(cells)} points need as many labels, not {list(given.shape)}")
        agreed = np.empty(len(voxels), np.int64)
        agreed[inverse] = given
        agreed[inverse[agreed[inverse] != given]] = ignore_label
    return Voxels(SparseTensor(merged, voxels), inverse, agreed)


def cells_of(points: ArrayLike, voxel_size: ArrayLike, batch: ArrayLike) -> Integers:
    """The `[n, 1 + D]` cell of each point."""
    points, size = np.asarray(points), np.asarray(voxel_size)
    if points.ndim != 2 or not 1 <= points.shape[1] <= MAX_DIMENSIONS:
        raise ValueError(f"points must be [n, 1 to {MAX_DIMENSIONS}], not {list(points.shape)}")
    if points.dtype.kind not in "biuf":
        raise ValueError(f"points must be real numbers, not {points.dtype}")
    if size.shape not in ((), points.shape[1:]) or not (np.isfinite(size) & (size > 0)).all():
        raise ValueError(f"voxel_size must be above 0, once or for each axis, not {voxel_size!r}")
    cells = np.empty((len(points), 1 + points.shape[1]), np.int64)
    cells[:, 0] = _batch_indices(batch, len(points))
    if points.dtype.kind in "iu" and ((size % 1 == 0) & (size < MAX_COORDINATE)).all():
        # Use integer division, because floats would merge neighbours beyond 2**53.
        check_magnitude(points)
        cells[:, 1:] = points.astype(np.int64) // size.astype(np.int64)
        return cells
    precision = np.float32 if points.dtype == np.float32 else np.float64
    sizes = np.full(points.shape[1], size, precision)
    if not _floor_divide(np.require(points, precision, ["C", "W"]), sizes, cells):
        if not np.isfinite(points).all():
            raise ValueError("some points are NaN or infinite: leave them out")
        raise ValueError("some points are too large: the limit is 2**60 voxels from the origin")
    return cells


@kernel
def _floor_divide(points: NDArray[Any], sizes: NDArray[Any], cells: Integers) -> bool:
    """Fill all but the batch column. False if some value does not fit."""
    for row in range(len(points)):
        for axis in range(len(sizes)):
            value = np.floor(points[row, axis] / sizes[axis])
            if not abs(value) < MAX_COORDINATE:
                return False
            cells[row, 1 + axis] = value
    return True


def _batch_indices(batch: ArrayLike, count: int) -> Integers:
    indices = _integers(batch, "batch indices")
    if indices.shape not in ((), (count,)):
        raise ValueError(f"batch must be one index, or {count} of them, not {list(indices.shape)}")
    check_magnitude(indices)
    return indices


def _integers(values: ArrayLike, name: str) -> Integers:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iub":
        raise ValueError(f"{name} must be integers, not {array.dtype}")
    return array.astype(np.int64, copy=False)
