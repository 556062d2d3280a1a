"""Which pose is which person."""

import numpy as np
from numpy.typing import NDArray

from kinesight.tracking.appearance import look_distance
from kinesight.tracking.assignment import Indices
from kinesight.tracking.motion import DETECTION_ERROR, GOOD_SCORE
from kinesight.tracking.tracks import Flags, Record, Table
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

OTHER_LOOK = 0.53
"""Two views of one person are about 0.38 apart, and two people about 0.75."""
_STRANGER_LOOK = 0.68
_SUDDEN_S = 0.45
_SAME_BODY = 0.35
"""The pose similarity above which two poses cannot be two people."""
_JOINT_TOLERANCE = 0.06
_STATURE_ERROR = 0.12
_MAX_SURPRISE = 25.0

# Natural logarithms of the odds that a pose is this person, rather than someone new.
_ODDS_IN_PLACE = 6.0
_ODDS_SAME_POSE = 2.0
_ODDS_UNCONFIRMED = -2.0
_ODDS_PER_LOOK, _ODDS_LOOK_WORST, _ODDS_LOOK_BEST = 15.0, -6.0, 4.0


@kernel
def log_odds(tracks: Table, seen: Table) -> NDArray[np.float64]:
    """`[tracks, seen]`: the evidence of place, size, pose and look, added up."""
    odds = np.zeros((len(tracks), len(seen)))
    for i, track in enumerate(tracks):
        for j, body in enumerate(seen):
            x, y = body["centre"][0] - track["centre"][0], body["centre"][1] - track["centre"][1]
            variance = track["centre_variance"] + body["centre_variance"]
            surprise = (x * x + y * y) / variance
            if surprise > _MAX_SURPRISE:
                continue
            growth = np.log(body["stature"] / track["stature"]) / _STATURE_ERROR
            growth /= max(body["uncertainty"], track["uncertainty"])
            # Student's t for place and size: the network's errors have long tails.
            total = _ODDS_IN_PLACE - 3 * np.log1p(surprise / 4)
            total -= np.log(variance / (DETECTION_ERROR * track["stature"]) ** 2)
            total -= 2.5 * np.log1p(growth**2 / (1 + track["unseen_s"]) / 4)
            total += np.log((body["score"] + 0.01) / GOOD_SCORE)
            total += _ODDS_SAME_POSE * _similarity(track, body)
            distance = look_distance(track["look"], body["look"])
            if distance >= 0:
                by_look = _ODDS_PER_LOOK * (OTHER_LOOK - distance)
                total += min(_ODDS_LOOK_BEST, max(_ODDS_LOOK_WORST, by_look))
            odds[i, j] = total + (0.0 if track["id"] else _ODDS_UNCONFIRMED)
    return odds


@kernel
def distinct(seen: Table) -> Flags:
    """Which poses, given strongest first, do not repeat a stronger one."""
    kept = np.ones(len(seen), np.bool_)
    for weaker in range(len(seen)):
        for stronger in range(weaker):
            if kept[stronger] and same_body(seen[stronger], seen[weaker]):
                kept[weaker] = False
    return kept


@kernel
def same_body(track: Record, seen: Record) -> bool:
    return _similarity(track, seen) > _SAME_BODY


@kernel
def replaced(tracks: Table, seen: Table, rows: Indices, columns: Indices) -> Flags:
    """Which pairs are two people after all: the picture jumped, and somebody else stands there."""
    jumped = np.zeros(len(rows), np.bool_)
    for pair in range(len(rows)):
        track, body = tracks[rows[pair]], seen[columns[pair]]
        is_plain = max(track["overlap"], body["overlap"]) < 0.05 and track["detections"] > 3
        is_clear = track["score"] > 0.5 and body["score"] > GOOD_SCORE
        is_clear &= _similarity(track, body) > 0.25  # Someone who tumbles changes their look too.
        if is_plain and is_clear and track["missed_s"] == 0 and track["unseen_s"] < _SUDDEN_S:
            jumped[pair] = look_distance(track["look"], body["look"]) > _STRANGER_LOOK
    return jumped


@kernel
def overlaps(boxes: Floats, can_hide: Flags) -> Floats:
    """For each box, the largest share of it that lies in another of those that `can_hide` it."""
    shares = np.zeros(len(boxes), np.float32)
    for i, own in enumerate(boxes):
        for j, other in enumerate(boxes):
            width = min(own[2], other[2]) - max(own[0], other[0])
            height = min(own[3], other[3]) - max(own[1], other[1])
            if i != j and can_hide[j] and width > 0 and height > 0:
                share = width * height / ((own[2] - own[0]) * (own[3] - own[1]))
                shares[i] = max(shares[i], share)
    return shares


@kernel
def _similarity(track: Record, seen: Record) -> float:
    """Like COCO's keypoint similarity, from 0 to 1, weighted by the scores of `seen`."""
    spread = 2 * (_JOINT_TOLERANCE * track["stature"]) ** 2
    total, weights = 0.0, 0.0
    for k in range(len(seen["joints"])):
        x = seen["joints"][k, 0] - track["joints"][k, 0]
        y = seen["joints"][k, 1] - track["joints"][k, 1]
        weight = seen["keypoints"][k, 2] + 0.01
        total += weight * np.exp(-(x * x + y * y) / spread)
        weights += weight
    return total / weights
