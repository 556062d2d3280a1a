"""FAST-9 corners with 3x3 suppression, scored many pixels at a time."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from kinesight_drivers.frontend.software.arrays import dense
from kinesight_drivers.frontend.software.pyramid import Bytes
from kinesight_drivers.frontend.software.simd import (
    Lanes,
    above,
    excess,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from kinesight_drivers.jit import kernel

RADIUS_PX = 3
_RUN = 32
"""Pixels scored at once."""


def find_corners(image: Bytes, threshold: int, border_px: int = RADIUS_PX) -> NDArray[np.int32]:
    """`[n, 3]` x, y and score, in reading order, at least `border_px` from each edge."""
    width = image.shape[1]
    if min(image.shape) <= 2 * border_px:
        return np.empty((0, 3), np.int32)
    missing = _RUN + 2 * RADIUS_PX - width
    if missing > 0:
        image = np.pad(image, ((0, 0), (0, missing)))
    return _find(dense(image), width, threshold, border_px)


@kernel
def _find(image: Bytes, width: int, threshold: int, border: int) -> NDArray[np.int32]:
    height, stride = image.shape
    # Three rows of scores take turns: a row is searched once the row below it is scored.
    pitch = stride + _RUN
    scores = np.zeros(3 * pitch, np.uint8)
    corners = np.empty((4096, 3), np.int32)
    limit = splat(np.uint8(threshold), _RUN)
    count, upper, middle, lower = 0, 0, pitch, 2 * pitch
    found_in_middle = False
    for y in range(max(border - 1, RADIUS_PX), height - border + 1):
        found = y < height - RADIUS_PX and _score_row(image, y, limit, scores, lower)
        for x in range(width - RADIUS_PX if found else 0, stride, _RUN):
            store(scores, lower + x, splat(np.uint8(0), _RUN))
        if found_in_middle and y > border:
            while count + width > len(corners):
                corners = np.concatenate((corners, corners))
            for start in range(border, width - border, _RUN):
                peaks = _peaks(scores, upper + start, middle + start, lower + start, limit)
                peaks &= (1 << min(width - border - start, _RUN)) - 1
                while peaks:
                    x = start + trailing_zeros(peaks)
                    corners[count, 0], corners[count, 1] = x, y - 1
                    corners[count, 2] = scores[middle + x]
                    count += 1
                    peaks &= peaks - 1
        upper, middle, lower, found_in_middle = middle, lower, upper, found
    return corners[:count]


@kernel(forceinline=True)
def _score_row(image: Bytes, y: int, limit: Lanes, scores: Bytes, row: int) -> bool:
    """Store the row's scores, exact where over the limit, and say whether there are any such."""
    stride = image.shape[1]
    best = nothing = splat(np.uint8(0), _RUN)
    for start in range(RADIUS_PX, stride - RADIUS_PX, _RUN):
        x = min(start, stride - RADIUS_PX - _RUN)
        at = y * stride + x
        centre = load(image, at, _RUN)
        north, south = load(image, at - 3 * stride, _RUN), load(image, at + 3 * stride, _RUN)
        east, west = load(image, at + 3, _RUN), load(image, at - 3, _RUN)
        # Any arc of nine holds one of north and south, and one of east and west.
        brighter = excess(minimum(maximum(north, south), maximum(east, west)), centre)
        darker = excess(centre, maximum(minimum(north, south), minimum(east, west)))
        score = nothing
        if above(maximum(brighter, darker), limit):
            ring = _ring(image, at, stride)
            score = maximum(
                excess(_brightest_arc(ring), centre), excess(centre, _darkest_arc(ring))
            )
            best = maximum(best, score)
        store(scores, row + x, score)
    return bool(above(best, limit))


@kernel(forceinline=True)
def _ring(image: Bytes, at: int, stride: int) -> tuple[Lanes, ...]:
    """The sixteen pixels around each centre, clockwise from north."""
    return (
        *_quarter(image, at, 1, stride),
        *_quarter(image, at, stride, -1),
        *_quarter(image, at, -1, -stride),
        *_quarter(image, at, -stride, 1),
    )


@kernel(forceinline=True)
def _quarter(image: Bytes, at: int, right: int, down: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return (
        load(image, at - 3 * down, _RUN),
        load(image, at + right - 3 * down, _RUN),
        load(image, at + 2 * right - 2 * down, _RUN),
        load(image, at + 3 * right - down, _RUN),
    )


@kernel(forceinline=True)
def _brightest_arc(ring: tuple[Lanes, ...]) -> Lanes:
    """The highest value that nine pixels in a row all reach."""
    best = splat(np.uint8(0), _RUN)
    for k in range(0, 16, 2):
        # The arcs from k and from k + 1 share eight pixels. Unrolled, the pairs are reused.
        shared = minimum(
            minimum(_lower(ring, k + 1), _lower(ring, k + 3)),
            minimum(_lower(ring, k + 5), _lower(ring, k + 7)),
        )
        best = maximum(best, minimum(shared, maximum(ring[k], ring[(k + 9) & 15])))
    return best


@kernel(forceinline=True)
def _darkest_arc(ring: tuple[Lanes, ...]) -> Lanes:
    best = splat(np.uint8(255), _RUN)
    for k in range(0, 16, 2):
        shared = maximum(
            maximum(_higher(ring, k + 1), _higher(ring, k + 3)),
            maximum(_higher(ring, k + 5), _higher(ring, k + 7)),
        )
        best = minimum(best, maximum(shared, minimum(ring[k], ring[(k + 9) & 15])))
    return best


@kernel(forceinline=True)
def _lower(ring: tuple[Lanes, ...], k: int) -> Lanes:
    return minimum(ring[k & 15], ring[(k + 1) & 15])


@kernel(forceinline=True)
def _higher(ring: tuple[Lanes, ...], k: int) -> Lanes:
    return maximum(ring[k & 15], ring[(k + 1) & 15])


@kernel(forceinline=True)
def _peaks(scores: Bytes, upper: int, middle: int, lower: int, limit: Lanes) -> int:
    """A bit for each score that is over the limit and that no neighbour beats."""
    centre = load(scores, middle, _RUN)
    corners: int = above(centre, limit)
    if corners:
        rival = centre
        for side in range(-1, 2):
            ends = maximum(load(scores, upper + side, _RUN), load(scores, lower + side, _RUN))
            rival = maximum(rival, maximum(ends, load(scores, middle + side, _RUN)))
        corners &= ~above(rival, centre)
    return corners
