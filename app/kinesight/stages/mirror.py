"""`--flip`: everything that a packet holds, seen in a mirror."""

from dataclasses import replace
from typing import Any, cast

import cv2
import numpy as np

from kinesight.core.fields import Scope, unchanged
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.poses import Poses
from kinesight.core.results import Disparity, Person
from kinesight.settings.source import SourceSettings
from kinesight_drivers.frames.frame import Frame, Pixels

# After the nose, COCO's keypoints come in pairs of left and right.
_OTHER_SIDE = [0, *(keypoint for left in range(1, 17, 2) for keypoint in (left + 1, left))]


class MirrorStage(Stage):
    name = "flip"

    def __init__(self, settings: SourceSettings) -> None:
        self._settings = settings

    def wants(self, packet: Packet) -> bool:
        return self._settings.flip

    def __call__(self, packet: Packet) -> None:
        _mirror_results(packet)
        _mirror_captures(packet)


def _mirror_results(packet: Packet) -> None:
    """A recording with no frames brings its results along."""
    packet.people = [_mirrored_person(person, packet) for person in packet.people]
    packet.extras = _mirrored_extras(packet.extras, "frame", packet)


def _mirror_captures(packet: Packet) -> None:
    if packet.cloud is not None:
        raise ValueError(f"{packet.source} is a point cloud, which has no picture to flip")
    if packet.frame is not None:
        packet.frame = _MirroredFrame(packet.frame)
        if (detection := packet.detection) is not None:  # The camera has found them itself.
            poses = _mirrored_poses(detection.poses, packet.width)
            packet.detection = replace(detection, poses=poses, frame=packet.frame)
    if packet.events is not None:
        width = packet.events_size[0] if packet.events_size else packet.width
        packet.events = packet.events.copy()
        packet.events["x"] = width - 1 - packet.events["x"]
    if packet.disparity is not None:
        y, u, v, disparity, baseline, (focal, cx, cy) = packet.disparity
        projection = np.array([focal, packet.width - 1 - cx, cy], np.float32)
        packet.disparity = Disparity(
            _flip(y), _flip(u), _flip(v), disparity[:, ::-1].copy(), baseline, projection
        )


def _mirrored_poses(poses: Poses, width: int) -> Poses:
    keypoints, logits = poses.keypoints[:, _OTHER_SIDE], poses.logits
    keypoints[..., 0] = width - 1 - keypoints[..., 0]
    logits = logits and logits._replace(values=logits.values[:, ::-1])
    return Poses(keypoints, poses.keypoint_scores[:, _OTHER_SIDE], poses.scores, logits)


def _mirrored_person(person: Person, packet: Packet) -> Person:
    box, keypoints = person.box.copy(), person.keypoints[_OTHER_SIDE]
    box[0] = packet.width - 1 - box[0] - box[2]
    keypoints[:, 0] = packet.width - 1 - keypoints[:, 0]
    extras = _mirrored_extras(person.extras, "person", packet)
    return replace(person, box=box, keypoints=keypoints, extras=extras)


def _mirrored_extras(extras: dict[str, Any], scope: Scope, packet: Packet) -> dict[str, Any]:
    mirrored = {}
    for key, value in extras.items():
        field = packet.fields.get(scope, key)
        if mirror := field.mirror if field else unchanged:
            mirrored[key] = None if value is None else mirror(value, packet.width)
    return mirrored


class _MirroredFrame(Frame):
    def __init__(self, original: Frame) -> None:
        super().__init__(original.width, original.height)
        self._original = original
        self.pixel_aspect = original.pixel_aspect

    def _make_rgb(self) -> Pixels:
        return _flip(self._original.rgb)

    def _make_gray(self) -> Pixels:
        return _flip(self._original.gray)


def _flip(pixels: Pixels) -> Pixels:
    return cast(Pixels, cv2.flip(pixels, 1))
