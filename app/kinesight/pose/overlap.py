"""Whether a pose is only a part of another person's body."""

import numpy as np

from kinesight.pose.skeleton import EDGES
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

# The stick figure, with a neck and with the diagonals of the torso.
_BONES = (*EDGES, (0, 5), (0, 6), (5, 12), (6, 11))
_LEAST_SCORE = 0.1
_SURE_FACE = 0.8
_ON_BODY = 0.6
_REACH = 0.12
"""Of a body's size: how near its bones a keypoint must be to lie on it."""


@kernel
def is_part_of(pose: Floats, body: Floats, size_px: float) -> bool:
    """Whether a `[17, 3]` pose lies on the bones of another, `body`, with no face of its own."""
    reach_px = _REACH * size_px
    noses_apart_px = np.hypot(pose[0, 0] - body[0, 0], pose[0, 1] - body[0, 1])
    if min(pose[:3, 2].min(), body[:3, 2].min()) > _SURE_FACE and noses_apart_px > reach_px / 2:
        return False
    return _share_on_bones(pose, body, reach_px) > _ON_BODY


@kernel
def _share_on_bones(pose: Floats, joints: Floats, reach_px: float) -> float:
    near, total = 0.0, 1e-9
    for k in range(len(pose)):
        point, nearest = complex(pose[k, 0], pose[k, 1]), np.inf
        for first, second in _BONES:
            start = complex(joints[first, 0], joints[first, 1])
            bone = complex(joints[second, 0], joints[second, 1]) - start
            along = ((point - start) * np.conj(bone)).real / (abs(bone) ** 2 + 1e-9)
            nearest = min(nearest, abs(point - start - min(max(along, 0.0), 1.0) * bone))
        weight = pose[k, 2] * (0.4 if k < 5 else 1.0)  # The face's five keypoints are one place.
        total += weight
        near += weight * (nearest < reach_px)
    return near / total


def visible_box(pose: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest x and y of the keypoints that a `[17, 3]` pose really shows."""
    seen = pose[pose[:, 2] >= min(_LEAST_SCORE, pose[:, 2].max() / 2), :2]
    return seen.min(axis=0), seen.max(axis=0)


def extent_px(pose: Floats) -> float:
    low, high = visible_box(pose)
    return float((high - low).max())
