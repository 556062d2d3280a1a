"""What is remembered of each person: one record, so that kernels can work on a table of them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinesight.pose.skeleton import KEYPOINTS
from kinesight.tracking.appearance import LOOK_SIZE, describe_looks
from kinesight.tracking.bodies import fit_bodies
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame

Flags: TypeAlias = NDArray[np.bool_]
Table: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

# The joints, and six more points inside the torso, as blends of shoulders and hips.
BODY_POINTS = np.vstack([np.eye(KEYPOINTS), np.zeros((6, KEYPOINTS))]).astype(np.float32)
BODY_POINTS[KEYPOINTS:, [5, 6, 11, 12]] = [
    np.outer([1 - down, down], [1 - across, across]).ravel()
    for down in (0.15, 0.45, 0.75)
    for across in (0.25, 0.75)
]

_FOLLOWED_MARGIN = 0.25
STILL_THERE_S = 1e-6
"""The `missed_s` of someone whom no model has seen, but who is known not to have left."""

TRACK = np.dtype(
    [
        ("id", "i8"),  # 0 until there is enough evidence
        ("evidence", "f4"),  # the sum of scores so far
        ("score", "f4"),
        ("detections", "i8"),
        ("keypoints", "f4", (KEYPOINTS, 3)),
        # The smoother's state; points are x + iy.
        ("drift", "c8", KEYPOINTS),  # by which the network has lately differed from the keypoints
        ("rest", "c8", KEYPOINTS),  # what was left of the last such difference
        ("step", "c8", KEYPOINTS),  # the network's last move that flow did not explain
        ("jitter", "f4", KEYPOINTS),  # how far such moves usually undo each other
        ("mirrored", "f4", KEYPOINTS // 2),  # how often lately it had each pair the other way round
        ("joints", "f4", (KEYPOINTS, 2)),
        ("centre", "f4", 2),
        ("velocity", "f4", 2),  # pixels a second, against the background
        ("centre_variance", "f4"),
        ("covariance", "f4"),
        ("velocity_variance", "f4"),
        ("stature", "f4"),
        ("uncertainty", "f4"),  # of the stature: 1 for a whole body, and more for part of one
        ("edges", "f4", 4),  # of the box, in statures from the centre
        ("look", "f4", LOOK_SIZE),
        ("overlap", "f4"),  # the largest share of the box that lies in someone else's
        ("age_s", "f4"),  # watched with success
        ("unseen_s", "f4"),  # since the last detection
        ("missed_s", "f4"),  # the part of that in which the network looked in vain
        ("unsearched_s", "f4"),  # the time for which it has not looked there
        ("coasted_s", "f4"),  # the part in which optical flow had no hold either
        ("stayed_s", "f4"),  # since the last detection, counting the time in which nothing moved
        ("in_view", "?"),  # whether optical flow should try
        ("in_dark", "?"),  # the light went out on them, and they have not been seen since
        ("is_hidden", "?"),  # still looked for, but no longer reported
        # The evidence that this is a person.
        ("travel", "c8"),  # in statures, by optical flow, over the last few seconds
        ("has_travelled", "?"),
        ("belief", "f4"),  # the mean verdict of the second looks
        ("looks", "i4"),
        ("looked_score", "f4"),  # the best that the track had at one of them
        ("next_look_s", "f4"),
        # The follower's state.
        ("turned", "?"),  # first seen in a turned picture
        ("followed", "?"),
        ("failed_follows", "i4"),
        ("restarts", "i4"),  # tried since the person last moved quickly
        ("presence", "f4"),
        ("anchors", "f4", (2, 3)),  # from the centre; the scores are 0 where there are none
    ],
    align=True,
)


def sightings(
    keypoints: Floats, scores: Floats, frame: Frame | None, boxes: Floats | None = None
) -> Table:
    """Each pose as the track that it would begin. `boxes` are the detector's own, if it has any."""
    bodies = fit_bodies(keypoints)
    if boxes is not None:  # They cover what can be seen, and the fitted ones add what is hidden.
        np.minimum(bodies.boxes[:, :2], boxes[:, :2], out=bodies.boxes[:, :2])
        np.maximum(bodies.boxes[:, 2:], boxes[:, :2] + boxes[:, 2:], out=bodies.boxes[:, 2:])
    seen = np.zeros(len(scores), TRACK)
    seen["keypoints"], seen["score"], seen["joints"] = keypoints, scores, bodies.joints
    seen["centre"], seen["stature"] = bodies.centres, bodies.statures
    seen["edges"] = (bodies.boxes - np.tile(bodies.centres, 2)) / bodies.statures[:, None]
    seen["uncertainty"] = bodies.uncertainties
    seen["detections"], seen["in_view"] = 1, True
    if frame is not None:
        seen["look"] = describe_looks(frame, bodies.joints, bodies.statures)
    return seen


def select(table: Table, wanted: Flags) -> Table:
    """A copy of `table[wanted]`, which NumPy would make one field at a time."""
    return table.compress(wanted)


def body_points(track: Record) -> Floats:
    """`[23, 2]`: the joints, and points inside the torso."""
    points: Floats = BODY_POINTS @ track["joints"]
    return points


def upward(track: Record) -> complex:
    """The direction from the hips to the shoulders, as x + iy of length 1."""
    joints = track["joints"]
    torso = complex(*(joints[5] + joints[6] - joints[11] - joints[12]))
    return torso / abs(torso) if torso else -1j


def boxes_of(tracks: Table) -> Floats:
    """`[n, 4]`: left, top, right and bottom."""
    boxes: Floats = tracks["edges"] * tracks["stature"][:, None]
    boxes[:, :2] += tracks["centre"]
    boxes[:, 2:] += tracks["centre"]
    return boxes


def surroundings(tracks: Table) -> Floats:
    """The boxes, with room around those who are followed, since their poses are often too small."""
    margins = (_FOLLOWED_MARGIN * tracks["stature"] * tracks["followed"])[:, None]
    return np.asarray(boxes_of(tracks) + margins * (-1, -1, 1, 1), np.float32)
