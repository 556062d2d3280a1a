"""The matrix products of a sparse convolution and of its gradient, on float32 arrays."""

import numpy as np

from kinesight.sparse.keys import Integers, Rows
from kinesight.sparse.maps import TILE_ROWS, KernelMap
from kinesight.sparse.threads import share
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel
from kinesight_drivers.row_products import (
    LANES,
    add_row_products,
    aligned_empty,
    in_panels,
    load_lanes,
    padded_to_lanes,
    plain,
    six_indices,
)
from kinesight_drivers.simd import multiply_add, store

_PRODUCTS_PER_NS = 50
_PAIRS_IN_CACHE = 48
_MIN_PAIRS_FOR_PANELS = 256
"""With fewer pairs for each offset, rearranging the weights costs more than it saves."""


def convolve(
    features: Floats,
    weight: Floats,
    pairs: KernelMap,
    scale: Floats | None = None,
    shift: Floats | None = None,
    residual: Floats | None = None,
    relu: bool = False,
) -> Floats:
    """`relu(convolution * scale + shift + residual)` in one pass. `weight` is `[K, in, out]`."""
    offsets, inputs, outputs = weight.shape
    source, target = pairs.source, pairs.target
    if features.shape != (len(source.order), inputs) or offsets != len(pairs.starts) - 1:
        raise ValueError(f"features {features.shape} and weight {weight.shape} do not fit the map")
    if residual is not None and residual.shape != (len(target.order), outputs):
        raise ValueError(f"a residual of shape {residual.shape} does not fit the output")
    features, weight = plain(features), padded_to_lanes(weight)
    shape = len(target.order), weight.shape[2]
    if len(source.rows) >= _MIN_PAIRS_FOR_PANELS * offsets:
        weight, out = in_panels(weight), aligned_empty(*shape)
    else:
        out = np.empty(shape, np.float32)
    finish = np.zeros((2, out.shape[1]), np.float32)
    finish[0, :outputs] = 1 if scale is None else scale
    finish[1, :outputs] = 0 if shift is None else shift
    added = out[:0] if residual is None else padded_to_lanes(residual)
    floor = np.float32(0 if relu else -np.inf)

    def work(start: int, stop: int) -> None:
        _convolve_tiles(
            features, weight, source.rows, *target, finish, added, floor, out, start, stop
        )

    share(work, len(target.cuts) - 1, len(source.rows) * weight[0].size / _PRODUCTS_PER_NS)
    return np.ascontiguousarray(out[:, :outputs])


def weight_gradient(features: Floats, gradient: Floats, pairs: KernelMap) -> Floats:
    """`[K, in, out]`, from the convolution's input and the gradient at its output."""
    if (len(features), len(gradient)) != (len(pairs.source.order), len(pairs.target.order)):
        raise ValueError("the features and the gradient do not fit the map")
    features, padded = plain(features), padded_to_lanes(gradient)
    out = np.zeros((len(pairs.starts) - 1, features.shape[1], padded.shape[1]), np.float32)

    def work(start: int, stop: int) -> None:
        for offset in range(start, stop):
            _add_outer_products(features, padded, *pairs.pairs(offset), out[offset])

    share(work, len(out), len(pairs.source.rows) * out[0].size / _PRODUCTS_PER_NS)
    return out[:, :, : gradient.shape[1]]


@kernel
def _convolve_tiles(
    features: Floats,
    weight: Floats,
    sources: Rows,
    targets: Rows,
    order: Rows,
    cuts: Integers,
    finish: Floats,
    residual: Floats,
    floor: np.float32,
    out: Floats,
    first_tile: int,
    last_tile: int,
) -> None:
    for tile in range(first_tile, last_tile):
        rows = order[tile * TILE_ROWS : (tile + 1) * TILE_ROWS]
        for row in rows:
            for column in range(out.shape[1]):
                out[row, column] = 0
        for offset in range(len(weight)):
            start, stop = cuts[tile, offset], cuts[tile + 1, offset]
            if start < stop:
                add_row_products(features, weight[offset], sources, targets, start, stop, out)
        for row in rows:
            for column in range(out.shape[1]):
                value = out[row, column] * finish[0, column] + finish[1, column]
                if len(residual):
                    value += residual[row, column]
                out[row, column] = floor if value < floor else value


@kernel
def _add_outer_products(
    x: Floats, gradient: Floats, sources: Rows, targets: Rows, out: Floats
) -> None:
    """`out += x[sources].T @ gradient[targets]`."""
    for start in range(0, len(sources), _PAIRS_IN_CACHE):
        stop = min(start + _PAIRS_IN_CACHE, len(sources))
        for column in range(0, out.shape[1], LANES):
            # Four rows of sums: LLVM unrolls the inner loop, and with six it runs out of registers.
            for i in range(0, len(out), 4):
                i0, i1, i2, i3 = six_indices(i, len(out))[:4]
                a, b = load_lanes(out, i0, column), load_lanes(out, i1, column)
                c, d = load_lanes(out, i2, column), load_lanes(out, i3, column)
                for pair in range(np.uint64(start), np.uint64(stop)):
                    s = np.uint32(sources[pair])
                    g = load_lanes(gradient, np.uint32(targets[pair]), column)
                    a, b = multiply_add(a, x[s, i0], g), multiply_add(b, x[s, i1], g)
                    c, d = multiply_add(c, x[s, i2], g), multiply_add(d, x[s, i3], g)
                for row, total in ((i0, a), (i1, b), (i2, c), (i3, d)):
                    store(out, row * out.shape[1] + column, total)
