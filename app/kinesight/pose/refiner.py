"""A second look at each person with MoveNet, which never moves a pose onto a neighbour."""

import math
from collections.abc import Callable, Sequence
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.core.poses import Poses
from kinesight.pose.movenet import CELLS, choose_person, move_keypoints, nearness
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.pose.voting import pose_size, score_poses
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame, Pixels, resize
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.jit import kernel

_CROP_PX = 192
_MARGIN = 1.25
_SMALLEST_CROP_PX = 48
_MIN_SCORE = 0.15  # Weaker poses are nearly all duplicates, and not worth a run.
_MIN_LIKENESS = 0.15  # Below this MoveNet sees somebody else, or nobody.
_UNCONFIRMED, _CONFIRMED = 0.75, 1.5  # Support is scaled by the first, plus the second by belief.
_FAINT = 0.3  # The belief that MoveNet needs, against PoseNet's score, to move a keypoint far.
_CLEAR_LEAD = 0.1  # By how much a neighbour must fit a keypoint better to keep it.


def refine_poses(
    poses: Poses,
    rivals: Poses,
    frame: Frame,
    movenet: Callable[[Pixels], Sequence[Tensor]],
    radius_px: float,
) -> Poses:
    """The same people, in the same order, with new keypoints and scores.

    `rivals` are the people whose keypoints must not be taken, and may include `poses`.
    """
    refined = np.dstack([poses.keypoints, poses.keypoint_scores])
    everyone = np.dstack([rivals.keypoints, rivals.keypoint_scores])
    confirmed = np.zeros_like(poses.keypoint_scores)
    for index in np.flatnonzero(poses.scores >= _MIN_SCORE):
        pose = refined[index]
        merged, beliefs, certainty = _second_look(pose, frame.rgb, movenet)
        accepted = _own_keypoints(pose, merged, beliefs, everyone) & (certainty > 0)
        pose[accepted] = merged[accepted]
        confirmed[index] = accepted * beliefs * certainty
    # MoveNet raises or lowers a score, but has no veto: it misses people in dense crowds.
    support = poses.scores[:, None] ** 2 * (_UNCONFIRMED + _CONFIRMED * confirmed)
    scores = score_poses(refined, np.minimum(support, 1).astype(np.float32), radius_px)
    return Poses(refined[:, :, :2], refined[:, :, 2], scores, poses.logits)


def _second_look(
    pose: Floats, rgb: Pixels, movenet: Callable[[Pixels], Sequence[Tensor]]
) -> tuple[Floats, Floats, float]:
    """The merged pose, MoveNet's belief in each keypoint, and how surely it saw this person."""
    corner, side_px = _square_around(pose)
    centres, heatmaps, offsets, rough = (
        (values.reshape(CELLS, CELLS, -1), scale, zero_point)
        for values, scale, zero_point in movenet(_crop(rgb, corner, side_px))
    )
    merged = pose.copy()
    merged[:, :2] = (pose[:, :2] - corner) * (CELLS / side_px)
    expected, presence, likeness = choose_person(centres, rough, merged)
    beliefs = move_keypoints(heatmaps, offsets, expected, merged)
    merged[:, :2] = merged[:, :2] * (side_px / CELLS) + corner
    return merged, beliefs, math.sqrt(presence * likeness) if likeness >= _MIN_LIKENESS else 0.0


@kernel
def _own_keypoints(
    pose: Floats, merged: Floats, beliefs: Floats, everyone: Floats
) -> NDArray[np.bool_]:
    """Which merged keypoints to take: none that PoseNet gave a neighbour, and no faint leap."""
    size = pose_size(pose)
    accepted = np.empty(KEYPOINTS, np.bool_)
    own = np.empty(KEYPOINTS)
    for kind in range(KEYPOINTS):
        own[kind] = pose[kind, 2] * nearness(pose, kind, merged[kind, 0], merged[kind, 1], size)
        accepted[kind] = beliefs[kind] > _FAINT * (pose[kind, 2] - own[kind])
    for rival in everyone:
        lead = 0.0
        for kind in range(KEYPOINTS):
            claim = rival[kind, 2] * nearness(rival, kind, merged[kind, 0], merged[kind, 1], size)
            accepted[kind] &= claim <= own[kind] + _CLEAR_LEAD
            lead += beliefs[kind] * (claim - own[kind])
        if lead > 0:  # The pose as a whole is the neighbour's.
            accepted[:] = False
    return accepted


def _square_around(pose: Floats) -> tuple[Floats, float]:
    """The top left corner and the side of a square that holds the visible keypoints."""
    seen = pose[pose[:, 2] >= min(0.1, pose[:, 2].max() / 2), :2]
    low, high = seen.min(axis=0), seen.max(axis=0)
    extent_px = max((high - low).max(), 0.6 * np.ptp(pose[:, :2], axis=0).max())
    side_px = max(_MARGIN * float(extent_px), _SMALLEST_CROP_PX)
    return (low + high - side_px) / 2, side_px


def _crop(rgb: Pixels, corner: Floats, side_px: float) -> Pixels:
    """The square at MoveNet's size, black where it leaves the picture."""
    size = np.array(rgb.shape[1::-1])
    start = np.clip(np.floor(corner).astype(int), 0, size - 1)
    stop = np.clip(np.ceil(corner + side_px).astype(int) + 1, start + 1, size)
    part = rgb[start[1] : stop[1], start[0] : stop[0]]
    step_px = side_px / _CROP_PX
    if step_px > 2:  # Warping alone would alias.
        part = resize(part, *(int(side) for side in np.ceil((stop - start) / step_px)))
    zoom = np.array(part.shape[1::-1]) / (stop - start)
    shift = (corner + step_px / 2 - start + 0.5) * zoom - 0.5
    to_part = np.column_stack([np.diag(zoom * step_px), shift])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cast(Pixels, cv2.warpAffine(part, to_part, (_CROP_PX, _CROP_PX), flags=flags))
