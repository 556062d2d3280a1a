"""The angles of the large joints, from keypoints in three dimensions."""

import numpy as np

from kinesight.pose.skeleton import KEYPOINT_NAMES
from kinesight_drivers.arrays import Floats

_BETWEEN = {
    "knee": ("hip", "ankle"),
    "hip": ("shoulder", "knee"),
    "elbow": ("shoulder", "wrist"),
    "shoulder": ("hip", "elbow"),
}
ANGLE_NAMES = tuple(f"{side}_{joint}" for joint in _BETWEEN for side in ("left", "right"))
_CORNERS = np.array(
    [
        [KEYPOINT_NAMES.index(f"{side}_{part}") for part in (first, joint, last)]
        for joint, (first, last) in _BETWEEN.items()
        for side in ("left", "right")
    ]
)


def joint_angles(joints: Floats, is_seen: np.typing.NDArray[np.bool_]) -> Floats:
    """Degrees in the order of `ANGLE_NAMES`, from `[17, 3]` positions; NaN where one is unseen.

    A straight knee, hip or elbow is 180, and an arm that hangs down has a shoulder near 0.
    """
    first, joint, last = joints[_CORNERS].transpose(1, 0, 2)
    across = np.linalg.norm(np.cross(first - joint, last - joint), axis=1)
    degrees = np.degrees(np.arctan2(across, ((first - joint) * (last - joint)).sum(axis=1)))
    return np.where(is_seen[_CORNERS].all(axis=1), degrees, np.nan).astype(np.float32)
