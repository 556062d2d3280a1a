"""PoseNet's multi-person decoder, with the results of Coral's operator and none of its limits."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight.core.poses import Poses
from kinesight.pose.feature_maps import FeatureMap, find_roots, is_taken, pop_root, walk_pose
from kinesight.pose.skeleton import KEYPOINTS, OUTPUT_CHANNELS
from kinesight.settings.pose import MAX_REFINE_STEPS
from kinesight_drivers.arrays import Floats
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.jit import kernel

_CERTAIN_LOGIT = 80.0  # Its exponential still fits a float32.


def decode_poses(
    heatmaps: NDArray[Any] | Tensor,
    short_offsets: NDArray[Any] | Tensor,
    mid_offsets: NDArray[Any] | Tensor,
    *,
    stride: int = 16,
    max_poses: int | None = 10,
    score_threshold: float = 0.2,
    nms_radius: float = 10.0,
    refine_steps: int = 5,
) -> Poses:
    """Poses, in pixels of the network's input, from its three `[h, w, c]` outputs.

    Each output is a float array (heatmaps as logits), or a quantised `Tensor`, which is read as it
    is. The defaults are those baked into Coral's models; `max_poses=None` sets no limit.
    """
    if not (0 < stride < math.inf and nms_radius >= 0):
        raise ValueError("stride must be positive, and nms_radius not negative")
    if not 0 <= refine_steps <= MAX_REFINE_STEPS:
        raise ValueError(f"refine_steps must be from 0 to {MAX_REFINE_STEPS}, not {refine_steps}")
    if not 0 <= score_threshold <= 1:
        raise ValueError(f"score_threshold must be from 0 to 1, not {score_threshold}")
    if max_poses is not None and max_poses < 0:
        raise ValueError(f"max_poses must not be negative, as {max_poses} is")
    maps = as_feature_maps(heatmaps, short_offsets, mid_offsets, stride)
    cells = maps[0][0].size
    keypoints, keypoint_scores, scores = _decode(
        *maps,
        cells if max_poses is None else min(operator.index(max_poses), cells),
        float(score_threshold),
        logit(score_threshold),
        float(nms_radius / stride),
        operator.index(refine_steps),
        float(stride),
    )
    return Poses(keypoints, keypoint_scores, scores, Tensor(*maps[0]))


def logit(score: float) -> float:
    score += 1e-6  # As Coral has it, which also makes zero safe.
    return math.log(score / (1 - score)) if score < 1 else math.inf


def as_feature_maps(
    heatmaps: NDArray[Any] | Tensor,
    short_offsets: NDArray[Any] | Tensor,
    mid_offsets: NDArray[Any] | Tensor,
    stride: float,
) -> tuple[FeatureMap, FeatureMap, FeatureMap]:
    """Check the three outputs, and give them the form that the kernels take."""
    logits = _finite(_as_feature_map("heatmaps", heatmaps, 1))
    short = _as_feature_map("short_offsets", short_offsets, stride)
    mid = _as_feature_map("mid_offsets", mid_offsets, stride)
    if not logits[0].shape[:2] == short[0].shape[:2] == mid[0].shape[:2]:
        grids = ", ".join(
            str(list(feature_map[0].shape[:2])) for feature_map in (logits, short, mid)
        )
        raise ValueError(f"the three outputs must share one grid, not {grids}")
    return logits, short, mid


def _finite(logits: FeatureMap) -> FeatureMap:
    """Interpolating beside an infinite logit, as a mask leaves, would lose the whole pose."""
    values, scale, zero_point = logits
    if values.dtype == np.uint8 or np.isfinite(values).all():
        return logits
    if np.isnan(values).any():
        raise ValueError("some of the heatmaps' values are NaN")
    low, high = (zero_point + sign * _CERTAIN_LOGIT / scale for sign in (-1, 1))
    return np.nan_to_num(values, neginf=low, posinf=high), scale, zero_point


def _as_feature_map(name: str, output: NDArray[Any] | Tensor, unit: float) -> FeatureMap:
    if isinstance(output, Tensor):
        values, scale, zero_point = output
        if not (0 < scale < math.inf and math.isfinite(zero_point)):
            raise ValueError(f"{name} needs a positive scale and a zero point, not {output[1:]}")
    else:
        values, scale, zero_point = np.asarray(output), 1.0, 0.0
        if values.dtype.kind != "f":
            raise ValueError(
                f"{name} is {values.dtype}: pass floats, or Tensor(values, scale, zero_point)"
            )
    if values.ndim == 4 and len(values) == 1:
        values = values[0]
    if values.ndim != 3 or values.shape[2] != OUTPUT_CHANNELS[name] or not values.size:
        raise ValueError(
            f"{name} must be [h, w, {OUTPUT_CHANNELS[name]}], not {list(values.shape)}"
        )
    values = np.ascontiguousarray(values, None if values.dtype == np.uint8 else np.float32)
    return values, float(scale) / unit, float(zero_point)


@kernel
def _decode(
    heatmaps: FeatureMap,
    short: FeatureMap,
    mid: FeatureMap,
    max_poses: int,
    min_score: float,
    min_logit: float,
    radius: float,
    steps: int,
    stride: float,
) -> tuple[Floats, Floats, Floats]:
    poses, means = propose(heatmaps, short, mid, max_poses, min_score, min_logit, radius, steps)
    poses = poses[ranking(means)]
    scores = _score_unshared_keypoints(poses, radius)
    order = ranking(scores)[: np.count_nonzero(scores >= np.float32(min_score))]
    poses = poses[order]
    return poses[:, :, :2] * np.float32(stride), poses[:, :, 2].copy(), scores[order]


@kernel
def propose(
    heatmaps: FeatureMap,
    short: FeatureMap,
    mid: FeatureMap,
    max_poses: int,
    min_score: float,
    min_logit: float,
    radius: float,
    steps: int,
) -> tuple[Floats, Floats]:
    """Grow a pose from each root that no earlier pose explains. Returns them, and mean scores."""
    roots, left = find_roots(heatmaps, min_logit)
    poses = np.empty((min(max_poses, left), KEYPOINTS, 3), np.float32)
    means = np.empty(len(poses), np.float32)
    count = 0
    while left and count < max_poses:
        left -= 1
        kind, x, y = pop_root(roots, left, heatmaps, short)
        if not is_taken(poses, count, kind, x, y, radius):
            poses[count, kind, 0], poses[count, kind, 1] = x, y
            means[count] = walk_pose(heatmaps, short, mid, kind, steps, poses[count])
            count += means[count] >= np.float32(min_score)
    return poses[:count], means[:count]


@kernel
def _score_unshared_keypoints(poses: Floats, radius: float) -> Floats:
    """Each pose's mean score, where a keypoint that an earlier pose has too counts as zero."""
    scores = np.zeros(len(poses), np.float32)
    for index, pose in enumerate(poses):
        for kind in range(KEYPOINTS):
            if not is_taken(poses, index, kind, pose[kind, 0], pose[kind, 1], radius):
                scores[index] += pose[kind, 2]
        scores[index] /= KEYPOINTS
    return scores


@kernel
def ranking(scores: Floats) -> NDArray[np.int64]:
    """Indices from the highest score down, stable. Far quicker to compile than `np.argsort`."""
    order = np.empty(len(scores), np.int64)
    for index, score in enumerate(scores):
        place = index
        while place and scores[order[place - 1]] < score:
            order[place] = order[place - 1]
            place -= 1
        order[place] = index
    return order
