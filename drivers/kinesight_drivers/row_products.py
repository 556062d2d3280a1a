"""Products of scattered rows and a matrix, in float32, for sparse convolutions.

Nothing is gathered or scattered: rows are read where they lie. The kernel holds six rows of
sixteen sums in registers, which fills AVX2's sixteen and fits NEON's thirty-two. A last group of
fewer than six repeats its last row, which stores the same sum twice.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel
from kinesight_drivers.simd import Lanes, load, multiply_add, store

Rows: TypeAlias = NDArray[Any]

LANES = 16


def plain(array: Floats) -> Floats:
    """Convert to the single array type that the kernels are compiled for."""
    return np.require(array, np.float32, ["C", "W"])


def padded_to_lanes(array: Floats) -> Floats:
    """With zeros added to the last axis, up to a multiple of `LANES`."""
    width = array.shape[-1]
    if width % LANES == 0:
        return plain(array)
    padded = np.zeros((*array.shape[:-1], width + -width % LANES), np.float32)
    padded[..., :width] = array
    return padded


def aligned_empty(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no load of `LANES` values spans two."""
    size = math.prod(shape)
    spare = np.empty(size + LANES, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + size].reshape(shape)


def in_panels(weights: Floats) -> Floats:
    """Padded `[K, in, out]` matrices, each with its blocks of `LANES` columns one below another.

    The kernel then reads them in order, whereas the rows of a wide matrix evict each other from the
    cache.
    """
    count, inputs, outputs = weights.shape
    panels = aligned_empty(count, outputs // LANES, inputs, LANES)
    panels[:] = weights.reshape(count, inputs, -1, LANES).swapaxes(1, 2)
    return panels.reshape(count, -1, LANES)


@kernel
def add_row_products(
    x: Floats, weight: Floats, sources: Rows, targets: Rows, start: int, stop: int, out: Floats
) -> None:
    """`out[targets] += x[sources] @ weight`, for the pairs from `start` to `stop`.

    `weight` is a plain matrix, or one from `in_panels`.
    """
    inputs, width = x.shape[1], weight.shape[1]
    for pair in range(start, stop, 6):
        s0, s1, s2, s3, s4, s5 = _six_rows(sources, pair, stop)
        t0, t1, t2, t3, t4, t5 = _six_rows(targets, pair, stop)
        for column in range(0, out.shape[1], LANES):
            first = column * inputs if width == LANES else column
            a, b, c = (
                load_lanes(out, t0, column),
                load_lanes(out, t1, column),
                load_lanes(out, t2, column),
            )
            d, e, f = (
                load_lanes(out, t3, column),
                load_lanes(out, t4, column),
                load_lanes(out, t5, column),
            )
            for i in range(inputs):
                w = load(weight, first + i * width, LANES)
                a, b = multiply_add(a, x[s0, i], w), multiply_add(b, x[s1, i], w)
                c, d = multiply_add(c, x[s2, i], w), multiply_add(d, x[s3, i], w)
                e, f = multiply_add(e, x[s4, i], w), multiply_add(f, x[s5, i], w)
            for row, total in ((t0, a), (t1, b), (t2, c), (t3, d), (t4, e), (t5, f)):
                store(out, row * out.shape[1] + column, total)


@kernel
def load_lanes(matrix: Floats, row: np.uint32, column: int) -> Lanes:
    return load(matrix, row * matrix.shape[1] + column, LANES)


@kernel
def six_indices(start: int, stop: int) -> tuple[np.uint32, ...]:
    """Six indices from `start`, held below `stop`. Unsigned ones index without a sign check."""
    last, index = stop - 1, np.uint32
    return (
        index(start),
        index(min(start + 1, last)),
        index(min(start + 2, last)),
        index(min(start + 3, last)),
        index(min(start + 4, last)),
        index(min(start + 5, last)),
    )


@kernel(inline="always")
def _six_rows(rows: Rows, start: int, stop: int) -> tuple[np.uint32, ...]:
    a, b, c, d, e, f = six_indices(start, stop)
    row = np.uint32
    return row(rows[a]), row(rows[b]), row(rows[c]), row(rows[d]), row(rows[e]), row(rows[f])
