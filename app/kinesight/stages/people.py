"""Turns the detector's poses into people."""

from dataclasses import replace
from typing import TYPE_CHECKING

from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.poses import pose_arrays, pose_boxes
from kinesight.core.reset import Reset
from kinesight.core.results import Person
from kinesight.core.stats import Stats
from kinesight.settings import Settings
from kinesight.settings.pose import PoseSettings

if TYPE_CHECKING:
    from kinesight.tracking import PersonTracker


class PeopleStage(Stage):
    """Fills `packet.people`."""

    name = "people"

    def __init__(self, settings: Settings, stats: Stats) -> None:
        self._settings = settings
        self._stats = stats
        self._tracker: PersonTracker | None = None
        self._t_us: int | None = None
        self._untracked: list[Person] = []

    def reset(self, reason: Reset) -> None:
        self._untracked = []
        if reason.restarts:
            self._tracker = self._t_us = None
        elif self._tracker is not None:
            self._tracker.reset()

    def wants(self, packet: Packet) -> bool:
        return self._settings.poses and packet.frame is not None

    def __call__(self, packet: Packet) -> None:
        if self._settings.track and not packet.still:
            packet.people = self._tracked(packet)
        elif packet.detection is not None:
            from kinesight.tracking import body_boxes

            keypoints, scores = pose_arrays(packet.detection.poses)
            if (boxes := pose_boxes(packet.detection.poses)) is None:
                boxes = body_boxes(keypoints)
            found = zip(scores.tolist(), boxes, keypoints, strict=True)
            self._untracked = [Person(None, *values) for values in found]
            packet.people = [replace(person, extras={}) for person in self._untracked]
        elif not packet.still:
            packet.people = [replace(p, detected=False, extras={}) for p in self._untracked]

    def redo(self, packet: Packet, before: Settings) -> None:
        if packet.detection is not None and PoseSettings.differ(before, packet.settings):
            from kinesight.stages.preview import preview_people

            packet.people = preview_people(packet, before)

    def _tracked(self, packet: Packet) -> list[Person]:
        if self._tracker is None:
            from kinesight.tracking import PersonTracker

            self._tracker = PersonTracker(self._settings, frontend=self._settings.frontend)
        # A damaged file's clock may stumble, which is no reason to stop.
        t_us = self._t_us = packet.t_us if self._t_us is None else max(packet.t_us, self._t_us)
        if (detection := packet.detection) is not None:
            poses_t_us = t_us if detection.index == packet.index else min(detection.t_us, t_us)
            people = self._tracker.update(
                t_us, detection.poses, packet.frame, poses_t_us=poses_t_us
            )
        elif packet.active is False and self._settings.gate:
            people = self._tracker.hold(t_us)
        else:
            people = self._tracker.update(t_us, None, packet.frame)
        self._stats.drivers.update(self._tracker.drivers)
        # Those who are carried can outnumber the network's limit.
        limit = (packet.settings or self._settings).max_poses
        if len(people) > limit:
            best = {p.id for p in sorted(people, key=lambda p: (p.detected, p.score))[-limit:]}
            people = [person for person in people if person.id in best]
        return people
