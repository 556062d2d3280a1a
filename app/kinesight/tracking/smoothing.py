"""Steady keypoints: a One Euro filter in the frame of reference of the optical flow.

Flow has already moved each keypoint with the limb, so the filter sees only what flow and network
disagree on. That is mostly the network's noise, which can be averaged without trailing anyone.
A disagreement that lasts, or is large, opens the filter.
"""

import numpy as np

from kinesight.tracking.tracks import Record
from kinesight_drivers.jit import kernel

_RESTING_RATE_HZ = 1.5
_DRIFT_S = 0.1
_NOISE = 0.01
"""In statures: the drift that doubles the rate."""
_SCORE_S = 0.05


@kernel
def blend(elapsed_s: float, time_constant_s: float) -> float:
    """The share of a new value in an exponential average."""
    return float(-np.expm1(-elapsed_s / time_constant_s))


@kernel
def smooth_keypoints(track: Record, seen: Record) -> None:
    """Bring the track's keypoints towards those just detected."""
    points, found, drift = track["keypoints"], seen["keypoints"], track["drift"]
    elapsed_s = track["unseen_s"]
    to_drift, to_score = blend(elapsed_s, _DRIFT_S), blend(elapsed_s, _SCORE_S)
    for k in range(len(points)):
        x, y = found[k, 0] - points[k, 0], found[k, 1] - points[k, 1]
        drift[k, 0] += to_drift * (x - drift[k, 0])
        drift[k, 1] += to_drift * (y - drift[k, 1])
        excess = (drift[k, 0] ** 2 + drift[k, 1] ** 2) / (_NOISE * track["stature"]) ** 2
        share = max(blend(elapsed_s * _RESTING_RATE_HZ, 1 / (1 + excess)), 1 / track["detections"])
        # A joint that has just come into view outweighs the guess that stood for it.
        new, old = share * (found[k, 2] + 0.01), (1 - share) * (points[k, 2] + 0.01)
        points[k, 0] += x * new / (new + old)
        points[k, 1] += y * new / (new + old)
        points[k, 2] += to_score * (found[k, 2] - points[k, 2])
