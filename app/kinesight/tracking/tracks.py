"""What is remembered of each person: one record, so that kernels can work on a table of them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinesight.pose.skeleton import KEYPOINTS
from kinesight.tracking.appearance import LOOK_SIZE, describe_looks
from kinesight.tracking.bodies import fit_bodies
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Pixels

Flags: TypeAlias = NDArray[np.bool_]
Table: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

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
        ("coasted_s", "f4"),  # the part in which optical flow had no hold either
        ("in_view", "?"),  # whether optical flow should try
    ],
    align=True,
)


def sightings(
    keypoints: Floats, scores: Floats, rgb: Pixels | None, boxes: Floats | None = None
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
    if rgb is not None:
        seen["look"] = describe_looks(rgb, bodies.joints, bodies.statures)
    return seen


def boxes_of(tracks: Table) -> Floats:
    """`[n, 4]`: left, top, right and bottom."""
    boxes: Floats = tracks["edges"] * tracks["stature"][:, None]
    boxes[:, :2] += tracks["centre"]
    boxes[:, 2:] += tracks["centre"]
    return boxes
