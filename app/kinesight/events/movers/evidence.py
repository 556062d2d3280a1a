"""Whether a track's blob is something that moves, and not a lamp or a noisy patch."""

import numpy as np

from kinesight.events.movers.activity import Records
from kinesight.events.movers.blobs import ALIKE, FIRED, FRESH, PAIRS, Box, minority
from kinesight_drivers.jit import kernel

SIGNS_NEEDED = 3
"""Ticks with moving edges on fresh pixels. Travel is proof enough by itself."""

_MIN_PAIRS = 50
_MIN_MINORITY = 0.1
_MIN_CORRELATION = 0.3
_MIN_FRESH = 0.1
_MIN_TRAVEL_CELLS = 2.5
_MIN_TRAVEL_TICKS = 4
_MIN_CONTRAST = 3
_SIDE_CELLS = 3


@kernel
def weigh_motion(track: Records, blob: Records, cells: Records) -> None:
    """Update the track's `signs` of motion, and how long it has been `still`."""
    sums = blob["sums"]
    if _has_moving_edges(blob):
        track["still"] = 0
        track["signs"] += sums[FRESH] >= _MIN_FRESH * sums[FIRED]
    elif not track["id"] and track["still"] > SIGNS_NEEDED:
        track["signs"] = 0
    anchor = track["anchor"]
    if min(travel(anchor, track["box"]), travel(anchor, blob["box"])) >= _MIN_TRAVEL_CELLS:
        anchor[:] = track["box"]
        if track["age"] >= _MIN_TRAVEL_TICKS and _stands_out(blob, cells):
            track["still"], track["signs"] = 0, SIGNS_NEEDED


@kernel
def _has_moving_edges(blob: Records) -> bool:
    """Motion brightens some runs of pixels and darkens others.

    A change of light has one polarity, and in noise the polarities of neighbours are unrelated.
    """
    sums, rare = blob["sums"], minority(blob)
    if sums[PAIRS] < _MIN_PAIRS or rare < _MIN_MINORITY:
        return False
    unlike_by_chance = 2 * rare * (1 - rare)
    return bool(1 - sums[ALIKE] / sums[PAIRS] <= (1 - _MIN_CORRELATION) * unlike_by_chance)


@kernel
def _stands_out(blob: Records, cells: Records) -> bool:
    """Whether it is much busier than each of its sides. A part of a noisy patch is not."""
    left, top, right, bottom = blob["box"].astype(np.int64)
    for x0, y0, x1, y1 in (
        (left - _SIDE_CELLS, top, left, bottom),
        (right, top, right + _SIDE_CELLS, bottom),
        (left, top - _SIDE_CELLS, right, top),
        (left, bottom, right, bottom + _SIDE_CELLS),
    ):
        total, count = 0.0, 0
        for y in range(max(y0, 0), min(y1, cells.shape[0])):
            for x in range(max(x0, 0), min(x1, cells.shape[1])):
                total, count = total + cells[y, x]["fired"], count + 1
        # A few pixels are counted in, so that chance cannot leave a small blob's side empty.
        if blob["sums"][FIRED] * count < _MIN_CONTRAST * (total + 2) * blob["cells"] and count:
            return False
    return True


@kernel
def travel(before: Box, after: Box) -> float:
    """How far opposite edges have both gone one way. A box that only grows has not travelled."""
    furthest = 0.0
    for axis in range(2):
        low, high = after[axis] - before[axis], after[axis + 2] - before[axis + 2]
        furthest = max(furthest, min(low, high), -max(low, high))
    return furthest
