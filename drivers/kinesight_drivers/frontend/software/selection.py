"""The contract's choice among corners: a quota for each cell, then a minimum distance."""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.jit import kernel

Ints = NDArray[np.int32]


@kernel
def select(
    corners: Ints,
    width: int,
    height: int,
    grid_x: int,
    grid_y: int,
    min_px_dist: int,
    chosen: Ints,
) -> int:
    """Fill `chosen [capacity, 3]` from `corners [n, 3]` in reading order; return the count."""
    cells = grid_x * grid_y
    quota, extra = divmod(len(chosen), cells)
    taken = np.zeros(min(cells, len(chosen)), np.int32)
    columns, rows = np.arange(width) * grid_x // width, np.arange(height) * grid_y // height
    winners = np.empty((min(len(corners), len(chosen)), 3), np.int32)
    count = 0
    for i in _strongest_first(corners):
        cell = rows[corners[i, 1]] * grid_x + columns[corners[i, 0]]
        if cell < len(taken) and taken[cell] < quota + (cell < extra):
            taken[cell] += 1
            _copy(corners, i, winners, count)
            count += 1
    kept = 0
    for i, is_apart in enumerate(keep_apart(winners[:count], 0, width, height, min_px_dist)):
        if is_apart:
            _copy(winners, i, chosen, kept)
            kept += 1
    return kept


@kernel(forceinline=True)
def _copy(source: Ints, i: int, target: Ints, j: int) -> None:
    target[j, 0], target[j, 1], target[j, 2] = source[i, 0], source[i, 1], source[i, 2]


@kernel
def _strongest_first(corners: Ints) -> Ints:
    """The indices by descending score, from a stable counting sort."""
    starts = np.zeros(257, np.int32)
    for i in range(len(corners)):
        starts[256 - corners[i, 2]] += 1
    for rank in range(256):
        starts[rank + 1] += starts[rank]
    order = np.empty(len(corners), np.int32)
    for i in range(len(corners)):
        rank = 255 - corners[i, 2]
        order[starts[rank]] = i
        starts[rank] += 1
    return order


@kernel
def keep_apart(
    points: Ints, exempt: int, width: int, height: int, min_px_dist: int
) -> NDArray[np.bool_]:
    """Which of the in-image `points [n, 2 or 3]` have no earlier kept point too close.

    The first `exempt` points are kept in any case.
    """
    kept = np.ones(len(points), np.bool_)
    if min_px_dist == 0:
        return kept
    # Kept points are stored in a grid of linked lists, so each point is compared only with its
    # neighbours.
    shift = 3
    while 1 << shift < 2 * min_px_dist:
        shift += 1
    across = (width >> shift) + 1
    newest = np.full(across * ((height >> shift) + 1), -1, np.int32)
    older = np.empty(len(points), np.int32)
    reach = min_px_dist - 1
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        left, right = max(x - reach, 0) >> shift, min(x + reach, width) >> shift
        for row in range(max(y - reach, 0) >> shift, (min(y + reach, height) >> shift) + 1):
            for bucket in range(row * across + left, row * across + right + 1):
                j = newest[bucket]
                while j >= 0:
                    dx, dy = points[j, 0] - x, points[j, 1] - y
                    kept[i] &= i < exempt or dx * dx + dy * dy >= min_px_dist * min_px_dist
                    j = older[j]
        if kept[i]:
            bucket = (y >> shift) * across + (x >> shift)
            older[i], newest[bucket] = newest[bucket], i
    return kept
