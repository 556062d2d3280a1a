"""`--angles`: the angles of each person's knees, hips, elbows and shoulders."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kinesight.core.detector import Detector
from kinesight.core.fields import Field
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.results import Person
from kinesight.pose.angles import ANGLE_NAMES, joint_angles
from kinesight.settings import Settings
from kinesight_drivers.arrays import Floats

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector
    from kinesight_drivers.frames.frame import Frame

_PRESENT, _SEEN = 0.5, 0.05
"""The follower's least belief in a person, and in a joint."""
_SURE_KEYPOINT = 0.3
_STEADYING_S = 0.06
_ON_PERSON = 0.15
"""In statures: how far the follower's keypoints may be from the person's, on average."""


def _mirrored(angles: dict[str, float | None], width: int) -> dict[str, float | None]:
    other = {"left": "right", "right": "left"}
    return {name: angles[other[name.split("_")[0]] + name[name.index("_") :]] for name in angles}


class AngleStage(Stage):
    """Runs the follower on every person, since only it sees in three dimensions."""

    name = "angles"

    def __init__(self, settings: Settings, detector: Callable[[], Detector]) -> None:
        self._settings = settings
        self._open_detector = detector
        self._detector: PoseDetector | None = None
        self._last: dict[int | None, Floats] = {}
        self._last_us = 0
        field = Field("angles", "person", unit="°", safe=True, mirror=_mirrored)
        self.fields = (replace(field, column=settings.angles),)

    def reset(self, reason: Reset) -> None:
        self._last = {}

    def wants(self, packet: Packet) -> bool:
        return self._settings.angles and packet.frame is not None

    def __call__(self, packet: Packet) -> None:
        assert packet.frame is not None
        share = -math.expm1(-max(packet.t_us - self._last_us, 0) / 1e6 / _STEADYING_S)
        before, self._last, self._last_us = self._last, {}, packet.t_us
        for person in packet.people:
            old = None if person.id is None else before.get(person.id)
            if old is not None and packet.active is False:
                angles = old
            else:
                angles = self._measure(person, packet.frame)
                if old is not None:
                    angles = np.where(np.isnan(old), angles, old + share * (angles - old))
            self._last[person.id] = angles
            degrees = [None if math.isnan(each) else round(each, 1) for each in angles.tolist()]
            person.extras["angles"] = dict(zip(ANGLE_NAMES, degrees, strict=True))

    def _measure(self, person: Person, frame: Frame) -> Floats:
        from kinesight.tracking.squares import anchors_of
        from kinesight.tracking.tracks import sightings, upward

        body = sightings(person.keypoints[None], np.ones(1, np.float32), None)[0]
        weights = person.keypoints[:, 2] + 1e-6
        joints = np.where(
            weights[:, None] > _SURE_KEYPOINT, person.keypoints[:, :2], body["joints"]
        )
        anchors = anchors_of(joints, upward(body), float(body["stature"]))
        seen = self._follower().follow(frame, anchors)
        apart_px = np.linalg.norm(seen.pose[:, :2] - person.keypoints[:, :2], axis=1)
        is_them = np.average(apart_px, weights=weights) < _ON_PERSON * body["stature"]
        points = seen.pose[:, :2]
        is_inside = ((points >= 0) & (points < (frame.width, frame.height))).all(axis=1)
        is_seen = (seen.beliefs > _SEEN) & is_inside & is_them & (seen.certainty > _PRESENT)
        return joint_angles(seen.joints_m, is_seen)

    def _follower(self) -> PoseDetector:
        """The run's own detector if it has a follower, as a caller's function has not."""
        if self._detector is None:
            from kinesight.pose import PoseDetector

            given = self._open_detector() if self._settings.poses else None
            self._detector = (
                given if isinstance(given, PoseDetector) else PoseDetector(inference="cpu")
            )
        return self._detector
