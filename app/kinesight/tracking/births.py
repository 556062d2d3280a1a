"""Which new tracks are people.

A person is born on evidence: they moved where they are, or a second look agrees with the first.
Whoever has never gone anywhere is looked at again now and then, so that a ghost does not stay.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from kinesight.pose.overlap import is_part_of, visible_box
from kinesight.tracking.appearance import describe_looks, look_distance
from kinesight.tracking.tracks import (
    STILL_THERE_S,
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
FEW = 3
"""From this many people on, whoever is lost is more likely hidden by another than down."""
_BELIEVED, _DISBELIEVED, _CERTAIN = 0.62, 0.42, 0.75
"""Beliefs that give an id, that take it away, and that need no further look."""
_FAIR_SCORE, _STRONG_SCORE = 0.5, 0.75
_FAIR_LEEWAY, _MOVED_LEEWAY = 0.07, 0.15
"""How much less belief will do for a fair score, and for a pose where the picture has changed."""
_MUCH_CLEARER = 0.15
"""A rise in score that makes the earlier looks obsolete."""
_LEAD = 0.1
"""The margin, in belief and in look, when a new track is compared with the follower's pose."""
_LOST_S = 3.0
"""How long after someone was lost a new track may take over their id."""
_OWN_FACE, _OUTLINE_MARGIN = 0.1, 0.08
"""In statures: how far apart two people's noses are, and how far an outline is from its joints."""
_WITHIN = 0.7
"""The share of a pose that must lie inside someone's outline to be a part of them."""
_BODY_SIZE = 0.8
"""In statures: how far a body's keypoints usually span."""
_APART = 0.2
"""The overlap under which a second look sees one person alone."""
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
_LOOKS_TO_REFUTE, _LOOKS_AVERAGED = 3, 4


def is_proven(tracks: Table) -> Flags:
    """Whether each track is surely a person."""
    proven: Flags = tracks["has_travelled"] | (tracks["belief"] >= _BELIEVED - _FAIR_LEEWAY)
    return proven


def may_be_furniture(tracks: Table) -> Flags:
    """Whether each was first seen upright, has long kept still, and has never been certain."""
    is_exempt = tracks["has_travelled"] | tracks["turned"] | (tracks["belief"] >= _CERTAIN)
    return np.asarray((tracks["age_s"] > _PROBATION_S) & ~is_exempt)


def is_fragment(track: Record, people: Table) -> bool:
    """Whether a pose is most likely a part of one of the `people`."""
    for person in people:
        # One turned look tells its own people apart.
        is_same_look = track["turned"] and person["turned"] and track["score"] > _FAIR_SCORE
        if lies_on(track, person) if is_same_look else _is_within(track, person, len(people) < FEW):
            return True
    return False


def _is_within(part: Record, person: Record, are_few: bool) -> bool:
    """Among few people, a pose inside someone's outline is theirs unless it has its own face."""
    if lies_on(part, person):
        return True
    pose, known, stature = part["keypoints"], person["keypoints"], float(person["stature"])
    has_faces = min(pose[:3, 2].min(), known[:3, 2].min()) > _FAIR_SCORE and not person["followed"]
    if has_faces and np.hypot(*(pose[0, :2] - known[0, :2])) > _OWN_FACE * stature:
        return False
    if person["followed"] and part["score"] >= _STRONG_SCORE and not part["turned"]:
        return False  # Someone has come to help.
    if not (are_few or person["followed"] or part["turned"]):
        return False
    box, (low, high) = surroundings(person[None])[0], visible_box(known)
    low = np.minimum(box[:2], low - _OUTLINE_MARGIN * stature)
    high = np.maximum(box[2:], high + _OUTLINE_MARGIN * stature)
    inside = ((pose[:, :2] > low) & (pose[:, :2] < high)).all(axis=1)
    if part["turned"] and inside[5:7].all():
        return True  # A turned look can give someone's shoulders a body made of furniture.
    return bool(pose[inside, 2].sum() > _WITHIN * pose[:, 2].sum())


def lies_on(part: Record, person: Record) -> bool:
    """Whether a pose runs along the bones of a person."""
    body = np.column_stack([person["joints"], person["keypoints"][:, 2]])
    return is_part_of(np.array(part["keypoints"]), body, _BODY_SIZE * float(person["stature"]))


