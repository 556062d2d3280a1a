"""Which new tracks are people.

A person is born on evidence: they moved where they are, or a second look agrees with the first.
Whoever has never gone anywhere is looked at again now and then, so that a ghost does not stay.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kinesight.pose.overlap import is_part_of
from kinesight.tracking.appearance import describe_looks, look_distance
from kinesight.tracking.tracks import (
    Flags,
    Record,
    Table,
    body_points,
    boxes_of,
    surroundings,
    upward,
)

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector
    from kinesight.tracking.background import Background
    from kinesight_drivers.frames.frame import Frame

CONFIRMING_EVIDENCE = 0.6
"""One good pose, or a few poor ones."""
BELIEVED, _DISBELIEVED, _CERTAIN = 0.62, 0.42, 0.75
_FAIR_SCORE = 0.5
_NEW_THERE = 0.5
"""The share of a body that must differ from the background to count as movement."""
_HIDDEN = 0.5
"""A pose that lies this far inside a person's box may owe its movement to that person."""
_STRAYED = 1.5
"""In statures: how far from its person the follower may be."""
_SIMILAR_LOOK = 0.65
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 8.0
_PROBATION_S = 2.0
_LOOKS_PER_FRAME = 3


def is_proven(tracks: Table) -> Flags:
    """Whether each track is surely a person."""
    proven: Flags = tracks["has_travelled"] | (tracks["belief"] >= BELIEVED - 0.07)
    return proven


def is_fragment(track: Record, people: Table) -> bool:
    """Whether a pose is most likely a part of one of the `people`."""
    if any(lies_on(track, person) for person in people):
        return True
    if track["score"] >= _CERTAIN and not track["turned"]:
        return False
    people = people[~people["turned"]] if track["turned"] and track["score"] > 0.6 else people
    # The limbs of someone who is down are taken for people, and the follower misplaces some.
    points, weights = track["keypoints"][:, :2], track["keypoints"][:, 2] + 1e-6
    around = surroundings(people[people["followed"]])[:, None]
    inside = ((points > around[..., :2]) & (points < around[..., 2:])).all(axis=2)
    return bool((inside @ weights > 0.6 * weights.sum()).any())


def lies_on(part: Record, person: Record) -> bool:
    body = np.column_stack([person["joints"], person["keypoints"][:, 2]])
    return is_part_of(np.array(part["keypoints"]), body, 0.8 * float(person["stature"]))


class Examiner:
    """Weighs the evidence for new tracks, and for people who have never moved."""

    def __init__(self, detector: PoseDetector, background: Background) -> None:
        self._detector = detector
        self._background = background

    def believes(self, track: Record, frame: Frame) -> bool:
        """Whether a new track that has been seen often enough is a person."""
        if track["has_travelled"]:
            return True
        foreground = self._background.foreground(body_points(track))
        is_new_there = foreground >= _NEW_THERE and track["overlap"] < _HIDDEN
        if is_new_there and not track["looks"] and not track["followed"]:
            track["next_look_s"] = _PROBATION_S
            return True
        if track["next_look_s"] <= 0 and self.looks_left > 0:
            self._look(track, frame)
        leeway = 0.15 if is_new_there else 0.07 if track["score"] >= _FAIR_SCORE else 0
        if track["belief"] < BELIEVED - leeway:
            return False
        if not is_new_there:
            self._background.forget(boxes_of(track[None])[0])
        return True

    def owner(self, track: Record, tracks: Table, frame: Frame) -> int | None:
        """The row of a followed person whom this new track shows better than the follower does."""
        is_near = np.hypot(*(tracks["centre"] - track["centre"]).T) < _STRAYED * tracks["stature"]
        rows = np.flatnonzero(is_near & tracks["followed"] & tracks["in_view"] & (tracks["id"] > 0))
        if not len(rows) or track["score"] < _FAIR_SCORE or track["next_look_s"] > 0:
            return None
        looks = describe_looks(frame.rgb, tracks["joints"][rows], tracks["stature"][rows])
        for row, look in zip(rows.tolist(), looks, strict=True):
            person = tracks[row]
            distance = look_distance(person["look"], track["look"])
            if distance > min(_SIMILAR_LOOK, look_distance(person["look"], look) + 0.1):
                continue
            if not track["looks"] or track["belief"] < BELIEVED:
                self._look(track, frame)
            followed = np.array(person["keypoints"])
            if track["belief"] >= BELIEVED and track["belief"] > 0.1 + self._detector.verify(
                frame, followed, float(track["score"]), upward(person)
            ):
                return int(row)
        return None

    def disproved(self, tracks: Table, frame: Frame) -> Flags:
        """Look again at one person who has never moved. Returns who turned out to be a ghost."""
        ghosts = np.zeros(len(tracks), np.bool_)
        due = (tracks["id"] > 0) & (tracks["missed_s"] == 0) & (tracks["next_look_s"] <= 0)
        due &= ~tracks["has_travelled"] & (tracks["belief"] < _CERTAIN) & (tracks["overlap"] < 0.2)
        for row in np.flatnonzero(due)[:1]:
            track = tracks[row]
            if not (track["followed"] and self._background.foreground(body_points(track)) > 0.5):
                self._look(track, frame)
                ghosts[row] = track["looks"] > 2 and track["belief"] < _DISBELIEVED
        return ghosts

    def begin_frame(self, *, is_first: bool) -> None:
        """The first frame shows everyone. Later, a crowd of doubtful poses takes turns."""
        self.looks_left = 64 if is_first else _LOOKS_PER_FRAME

    def _look(self, track: Record, frame: Frame) -> None:
        self.looks_left -= 1
        pose = np.array(track["keypoints"])
        up = upward(track) if track["followed"] or track["turned"] else -1j
        belief = self._detector.verify(frame, pose, float(track["score"]), up)
        track["looks"] += 1
        track["belief"] += (belief - track["belief"]) / min(track["looks"], 4)
        pause_s = _FIRST_PAUSE_S * 2.0 ** min(int(track["looks"]) - 1, 10)
        track["next_look_s"] = min(pause_s, _LONGEST_PAUSE_S)
