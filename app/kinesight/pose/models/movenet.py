"""MoveNet Lightning, as a top-down model that is steered by a pose which is already known.

MoveNet has four heads on a 48x48 grid: how likely each cell is a person's centre (times a falling
weight from the middle), a heatmap and a (y, x) offset for each keypoint, and for each centre a
rough (y, x) of every keypoint. We take the centre whose rough pose is most like the known one,
rather than the one nearest the middle, so the result stays on the same person.

The kernels measure positions in cells.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from kinesight.pose.feature_maps import FeatureMap
from kinesight.pose.model import Estimate, Prepared, TopDownModel
from kinesight.pose.models import register_model
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.pose.voting import nearness, pose_size
from kinesight.settings.pose import PoseSettings
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame, Pixels
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.inference.runtime import ModelFile
from kinesight_drivers.jit import kernel

# In the two stock files: the int8 picture; then centres, heatmaps, offsets and rough poses.
_TENSORS = {"tflite": (175, 262, 277, 282, 285), "edgetpu": (19, 20, 32, 35, 36)}
_CROP_PX = 192
_MARGIN = 1.25
_SMALLEST_CROP_PX = 48
_MIN_LIKENESS = 0.15  # Below this MoveNet sees somebody else, or nobody.
_CELLS = 48
_CENTRE_DISTANCE_CELLS = 1.8  # MoveNet divides centres by this plus the distance from the middle.
_PEAK_DISTANCE_CELLS = 5.0
_PEAK_REACH_CELLS = 2
_KNOWN_POSE_PULL = 3.0
_KNOWN_POSE_SHARE = 0.2


@dataclass
class _Square(Prepared):
    corner: Floats
    side_px: float


@register_model
class MoveNet(TopDownModel[_Square]):
    name = "movenet"

    @classmethod
    def stock_file(cls, file_format: str, settings: PoseSettings) -> str | None:
        suffix = {"tflite": "", "edgetpu": "_edgetpu"}.get(file_format)
        return None if suffix is None else f"movenet_single_pose_lightning_ptq{suffix}.tflite"

    @classmethod
    def cut(cls, content: bytes) -> ModelFile:
        """Keep the four heads. The file's own decoder is coarse, and takes whoever is central."""
        from kinesight_tools import cut
        from kinesight_tools.graph import EDGETPU, Graph

        file_format = "edgetpu" if Graph(content).find(EDGETPU) else "tflite"
        picture, *heads = _TENSORS[file_format]
        content = cut(content, heads, [picture])
        return ModelFile(content, file_format, _CROP_PX, _CROP_PX, _CROP_PX // _CELLS)

    def prepare(self, frame: Frame, pose: Floats) -> _Square:
        corner, side_px = _square_around(pose)
        return _Square(_crop(frame, corner, side_px), corner, side_px)

    def decode(self, outputs: Sequence[Tensor], crop: _Square, pose: Floats) -> Estimate:
        """MoveNet's keypoints, merged with those of `pose`."""
        centres, heatmaps, offsets, rough = (
            (values.reshape(_CELLS, _CELLS, -1), scale, zero_point)
            for values, scale, zero_point in outputs
        )
        merged = pose.copy()
        merged[:, :2] = (pose[:, :2] - crop.corner) * (_CELLS / crop.side_px)
        expected, presence, likeness = _choose_person(centres, rough, merged)
        beliefs = _move_keypoints(heatmaps, offsets, expected, merged)
        merged[:, :2] = merged[:, :2] * (crop.side_px / _CELLS) + crop.corner
        certainty = math.sqrt(presence * likeness) if likeness >= _MIN_LIKENESS else 0.0
        return Estimate(merged, beliefs, certainty)


def _square_around(pose: Floats) -> tuple[Floats, float]:
    """The top left corner and the side of a square that holds the visible keypoints."""
    seen = pose[pose[:, 2] >= min(0.1, pose[:, 2].max() / 2), :2]
    low, high = seen.min(axis=0), seen.max(axis=0)
    extent_px = max((high - low).max(), 0.6 * np.ptp(pose[:, :2], axis=0).max())
    side_px = max(_MARGIN * float(extent_px), _SMALLEST_CROP_PX)
    return (low + high - side_px) / 2, side_px


def _crop(frame: Frame, corner: Floats, side_px: float) -> Pixels:
    """The square at MoveNet's size, black where it leaves the picture."""
    edges, step_px = frame.edges_around(corner, corner + side_px), side_px / _CROP_PX
    start, size = np.array(edges[:2]), np.subtract(edges[2:], edges[:2])
    # From a step of 2 on, warping alone would alias.
    reduced = np.ceil(size / step_px).astype(int) if step_px > 2 else size
    part, zoom = frame.cutout(edges, *reduced.tolist()), reduced / size
    shift = (corner + step_px / 2 - start + 0.5) * zoom - 0.5
    to_part = np.column_stack([np.diag(zoom * step_px), shift])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cast(Pixels, cv2.warpAffine(part, to_part, (_CROP_PX, _CROP_PX), flags=flags))


@kernel(forceinline=True)
def _at(head: FeatureMap, row: int, column: int, channel: int) -> float:
    values, scale, zero_point = head
    return float((values[row, column, channel] - zero_point) * scale)


@kernel
def _choose_person(
    centres: FeatureMap, rough: FeatureMap, pose: Floats
) -> tuple[Floats, float, float]:
    """The rough pose that suits `pose` best, how surely it is a person, and how alike they are."""
    size = 1.5 * pose_size(pose)
    total = pose[:, 2].sum() + 1e-9
    expected, trial = np.zeros((KEYPOINTS, 2), np.float32), np.empty((KEYPOINTS, 2), np.float32)
    best_presence = best_likeness = 0.0
    for row in range(_CELLS):
        for column in range(_CELLS):
            distance = math.sqrt((row - _CELLS / 2) ** 2 + (column - _CELLS / 2) ** 2)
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
def _move_keypoints(
    heatmaps: FeatureMap, offsets: FeatureMap, expected: Floats, pose: Floats
) -> Floats:
    """Merge MoveNet's keypoints into `pose`, and return its belief in each."""
    size = pose_size(pose)
    beliefs = np.empty(KEYPOINTS, np.float32)
    for kind in range(KEYPOINTS):
        row, column = _find_peak(heatmaps, expected, pose, kind, size)
        belief = beliefs[kind] = _at(heatmaps, row, column, kind)
        x, y = _mean_vote(heatmaps, offsets, row, column, kind)
        # Two guesses that agree are averaged. Of two that do not, the known one is usually wrong.
        weight = _KNOWN_POSE_SHARE * pose[kind, 2] * nearness(pose, kind, x, y, 2 * size)
        share = (weight + 1e-6) / (weight + belief + 1e-6)
        pose[kind, 0] = x + share * (pose[kind, 0] - x)
        pose[kind, 1] = y + share * (pose[kind, 1] - y)
        pose[kind, 2] = (pose[kind, 2] + belief) / 2
    return beliefs


@kernel
def _find_peak(
    heatmaps: FeatureMap, expected: Floats, pose: Floats, kind: int, size: float
) -> tuple[int, int]:
    """The cell that is strong, near MoveNet's rough guess, and near the known keypoint."""
    best, peak = 0.0, (0, 0)
    for row in range(_CELLS):
        for column in range(_CELLS):
            belief = _at(heatmaps, row, column, kind)
            if belief * (1 + _KNOWN_POSE_PULL) > best * _PEAK_DISTANCE_CELLS:
                miss = math.sqrt((column - expected[kind, 0]) ** 2 + (row - expected[kind, 1]) ** 2)
                pull = _KNOWN_POSE_PULL * pose[kind, 2] * nearness(pose, kind, column, row, size)
                merit = belief * (1 + pull) / (miss + _PEAK_DISTANCE_CELLS)
                if merit > best:
                    best, peak = merit, (row, column)
    return peak


@kernel
def _mean_vote(
    heatmaps: FeatureMap, offsets: FeatureMap, row: int, column: int, kind: int
) -> tuple[float, float]:
    total = x = y = 0.0
    reach = _PEAK_REACH_CELLS
    for down in range(max(row - reach, 0), min(row + reach + 1, _CELLS)):
        for across in range(max(column - reach, 0), min(column + reach + 1, _CELLS)):
            weight = _at(heatmaps, down, across, kind) + 1e-6
            total += weight
            x += weight * (across + _at(offsets, down, across, 2 * kind + 1))
            y += weight * (down + _at(offsets, down, across, 2 * kind))
    return x / total, y / total
