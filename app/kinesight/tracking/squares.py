"""The squares in which the follower looks. Points and directions are x + iy."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from kinesight.tracking.tracks import Record
from kinesight_drivers.arrays import Floats

RESTART_DEG = (90, 270, 45, 315, 0, 135, 225, 180)
"""From upright."""
_LEAST_REACH, _USUAL_REACH = 0.4, 0.55
"""Of a square, in statures. Left alone, it closes in on a part of the body."""
_RESTART_DROP, _RESTART_GROWTH = 0.1, 1.5
_RETRY_TURN, _TURNED_RETRIES = math.pi / 3, 2
"""A square that fails is also tried turned either way, in so many frames in a row."""


def anchors_of(joints: Floats, up: complex, stature: float) -> Floats:
    """The follower's square for a body whose `[17, 2]` joints are known."""
    hips = joints[11:13].mean(axis=0)
    reach = 1.1 * float(np.linalg.norm(joints - hips, axis=1).max()) + 0.05 * stature
    return _anchors(complex(*hips), complex(*hips) + up * reach)


def squares_to_try(anchors: Floats, track: Record) -> Iterator[Floats]:
    """From the likeliest on, which is near `anchors`. A run of failures gets fewer a frame."""
    stature = float(track["stature"])
    hips, top = (complex(x, y) for x, y, _ in anchors.tolist())
    up = cmath.rect(max(abs(top - hips), _LEAST_REACH * stature), cmath.phase(top - hips))
    yield _anchors(hips, hips + up)
    if (failures := int(track["failed_follows"])) < _TURNED_RETRIES:
        for turn in (_RETRY_TURN, -_RETRY_TURN):
            yield _anchors(hips, hips + up * cmath.rect(1, turn))
    if track["followed"]:  # Whoever is lost in a fall is further down.
        drop_px = _RESTART_DROP * (1 + failures % 3) * stature
        yield restart_square(hips + 1j * drop_px, stature, failures)


def restart_square(centre: complex, stature: float, attempt: int) -> Floats:
    turn = math.radians(RESTART_DEG[attempt % len(RESTART_DEG)])
    # Someone who falls towards the camera grows, so every other round takes a larger square.
    reach = _USUAL_REACH * stature * (_RESTART_GROWTH if attempt // len(RESTART_DEG) % 2 else 1)
    return _anchors(centre, centre - 1j * cmath.rect(reach, turn))


def _anchors(hips: complex, top: complex) -> Floats:
    return np.array([[hips.real, hips.imag, 1], [top.real, top.imag, 1]], np.float32)
