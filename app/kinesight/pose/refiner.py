"""A second look at each person with a top-down model, which never moves a pose to a neighbour."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kinesight.core.poses import Poses
from kinesight.pose.model import Estimate
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.pose.voting import nearness, pose_size, score_poses
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

_MIN_SCORE = 0.15  # Weaker poses are nearly all duplicates, and not worth a run.
# A keypoint's support is multiplied by _BASE_GAIN + _BELIEF_GAIN * the top-down model's belief.
_BASE_GAIN, _BELIEF_GAIN = 0.75, 1.5
_MIN_BELIEF_RATIO = 0.3  # To move a keypoint far, the belief must reach this share of its score.
_CLEAR_LEAD = 0.1  # By how much a neighbour must fit a keypoint better to keep it.


def refine_poses(
    poses: Poses, rivals: Poses, estimate: Callable[[Floats], Estimate], radius_px: float
) -> Poses:
    """The same people, in the same order, with new keypoints and scores.

    `rivals` are the people whose keypoints must not be taken, and may include `poses`.
    `estimate` runs the top-down model on one pose.
    """
    refined = np.dstack([poses.keypoints, poses.keypoint_scores])
    everyone = np.dstack([rivals.keypoints, rivals.keypoint_scores])
    confirmed = np.zeros_like(poses.keypoint_scores)
    for index in np.flatnonzero(poses.scores >= _MIN_SCORE):
        pose = refined[index]
        seen = estimate(pose)
        accepted = _own_keypoints(pose, seen.pose, seen.beliefs, everyone) & (seen.certainty > 0)
        pose[accepted] = seen.pose[accepted]
        confirmed[index] = accepted * seen.beliefs * seen.certainty
    # The model raises or lowers a score but removes nobody, since it misses people in crowds.
    support = poses.scores[:, None] ** 2 * (_BASE_GAIN + _BELIEF_GAIN * confirmed)
    scores = score_poses(refined, np.minimum(support, 1).astype(np.float32), radius_px)
    return replace(
        poses, keypoints=refined[:, :, :2], keypoint_scores=refined[:, :, 2], scores=scores
    )


@kernel
def _own_keypoints(
    pose: Floats, merged: Floats, beliefs: Floats, everyone: Floats
) -> NDArray[np.bool_]:
    """Which new keypoints to take: none that fits a neighbour, nor a weak one that moved far."""
    size = pose_size(pose)
    accepted = np.empty(KEYPOINTS, np.bool_)
    own = np.empty(KEYPOINTS)
    for kind in range(KEYPOINTS):
        own[kind] = pose[kind, 2] * nearness(pose, kind, merged[kind, 0], merged[kind, 1], size)
        accepted[kind] = beliefs[kind] > _MIN_BELIEF_RATIO * (pose[kind, 2] - own[kind])
    for rival in everyone:
        lead = 0.0
        for kind in range(KEYPOINTS):
            claim = rival[kind, 2] * nearness(rival, kind, merged[kind, 0], merged[kind, 1], size)
            accepted[kind] &= claim <= own[kind] + _CLEAR_LEAD
            lead += beliefs[kind] * (claim - own[kind])
        if lead > 0:  # The pose as a whole is the neighbour's.
            accepted[:] = False
    return accepted
