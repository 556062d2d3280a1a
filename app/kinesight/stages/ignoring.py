"""The `ignore` setting: nobody is reported on a poster, a screen or a mirror."""

import cv2
import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.poses import Poses
from kinesight.core.results import Person
from kinesight.core.shapes import corners_px
from kinesight_drivers.arrays import Floats

_INSIDE = 0.75
"""The share of a pose that must be in an area. Someone in front of a poster reaches past it."""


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
