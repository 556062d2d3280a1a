"""What a run of the network does to the tracks that it found, and to those that it missed."""

import numpy as np

from kinesight.tracking.assignment import Indices
from kinesight.tracking.motion import DETECTION_ERROR, GOOD_SCORE, correct_motion
from kinesight.tracking.smoothing import blend, smooth_keypoints
from kinesight.tracking.tracks import Record, Table
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

CARRY_S = 1.5
"""The longest that flow alone vouches for someone whom the network misses."""
COAST_S = 0.5
"""The longest that someone is reported on speed and direction alone."""

_SIZE_S, _SHAPE_S, _SCORE_S, _LOOK_S = 0.3, 0.2, 1.0, 1.5
_FOLLOWED_BOX_S = 0.05
_MAX_GROWTH = 0.2
_MAX_WEIGHT_S = 0.5
"""One detection counts for no more than this, however long since the last."""


def count_misses(tracks: Table, searched: Floats | None, since_run_s: float) -> None:
    """Count a run as a miss for all whom it could have found. `absorb` then clears the found."""
    tracks["unsearched_s"] += max(since_run_s, 1e-6)  # Above zero even if no time has passed.
    looked = ~tracks["in_view"] | (tracks["missed_s"] > 0) | (searched is None)
    if searched is not None:
        centres = tracks["centre"][:, None]
        inside = (centres >= searched[:, :2]) & (centres < searched[:, 2:])
        looked |= (inside[..., 0] & inside[..., 1]).any(axis=1)
    tracks["missed_s"][looked] += np.minimum(tracks["unsearched_s"][looked], since_run_s + 0.3)
    tracks["unsearched_s"][looked] = 0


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
        if not smooth:
            _take_box(track, body)
        _take_pose(track, body, smooth)


@kernel
def absorb_followed(track: Record, body: Record, is_sure: bool, smooth: bool) -> None:
    """Update a track with the follower's view. Only a sure one teaches it size and look."""
    track["age_s"] += track["unseen_s"]
    track["detections"] += 1
    score, share = track["score"], blend(track["unseen_s"], _FOLLOWED_BOX_S) if smooth else 1.0
    for edge in range(4):
        was = track["centre"][edge % 2] + track["edges"][edge] * track["stature"]
        now = body["centre"][edge % 2] + body["edges"][edge] * body["stature"]
        body["edges"][edge] = was + share * (now - was) - body["centre"][edge % 2]
    if is_sure or track["look"].sum() == 0:
        body["stature"] = max(body["stature"], 0.97 * track["stature"])  # It reads short if bent.
        _learn(track, body)
    track["score"] = score + blend(track["unseen_s"], _SCORE_S) * (body["score"] - score)
    for edge in range(4):
        track["edges"][edge] = body["edges"][edge] / track["stature"]
    for axis in range(2):
        track["centre"][axis] = body["centre"][axis]
    variance = (DETECTION_ERROR * track["stature"]) ** 2
    # Left as it was, the covariance could exceed what the variances allow, and the filter diverge.
    track["covariance"] *= variance / max(variance, track["centre_variance"])
    track["centre_variance"] = variance
    _take_pose(track, body, smooth)


@kernel
def _take_pose(track: Record, body: Record, smooth: bool) -> None:
    if smooth:
        smooth_keypoints(track, body)
    for k in range(len(body["joints"])):
        for axis in range(2):
            track["joints"][k, axis] = body["joints"][k, axis]
        for value in range(0 if smooth else 3):
            track["keypoints"][k, value] = body["keypoints"][k, value]
    for anchor in range(2):
        for value in range(3):
            track["anchors"][anchor, value] = body["anchors"][anchor, value]
    track["followed"], track["presence"] = body["followed"], body["presence"]
    track["failed_follows"] = 0
    track["unseen_s"] = track["missed_s"] = track["coasted_s"] = track["stayed_s"] = 0
    track["unsearched_s"] = 0
    track["in_view"], track["in_dark"], track["is_hidden"] = True, False, False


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
