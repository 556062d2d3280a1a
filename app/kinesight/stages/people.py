"""The pipeline's stages that decide when the network runs, and turn its poses into people."""

from dataclasses import replace

from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.results import Person
from kinesight.core.stats import Stats
from kinesight.settings import Settings
from kinesight.tracking.bodies import body_boxes
from kinesight.tracking.gate import Schedule
from kinesight.tracking.tracker import PersonTracker, pose_arrays


def schedule_stages(settings: Settings) -> list[Stage]:
    """Before the network: the activity gate and `detect_every`."""
    return [Schedule(gate=settings.gate, detect_every=settings.detect_every)]


def people_stages(settings: Settings, stats: Stats) -> list[Stage]:
    """After the network: fills `packet.people`."""
    return [_People(settings, stats)]


class _People:
    def __init__(self, settings: Settings, stats: Stats) -> None:
        self._settings = settings
        self._stats = stats
        self._tracker: PersonTracker | None = None
        self._t_us: int | None = None
        self._lap = 0
        self._lap_began_at = -1
        self._untracked: list[Person] = []

    def __call__(self, packet: Packet) -> None:
        if packet.frame is None:
            return
        if self._settings.track and not packet.still:
            packet.people = self._tracked(packet)
        elif packet.detection is not None:
            keypoints, scores = pose_arrays(packet.detection.poses)
            found = zip(scores.tolist(), body_boxes(keypoints), keypoints, strict=True)
            self._untracked = [Person(None, *values) for values in found]
            packet.people = [replace(person, extras={}) for person in self._untracked]
        elif not packet.still:
            packet.people = [replace(p, detected=False, extras={}) for p in self._untracked]

    def _tracked(self, packet: Packet) -> list[Person]:
        if self._tracker is None:
            self._tracker = PersonTracker(self._settings, frontend=self._settings.frontend)
            self._stats.drivers["frontend"] = self._tracker.driver
        # A damaged file's clock may stumble, which is no reason to stop.
        t_us = self._t_us = packet.t_us if self._t_us is None else max(packet.t_us, self._t_us)
        if packet.lap != self._lap:
            self._lap, self._lap_began_at = packet.lap, packet.index
            self._tracker.reset()
        detection = packet.detection
        if detection is not None and detection.index >= self._lap_began_at:
            poses_t_us = t_us if detection.index == packet.index else min(detection.t_us, t_us)
            people = self._tracker.update(
                t_us, detection.poses, packet.frame, poses_t_us=poses_t_us
            )
        elif packet.active is False and self._settings.gate:
            people = self._tracker.hold(t_us)
        else:
            people = self._tracker.update(t_us, None, packet.frame)
        # Those who are carried can outnumber the network's limit.
        limit = (packet.settings or self._settings).max_poses
        if len(people) > limit:
            best = {p.id for p in sorted(people, key=lambda p: (p.detected, p.score))[-limit:]}
            people = [person for person in people if person.id in best]
        return people
