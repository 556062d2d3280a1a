"""From the outputs of a YOLO head to one candidate for each cell that sees somebody."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinesight.pose.skeleton import KEYPOINTS
from kinesight.pose.yolo.branches import Branches, Cells
from kinesight_drivers.arrays import Floats
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.jit import kernel

_F32 = np.float32
_BOX_CHANNELS = (64, 4)


class Candidates(NamedTuple):
    """In pixels of the network's input."""

    scores: Floats
    boxes: Floats
    """`[n, 4]`: left, top, right and bottom."""
    poses: Floats
    """`[n, 17, 3]`: x, y and score."""


class DenseLevel(NamedTuple):
    """One stride of a head that the network has computed whole."""

    scores: Tensor
    boxes: Tensor
    keypoints: Tensor

    def at(self, cells: Cells) -> list[Floats]:
        return [
            each._replace(values=each.values[cells[:, 0], cells[:, 1]]).dequantised()
            for each in (self.boxes, self.keypoints)
        ]


class SparseLevel(NamedTuple):
    """One stride of a head whose boxes and keypoints are still to be computed."""

    scores: Tensor
    features: Tensor
    branches: Branches

    def at(self, cells: Cells) -> list[Floats]:
        return self.branches.at(self.features, cells)


def sort_into_levels(
    outputs: Sequence[Tensor], branches: Sequence[Branches]
) -> list[DenseLevel | SparseLevel]:
    """The outputs are told apart by their shapes, since a device returns them in any order."""
    if branches:
        scores = {each.values.shape[:2]: each for each in outputs[len(branches) :]}
        return [
            SparseLevel(scores[features.values.shape[:2]], features, own)
            for features, own in zip(outputs, branches, strict=False)
        ]
    grids: dict[tuple[int, ...], dict[str, Tensor]] = {}
    for output in outputs:
        *grid, channels = output.values.shape
        role = "keypoints" if channels == 3 * KEYPOINTS else "scores"
        grids.setdefault(tuple(grid), {})["boxes" if channels in _BOX_CHANNELS else role] = output
    if any(len(grid) != 2 or len(roles) != 3 for grid, roles in grids.items()):
        shapes = ", ".join("x".join(map(str, each.values.shape)) for each in outputs)
        raise ValueError(f"not a YOLO pose model with COCO's 17 keypoints: it puts out {shapes}")
    return [DenseLevel(**roles) for roles in grids.values()]


def read_cells(
    level: DenseLevel | SparseLevel, logits: Floats, least_logit: float, stride: float, head: str
) -> Candidates:
    """The candidates at one stride. `head` is the name of Ultralytics' class, if it is known."""
    wanted = logits > least_logit
    cells = np.ascontiguousarray(np.argwhere(wanted), np.int32)
    sides, points = level.at(cells)
    # YOLO26 counts cells from a cell's centre, and earlier models half cells from its corner.
    is_26 = head == "Pose26" if head else sides.shape[1] == 4
    gain, origin = (1.0, 0.5) if is_26 else (2.0, 0.0)
    return Candidates(*_decode(cells, logits[wanted], sides, points, stride, gain, origin))


@kernel
def _decode(
    cells: Cells,
    logits: Floats,
    sides: Floats,
    points: Floats,
    stride: float,
    gain: float,
    origin: float,
) -> tuple[Floats, Floats, Floats]:
    boxes = np.empty((len(cells), 4), _F32)
    poses = np.empty((len(cells), KEYPOINTS, 3), _F32)
    bins = sides.shape[1] // 4
    for n in range(len(cells)):
        for side in range(4):
            reach = _distance(sides[n, side * bins : (side + 1) * bins])
            centre = cells[n, 1 - side % 2] + 0.5
            boxes[n, side] = (centre - reach if side < 2 else centre + reach) * stride
        for kind in range(KEYPOINTS):
            for axis in range(2):
                offset = gain * points[n, 3 * kind + axis]
                poses[n, kind, axis] = (cells[n, 1 - axis] + origin + offset) * stride
            poses[n, kind, 2] = _F32(1) / (_F32(1) + np.exp(-points[n, 3 * kind + 2]))
    return _F32(1) / (_F32(1) + np.exp(-logits)), boxes, poses


@kernel
def _distance(bins: Floats) -> float:
    """From a cell's centre to one side of its box, in cells: the mean of a softmax, or given."""
    if len(bins) == 1:
        return max(float(bins[0]), 0.0)
    highest, total, moment = bins.max(), 0.0, 0.0
    for index in range(len(bins)):
        weight = np.exp(bins[index] - highest)
        total += weight
        moment += index * weight
    return moment / total
