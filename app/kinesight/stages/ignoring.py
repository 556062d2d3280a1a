"""The `ignore` setting: nobody is reported on a poster, a screen or a mirror."""

import logging

import cv2
import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.poses import Poses
from kinesight.core.results import Person
from kinesight.core.shapes import corners_px, is_outside
from kinesight.settings.shapes import Corners
from kinesight_drivers.arrays import Floats

_INSIDE = 0.75
"""The share of a pose that must be in an area. Someone in front of a poster reaches past it."""
_log = logging.getLogger(__name__)


class IgnoreCheckStage(Stage):
    """Warns once of each area that misses the picture. People and movers apply the areas."""

    name = "ignore"

    def __init__(self) -> None:
        self._checked: tuple[set[tuple[str, Corners]], int, int] | None = None
        self._reported: set[tuple[str, Corners]] = set()

    def wants(self, packet: Packet) -> bool:
        return bool(packet.settings and packet.settings.ignore)

    def __call__(self, packet: Packet) -> None:
        assert packet.settings is not None
        areas, size = set(packet.settings.ignore.items()), (packet.width, packet.height)
        if (areas, *size) == self._checked:
            return
        self._checked = (areas, *size)
        self._reported &= areas
        for name, shape in sorted(areas - self._reported):
            if is_outside(shape, *size):
                self._reported.add((name, shape))
                message = "the ignored area %r lies outside the %dx%d picture, so it hides nobody"
                _log.warning(message, name, *size)


def without_ignored(poses: Poses, packet: Packet) -> Poses:
    if not (areas := _areas(packet)):
        return poses
    return poses.taken(np.flatnonzero([not _is_inside(pose, areas) for pose in poses.rows()]))


def without_ignored_people(packet: Packet) -> list[Person]:
    """For those whom the tracker carries into an area, or who were there when it was drawn."""
    areas = _areas(packet)
    return [each for each in packet.people if not (areas and _is_inside(each.keypoints, areas))]


def _areas(packet: Packet) -> list[Floats]:
    shapes = packet.settings.ignore.values() if packet.settings else ()
    return [corners_px(shape, packet.width, packet.height) for shape in shapes]


def _is_inside(pose: Floats, areas: list[Floats]) -> bool:
    weights = pose[:, 2] + 0.01
    inside = [
        any(cv2.pointPolygonTest(area, (x, y), False) >= 0 for area in areas)
        for x, y, _ in pose.tolist()
    ]
    return bool(weights[inside].sum() >= _INSIDE * weights.sum())
