"""Several regions of a frame side by side in one picture, so that one run sees them all."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from kinesight.core.poses import Poses
from kinesight.core.scan import Region
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame, Pixels
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.inference.runtime import ModelFile

_STRIDE_PX = 32
# An interpreter takes time to change its size, so there are few. All are whole strides.
_SIZES = (
    *((160, 160), (256, 160), (192, 256), (384, 160), (320, 224), (320, 288), (448, 256)),
    *((384, 384), (640, 256), (640, 352), (640, 480)),
)
_GAINS = (1.3, 1.2, 1.1, 1.0, 0.92)
"""Of the regions' zooms. The largest that fits is taken."""
_GROWTH_PX = (160, 128)
_HEAT_CELLS = 48


class _Tile(NamedTuple):
    region: Region
    x: int
    y: int
    width: int
    height: int


class Mosaic:
    """`scale` is the network's pixels for each of the frame's at a zoom of 1."""

    def __init__(
        self, frame: Frame, regions: Sequence[Region], scale: float, file: ModelFile
    ) -> None:
        self._frame = frame
        spare_x, spare_y = file.width % file.stride, file.height % file.stride
        choices = [(width + spare_x, height + spare_y) for width, height in _SIZES]
        if not file.resizable:
            choices = [(file.width, file.height)]

        def sizes_at(gain: float) -> list[tuple[int, int]]:
            return [_tile_size(region, scale, gain, frame.pixel_aspect) for region in regions]

        # Small people gain from any room that is left, and lose little if there is slightly less.
        tightest = sizes_at(_GAINS[-1])
        self.width, self.height = next(each for each in _growing(choices) if _pack(tightest, *each))
        is_oversized = file.resizable and (self.width, self.height) not in choices
        for sizes in [tightest] if is_oversized else map(sizes_at, _GAINS):
            if places := _pack(sizes, self.width, self.height):
                break
        self._tiles = [
            _Tile(region, *place, *size)
            for region, place, size in zip(regions, places or (), sizes, strict=True)
        ]
        if is_oversized:  # One wide region would otherwise cost more than the whole frame.
            right = max(tile.x + tile.width for tile in self._tiles)
            bottom = max(tile.y + tile.height for tile in self._tiles)
            self.width -= (self.width - right) // _STRIDE_PX * _STRIDE_PX
            self.height -= (self.height - bottom) // _STRIDE_PX * _STRIDE_PX

    def picture(self, padding: int) -> Pixels:
        canvas = np.full((self.height, self.width, 3), padding, np.uint8)
        for region, x, y, width, height in self._tiles:
            canvas[y : y + height, x : x + width] = self._frame.cutout(region[:4], width, height)
        return canvas

    def poses_to_frame(self, poses: Poses) -> Poses:
        """Each pose belongs to the tile that holds most of it. What reaches beyond is unseen."""
        tiles = np.array([tile[1:] for tile in self._tiles], np.float32)
        regions = np.array([tile.region[:4] for tile in self._tiles], np.float32)
        offsets = poses.keypoints[:, None] + 0.5 - tiles[:, None, :2]
        inside = np.asarray(((offsets >= -1) & (offsets <= tiles[:, None, 2:] + 1)).all(axis=3))
        homes = (inside * poses.keypoint_scores[:, None]).sum(axis=2).argmax(axis=1)
        rows = np.arange(len(poses))
        corners, steps = regions[homes, :2], (regions[:, 2:] - regions[:, :2]) / tiles[:, 2:]
        within = np.clip(offsets[rows, homes], 0, tiles[homes, None, 2:])
        keypoints = corners[:, None] + within * steps[homes, None] - np.float32(0.5)
        boxes: Floats | None = poses.boxes
        if boxes is not None:
            low = np.maximum(boxes[:, :2] - tiles[homes, :2], 0)
            high = np.clip(boxes[:, :2] + boxes[:, 2:] - tiles[homes, :2], low, tiles[homes, 2:])
            boxes = np.hstack([corners + low * steps[homes], np.abs(high - low) * steps[homes]])
        scores = poses.keypoint_scores * inside[rows, homes]
        logits = poses.logits and self._heatmap(poses.logits)
        return Poses(keypoints, scores, poses.scores, logits, boxes)

    def _heatmap(self, logits: Tensor) -> Tensor:
        """The tiles' strongest logits, put back where their regions are."""
        frame, strongest = self._frame, logits.values.max(axis=2).astype(np.float32)
        across, down = strongest.shape[1] / self.width, strongest.shape[0] / self.height
        zoom = _HEAT_CELLS / max(frame.width, frame.height)
        shape = math.ceil(frame.height * zoom), math.ceil(frame.width * zoom)
        heat = np.full(shape, strongest.min(), np.float32)
        for (left, top, right, bottom, _), x, y, width, height in self._tiles:
            cells = strongest[_span(y, y + height, down), _span(x, x + width, across)]
            place = heat[_span(top, bottom, zoom), _span(left, right, zoom)]
            place[...] = cv2.resize(cells, place.shape[::-1])
        return logits._replace(values=heat[..., None])


def _tile_size(region: Region, scale: float, gain: float, pixel_aspect: float) -> tuple[int, int]:
    left, top, right, bottom, zoom = region
    factor = zoom * scale * (gain if zoom >= 1 else min(gain, 1))  # Large people gain nothing.
    width, height = (right - left) * pixel_aspect * factor, (bottom - top) * factor
    return max(1, round(width)), max(1, round(height))


def _span(start: float, stop: float, zoom: float) -> slice:
    return slice(int(start * zoom), math.ceil(stop * zoom))


def _growing(sizes: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The sizes, and then ever larger ones, which a fixed input has to shrink."""
    yield from sizes
    width, height = sizes[-1]
    while True:
        width, height = width + _GROWTH_PX[0], height + _GROWTH_PX[1]
        yield width, height


def _pack(sizes: list[tuple[int, int]], width: int, height: int) -> list[tuple[int, int]] | None:
    """The top left corner of each size, or None if they do not fit. The tallest go first."""
    places = [(0, 0)] * len(sizes)
    spaces = [(0, 0, width, height)]
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index][1]):
        across, down = sizes[index]
        fitting = [space for space in spaces if space[2] >= across and space[3] >= down]
        if not fitting:
            return None
        x, y, room_x, room_y = space = min(fitting, key=lambda space: space[2] * space[3])
        spaces.remove(space)
        places[index] = x, y
        spaces += [(x + across, y, room_x - across, down), (x, y + down, room_x, room_y - down)]
    return places
