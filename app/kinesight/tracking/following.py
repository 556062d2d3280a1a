"""Keeping hold of people whom the pose model loses or doubts, with a top-down model.

The follower never starts a track, since it would follow a bottle as gladly as a person. What it
returns is refused if it has left the body, is on a neighbour, or shows only the empty room.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kinesight.pose.overlap import extent_px
from kinesight.tracking import updates
from kinesight.tracking.appearance import describe_looks, look_distance
from kinesight.tracking.births import FEW, lies_on
from kinesight.tracking.candidates import (
    CROWDED,
    DROPPING,
    UPRIGHT,
    WEAK_SCORE,
    choose,
    count_in_view,
    is_going_down,
)
from kinesight.tracking.squares import RESTART_DEG, anchors_of, restart_square, squares_to_try
from kinesight.tracking.tracks import (
    Flags,
    Record,
    Table,
    body_points,
    boxes_of,
    sightings,
    surroundings,
    upward,
)
from kinesight_drivers.arrays import Floats

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector
    from kinesight.pose.models.blazepose import Landmarks
    from kinesight.tracking.background import Background
    from kinesight.tracking.stillness import Stillness
    from kinesight_drivers.frames.frame import Frame

CLEAR_SCORE = 0.72
"""The follower hands back to a pose that scores this."""
_PERIOD_S = 0.06
"""The least time between two runs for one person."""
_STILL_S = 0.7
_STIRRING = 0.1
"""In statures a second."""
_PRESENT = 0.5
"""The presence from which the follower has seen somebody."""
_TOUCHING = 0.1
"""From this overlap on, a fresh start may well give a pose that is made of two people."""
_TRESPASS = 0.25
"""The share of a pose's joints that may have left its person's box for a neighbour's."""
_STANDING = 0.6
"""In statures: the least height of a standing person's keypoints."""
_BARE, _EMPTY, _FAINT, _OCCUPIED = 0.1, 0.25, 0.4, 0.5
"""Shares of a body that differ from the background."""
_DISTANT = 0.35
"""Of the picture's shorter side. The follower easily takes a smaller person's chair for them."""
_STRANGER_LOOK, _EMPTY_LOOK = 0.8, 0.45
"""How unlike its person a pose may look: anywhere, and where only the background is."""
_MAX_LEAP, _MAX_GROWTH = 0.6, 2.0
"""In statures: how far from its person a pose may be, and how large."""
_SURE = 0.99
"""The follower's presence on a pose that is right, and not merely on something."""
_MAX_RESTARTS = 32
_WHOLE = 0.8
"""In statures: the span of a pose that covers all of its body."""
_AGREEMENT_WEIGHT, _FOREGROUND_WEIGHT, _SIZE_WEIGHT, _NEAR_MERIT = 5, 4, 3, 0.5
"""In the unit of `_merit`, which is one more nine in the presence."""
_STATURE_PER_REACH = 1.8
_BOX_MARGIN = 0.06
_FOLLOWED_SCORE = 0.6


