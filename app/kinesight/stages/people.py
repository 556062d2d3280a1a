"""Turns the detector's poses into people."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from kinesight.core.detector import Detector
from kinesight.core.packet import Detection, Packet
from kinesight.core.parts import Stage
from kinesight.core.poses import Poses, pose_arrays, pose_boxes
from kinesight.core.reset import Reset
from kinesight.core.results import Person
from kinesight.core.stats import Stats
from kinesight.settings import Settings
from kinesight.settings.pose import PoseSettings
from kinesight.stages.ignoring import without_ignored, without_ignored_people

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector
    from kinesight.tracking import PersonTracker
    from kinesight.tracking.search import Search

_RAW_THRESHOLD = 0.2
"""Whoever sets a lower `score_threshold` wants to see the candidates, ghosts and all."""
_SHOWN_LEAD = 0.15
"""By how much someone must outscore a person who is shown, to take their place at `max_poses`."""


class PeopleStage(Stage):
    """Fills `packet.people`. `detector` gives the run's detector, for second looks.

    If it `keeps_pace` with a camera, the turned looks do not hold a frame up.
    """

    name = "people"

    def __init__(
        self,
        settings: Settings,
        stats: Stats,
        detector: Callable[[], Detector] | None = None,
        *,
        keeps_pace: bool = False,
    ) -> None:
        self._keeps_pace = keeps_pace
        self._settings = settings
        self._stats = stats
        self._open_detector = detector
        self._detector: PoseDetector | None = None
        self._tracker: PersonTracker | None = None
        self._search: Search | None = None
        self._t_us: int | None = None
        self._untracked: list[Person] = []
        self._last_settings = settings
        self._shown: set[int | None] = set()

    def reset(self, reason: Reset) -> None:
        self._untracked = []
        if reason.restarts:
            self._tracker = self._t_us = self._search = None
        elif self._tracker is not None:
            self._tracker.reset()
        if self._search is not None:
            self._search.begin_again()

    def wants(self, packet: Packet) -> bool:
        return self._settings.poses and packet.frame is not None

    def __call__(self, packet: Packet) -> None:
        settings, detection = packet.settings or self._settings, _heeded_detection(packet)
        if self._settings.track and not packet.still:
            packet.people = self._tracked(packet, detection, settings)
            self._drop_newly_unwanted(packet, settings)
        elif detection is not None:
            self._untracked = _as_people(detection.poses)
            packet.people = [replace(person, extras={}) for person in self._untracked]
        elif not packet.still:
            packet.people = [replace(p, detected=False, extras={}) for p in self._untracked]
        packet.people = self._strongest(without_ignored_people(packet), settings.max_poses)

    def redo(self, packet: Packet, before: Settings) -> None:
        if packet.detection is not None and PoseSettings.differ(before, packet.settings):
            from kinesight.stages.preview import preview_people

            heeded = replace(packet, detection=_heeded_detection(packet))
            packet.people = preview_people(heeded, before)
        packet.people = without_ignored_people(packet)

    def _tracked(
        self, packet: Packet, detection: Detection | None, settings: Settings
    ) -> list[Person]:
        tracker = self._tracker = self._tracker or self._make_tracker()
        tracker.is_raw = settings.score_threshold < _RAW_THRESHOLD
        # A damaged file's clock may stumble, which is no reason to stop.
        t_us = self._t_us = packet.t_us if self._t_us is None else max(packet.t_us, self._t_us)
        if detection is not None:
            people = tracker.update(
                t_us,
                detection.poses,
                packet.frame,
                poses_t_us=t_us if detection.index == packet.index else min(detection.t_us, t_us),
                searched=detection.scan.searched,
                turned=self._turned_look(packet, settings, t_us),
            )
        elif packet.active is False and settings.gate:
            people = tracker.hold(t_us)
        else:
            people = tracker.update(t_us, None, packet.frame)
        self._stats.drivers.update(tracker.drivers)
        self._give_feedback(packet)
        return people

    def _drop_newly_unwanted(self, packet: Packet, settings: Settings) -> None:
        """The follower would keep whatever a higher threshold or a new area is meant to remove."""
        assert self._tracker is not None
        before, self._last_settings = self._last_settings, settings
        wanted = packet.people
        if settings.ignore != before.ignore:
            wanted = without_ignored_people(packet)
        if settings.score_threshold > before.score_threshold:
            wanted = [person for person in wanted if person.score >= settings.score_threshold]
        if len(wanted) < len(packet.people):
            self._tracker.lose({p.id for p in packet.people} - {p.id for p in wanted})
            packet.people = wanted

    def _strongest(self, people: list[Person], limit: int) -> list[Person]:
        """At most `limit` people, in their order. Those whom the network missed give way first."""
        if len(people) > limit:
            found = self._tracker.found_ids if self._tracker else set()
            ranks = [(p.id in found, p.score + _SHOWN_LEAD * (p.id in self._shown)) for p in people]
            best = sorted(range(len(people)), key=ranks.__getitem__)[-limit:]
            people = [people[index] for index in sorted(best)]
        self._shown = {person.id for person in people}
        return people

    def _make_tracker(self) -> PersonTracker:
        from kinesight.pose import PoseDetector
        from kinesight.tracking import PersonTracker
        from kinesight.tracking.search import Search

        settings, detector = self._settings, self._open_detector and self._open_detector()
        self._detector = detector if isinstance(detector, PoseDetector) else None
        if self._detector and settings.follow:
            self._search = Search(self._detector, aside=self._keeps_pace)
        return PersonTracker(settings, frontend=settings.frontend, detector=self._detector)

    def _turned_look(self, packet: Packet, settings: Settings, t_us: int) -> Poses | None:
        if self._search is None:
            return None
        assert self._tracker is not None and packet.frame is not None
        poses: Poses | None
        if self._tracker.is_snapshot(t_us):
            poses = self._search.look_every_way(packet.frame, settings)
        else:
            poses = self._search.look(packet.frame, t_us, self._tracker.in_view, settings)
        return poses and without_ignored(poses, packet)

    def _give_feedback(self, packet: Packet) -> None:
        assert self._tracker is not None and packet.frame is not None
        if (feedback := packet.feedback) is not None:
            self._tracker.describe(feedback)
            if self._detector is not None:
                feedback.input_scale = self._detector.input_scale(packet.frame)
            if self._search is not None:
                feedback.quarter_turns = self._search.quarter_turns


def _heeded_detection(packet: Packet) -> Detection | None:
    """The packet's detection, without the poses in ignored areas."""
    if (detection := packet.detection) is None:
        return None
    return replace(detection, poses=without_ignored(detection.poses, packet))


def _as_people(poses: Poses) -> list[Person]:
    from kinesight.tracking import body_boxes

    keypoints, scores = pose_arrays(poses)
    if (boxes := pose_boxes(poses)) is None:
        boxes = body_boxes(keypoints)
    return [Person(None, *values) for values in zip(scores.tolist(), boxes, keypoints, strict=True)]
