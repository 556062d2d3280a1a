"""Operations on sparse tensors, whether their features are NumPy's or torch's."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kinesight.sparse.backend import Array, Reduction, as_array, backend_of, check_reduction
from kinesight.sparse.kernels import Kernel, PerAxis, per_axis
from kinesight.sparse.maps import CoordinateMap, KernelMap
from kinesight.sparse.tensor import SparseTensor

Cells: TypeAlias = SparseTensor | CoordinateMap | ArrayLike
"""Output coordinates: those of another tensor, a map, or `[n, 1 + D]` integers."""


def connect(
    x: SparseTensor,
    kernel: Kernel,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    transposed: bool = False,
    coordinates: Cells | None = None,
) -> tuple[CoordinateMap, KernelMap]:
    """The cells of an operation's output, and the pairs that feed them."""
    x.map.check_kernel(kernel)
    steps = list(zip(x.stride, per_axis(stride, x.dimensions, "stride"), strict=True))
    if transposed and any(have % step for have, step in steps):
        raise ValueError(f"a tensor of stride {x.stride} cannot be made {stride} times finer")
    new_stride = tuple(have // step if transposed else have * step for have, step in steps)

    if isinstance(coordinates, SparseTensor):
        coordinates = coordinates.map
    if isinstance(coordinates, CoordinateMap):
        cells = coordinates
    elif coordinates is not None:
        cells = CoordinateMap(coordinates, new_stride)
    elif transposed:
        known = [each for each in (*x.finer, x.map) if each.stride == new_stride]
        cells = known[-1] if known else x.map.expanded(kernel, new_stride, dilation)
    else:
        cells = x.map.strided(stride)

    if transposed:
        return cells, cells.kernel_map(x.map, kernel, dilation).transposed()
    return cells, x.map.kernel_map(cells, kernel, dilation)


def convolve(
    x: SparseTensor,
    weight: Array,
    kernel: Kernel,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    transposed: bool = False,
    coordinates: Cells | None = None,
) -> SparseTensor:
    """The generalised sparse convolution: `out[u] = bias + sum of x[u + offset[k]] @ weight[k]`.

    The output has the input's cells, or with a stride the coarser cells that hold any of them,
    or `coordinates`. Transposed, `x[u]` feeds `out[u + offset[k]]`, and the output has the cells
    that `x` was strided from or, if there are none, all that the kernel reaches.
    """
    weight, bias = as_array(weight), None if bias is None else as_array(bias)
    check_weight(x, weight, kernel)
    if bias is not None and tuple(bias.shape) != (weight.shape[2],):
        raise ValueError(f"the bias must be [{weight.shape[2]}], not {list(bias.shape)}")
    cells, pairs = connect(x, kernel, stride, dilation, transposed, coordinates)
    backend = backend_of(x.features, weight, bias)
    return x.with_features(backend.convolve(x.features, weight, pairs, shift=bias), cells)


def check_weight(x: SparseTensor, weight: Array, kernel: Kernel) -> None:
    if weight.ndim != 3 or tuple(weight.shape[:2]) != (len(kernel), x.channels):
        raise ValueError(
            f"for {len(kernel)} offsets and {x.channels} input channels the weight must be "
            f"[{len(kernel)}, {x.channels}, outputs], not {list(weight.shape)}"
        )


def pool(
    x: SparseTensor,
    kernel: Kernel,
    how: Reduction,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    transposed: bool = False,
    coordinates: Cells | None = None,
) -> SparseTensor:
    """The max, mean or sum of the cells under the kernel. Absent cells take no part."""
    check_reduction(how)
    cells, pairs = connect(x, kernel, stride, dilation, transposed, coordinates)
    rows = pairs.source.rows, pairs.target.rows
    return x.with_features(backend_of(x.features).reduce(x.features, *rows, len(cells), how), cells)


def global_pool(x: SparseTensor, how: Reduction = "mean") -> SparseTensor:
    """One row for each batch index that has cells, in ascending order, at the origin."""
    check_reduction(how)
    origins, rows = x.map.origins
    pooled = backend_of(x.features).reduce(x.features, None, rows, len(origins), how)
    return SparseTensor(pooled, origins)


def broadcast(pooled: SparseTensor, onto: SparseTensor) -> SparseTensor:
    """Each sample's one row of `pooled`, as `global_pool` gives, on all its cells in `onto`."""
    samples, wanted = pooled.coordinates[:, 0], onto.coordinates[:, 0]
    if len(np.unique(samples)) < len(samples):
        raise ValueError("only a tensor with one row for each sample can be broadcast: pool it")
    if missing := np.setdiff1d(wanted, samples).tolist():
        raise ValueError(f"there is no row to broadcast to the batch index {missing[0]}")
    order = samples.argsort().astype(np.int32)
    rows = order[np.searchsorted(samples[order], wanted)]
    return onto.with_features(backend_of(pooled.features).take(pooled.features, rows))


def prune(x: SparseTensor, keep: Array) -> SparseTensor:
    """The cells for which `keep`, one boolean for each, is true. They stay in their order."""
    keep = np.asarray(backend_of(keep).to_numpy(keep))
    if keep.dtype != bool or keep.shape not in ((len(x),), (len(x), 1)):
        raise ValueError(f"keep must be {len(x)} booleans, not {keep.dtype} {list(keep.shape)}")
    return x.part(keep)


def relu(x: SparseTensor) -> SparseTensor:
    return x.with_features(backend_of(x.features).relu(x.features))


def softmax(x: SparseTensor) -> SparseTensor:
    return x.with_features(backend_of(x.features).softmax(x.features))


def concatenate(first: SparseTensor, *others: SparseTensor) -> SparseTensor:
    """Join the channels of tensors that have the same cells."""
    if not all(map(first.shares_cells, others)):
        raise ValueError("only tensors with the same cells in the same order can be concatenated")
    features = [each.features for each in (first, *others)]
    return first.with_features(backend_of(*features).concatenate(features, axis=1))
