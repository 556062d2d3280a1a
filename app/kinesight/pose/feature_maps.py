"""Kernels that read PoseNet's three outputs, quantised or not, and walk a pose through them.

A map is `(values[h, w, c], scale, zero_point)`, with offsets scaled to cells. Positions are in
cells too. Channels: heatmaps hold 17 logits; short offsets 17 y then 17 x; mid offsets 16 each of
forward y, forward x, backward y and backward x.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinesight.pose.skeleton import KEYPOINTS, TREE
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

FeatureMap: TypeAlias = tuple[NDArray[Any], float, float]
Indices: TypeAlias = NDArray[np.int64]

LIMBS = len(TREE)
_F32 = np.float32
_U64 = np.uint64


def _walk_from(root: int) -> list[tuple[int, int, int]]:
    """(source, target, mid offset channel) of each step, nearest the root first."""
    steps = [(parent, child, limb) for limb, (parent, child) in enumerate(TREE)]
    steps += [(child, parent, 2 * LIMBS + limb) for limb, (parent, child) in enumerate(TREE)]
    reached, walk = [root], []
    for source in reached:
        for step in steps:
            if step[0] == source and step[1] not in reached:
                reached.append(step[1])
                walk.append(step)
    return walk


WALKS = np.array([_walk_from(root) for root in range(KEYPOINTS)])


@kernel(forceinline=True)
def read(feature_map: FeatureMap, x: Any, y: Any, channel: int) -> Any:
    """A bilinear read at a position inside the grid."""
    values, scale, zero_point = feature_map
    # Unsigned indices spare the test for negative ones.
    left, top, plane = _U64(x), _U64(y), _U64(channel)
    right = min(left + _U64(1), _U64(values.shape[1] - 1))
    bottom = min(top + _U64(1), _U64(values.shape[0] - 1))
    across, down = x - _F32(left), y - _F32(top)
    upper, lower = _F32(values[top, left, plane]), _F32(values[bottom, left, plane])
    upper += across * (_F32(values[top, right, plane]) - upper)
    lower += across * (_F32(values[bottom, right, plane]) - lower)
    return (upper + down * (lower - upper) - _F32(zero_point)) * _F32(scale)


@kernel(forceinline=True)
def follow(offsets: FeatureMap, x: Any, y: Any, y_channel: int, x_channel: int) -> tuple[Any, Any]:
    """Where an offset leads, kept inside the grid; also if the offset is not a number."""
    height, width, _ = offsets[0].shape
    to_x, to_y = x + read(offsets, x, y, x_channel), y + read(offsets, x, y, y_channel)
    return (
        min(to_x, _F32(width - 1)) if to_x > 0 else _F32(0),
        min(to_y, _F32(height - 1)) if to_y > 0 else _F32(0),
    )


@kernel(forceinline=True)
def sigmoid(logit: Any) -> Any:
    return _F32(1) / (_F32(1) + np.exp(-logit))


@kernel
def find_roots(heatmaps: FeatureMap, min_logit: float) -> tuple[Indices, int]:
    """A heap of the flat indices that reach `min_logit` and that no neighbouring cell exceeds."""
    values, scale, zero_point = heatmaps
    flat = values.reshape(-1)
    marks = np.zeros(-(-flat.size // 8) * 8, np.uint8)
    _mark_peaks(values.reshape(len(values), -1), _F32(min_logit / scale + zero_point), marks)
    heap = np.empty(flat.size, np.int64)
    count = 0
    for word, any_marked in enumerate(marks.view(np.uint64)):
        if any_marked:
            for index in range(8 * word, 8 * word + 8):
                if marks[index]:
                    _sift_up(heap, count, index, flat)
                    count += 1
    return heap, count


@kernel
def _mark_peaks(rows: NDArray[Any], least: Any, marks: NDArray[np.uint8]) -> None:
    """A 3x3 maximum in two passes without branches, which are vectorised."""
    height, length = rows.shape
    tallest = np.empty(length + 2 * KEYPOINTS, rows.dtype)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for i in range(length):
            tallest[KEYPOINTS + i] = max(rows[above, i], rows[y, i], rows[below, i])
        for i in range(KEYPOINTS):  # Repeat the first and the last cell.
            tallest[i] = tallest[KEYPOINTS + i]
            tallest[KEYPOINTS + length + i] = tallest[length + i]
        for i in range(length):
            highest = max(tallest[i], tallest[KEYPOINTS + i], tallest[2 * KEYPOINTS + i])
            marks[_U64(y * length + i)] = (rows[y, i] >= highest) & (_F32(rows[y, i]) >= least)


@kernel(forceinline=True)
def _sift_up(heap: Indices, hole: int, item: int, keys: NDArray[Any]) -> None:
    while hole > 0 and keys[heap[(hole - 1) >> 1]] < keys[item]:
        heap[hole] = heap[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    heap[hole] = item


@kernel(forceinline=True)
def pop_root(
    heap: Indices, left: int, heatmaps: FeatureMap, short: FeatureMap
) -> tuple[int, Any, Any]:
    """Take the strongest root, which leaves `left` in the heap. Returns its kind, x and y.

    Quantised scores often tie. This bottom-up heap, which prefers the right child, yields ties in
    the order in which Coral's decoder meets them.
    """
    keys = heatmaps[0].reshape(-1)
    cell, kind = divmod(heap[0], KEYPOINTS)
    hole = 0
    while 2 * hole + 1 < left:
        child = 2 * hole + 1
        if child + 1 < left and keys[heap[child + 1]] >= keys[heap[child]]:
            child += 1
        heap[hole] = heap[child]
        hole = child
    _sift_up(heap, hole, heap[left], keys)
    row, column = divmod(cell, heatmaps[0].shape[1])
    x, y = follow(short, _F32(column), _F32(row), kind, KEYPOINTS + kind)
    return kind, x, y


@kernel
def walk_pose(
    heatmaps: FeatureMap, short: FeatureMap, mid: FeatureMap, root: int, steps: int, pose: Floats
) -> float:
    """Fill `pose[17, 3]` (x, y, score) from the position of its root. Returns the mean score."""
    for limb in range(LIMBS):
        source, target, channel = WALKS[root, limb]
        x, y = follow(mid, pose[source, 0], pose[source, 1], channel, channel + LIMBS)
        for _ in range(steps):
            x, y = follow(short, x, y, target, KEYPOINTS + target)
        pose[target, 0], pose[target, 1] = x, y
    total = _F32(0)
    for kind in range(KEYPOINTS):
        pose[kind, 2] = sigmoid(read(heatmaps, pose[kind, 0], pose[kind, 1], kind))
        total += pose[kind, 2]
    return float(total / _F32(KEYPOINTS))


@kernel(forceinline=True)
def is_taken(poses: Floats, count: int, kind: int, x: Any, y: Any, radius: float) -> bool:
    """Whether one of the first `count` poses has its keypoint of this kind within the radius."""
    taken = False
    for index in range(count):
        dx, dy = poses[index, kind, 0] - x, poses[index, kind, 1] - y
        taken |= dx * dx + dy * dy <= _F32(radius * radius)
    return taken
