"""Whether someone whom no model has seen is still there."""

from typing import NamedTuple

import numpy as np

from kinesight.tracking.appearance import describe_looks, look_distance
from kinesight.tracking.assignment import Indices
from kinesight.tracking.background import Background
from kinesight.tracking.matching import OTHER_LOOK, same_body
from kinesight.tracking.stillness import Stillness
from kinesight.tracking.tracks import STILL_THERE_S, Record, Table, body_points, surroundings
from kinesight.tracking.updates import CARRY_S, COAST_S
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.jit import kernel

DARK_S = 300.0
"""How long people are reported after the light has gone out on them."""
_UNSEEN_STAY_S = 600.0
"""How long an unmoved shape counts as its person while no model recognises it."""
_RETRY_S = 1.4
"""How long the follower tries for someone of whom nothing else is left."""
_SETTLED_S = 1.5
"""Whoever the follower saw this long after all movement stopped is no passing mistake."""


class Room(NamedTuple):
    background: Background
    is_still: Stillness
    is_dark: bool


def check_missed(tracks: Table, rows: Indices, seen: Table, frame: Frame, room: Room) -> None:
    """Decide for each of the tracks in `rows` whether to go on following it."""
    looks = describe_looks(frame, tracks["joints"][rows], tracks["stature"][rows])
    for row, look in zip(rows.tolist(), looks, strict=True):
        track = tracks[row]
        if track["in_dark"] and room.is_dark:
            track["missed_s"], track["coasted_s"] = STILL_THERE_S, 0
            track["is_hidden"] = track["stayed_s"] > DARK_S
        elif track["in_dark"]:  # The camera takes a moment to find its exposure again.
            track["in_view"] = track["in_dark"] = track["missed_s"] <= CARRY_S
            track["coasted_s"] = 0
        elif _is_unmoved(track, look, room):
            track["missed_s"], track["coasted_s"], track["is_hidden"] = STILL_THERE_S, 0, False
        elif track["followed"] and track["missed_s"] <= _RETRY_S:
            track["is_hidden"] = track["missed_s"] > COAST_S and not _is_carried(track, look, seen)
        else:
            track["in_view"] = _is_carried(track, look, seen)
        track["followed"] &= track["in_view"]


def _is_unmoved(track: Record, look: Floats, room: Room) -> bool:
    """Whether a person's shape is where it was, and the empty room has none there."""
    return bool(
        track["has_travelled"]
        and track["id"]
        and track["stayed_s"] < _UNSEEN_STAY_S
        and track["overlap"] < 0.2
        and (track["followed"] or np.hypot(*track["velocity"]) < 0.2 * track["stature"])
        and (0 <= look_distance(track["look"], look) < OTHER_LOOK or _lies_as_seen(track, room))
        and room.background.foreground(body_points(track)) >= 0.5
    )


def _lies_as_seen(track: Record, room: Room) -> bool:
    """A fallen body may look nothing like its person, but cannot leave an unchanged picture."""
    (box,) = surroundings(track[None])
    return bool(track["followed"] and room.is_still(box, float(track["stayed_s"]) + _SETTLED_S))


@kernel
def _is_carried(track: Record, look: Floats, seen: Table) -> bool:
    """Whether optical flow still has hold of something that looks like them, and is nobody else."""
    stays = 0 <= look_distance(track["look"], look) < OTHER_LOOK
    for body in seen:
        stays = stays and not same_body(track, body)
    return stays and track["missed_s"] <= CARRY_S and track["coasted_s"] <= COAST_S
