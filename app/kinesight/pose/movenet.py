"""Decoding MoveNet's heads, steered by a pose that PoseNet found. Positions are in cells.


MoveNet has four heads on a 48x48 grid: how likely each cell is a person's centre (times a falling
weight from the middle), a heatmap and a (y, x) offset for each keypoint, and for each centre a
rough (y, x) of every keypoint. We take the centre whose rough pose is most like PoseNet's, rather
than the one nearest the middle, so the result stays on the same person.
"""

import math

import numpy as np

from kinesight.pose.fields import Field
from kinesight.pose.skeleton import KEYPOINTS, SIGMAS
from kinesight.pose.voting import pose_size
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

CELLS = 48
_CENTRE_DISTANCE_CELLS = 1.8  # MoveNet divides centres by this plus the distance from the middle.
_PEAK_DISTANCE_CELLS = 5.0
_PEAK_REACH_CELLS = 2
_POSENET_PULL = 3.0
_POSENET_SHARE = 0.2


@kernel(forceinline=True)
def _at(head: Field, row: int, column: int, channel: int) -> float:
    values, scale, zero_point = head
    return float((values[row, column, channel] - zero_point) * scale)


@kernel(forceinline=True)
def nearness(pose: Floats, kind: int, x: float, y: float, size: float) -> float:
    """COCO's similarity between a position and a keypoint of a person of this size."""
    squared = (x - pose[kind, 0]) ** 2 + (y - pose[kind, 1]) ** 2
    return math.exp(-squared / (2 * (2 * SIGMAS[kind] * size) ** 2 + 1e-9))


@kernel
def choose_person(centres: Field, rough: Field, pose: Floats) -> tuple[Floats, float, float]:
    """The rough pose that suits `pose` best, how surely it is a person, and how alike they are."""
    size = 1.5 * pose_size(pose)
    total = pose[:, 2].sum() + 1e-9
    expected, trial = np.zeros((KEYPOINTS, 2), np.float32), np.empty((KEYPOINTS, 2), np.float32)
    best_presence = best_likeness = 0.0
    for row in range(CELLS):
        for column in range(CELLS):
            distance = math.sqrt((row - CELLS / 2) ** 2 + (column - CELLS / 2) ** 2)
            presence = min(_at(centres, row, column, 0) * (distance + _CENTRE_DISTANCE_CELLS), 1)
            if presence <= best_presence * best_likeness**2:
                continue
            likeness = 0.0
            for kind in range(KEYPOINTS):
                x = trial[kind, 0] = column + _at(rough, row, column, 2 * kind + 1)
                y = trial[kind, 1] = row + _at(rough, row, column, 2 * kind)
                likeness += pose[kind, 2] / total * nearness(pose, kind, x, y, size)
            if presence * likeness**2 > best_presence * best_likeness**2:
                best_presence, best_likeness = presence, likeness
                expected, trial = trial, expected
    return expected, best_presence, best_likeness


@kernel
def move_keypoints(heatmaps: Field, offsets: Field, expected: Floats, pose: Floats) -> Floats:
    """Merge MoveNet's keypoints into `pose`, and return its belief in each."""
    size = pose_size(pose)
    beliefs = np.empty(KEYPOINTS, np.float32)
    for kind in range(KEYPOINTS):
        row, column = _find_peak(heatmaps, expected, pose, kind, size)
        belief = beliefs[kind] = _at(heatmaps, row, column, kind)
        x, y = _mean_vote(heatmaps, offsets, row, column, kind)
        # Two guesses that agree are averaged. Of two that do not, one is wrong: usually PoseNet's.
        weight = _POSENET_SHARE * pose[kind, 2] * nearness(pose, kind, x, y, 2 * size)
        share = (weight + 1e-6) / (weight + belief + 1e-6)
        pose[kind, 0] = x + share * (pose[kind, 0] - x)
        pose[kind, 1] = y + share * (pose[kind, 1] - y)
        pose[kind, 2] = (pose[kind, 2] + belief) / 2
    return beliefs


@kernel
def _find_peak(
    heatmaps: Field, expected: Floats, pose: Floats, kind: int, size: float
) -> tuple[int, int]:
    """The cell that is strong, near MoveNet's rough guess, and near PoseNet's keypoint."""
    best, peak = 0.0, (0, 0)
    for row in range(CELLS):
        for column in range(CELLS):
            belief = _at(heatmaps, row, column, kind)
            if belief * (1 + _POSENET_PULL) > best * _PEAK_DISTANCE_CELLS:
                miss = math.sqrt((column - expected[kind, 0]) ** 2 + (row - expected[kind, 1]) ** 2)
                pull = _POSENET_PULL * pose[kind, 2] * nearness(pose, kind, column, row, size)
                merit = belief * (1 + pull) / (miss + _PEAK_DISTANCE_CELLS)
                if merit > best:
                    best, peak = merit, (row, column)
    return peak


@kernel
def _mean_vote(
    heatmaps: Field, offsets: Field, row: int, column: int, kind: int
) -> tuple[float, float]:
    total = x = y = 0.0
    reach = _PEAK_REACH_CELLS
    for down in range(max(row - reach, 0), min(row + reach + 1, CELLS)):
        for across in range(max(column - reach, 0), min(column + reach + 1, CELLS)):
            weight = _at(heatmaps, down, across, kind) + 1e-6
            total += weight
            x += weight * (across + _at(offsets, down, across, 2 * kind + 1))
            y += weight * (down + _at(offsets, down, across, 2 * kind))
    return x / total, y / total