class Examiner:
    """Weighs the evidence for new tracks, and for people who have never moved."""

    def __init__(self, detector: PoseDetector, background: Background) -> None:
        self._detector = detector
        self._background = background
        self._looks_left = 0

    def examine(
        self, tracks: Table, rows: list[int], frame: Frame, *, is_first: bool
    ) -> Iterator[int]:
        """Yield those of `rows` that are new people. Each must get its id before the next.

        A track that shows somebody known takes over their id, and a ghost loses its own.
        """
        # The first frame shows everyone. Later, a crowd of doubtful poses takes turns.
        self._looks_left = len(rows) if is_first else _LOOKS_PER_FRAME
        for row in rows:
            track, is_person = tracks[row], tracks["id"] > 0
            if (owner := self._owner(track, tracks, frame)) is not None:
                _hand_over(tracks[owner], track)
            elif is_fragment(track, tracks[is_person & tracks["in_view"]]):
                continue
            elif self._believes(track, frame):
                yield row
        self._recheck(tracks, frame)

    def _believes(self, track: Record, frame: Frame) -> bool:
        if track["has_travelled"]:
            return True
        is_new_there = self._is_new_there(track)
        if is_new_there and not track["looks"] and not track["turned"]:
            track["next_look_s"] = _PROBATION_S
            return True
        self._look_if_due(track, frame)
        leeway = _FAIR_LEEWAY if track["score"] >= _FAIR_SCORE else 0
        leeway = _MOVED_LEEWAY if is_new_there else leeway
        if track["belief"] < _BELIEVED - leeway:
            return False
        if not is_new_there:
            self._background.forget(boxes_of(track[None])[0])
        return True

    def _owner(self, track: Record, tracks: Table, frame: Frame) -> int | None:
        """The row of somebody lost or followed, whom this new track shows better than their own."""
        is_person = tracks["id"] > 0
        is_lost = (tracks["stayed_s"] > 0) & (tracks["missed_s"] < _LOST_S)
        is_near = np.hypot(*(tracks["centre"] - track["centre"]).T) < _STRAYED * tracks["stature"]
        is_crowded = np.count_nonzero(is_person & (tracks["in_view"] | is_lost)) >= FEW
        for row in np.flatnonzero(is_person & is_near & (is_lost | tracks["followed"])).tolist():
            person = tracks[row]
            distance = look_distance(person["look"], track["look"])
            if distance > _SIMILAR_LOOK:
                continue
            is_carried = is_lost[row] and person["in_view"] and not person["followed"]
            is_missed = person["missed_s"] > 2 * STILL_THERE_S
            if (
                (is_carried and _is_within(track, person, not is_crowded))
                or (is_missed and not is_crowded and self._believes(track, frame))
                or (person["followed"] and self._beats_follower(track, person, distance, frame))
            ):
                return int(row)
        return None

    def _beats_follower(self, track: Record, person: Record, distance: float, frame: Frame) -> bool:
        look = describe_looks(frame, person["joints"][None], person["stature"][None])[0]
        if track["score"] < _FAIR_SCORE or distance > look_distance(person["look"], look) + _LEAD:
            return False
        if not self._look_if_due(track, frame) or track["belief"] < _BELIEVED:
            return False
        followed = np.array(person["keypoints"])
        rival = self._detector.verify(frame, followed, float(track["score"]), upward(person))
        return bool(track["belief"] > rival + _LEAD)

    def _recheck(self, tracks: Table, frame: Frame) -> None:
        """Look again at those who have never moved, and take the id from a ghost."""
        unproven = (tracks["id"] > 0) & (tracks["missed_s"] == 0) & ~tracks["has_travelled"]
        for row in np.flatnonzero(unproven & (tracks["overlap"] < _APART)).tolist():
            track = tracks[row]
            is_fair = not track["looks"] and track["score"] >= _FAIR_SCORE
            if (is_fair or is_proven(track)) and self._is_new_there(track):
                track["has_travelled"] = True
                continue
            has_looked = track["belief"] < _CERTAIN and self._look_if_due(track, frame)
            if has_looked and track["looks"] >= _LOOKS_TO_REFUTE and track["belief"] < _DISBELIEVED:
                track["id"], track["followed"] = 0, False

    def _is_new_there(self, track: Record) -> bool:
        foreground = self._background.foreground(body_points(track))
        return bool(foreground >= _NEW_THERE and track["overlap"] < _HIDDEN)

    def _look_if_due(self, track: Record, frame: Frame) -> bool:
        """Looks come ever more rarely, and begin afresh when the poses get much clearer."""
        if track["looks"] and track["score"] > track["looked_score"] + _MUCH_CLEARER:
            track["looks"] = track["next_look_s"] = 0
        if track["next_look_s"] > 0 or self._looks_left <= 0:
            return False
        self._looks_left -= 1
        pose = np.array(track["keypoints"])
        up = upward(track) if track["followed"] or track["turned"] else -1j
        belief = self._detector.verify(frame, pose, float(track["score"]), up)
        track["looks"] += 1
        track["belief"] += (belief - track["belief"]) / min(track["looks"], _LOOKS_AVERAGED)
        track["looked_score"] = max(track["looked_score"], track["score"])
        pause_s = _FIRST_PAUSE_S * 2.0 ** min(int(track["looks"]) - 1, 10)
        track["next_look_s"] = min(pause_s, _LONGEST_PAUSE_S)
        return True


def _hand_over(person: Record, track: Record) -> None:
    for key in ("id", "age_s", "has_travelled"):
        track[key] = person[key]
    track["belief"] = max(track["belief"], person["belief"])
    if track["score"] < _STRONG_SCORE:  # A poor pose says less than all the earlier ones.
        track["edges"] = track["edges"] * track["stature"] / person["stature"]
        track["stature"] = person["stature"]
        track["look"], track["detections"] = person["look"], person["detections"]
    person["id"], person["missed_s"], person["in_view"] = 0, np.inf, False
