"""`--flip`: everything that a packet holds, seen in a mirror."""

from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.results import Disparity, Person
from kinesight_drivers.frames.frame import Frame, Pixels

# After the nose, COCO's keypoints come in pairs of left and right.
_OTHER_SIDE = [0, *(keypoint for left in range(1, 17, 2) for keypoint in (left + 1, left))]


def mirror(packet: Packet) -> None:
    # A recording with no frames brings its results. Those that cannot be mirrored here must go.
    packet.people = [_mirrored_person(person, packet.width) for person in packet.people]
    for key in ("features", "camera_motion"):
        packet.extras.pop(key, None)
    if packet.frame is not None:
        packet.frame = _MirroredFrame(packet.frame)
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


def _mirrored_person(person: Person, width: int) -> Person:
    box, keypoints = person.box.copy(), person.keypoints[_OTHER_SIDE]
    box[0] = width - 1 - box[0] - box[2]
    keypoints[:, 0] = width - 1 - keypoints[:, 0]
    extras = {key: value for key, value in person.extras.items() if key != "keypoints_m"}
    return replace(person, box=box, keypoints=keypoints, extras=extras)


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
