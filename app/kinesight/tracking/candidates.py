"""Whom the follower takes on: people who may be falling, and not those who are merely hidden."""

import math

import numpy as np

from kinesight.tracking.births import FEW, is_proven, may_be_furniture
from kinesight.tracking.tracks import Flags, Record, Table, upward
from kinesight_drivers.frames.frame import Frame

WEAK_SCORE = 0.62
"""The follower takes over from a pose that scores less."""
UPRIGHT = math.cos(math.radians(35))
DROPPING, _WALKING = 0.4, 0.25
"""In statures a second."""
CROWDED = 0.25
"""The share of a box that lies in someone else's."""
_MAX_FOLLOWED = 3
"""In one frame. More than these take turns."""
_SMALLEST_SHARE = 0.18
"""Of the picture's shorter side. The follower cannot make out anyone smaller."""
_AT_SIDE, _NEAR_SIDE = 0.15, 0.3
"""In statures from the picture's left or right edge."""
_TALL, _LOW = 0.75, 1.2
"""A standing person's box is over so many statures high, and a low one under so many widths."""


def is_going_down(track: Record) -> bool:
    if track["velocity"][1] > DROPPING * track["stature"]:
        return True
    if not (track["followed"] or track["score"] > WEAK_SCORE):
        return False  # The slant of a poor pose means nothing.
    left, top, right, bottom = track["edges"]
    is_low = track["followed"] and bottom - top < _LOW * (right - left)
    return bool(is_low or -upward(track).imag < UPRIGHT)


def count_in_view(tracks: Table) -> int:
    return int(np.count_nonzero((tracks["id"] > 0) & tracks["in_view"]))


def choose(tracks: Table, wanted: Flags, frame: Frame) -> list[int]:
    """The rows to follow in this frame, of those that are `wanted`."""
    wanted = wanted & (tracks["id"] > 0) & tracks["in_view"]
    wanted &= tracks["followed"] | ~tracks["in_dark"]
    # The follower is sure of any ghost, so these must be found again by the pose model.
    for row in np.flatnonzero(wanted & may_be_furniture(tracks)).tolist():
        if -upward(tracks[row]).imag > UPRIGHT:
            wanted[row] = tracks["followed"][row] = False
    # Someone who is lost in a crowd or at the side of the picture is hidden, and has not fallen.
    x, statures = tracks["centre"][:, 0], tracks["stature"]
    is_free = tracks["overlap"] < CROWDED
    if count_in_view(tracks) < FEW:  # One of a pair may go down beside the other.
        for row in np.flatnonzero(wanted & ~is_free).tolist():
            is_free[row] = is_going_down(tracks[row])
    can_start = is_proven(tracks) & is_free
    to_side = np.minimum(x, frame.width - x) / statures
    outwards = np.sign(x - frame.width / 2) * tracks["velocity"][:, 0] / statures
    is_tall = tracks["edges"][:, 3] - tracks["edges"][:, 1] > _TALL
    is_leaving = (to_side < 0) | ((to_side < _NEAR_SIDE) & (outwards > _WALKING) & is_tall)
    tracks["followed"] &= ~is_leaving
    can_start &= (to_side > _AT_SIDE) & ~is_leaving
    can_start &= statures >= _SMALLEST_SHARE * min(frame.width, frame.height)
    rows = np.flatnonzero(wanted & (tracks["followed"] | can_start))
    chosen: list[int] = rows[np.argsort(-tracks["unseen_s"][rows], kind="stable")].tolist()
    return chosen[:_MAX_FOLLOWED]
