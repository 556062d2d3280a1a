"""Coordinates as 63-bit keys.

A key is a row's position in a bounding box, counted in C order. So keys never collide, they sort
as the rows do whatever the box, and moving a row by an offset adds a constant to its key.
"""

import math
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight_drivers.jit import kernel

Integers = NDArray[np.int64]
Rows = NDArray[np.int32]

MAX_DIMENSIONS = 7
MAX_COORDINATE = 2**60
MAX_ROWS = 2**31 - 1
_COUNTED_CELLS_PER_ROW = 16  # Counting sort is quicker in a box this full, as a depth frame's is.


def as_coordinates(values: ArrayLike) -> Integers:
    """Check `[n, 1 + D]` whole numbers, batch index first, and return them as a new array."""
    array = np.asarray(values)
    if array.ndim != 2 or not 1 <= array.shape[1] - 1 <= MAX_DIMENSIONS:
        raise ValueError(
            f"coordinates must be [n, 1 + D], a batch index and then 1 to {MAX_DIMENSIONS} axes, "
            f"not {list(array.shape)}"
        )
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"coordinates must be integers, not {array.dtype}: use quantize()")
    if len(array) > MAX_ROWS:
        raise ValueError(f"a sparse tensor has at most {MAX_ROWS:,} rows, not {len(array):,}")
    if array.itemsize == 8:
        check_magnitude(array)
    return np.array(array, np.int64, order="C")


def check_magnitude(values: NDArray[np.integer[Any]]) -> None:
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    if largest >= MAX_COORDINATE:
        raise ValueError(f"the coordinate {largest:.3g} is too large: the limit is 2**60")


class Box(NamedTuple):
    """The lowest and highest value of each column."""

    low: Integers
    high: Integers

    @classmethod
    def around(cls, rows: Integers) -> "Box":
        return cls(*_bounds(rows))

    def steps(self) -> tuple[Integers, int]:
        """What one step along each column adds to a key, and how many keys there are."""
        sizes = (self.high - self.low + 1).tolist()
        cells = math.prod(sizes)
        if cells >= 2**63:
            raise ValueError(
                f"the coordinates span {' x '.join(map(str, sizes))} cells (batch first), too "
                "large for 63-bit keys: use larger voxels, or split the input"
            )
        return np.array([*accumulate(sizes[:0:-1], mul, initial=1)][::-1], np.int64), cells


class Sorted(NamedTuple):
    order: Rows
    """The rows by ascending key; equal rows keep their order."""
    group: Rows
    """For each row, its place among the distinct rows once they are sorted."""
    first: Rows
    """For each distinct row, where it first occurs."""


def sort_rows(rows: Integers, box: Box) -> Sorted:
    """Sort the rows and find the distinct ones."""
    steps, cells = box.steps()
    order = np.arange(len(rows), dtype=np.int32)
    keys = pack(rows, order, box.low, steps)
    if (keys[1:] > keys[:-1]).all():
        return Sorted(order, order, order)
    row_bits = len(rows).bit_length()
    if cells <= _COUNTED_CELLS_PER_ROW * len(rows):
        order = _counting_sort(keys, cells)
    elif cells << row_bits < 2**63:
        # Sorting values is several times quicker than argsort, so pack the row number into the
        # key's low bits.
        tagged = keys << row_bits | order
        tagged.sort()
        order = (tagged & ((1 << row_bits) - 1)).astype(np.int32)
    else:
        order = np.argsort(keys, kind="stable").astype(np.int32)
    return Sorted(order, *_groups(keys, order))


@kernel
def _bounds(rows: Integers) -> tuple[Integers, Integers]:
    low, high = np.zeros(rows.shape[1], np.int64), np.zeros(rows.shape[1], np.int64)
    for column in range(rows.shape[1] if len(rows) else 0):
        least = most = rows[0, column]
        for row in range(len(rows)):
            least, most = min(least, rows[row, column]), max(most, rows[row, column])
        low[column], high[column] = least, most
    return low, high


@kernel
def pack(rows: Integers, order: Rows, low: Integers, steps: Integers) -> Integers:
    """The keys of `rows[order]`."""
    keys = np.zeros(len(order), np.int64)
    # Work in blocks that fit the cache, with the long loop innermost.
    for start in range(0, len(order), 256):
        block, places = keys[start : start + 256], order[start : start + 256]
        for column in range(len(steps)):
            least, step = low[column], steps[column]
            for i in range(len(block)):
                block[i] += (rows[np.uint32(places[i]), column] - least) * step
    return keys


@kernel
def _counting_sort(keys: Integers, cells: int) -> Rows:
    starts = np.zeros(cells + 1, np.int32)
    for key in keys:
        starts[key + 1] += 1
    for cell in range(cells):
        starts[cell + 1] += starts[cell]
    order = np.empty(len(keys), np.int32)
    for row, key in enumerate(keys):
        order[starts[key]] = row
        starts[key] += 1
    return order


@kernel
def _groups(keys: Integers, order: Rows) -> tuple[Rows, Rows]:
    group, first = np.empty_like(order), np.empty_like(order)
    count, previous = 0, -1
    for row in order:
        if keys[row] != previous:
            first[count], previous = row, keys[row]
            count += 1
        group[row] = count - 1
    return group, first[:count]
