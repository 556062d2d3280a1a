"""Steady keypoints: a One Euro filter in the frame of reference of the optical flow.

Flow has already moved each keypoint with the limb, so the filter sees only what flow and network
disagree on. That is mostly the network's noise, which can be averaged without trailing anyone.
A disagreement that lasts, or is large for that keypoint, opens the filter.
"""

import numpy as np

from kinesight.tracking.tracks import Record
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

_RESTING_RATE_HZ = 1.5
_LEAST_NOISE = 0.008
"""In statures: the drift that doubles the rate of a keypoint that has shown no jitter."""
_NOISE_PER_JITTER = 3.0
_DRIFT_S, _JITTER_S, _SCORE_S = 0.06, 1.0, 0.05
_MAX_DRIFT_SHARE = 0.4
"""Even at a low frame rate, one detection does not make a trend."""
_MIRRORED_S, _SETTLED_MIRRORED_S = 0.3, 2.0
"""How long the network must insist on other sides: for a new track, and for an older one."""
_ACROSS, _ON_PARTNER = 0.12, 0.07
"""In statures: a keypoint that leaps this far, to this near its partner, is mistaken for it."""
_SURE_SCORE, _UNSURE_STEP = 0.5, 0.08
"""A keypoint that is unsure or mistaken moves at most this many statures for each detection."""


@kernel
def blend(elapsed_s: float, time_constant_s: float) -> float:
    """The share of a new value in an exponential average."""
    return float(-np.expm1(-elapsed_s / time_constant_s))


@kernel
def smooth_keypoints(track: Record, seen: Record) -> None:
    """Bring the track's keypoints towards those just detected."""
    points, found, elapsed_s = track["keypoints"], seen["keypoints"], track["unseen_s"]
    drift, jitter, rest, step = track["drift"], track["jitter"], track["rest"], track["step"]
    _agree_on_sides(track, found)
    mean, stature = 1 / track["detections"], track["stature"]
    to_drift = min(_MAX_DRIFT_SHARE, blend(elapsed_s, _DRIFT_S))
    to_jitter, to_score = max(mean, blend(elapsed_s, _JITTER_S)), blend(elapsed_s, _SCORE_S)
    for k in range(len(points)):
        error = complex(found[k, 0] - points[k, 0], found[k, 1] - points[k, 1])
        drift[k] += to_drift * (error - drift[k])
        noise_sq = (_LEAST_NOISE * stature) ** 2 + (_NOISE_PER_JITTER * jitter[k]) ** 2
        rate_hz = _RESTING_RATE_HZ * (1 + abs(drift[k]) ** 2 / noise_sq)
        share = max(mean, blend(elapsed_s, 1 / rate_hz))
        # A joint that has just come into view outweighs the guess that stood for it.
        new, old = share * (found[k, 2] + 0.01), (1 - share) * (points[k, 2] + 0.01)
        move = error * (new / (new + old))
        if found[k, 2] < _SURE_SCORE or (0 < k < 13 and _leaps_across(points, found, k, stature)):
            move *= min(1.0, _UNSURE_STEP * stature / (abs(move) + 1e-6))
        points[k, 0] += move.real
        points[k, 1] += move.imag
        points[k, 2] += to_score * (found[k, 2] - points[k, 2])

        # Noise steps back and forth, whereas a limb that flow has lost keeps going.
        reversal = -((error - rest[k]) * np.conj(step[k])).real
        jitter[k] += to_jitter * (np.sqrt(max(0.0, reversal)) - jitter[k])
        step[k], rest[k] = error - rest[k], error - move


@kernel
def _leaps_across(points: Floats, found: Floats, k: int, stature: float) -> bool:
    """Whether the network has put both of a pair on one side, or has just stopped doing so."""
    partner = k + 1 if k % 2 else k - 1
    nearest = min(_apart(found[k], points[partner]), _apart(points[k], points[partner]))
    is_steady = _apart(found[partner], points[partner]) < _ON_PARTNER * stature
    is_far = _apart(found[k], points[k]) > _ACROSS * stature
    return is_far and is_steady and nearest < _ON_PARTNER * stature


@kernel
def _agree_on_sides(track: Record, found: Floats) -> None:
    """Swap left and right, in `found` for a slip and in the track once the network insists.

    From behind the network often mixes them up, and a mean of both ways is a flattened skeleton.
    """
    points, mirrored = track["keypoints"], track["mirrored"]
    share = blend(track["unseen_s"], _SETTLED_MIRRORED_S if track["age_s"] > 0.5 else _MIRRORED_S)
    for pair in range(len(mirrored)):
        left, right = 2 * pair + 1, 2 * pair + 2
        straight = _apart(points[left], found[left]) + _apart(points[right], found[right])
        crossed = _apart(points[left], found[right]) + _apart(points[right], found[left])
        swapped = crossed < straight / 2
        mirrored[pair] += share * (swapped - mirrored[pair])
        if swapped:
            wrong = found
            if mirrored[pair] > 0.5:
                wrong, mirrored[pair] = points, 1 - mirrored[pair]
            for value in range(3):
                wrong[left, value], wrong[right, value] = wrong[right, value], wrong[left, value]


@kernel
def _apart(a: Floats, b: Floats) -> float:
    return float(np.hypot(a[0] - b[0], a[1] - b[1]))
