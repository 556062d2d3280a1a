"""A Kalman filter of each body's centre, which takes optical flow as its speedometer.

Noise is in statures and seconds, so one set of figures serves every distance and frame rate.
Both axes share their variances.
"""

import numpy as np
from numpy.typing import NDArray

from kinesight.tracking.tracks import Record, Table
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

DETECTION_ERROR = 0.06
"""Of a good detection's centre."""
GOOD_SCORE = 0.6
_START_SPEED = 0.7
"""A walker covers about 0.8 statures a second."""
_ACCELERATION = 0.2
_FLOW_ERROR = 0.03
"""In a second's travel by flow."""
_WANDER = 0.14
"""How far in a second the fitted centre strays from any prediction, as limbs and view change."""
_SLOWING_S = 4.0
"""The longer someone is out of sight, the less likely they are to have kept going."""
_SURPRISE = 6.0
"""The squared error, in variances, that one true measurement in twenty exceeds."""
_CROWDED = 0.2
_CLEAR_AGREEMENT = 0.6
_TRAVEL, _TRAVEL_S = 0.2, 3.0
"""Whoever covers this many statures within about so many seconds is no piece of furniture."""


@kernel
def start_motion(seen: Table) -> None:
    for body in seen:
        quality = min(1.0, max(0.2, body["score"] / GOOD_SCORE))
        body["centre_variance"] = (
            (DETECTION_ERROR * body["stature"]) ** 2 * body["uncertainty"] / quality
        )
        body["velocity_variance"] = (_START_SPEED * body["stature"]) ** 2


@kernel
def expected_shifts(tracks: Table, camera: NDArray[np.float64], dt_s: float) -> Floats:
    """`[n, 2]`: how far each centre should move in the picture."""
    shifts = np.empty((len(tracks), 2), np.float32)
    for n, track in enumerate(tracks):
        x, y = track["centre"]
        for axis in range(2):
            moved = camera[axis, 0] * x + camera[axis, 1] * y + camera[axis, 2]
            shifts[n, axis] = moved - track["centre"][axis] + track["velocity"][axis] * dt_s
    return shifts


@kernel
def advance(
    tracks: Table,
    dt_s: float,
    zoom: float,
    expected: Floats,
    shifts: Floats,
    agreement: Floats,
    joint_shifts: Floats,
) -> None:
    """Move each track by its flow where that is believed, and otherwise as expected."""
    for n, track in enumerate(tracks):
        track["stature"] *= zoom
        area = track["stature"] ** 2
        track["centre_variance"] += _WANDER**2 * area * dt_s
        track["velocity_variance"] += _ACCELERATION**2 * area * dt_s
        x, y = (shifts[n, 0] - expected[n, 0]) / dt_s, (shifts[n, 1] - expected[n, 1]) / dt_s
        by_flow = agreement[n] > 0 and _take_flow(track, x, y, agreement[n], dt_s)
        if by_flow:
            _note_travel(track, agreement[n], dt_s)
        else:
            _coast(track, dt_s)
        for axis in range(2):
            track["centre"][axis] += shifts[n, axis] if by_flow else expected[n, axis]
            for k in range(joint_shifts.shape[1]):
                shift = joint_shifts[n, k, axis] if by_flow else expected[n, axis]
                track["keypoints"][k, axis] += shift
                track["joints"][k, axis] += shift


@kernel
def correct_motion(track: Record, seen: Record) -> None:
    """Take a detection's centre into account."""
    x, y = seen["centre"][0] - track["centre"][0], seen["centre"][1] - track["centre"][1]
    noise = seen["centre_variance"]
    excess = max(0.0, (x * x + y * y) / _SURPRISE - track["centre_variance"] - noise)
    # In a crowd a surprise is usually a pose made of two people; alone, it is a real lurch.
    if seen["overlap"] > _CROWDED or seen["score"] < GOOD_SCORE:
        noise += excess
    else:
        track["centre_variance"] += excess
    total = track["centre_variance"] + noise
    for axis, error in enumerate((x, y)):
        track["centre"][axis] += error * track["centre_variance"] / total
        track["velocity"][axis] += error * track["covariance"] / total
    track["velocity_variance"] -= track["covariance"] ** 2 / total
    track["covariance"] *= noise / total
    track["centre_variance"] *= noise / total


@kernel
def _take_flow(track: Record, x: float, y: float, agreement: float, dt_s: float) -> bool:
    """Correct the velocity, which flow finds to be out by (x, y), unless that is not credible."""
    noise = (_FLOW_ERROR * track["stature"]) ** 2 / dt_s
    total = track["velocity_variance"] + noise
    # A sudden change is usually flow that has caught an occluder or the background.
    clear = agreement > _CLEAR_AGREEMENT and track["overlap"] < _CROWDED and track["missed_s"] == 0
    if not clear and x * x + y * y > _SURPRISE * total:
        return False
    track["velocity"][0] += x * track["velocity_variance"] / total
    track["velocity"][1] += y * track["velocity_variance"] / total
    track["velocity_variance"] *= noise / total
    track["covariance"] *= noise / total
    return True


@kernel
def _note_travel(track: Record, agreement: float, dt_s: float) -> None:
    track["travel"] *= np.exp(-dt_s / _TRAVEL_S)
    if agreement > 0.3 and track["missed_s"] == 0:
        velocity = complex(track["velocity"][0], track["velocity"][1])
        track["travel"] += velocity * dt_s / track["stature"]
        track["has_travelled"] |= abs(track["travel"]) > _TRAVEL


@kernel
def _coast(track: Record, dt_s: float) -> None:
    track["centre_variance"] += dt_s * (2 * track["covariance"] + dt_s * track["velocity_variance"])
    track["covariance"] += dt_s * track["velocity_variance"]
    track["coasted_s"] += dt_s
    for axis in range(2):
        track["velocity"][axis] *= np.exp(-dt_s / _SLOWING_S)