class Follower:
    def __init__(
        self, detector: PoseDetector, background: Background, is_still: Stillness, *, smooth: bool
    ) -> None:
        self._detector = detector
        self._background = background
        self._is_still = is_still
        self._smooth = smooth

    def between_runs(self, tracks: Table, frame: Frame) -> None:
        """Follow those who move too fast or too oddly for optical flow."""
        speeds = tracks["velocity"] / tracks["stature"][:, None]
        is_lost = tracks["coasted_s"] > 0
        wanted = tracks["followed"] & (is_lost | (np.hypot(*speeds.T) > _STIRRING))
        if count_in_view(tracks) < FEW:
            wanted |= (speeds[:, 1] > DROPPING) & (tracks["missed_s"] == 0)
        for row in choose(tracks, wanted & (tracks["unseen_s"] >= _PERIOD_S), frame):
            self._follow(tracks, row, frame)

    def after_run(self, tracks: Table, seen: Table, pairs: dict[int, int], frame: Frame) -> Flags:
        """Follow those whom the run lost or doubted, and take their poses out of `pairs`.

        `pairs` gives each track's row in `seen`. Returns the poses that lie on followed bodies.
        """
        scores = np.zeros(len(tracks), np.float32)
        scores[[*pairs]] = np.where(seen["turned"], 1, seen["score"])[[*pairs.values()]]
        for row, paired in pairs.items():
            if tracks["followed"][row] and _overrules(seen[paired], tracks[row]):
                scores[row] = 1
        wanted = scores < np.where(tracks["followed"], CLEAR_SCORE, WEAK_SCORE)
        wanted &= tracks["missed_s"] > 0
        is_crowded = (count_in_view(tracks) >= FEW) | (tracks["overlap"] >= CROWDED)
        for row in np.flatnonzero(wanted & is_crowded & tracks["in_view"]).tolist():
            wanted[row] = is_going_down(tracks[row])
            tracks["followed"][row] &= wanted[row]
        explained = np.zeros(len(seen), np.bool_)
        for row in choose(tracks, wanted, frame):
            track, column = tracks[row], pairs.pop(row, None)
            if self._follow(tracks, row, frame):
                explained |= _lying_on(
                    track, seen, [c for r, c in pairs.items() if tracks["id"][r]]
                )
            elif column is not None and not self._is_empty_room(seen[column]):
                pairs[row] = column  # The doubtful pose is better than none.
        for row in [row for row, column in pairs.items() if explained[column]]:
            del pairs[row]
        return explained

    def _is_empty_room(self, seen: Record) -> bool:
        return self._background.foreground(body_points(seen)) < _EMPTY

    def _follow(self, tracks: Table, row: int, frame: Frame) -> bool:
        """Whether the track has been updated."""
        track = tracks[row]
        neighbours = tracks[(tracks["id"] > 0) & tracks["in_view"] & (tracks["id"] != track["id"])]
        for anchors in squares_to_try(self._last_square(track, frame), track):
            if (seen := self._look(track, anchors, neighbours, frame)) is not None:
                if self._lies_still(tracks, row):
                    seen = self._steadied(track, seen)
                seen = self._improved(track, seen, neighbours, frame)
                updates.absorb_followed(track, seen, seen["presence"] >= _SURE, self._smooth)
                return True
        track["failed_follows"] += 1
        # It goes on trying, unless they are more likely behind somebody.
        track["followed"] |= not _is_beside(track, neighbours) or is_going_down(track)
        return False

    def _lies_still(self, tracks: Table, row: int) -> bool:
        (box,) = surroundings(tracks[row : row + 1])
        return bool(tracks["anchors"][row, 0, 2]) and self._is_still(box, _STILL_S)

    def _steadied(self, track: Record, seen: Record) -> Record:
        """The pose that a motionless body had, unless the new one is clearly better.

        Each pose sets the next square, so poor ones would wander off the body in small steps.
        """
        old, new = (self._merit(each, track) for each in (track, seen))
        return seen if new > old + _NEAR_MERIT else track.copy()

    def _last_square(self, track: Record, frame: Frame) -> Floats:
        if track["anchors"][0, 2]:
            return np.asarray(track["anchors"] + np.append(track["centre"], np.float32(0)))
        # A square from another model's pose is rough, and one run puts it right.
        anchors = anchors_of(track["joints"], upward(track), float(track["stature"]))
        first = self._detector.follow(frame, anchors)
        return first.anchors if first.certainty >= _PRESENT else anchors

    def _improved(self, track: Record, seen: Record, neighbours: Table, frame: Frame) -> Record:
        """The follower can settle on a wrong pose. Try one other start, and keep the better."""
        if np.hypot(*track["velocity"]) > DROPPING * track["stature"]:
            track["restarts"] %= len(RESTART_DEG)
        is_whole = extent_px(seen["keypoints"]) > _WHOLE * track["stature"]
        has_tried_all = track["restarts"] >= len(RESTART_DEG)
        is_settled = seen["presence"] >= _SURE and (is_whole or has_tried_all)
        if is_settled or not track["followed"] or track["restarts"] >= _MAX_RESTARTS:
            return seen
        if _stands(seen, track) or (track["overlap"] > _TOUCHING and len(neighbours)):
            return seen
        middle = complex(*seen["joints"].mean(axis=0))
        start = restart_square(middle, float(track["stature"]), int(track["restarts"]))
        track["restarts"] += 1
        first = self._detector.follow(frame, start)
        other = self._look(track, first.anchors, neighbours, frame)
        if other is None or self._merit(other, track) < self._merit(seen, track) - _NEAR_MERIT:
            return seen
        first_merit, other_merit = (
            self._merit(each, track) + _AGREEMENT_WEIGHT * self._agreed(each, frame)
            for each in (seen, other)
        )
        return other if other_merit > first_merit else seen

    def _merit(self, seen: Record, track: Record) -> float:
        """A right pose has a presence of several nines, is full-sized, and is not on bare floor."""
        nines = -math.log10(max(1 - float(seen["presence"]), 1e-4))
        size = min(1.5, extent_px(seen["keypoints"]) / (0.85 * float(track["stature"])))
        foreground = float(np.nan_to_num(self._background.foreground(body_points(seen))))
        return nines + _SIZE_WEIGHT * size + _FOREGROUND_WEIGHT * foreground

    def _agreed(self, seen: Record, frame: Frame) -> float:
        """The pose model's own score for what the follower saw, once that is turned upright."""
        return self._detector.verify(frame, np.array(seen["keypoints"]), 1.0, upward(seen)) ** 3

    def _look(
        self, track: Record, anchors: Floats, neighbours: Table, frame: Frame
    ) -> Record | None:
        landmarks = self._detector.follow(frame, anchors)
        if landmarks.certainty < _PRESENT:
            return None
        seen = _sighting(landmarks, frame)[0]
        is_distant = track["stature"] < _DISTANT * min(frame.width, frame.height)
        least = _FAINT if is_distant and seen["presence"] < _SURE else _BARE
        if self._background.foreground(body_points(seen)) < least:
            return None  # Whoever walks out of sight would leave a pose on the furniture.
        return seen if self._is_same_person(track, seen, neighbours) else None

    def _is_same_person(self, track: Record, seen: Record, neighbours: Table) -> bool:
        stature = track["stature"]
        if track["in_dark"] and seen["presence"] < _SURE:
            return False  # Neither their look nor the empty room is known after darkness.
        if np.hypot(*(seen["centre"] - track["centre"])) > _MAX_LEAP * stature:
            return False
        if seen["stature"] > _MAX_GROWTH * stature or any(lies_on(seen, n) for n in neighbours):
            return False
        if _trespass(seen, track, neighbours) > _TRESPASS:
            return False
        foreground = self._background.foreground(body_points(seen))
        # A body that is still where it was has not moved to where the room looks empty.
        looks_empty = foreground < _OCCUPIED and not len(neighbours)
        if looks_empty and self._background.foreground(body_points(track)) >= _OCCUPIED:
            return False
        is_clear = seen["presence"] >= _SURE and -upward(seen).imag > UPRIGHT
        if foreground >= _OCCUPIED and not len(neighbours) and not is_clear:
            return True  # A body that tumbles shows parts that have not been seen before.
        limit = _EMPTY_LOOK if foreground < _EMPTY else _STRANGER_LOOK
        return look_distance(track["look"], seen["look"]) < limit


