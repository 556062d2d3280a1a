"""The camera's motion, from those points of a picture that lie on the background."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.frontend.motion import CameraMotion, camera_motion
from kinesight_drivers.arrays import Floats

_MARGIN = 0.1
"""Boxes grow by this share of their longer side, since outlines and shadows move with them."""
_GRID = 7
_TOLERANCES_PX = 0.2, 0.6, 1.5
_MIN_SPREAD = 0.15
"""Points all over the picture have a spread of 0.29, and those on a quarter of it 0.14."""


def background_motion(
    before: Floats, after: Floats, size: tuple[int, int], foreground: ArrayLike = ()
) -> CameraMotion | None:
    """The motion of points outside the `foreground` boxes, or None if they cover too little.

    Moving things without a box are outvoted, because each part of the picture has one vote however
    many corners it has. A tight fit is tried first, so that slow things do not blend in.
    """
    outside = np.flatnonzero(~(_in_boxes(before, foreground) | _in_boxes(after, foreground)))
    cells = np.floor(after[outside] / size * _GRID) @ [1, _GRID + 1]
    voters = outside[np.unique(cells, return_index=True)[1]]
    for tolerance_px in _TOLERANCES_PX:
        vote = camera_motion(before[voters], after[voters], tolerance_px=tolerance_px)
        if vote is None or _spread(after[voters[vote.inliers]] / size) < _MIN_SPREAD:
            continue
        misses_px = np.linalg.norm(vote.apply(before[outside]) - after[outside], axis=1)
        agreeing = outside[misses_px <= tolerance_px]
        if motion := camera_motion(before[agreeing], after[agreeing], tolerance_px=tolerance_px):
            inliers = np.zeros(len(before), bool)
            inliers[agreeing] = motion.inliers
            return CameraMotion(motion.matrix, inliers)
    return None


def _in_boxes(points: Floats, boxes: ArrayLike) -> NDArray[np.bool_]:
    boxes = np.asarray(boxes, np.float32).reshape(-1, 4)
    halves = boxes[:, 2:] / 2
    reach = halves + _MARGIN * boxes[:, 2:].max(axis=1, keepdims=True)
    return np.asarray((abs(points[:, None] - boxes[:, :2] - halves) <= reach).all(2).any(1))


def _spread(points: NDArray[np.floating]) -> float:
    """The geometric mean of the standard deviations along the points' two main axes."""
    (xx, xy), (_, yy) = np.cov(points.T).tolist()
    return float(max(xx * yy - xy * xy, 0) ** 0.25)
