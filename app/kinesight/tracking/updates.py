"""What a run of the network does to the tracks that it found, and to those that it missed."""

import numpy as np

from kinesight.tracking.appearance import look_distance
from kinesight.tracking.assignment import Indices
from kinesight.tracking.matching import OTHER_LOOK, same_body
from kinesight.tracking.motion import GOOD_SCORE, correct_motion
from kinesight.tracking.smoothing import blend, smooth_keypoints
from kinesight.tracking.tracks import Record, Table
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

CARRY_S = 1.5
"""The longest that flow alone vouches for someone whom the network misses."""
COAST_S = 0.5
"""The longest that someone is reported on speed and direction alone."""

_SIZE_S, _SHAPE_S, _SCORE_S, _LOOK_S = 0.3, 0.2, 1.0, 1.5
_MAX_GROWTH = 0.2
_MAX_WEIGHT_S = 0.5
"""One detection counts for no more than this, however long since the last."""


@kernel
def absorb(
    tracks: Table, seen: Table, rows: Indices, columns: Indices, since_run_s: float, smooth: bool
) -> None:
    """Update each track in `rows` with the pose at the same place in `columns`."""
    for pair in range(len(rows)):
        track, body = tracks[rows[pair]], seen[columns[pair]]
        track["detections"] += 1
        track["evidence"] += body["evidence"]
        track["age_s"] += since_run_s
        correct_motion(track, body)
        _learn(track, body)
        if smooth:
            smooth_keypoints(track, body)
        for k in range(len(body["joints"])):
            for axis in range(2):
                track["joints"][k, axis] = body["joints"][k, axis]
            for value in range(0 if smooth else 3):
                track["keypoints"][k, value] = body["keypoints"][k, value]
        if not smooth:
            _take_box(track, body)
        track["unseen_s"] = track["missed_s"] = track["coasted_s"] = 0
        track["in_view"] = True


@kernel
def check_missed(tracks: Table, rows: Indices, looks: Floats, seen: Table) -> None:
    """Stop following the tracks in `rows` if `looks`, taken where they now are, is not theirs."""
    for n, row in enumerate(rows):
        track = tracks[row]
        stays = 0 <= look_distance(track["look"], looks[n]) < OTHER_LOOK
        for body in seen:
            stays = stays and not same_body(track, body)
        track["in_view"] = stays and track["missed_s"] <= CARRY_S and track["coasted_s"] <= COAST_S


@kernel
def _learn(track: Record, seen: Record) -> None:
    weight_s = min(track["unseen_s"], _MAX_WEIGHT_S) * min(1.0, seen["score"] / GOOD_SCORE)
    mean = 1 / track["detections"]  # A young track is the plain mean of what it has seen.
    growth = min(_MAX_GROWTH, max(-_MAX_GROWTH, np.log(seen["stature"] / track["stature"])))
    share = max(mean, blend(weight_s, _SIZE_S))
    share /= share + (1 - share) * (seen["uncertainty"] / track["uncertainty"]) ** 2
    track["stature"] *= np.exp(share * growth)
    track["uncertainty"] += share * (seen["uncertainty"] - track["uncertainty"])
    share = max(mean, blend(weight_s, _SHAPE_S))
    for edge in range(4):
        track["edges"][edge] += share * (seen["edges"][edge] - track["edges"][edge])
    share = max(mean, blend(weight_s, _SCORE_S))
    track["score"] = max(seen["score"], track["score"] + share * (seen["score"] - track["score"]))
    share = max(mean, blend(weight_s, _LOOK_S)) * (1 - seen["overlap"])
    look, new = track["look"], seen["look"]
    for i in range(len(look)):
        look[i] += share * (new[i] - look[i])


@kernel
def _take_box(track: Record, seen: Record) -> None:
    for edge in range(4):
        place = seen["centre"][edge % 2] + seen["edges"][edge] * seen["stature"]
        track["edges"][edge] = (place - track["centre"][edge % 2]) / track["stature"]
