"""A second look at a doubtful pose, upright and at the size that the network knows best.

A ghost is usually an accident of one scale and one framing, and a person is not.
"""

from collections.abc import Callable

import numpy as np

from kinesight.core.poses import Poses
from kinesight.pose.overlap import extent_px, visible_box
from kinesight.pose.views import View
from kinesight_drivers.arrays import Floats

_VIEW_PX = 161
_SIDE_PER_VISIBLE, _SIDE_PER_WHOLE = 1.5, 0.85
"""The view's side, for the span of the visible keypoints and for that of all."""
_SMALLEST_SIDE_PX = 48
_TOLERANCE = 0.1
"""Of the view's side: how far apart two poses of one person may have a keypoint."""
_SAME_PERSON = 0.3
"""The keypoint similarity from which the second look has found the same pose."""
_BEST_KEYPOINTS = 5


def surest_keypoints(pose: Floats) -> float:
    """A person, however hidden, has a few keypoints that are sure. A ghost's are all middling."""
    return float(np.sort(pose[:, 2])[-_BEST_KEYPOINTS:].mean())


def verify(pose: Floats, score: float, up: complex, look: Callable[[View], Poses]) -> float:
    """How believable a `[17, 3]` pose is, from 0 to 1. `up` is the direction to turn upwards."""
    low, high = visible_box(pose)
    whole_px = float(np.ptp(pose[:, :2], axis=0).max())
    side_px = max(
        _SIDE_PER_VISIBLE * extent_px(pose), _SIDE_PER_WHOLE * whole_px, _SMALLEST_SIDE_PX
    )
    again = look(View(complex(*(low + high) / 2), up / abs(up) * side_px / 2, _VIEW_PX, _VIEW_PX))
    squared = ((again.keypoints - pose[:, :2]) ** 2).sum(axis=2)
    weights = (pose[:, 2] + 0.01) / (pose[:, 2] + 0.01).sum()
    likeness = np.exp(-squared / (2 * (_TOLERANCE * side_px) ** 2)) @ weights
    second_score = float(again.scores[likeness > _SAME_PERSON].max(initial=0))
    return float(np.cbrt(score * surest_keypoints(pose) * second_score))
