"""A track's box and velocity, corrected by its blob. Lengths are in cells, and times in ticks."""

import numpy as np

from kinesight.events.movers.activity import Records
from kinesight.events.movers.blobs import Box
from kinesight_drivers.jit import kernel

_PLACE_GAIN = 0.3
_SIZE_GAIN = 0.15
_VELOCITY_GAIN = 0.03
_RETREAT_CELLS = 0.7
_RETREAT_TICKS = 3
_YOUNG_RETREAT_CELLS = 10


@kernel
def correct(track: Records, seen: Box) -> None:
    """An alpha-beta filter, whose gains start as those of a straight-line fit."""
    box, n = track["box"], track["age"] + 1
    pace = np.hypot(track["velocity"][0], track["velocity"][1])
    place_gain = max(_PLACE_GAIN, 2 * (2 * n - 1) / (n * (n + 1)))
    for axis in range(2):
        low, high = seen[axis] - box[axis], seen[axis + 2] - box[axis + 2]
        # Parts that pause fall silent, so an edge retreats little faster than the thing moves.
        retreat = _RETREAT_CELLS + _RETREAT_TICKS * pace + _YOUNG_RETREAT_CELLS / n
        low, high = min(low, retreat), max(high, -retreat)
        shift, growth = (low + high) / 2, (high - low) / 2
        # When a piece joins or leaves, one edge jumps. That is no change of speed.
        steady = low if abs(low) < abs(high) else high
        speed_error = shift if abs(growth) <= 1 else steady * (low * high > 0)
        track["velocity"][axis] += max(_VELOCITY_GAIN, 6 / (n * (n + 1) + 6)) * speed_error
        size_gain = max(_SIZE_GAIN, 2 / n)
        box[axis] += place_gain * shift - size_gain * growth
        box[axis + 2] += place_gain * shift + size_gain * growth
    track["unseen"] = 0


@kernel
def correct_in_group(track: Records, seen: Box, outline: Box) -> None:
    """In a shared blob a track keeps its size, and follows only the edges that are its own."""
    box = track["box"]
    for axis in range(2):
        total, count = 0.0, 0
        for edge, outwards in ((axis, -1), (axis + 2, 1)):
            error = seen[edge] - box[edge]
            if box[edge] == outline[edge] or outwards * error < 0:
                total, count = total + error, count + 1
        shift = total / max(count, 1)
        track["velocity"][axis] += _VELOCITY_GAIN * min(max(shift, -1), 1)
        box[axis] += _PLACE_GAIN * shift
        box[axis + 2] += _PLACE_GAIN * shift
    track["unseen"] = 0
