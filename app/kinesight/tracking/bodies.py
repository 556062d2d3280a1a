"""Where a whole body is, from keypoints of which some are hidden or belong to a neighbour.

A straight standing figure is fitted to each pose, robustly and at any angle. The figure gives a
centre and a stature that hold still while limbs swing, and stands in for unusable keypoints.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinesight.pose.skeleton import KEYPOINTS
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel


def _per_keypoint(nose: float, *left_and_right: float) -> Floats:
    return np.array([nose, *np.repeat(left_and_right, 2)], np.float32)


# All in statures, in the order nose, eye, ear, shoulder, elbow, wrist, hip, knee, ankle. The
# proportions are medians, and the spreads deviations, of the upright people in COCO.
_BELOW_CENTRE = _per_keypoint(0.10, 0.085, 0.09, 0.195, 0.33, 0.40, 0.49, 0.70, 0.91) - 0.5
_SPREAD = _per_keypoint(0.06, 0.06, 0.06, 0.08, 0.13, 0.16, 0.07, 0.09, 0.11)
_REACH = _per_keypoint(0.17, 0.17, 0.17, 0.2, 0.4, 0.6, 0.18, 0.4, 0.7)
"""How far from its place on the figure a joint can get."""
_MARGIN_X, _MARGIN_Y = 0.05, 0.085
_MIN_WIDTH = 0.36
_SPANS = ((1, 0.045), (3, 0.1), (5, 0.25))
"""The left eye, ear and shoulder, and the most that each is from its partner."""
_UNSEEN_SCORE, _SEEN_SCORE = 0.05, 0.3
_MIN_STATURE_PX = 4.0


class Bodies(NamedTuple):
    centres: Floats
    """`[n, 2]`, about at the hips."""
    statures: Floats
    """`[n]`: standing height in pixels."""
    uncertainties: Floats
    """`[n]`: how many times less sure the stature is than if the whole body were in view."""
    joints: Floats
    """`[n, 17, 2]`: the keypoints, with the figure's in place of hidden and stray ones."""
    boxes: Floats
    """`[n, 4]`: left, top, right and bottom."""


def fit_bodies(keypoints: ArrayLike) -> Bodies:
    """Fit `[n, 17, 3]` keypoints, each x, y and score."""
    points = np.array(keypoints, np.float32, order="C")
    if points.shape[1:] != (KEYPOINTS, 3):
        raise ValueError(f"keypoints are [n, 17, 3] (x, y, score), not {list(points.shape)}")
    if not np.isfinite(points).all():
        raise ValueError("keypoints must be finite: give a missing one the score 0")
    return Bodies(*_fit_bodies(points))


def body_boxes(keypoints: ArrayLike) -> Floats:
    """`[n, 4]` x, y, width and height from `[n, 17, 3]` x, y and score.

    A box covers hair, feet and hidden parts too, so it may reach past the picture's edge.
    """
    boxes = fit_bodies(keypoints).boxes
    boxes[:, 2:] -= boxes[:, :2]
    return boxes


@kernel
def _fit_bodies(keypoints: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    count = len(keypoints)
    centres, statures = np.empty((count, 2), np.float32), np.empty(count, np.float32)
    joints, boxes = np.empty((count, KEYPOINTS, 2), np.float32), np.empty((count, 4), np.float32)
    uncertainties = np.empty(count, np.float32)
    for n in range(count):
        uncertainties[n] = _uncertainty(keypoints[n])
        centre, down = _fit_figure(keypoints[n])
        stature = abs(down)
        left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
        for k in range(KEYPOINTS):
            place = centre + down * _BELOW_CENTRE[k]
            offset = complex(keypoints[n, k, 0], keypoints[n, k, 1]) - place
            if abs(offset) < _REACH[k] * stature:
                place += offset * _belief(keypoints[n, k, 2])
            joints[n, k, 0], joints[n, k, 1] = place.real, place.imag
            left, right = min(left, place.real), max(right, place.real)
            top, bottom = min(top, place.imag), max(bottom, place.imag)
        margin_x = max(_MARGIN_X * stature, (_MIN_WIDTH * stature - (right - left)) / 2)
        boxes[n, 0], boxes[n, 2] = left - margin_x, right + margin_x
        boxes[n, 1], boxes[n, 3] = top - _MARGIN_Y * stature, bottom + _MARGIN_Y * stature
        centres[n, 0], centres[n, 1], statures[n] = centre.real, centre.imag, stature
    return centres, statures, uncertainties, joints, boxes


@kernel
def _belief(score: float) -> float:
    return min(1.0, max(0.0, (score - _UNSEEN_SCORE) / (_SEEN_SCORE - _UNSEEN_SCORE)))


@kernel
def _uncertainty(pose: Floats) -> float:
    highest, lowest = 0.5, -0.5
    for k in range(KEYPOINTS):
        if pose[k, 2] > _SEEN_SCORE:
            highest, lowest = min(highest, _BELOW_CENTRE[k]), max(lowest, _BELOW_CENTRE[k])
    return max(1.0, 0.6 / max(lowest - highest, 0.2))


@kernel
def _fit_figure(pose: Floats) -> tuple[complex, complex]:
    """The centre and the vector from crown to sole, by reweighted least squares."""
    centre, down = 0j, 0j
    least, pull = _least_stature(pose), 2e-4
    for _ in range(6):
        total, along, along_sq, point, point_along = 0.0, 0.0, 0.0, 0j, 0j
        for k in range(KEYPOINTS):
            here, below = complex(pose[k, 0], pose[k, 1]), _BELOW_CENTRE[k]
            weight = (_belief(pose[k, 2]) * pose[k, 2] + 1e-6) / _SPREAD[k] ** 2
            if k < 5:
                weight *= 0.4  # The face's five keypoints err together.
            if down != 0:
                error = abs(here - centre - down * below) / (_SPREAD[k] * abs(down))
                weight /= (1 + error**2 / 3) ** 2
            total += weight
            along += weight * below
            along_sq += weight * below**2
            point += weight * here
            point_along += weight * below * here
        along, point = along / total, point / total
        # A slight pull towards upright decides when the keypoints say little about the axis.
        down = (point_along / total - point * along + pull * 1j * least) / (
            along_sq / total - along**2 + pull
        )
        if abs(down) < least:
            down = least * down / abs(down) if down != 0 else least * 1j
        centre = point - down * along
    return centre, down


@kernel
def _least_stature(pose: Floats) -> float:
    """From widths, which are all there is in a close-up. Pairs may straddle two people."""
    least = np.inf
    for left, span in _SPANS:
        right = left + 1
        if min(pose[left, 2], pose[right, 2]) > _SEEN_SCORE:
            across = np.hypot(pose[left, 0] - pose[right, 0], pose[left, 1] - pose[right, 1])
            least = min(least, across / span)
    hips_hidden = 1 - _belief(pose[11:, 2].max())
    return max(_MIN_STATURE_PX, least * hips_hidden if least < np.inf else 0.0)
