"""The detector's decoder: Coral's walk, then better positions, scores and duplicate removal.

Every cell near a keypoint votes for a position with its short offset, as in PersonLab (Papandreou
et al. 2018). Where the votes agree the keypoint is real and well placed, which the heatmap alone
does not tell: it is high all over a disc around the keypoint.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kinesight.core.poses import Poses
from kinesight.pose.decoder import as_feature_maps, logit, propose, ranking
from kinesight.pose.feature_maps import FeatureMap, sigmoid
from kinesight.pose.skeleton import KEYPOINTS, SIGMAS
from kinesight.settings.pose import PoseSettings
from kinesight_drivers.arrays import Floats
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.jit import kernel

_F32 = np.float32
# Candidates do not depend on the threshold, so it is a pure filter and changes nobody's score.
_MIN_ROOT_LOGIT = logit(0.3)
_MIN_CANDIDATE_SCORE = 0.05
_SPARE_CANDIDATES = 500
_VOTE_REACH_CELLS = 2
_VOTE_SPREAD_CELLS = 0.5
_FULL_SUPPORT = 12.0  # About as many cells as lie in the disc that the heatmaps were trained on.


def vote_poses(outputs: Sequence[Tensor], stride: int, settings: PoseSettings) -> Poses:
    """Every candidate in a network's three outputs, in pixels of its input: see `Poses.best`."""
    heatmaps, short, mid = as_feature_maps(outputs[0], outputs[1], outputs[2], stride)
    radius = settings.nms_radius / stride
    candidates = min(5 * settings.max_poses + _SPARE_CANDIDATES, heatmaps[0].size)
    poses, _ = propose(
        heatmaps,
        short,
        mid,
        candidates,
        _MIN_CANDIDATE_SCORE,
        _MIN_ROOT_LOGIT,
        radius,
        settings.refine_steps,
    )
    scores = score_poses(poses, _count_votes(heatmaps, short, poses), radius)
    return Poses(poses[:, :, :2] * _F32(stride), poses[:, :, 2], scores, outputs[0])


@kernel
def _count_votes(heatmaps: FeatureMap, short: FeatureMap, poses: Floats) -> Floats:
    """Move each keypoint to the mean of the votes near it. Returns their weight, from 0 to 1."""
    logits, logit_scale, logit_zero = heatmaps
    offsets, scale, zero = short
    height, width, _ = logits.shape
    support = np.empty((len(poses), KEYPOINTS), np.float32)
    for index, pose in enumerate(poses):
        for kind in range(KEYPOINTS):
            x, y = pose[kind, 0], pose[kind, 1]
            total, pull_x, pull_y = _F32(1e-9), _F32(0), _F32(0)
            for row in _cells_around(y, height):
                for column in _cells_around(x, width):
                    dx = _F32(column + (offsets[row, column, KEYPOINTS + kind] - zero) * scale - x)
                    dy = _F32(row + (offsets[row, column, kind] - zero) * scale - y)
                    miss = (dx * dx + dy * dy) / _F32(2 * _VOTE_SPREAD_CELLS**2)
                    if miss < 6:
                        belief = _F32((logits[row, column, kind] - logit_zero) * logit_scale)
                        weight = sigmoid(belief) * np.exp(-miss)
                        total += weight
                        pull_x += weight * dx
                        pull_y += weight * dy
            pose[kind, 0] = min(max(x + pull_x / total, 0), width - 1)
            pose[kind, 1] = min(max(y + pull_y / total, 0), height - 1)
            support[index, kind] = min(float(total) / _FULL_SUPPORT, 1.0)
    return support


@kernel(forceinline=True)
def _cells_around(position: Any, cells: int) -> range:
    after = int(position) + 1
    return range(max(after - _VOTE_REACH_CELLS, 0), min(after + _VOTE_REACH_CELLS, cells))


@kernel
def score_poses(poses: Floats, support: Floats, radius: float) -> Floats:
    """Score each pose by the support of the keypoints that no stronger pose has too.

    Two keypoints are the same by degrees, as in COCO's similarity: over a distance that grows with
    the stronger person's size, and is never under `radius`.
    """
    totals = np.empty(len(poses), np.float32)
    for index in range(len(poses)):
        totals[index] = support[index].sum()
    order = ranking(totals)
    scores = np.empty(len(poses), np.float32)
    reach = np.empty((len(poses), KEYPOINTS), np.float32)
    for rank, index in enumerate(order):
        size = pose_size(poses[index])
        total = 0.0
        for kind in range(KEYPOINTS):
            reach[index, kind] = 2 * (radius**2 + (2 * SIGMAS[kind] * size) ** 2) + 1e-9
            nearest = _F32(np.inf)
            for other in order[:rank]:
                dx = poses[other, kind, 0] - poses[index, kind, 0]
                dy = poses[other, kind, 1] - poses[index, kind, 1]
                nearest = min(nearest, (dx * dx + dy * dy) / reach[other, kind])
            total += support[index, kind] * (1 - np.exp(-nearest))
        # The square root favours small and half-hidden people, and is about the chance of a person.
        scores[index] = np.sqrt(total / KEYPOINTS)
    return scores


@kernel
def pose_size(pose: Floats) -> float:
    """The square root of the area of a pose. A person seen side-on is given some width."""
    width = pose[:, 0].max() - pose[:, 0].min()
    height = pose[:, 1].max() - pose[:, 1].min()
    return float(np.sqrt(max(width * height, 0.15 * max(width, height) ** 2)))


@kernel(forceinline=True)
def nearness(pose: Floats, kind: int, x: float, y: float, size: float) -> float:
    """COCO's similarity between a position and a keypoint of a person of this size."""
    squared = (x - pose[kind, 0]) ** 2 + (y - pose[kind, 1]) ** 2
    return math.exp(-squared / (2 * (2 * SIGMAS[kind] * size) ** 2 + 1e-9))
