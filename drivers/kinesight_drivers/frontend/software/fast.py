"""FAST-9 corners with 3x3 suppression, scored many pixels at a time."""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frontend.software.arrays import dense
from kinesight_drivers.frontend.software.pyramid import Bytes
from kinesight_drivers.jit import kernel
from kinesight_drivers.simd import (
    Lanes,
    above,
    load,
    lowest_bit,
    maximum,
    minimum,
    saturating_subtract,
    splat,
    store,
)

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
    # Scores are kept in a ring of three rows. A row is searched for peaks once the row below it is
    # scored.
    pitch = stride + 2 * _RUN
    scores, runs = np.zeros(3 * pitch, np.uint8), np.empty(3 * pitch, np.int32)
    corners = np.empty((4096, 3), np.int32)
    limit = splat(np.uint8(threshold), _RUN)
    count, upper, middle, lower, runs_in_middle = 0, 0, pitch, 2 * pitch, 0
    for y in range(max(border - 1, RADIUS_PX), height - border + 1):
        found = 0
        for x in range(0, stride, _RUN):
            store(scores, lower + x, splat(np.uint8(0), _RUN))
        if y < height - RADIUS_PX:
            found = _candidate_runs(image, y, limit, runs, lower)
            found = _score_runs(image, y, limit, runs, lower, found, scores)
            store(scores, lower + width - RADIUS_PX, splat(np.uint8(0), _RUN))
        while count + width > len(corners):
            corners = _doubled(corners)
        for run in range(middle, middle + (runs_in_middle if y > border else 0)):
            start = runs[np.uint64(run)]
            peaks = _peaks(scores, upper + start, middle + start, lower + start, limit)
            while peaks:
                x = start + lowest_bit(peaks)
                corners[count, 0], corners[count, 1] = x, y - 1
                corners[count, 2] = scores[middle + x]
                count += border <= x < width - border
                peaks &= peaks - 1
        upper, middle, lower, runs_in_middle = middle, lower, upper, found
    return corners[:count]


@kernel
def _doubled(corners: NDArray[np.int32]) -> NDArray[np.int32]:
    larger = np.empty((2 * len(corners), 3), np.int32)
    source, target = corners.reshape(-1), larger.reshape(-1)
    for at in range(len(source)):
        target[at] = source[at]
    return larger


@kernel(forceinline=True)
def _candidate_runs(image: Bytes, y: int, limit: Lanes, runs: NDArray[np.int32], row: int) -> int:
    """List the starts of the runs that may hold a corner. No branch depends on the pixels."""
    last = row
    for start in range(RADIUS_PX, image.shape[1] - RADIUS_PX, _RUN):
        runs[np.uint64(last)] = start
        last += _may_hold_arc(image, y, start, limit, 4)
    end = row
    for run in range(row, last):
        runs[np.uint64(end)] = start = runs[np.uint64(run)]
        end += _may_hold_arc(image, y, start, limit, 2)
    return end - row


@kernel(forceinline=True)
def _may_hold_arc(image: Bytes, y: int, start: int, limit: Lanes, step: int) -> bool:
    """A quick rejection test on every `step`-th pair of opposite ring pixels.

    An arc of nine must include one pixel of each pair.
    """
    stride = image.shape[1]
    at = y * stride + min(start, stride - RADIUS_PX - _RUN)
    ring, centre = _ring(image, at, stride), load(image, at, _RUN)
    high, low = maximum(ring[0], ring[8]), minimum(ring[0], ring[8])
    for k in range(step, 8, step):
        high = minimum(high, maximum(ring[k], ring[k + 8]))
        low = maximum(low, minimum(ring[k], ring[k + 8]))
    return bool(
        above(maximum(saturating_subtract(high, centre), saturating_subtract(centre, low)), limit)
    )


@kernel(forceinline=True)
def _score_runs(
    image: Bytes, y: int, limit: Lanes, runs: NDArray[np.int32], row: int, count: int, scores: Bytes
) -> int:
    """Store the scores of the listed runs, and keep on the list those with a corner."""
    stride = image.shape[1]
    end = row
    for run in range(row, row + count):
        start = runs[np.uint64(run)]
        x = min(start, stride - RADIUS_PX - _RUN)
        ring, centre = _ring(image, y * stride + x, stride), load(image, y * stride + x, _RUN)
        score = maximum(
            saturating_subtract(_brightest_arc(ring), centre),
            saturating_subtract(centre, _darkest_arc(ring)),
        )
        store(scores, row + x, score)
        runs[np.uint64(end)] = start
        end += above(score, limit) != 0
    return end - row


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
    rival = centre
    for side in range(-1, 2):
        ends = maximum(load(scores, upper + side, _RUN), load(scores, lower + side, _RUN))
        rival = maximum(rival, maximum(ends, load(scores, middle + side, _RUN)))
    peaks: int = above(centre, limit) & ~above(rival, centre)
    return peaks