def _is_beside(track: Record, neighbours: Table) -> bool:
    apart_px = np.hypot(*(neighbours["centre"] - track["centre"]).T)
    return bool((apart_px < (neighbours["stature"] + track["stature"]) / 2).any())


def _trespass(seen: Record, track: Record, neighbours: Table) -> float:
    """The share of a pose's joints that lie in a neighbour's box and outside their person's."""
    joints, boxes = (
        seen["joints"][:, None],
        np.vstack([boxes_of(track[None]), boxes_of(neighbours)]),
    )
    inside = ((joints >= boxes[:, :2]) & (joints <= boxes[:, 2:])).all(axis=2)
    return float(np.mean(~inside[:, 0] & inside[:, 1:].any(axis=1)))


def _lying_on(track: Record, seen: Table, taken: list[int]) -> Flags:
    """The doubtful poses on a followed body, but for those that are `taken` by other people."""
    is_on = np.array([each["score"] < CLEAR_SCORE and lies_on(each, track) for each in seen], bool)
    is_on[taken] = False
    return is_on


def _stands(seen: Record, track: Record) -> bool:
    """Whether a pose is upright, and too tall to be a mistaken one on a body that is down."""
    height_px = float(np.ptp(seen["keypoints"][:, 1]))
    return bool(-upward(seen).imag > UPRIGHT and height_px > _STANDING * track["stature"])


def _overrules(seen: Record, track: Record) -> bool:
    """Whether the pose model sees someone stand whom the follower has with the head down."""
    is_turned = -upward(track).imag < 0
    return bool(is_turned and seen["score"] >= WEAK_SCORE and _stands(seen, track))


def _sighting(landmarks: Landmarks, frame: Frame) -> Table:
    """A fitted straight figure would misplace a curled body, so every joint is taken as it is."""
    pose = landmarks.pose
    joints = np.ascontiguousarray(pose[None, :, :2])
    seen = sightings(
        pose[None], np.array([_FOLLOWED_SCORE * landmarks.certainty], np.float32), None
    )
    centre = joints[0, 11:13].mean(axis=0)
    stature = max(
        4.0, _STATURE_PER_REACH * float(np.hypot(*np.subtract(*landmarks.anchors[:, :2])))
    )
    low, high = joints[0].min(axis=0), joints[0].max(axis=0)
    margin = np.array([-_BOX_MARGIN, -_BOX_MARGIN, _BOX_MARGIN, _BOX_MARGIN])
    seen["edges"] = np.concatenate([low - centre, high - centre]) / stature + margin
    seen["joints"], seen["centre"] = joints, centre
    seen["stature"], seen["uncertainty"] = stature, 1
    seen["look"] = describe_looks(frame, joints, seen["stature"])
    seen["anchors"] = np.column_stack([landmarks.anchors[:, :2] - centre, np.ones(2)])
    seen["followed"], seen["presence"] = True, landmarks.certainty
    return seen
