"""Keeping hold of people whom the pose model loses or doubts, with a top-down model.

The follower never starts a track, since it would follow a bottle as gladly as a person. What it
returns is refused if it has left the body, is on a neighbour, or shows only the empty room.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from kinesight.pose.overlap import extent_px
from kinesight.tracking import updates
from kinesight.tracking.appearance import describe_looks, look_distance
from kinesight.tracking.births import FEW, is_proven, lies_on
from kinesight.tracking.tracks import (
    Flags,
    Record,
    Table,
    body_points,
    sightings,
    upward,
)
from kinesight_drivers.arrays import Floats

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector
    from kinesight.pose.models.blazepose import Landmarks
    from kinesight.tracking.background import Background
    from kinesight_drivers.frames.frame import Frame

CLEAR_SCORE = 0.72
"""The follower hands back to a pose that scores this."""
_WEAK_SCORE = 0.62
"""It takes over below this."""
_UPRIGHT = math.cos(math.radians(35))
_MAX_FOLLOWED = 3
"""In one frame. More than these take turns."""
_PERIOD_S = 0.06
"""The least time between two runs for one person."""
_DROPPING, _WALKING, _STIRRING = 0.4, 0.25, 0.1
"""In statures a second."""
_PRESENT = 0.5
_SMALLEST_SHARE = 0.18
"""Of the picture's shorter side. The follower cannot make out anyone smaller."""
_CROWDED = 0.25
_EMPTY, _OCCUPIED = 0.25, 0.5
"""Shares of a body that differ from the background."""
_STRANGER_LOOK, _EMPTY_LOOK = 0.8, 0.45
"""How unlike its person a pose may look: anywhere, and where only the background is."""
_MAX_LEAP = 0.6
_MAX_GROWTH = 2.0
_SURE = 0.99
"""The follower's presence on a pose that is right, and not merely on something."""
_LEAST_REACH, _USUAL_REACH = 0.4, 0.55
"""Of its square, in statures. Left alone, the square closes in on a part of the body."""
_RESTART_DEG = (90, 270, 45, 315, 0, 135, 225, 180)
"""From upright."""
_MAX_RESTARTS = 32
_BOX_MARGIN = 0.06
_FOLLOWED_SCORE = 0.6


def anchors_of(joints: Floats, up: complex, stature: float) -> Floats:
    """The follower's square for a body whose `[17, 2]` joints are known."""
    hips = joints[11:13].mean(axis=0)
    reach = 1.1 * float(np.linalg.norm(joints - hips, axis=1).max()) + 0.05 * stature
    return _anchors(complex(*hips), complex(*hips) + up * reach)


class Follower:
    def __init__(self, detector: PoseDetector, background: Background, *, smooth: bool) -> None:
        self._detector = detector
        self._background = background
        self._smooth = smooth

    def between_runs(self, tracks: Table, frame: Frame) -> None:
        """Follow those who move too fast or too oddly for optical flow."""
        speeds = tracks["velocity"] / tracks["stature"][:, None]
        is_lost = tracks["coasted_s"] > 0
        wanted = tracks["followed"] & (is_lost | (np.hypot(*speeds.T) > _STIRRING))
        if _count_in_view(tracks) < FEW:
            wanted |= (speeds[:, 1] > _DROPPING) & (tracks["missed_s"] == 0)
        for row in _chosen(tracks, wanted & (tracks["unseen_s"] >= _PERIOD_S), frame):
            self._follow(tracks, row, frame)

    def after_run(self, tracks: Table, seen: Table, pairs: dict[int, int], frame: Frame) -> Flags:
        """Follow those whom the run lost or doubted, and take their poses out of `pairs`.

        `pairs` gives each track's row in `seen`. Returns the poses that lie on followed bodies.
        """
        scores = np.zeros(len(tracks), np.float32)
        scores[[*pairs]] = np.where(seen["turned"], 1, seen["score"])[[*pairs.values()]]
        wanted = scores < np.where(tracks["followed"], CLEAR_SCORE, _WEAK_SCORE)
        wanted &= tracks["missed_s"] > 0
        is_crowded = (_count_in_view(tracks) >= FEW) | (tracks["overlap"] >= _CROWDED)
        for row in np.flatnonzero(wanted & is_crowded & tracks["in_view"]).tolist():
            wanted[row] = _is_going_down(tracks[row])
            tracks["followed"][row] &= wanted[row]
        explained = np.zeros(len(seen), np.bool_)
        for row in _chosen(tracks, wanted, frame):
            track, column = tracks[row], pairs.pop(row, None)
            if self._follow(tracks, row, frame):
                others = {each for other, each in pairs.items() if tracks["id"][other]}
                for each in set(range(len(seen))) - others:
                    explained[each] |= seen["score"][each] < CLEAR_SCORE and lies_on(
                        seen[each], track
                    )
            elif (
                column is not None
                and not self._background.foreground(body_points(seen[column])) < _EMPTY
            ):
                pairs[row] = column
        for row in [row for row, column in pairs.items() if explained[column]]:
            del pairs[row]
        return explained

    def _follow(self, tracks: Table, row: int, frame: Frame) -> bool:
        """Whether the track has been updated."""
        track = tracks[row]
        neighbours = tracks[(tracks["id"] > 0) & tracks["in_view"] & (tracks["id"] != track["id"])]
        for anchors in self._squares(track, frame):
            if (seen := self._look(track, anchors, neighbours, frame)) is not None:
                seen = self._improved(track, seen, neighbours, frame)
                updates.absorb_followed(track, seen, seen["presence"] >= _SURE, self._smooth)
                return True
        track["failed_follows"] += 1
        track["followed"] |= not len(neighbours) or _is_going_down(track)  # It goes on trying.
        return False

    def _squares(self, track: Record, frame: Frame) -> Iterator[Floats]:
        """Where to look, from the likeliest on. A run of failures gets fewer tries a frame."""
        stature = float(track["stature"])
        if track["anchors"][0, 2]:
            anchors = track["anchors"] + np.append(track["centre"], np.float32(0))
        else:  # A square from another model's pose is rough, and one run puts it right.
            anchors = anchors_of(track["joints"], upward(track), stature)
            first = self._detector.follow(frame, anchors)
            anchors = first.anchors if first.certainty >= _PRESENT else anchors
        hips, top = (complex(x, y) for x, y, _ in anchors.tolist())
        up = cmath.rect(max(abs(top - hips), _LEAST_REACH * stature), cmath.phase(top - hips))
        yield _anchors(hips, hips + up)
        if (failures := int(track["failed_follows"])) < 2:
            for turn in (math.pi / 3, -math.pi / 3):
                yield _anchors(hips, hips + up * cmath.rect(1, turn))
        if track["followed"]:  # Whoever is lost in a fall is further down.
            yield _restart(hips + 0.1j * (1 + failures % 3) * stature, stature, failures)

    def _improved(self, track: Record, seen: Record, neighbours: Table, frame: Frame) -> Record:
        """The follower can settle on a wrong pose. Try one other start, and keep the better."""
        if np.hypot(*track["velocity"]) > _DROPPING * track["stature"]:
            track["restarts"] %= len(_RESTART_DEG)
        is_whole = extent_px(seen["keypoints"]) > 0.8 * track["stature"]
        is_settled = seen["presence"] >= _SURE and (
            is_whole or track["restarts"] >= len(_RESTART_DEG)
        )
        if is_settled or not track["followed"] or track["restarts"] >= _MAX_RESTARTS:
            return seen
        middle = complex(*seen["joints"].mean(axis=0))
        start = _restart(middle, float(track["stature"]), int(track["restarts"]))
        track["restarts"] += 1
        first = self._detector.follow(frame, start)
        other = self._look(track, first.anchors, neighbours, frame)
        if other is None or _merit(other, track) < _merit(seen, track) - 0.5:
            return seen
        return max(
            seen, other, key=lambda each: _merit(each, track) + 5 * self._agreed(each, frame)
        )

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
        return seen if self._is_same_person(track, seen, neighbours) else None

    def _is_same_person(self, track: Record, seen: Record, neighbours: Table) -> bool:
        stature = track["stature"]
        if np.hypot(*(seen["centre"] - track["centre"])) > _MAX_LEAP * stature:
            return False
        if seen["stature"] > _MAX_GROWTH * stature or any(lies_on(seen, n) for n in neighbours):
            return False
        foreground = self._background.foreground(body_points(seen))
        is_clear = seen["presence"] >= _SURE and -upward(seen).imag > _UPRIGHT
        if foreground >= _OCCUPIED and not len(neighbours) and not is_clear:
            return True  # A body that tumbles shows parts that have not been seen before.
        limit = _EMPTY_LOOK if foreground < _EMPTY else _STRANGER_LOOK
        return look_distance(track["look"], seen["look"]) < limit


def _restart(centre: complex, stature: float, attempt: int) -> Floats:
    turn = math.radians(_RESTART_DEG[attempt % len(_RESTART_DEG)])
    # Someone who falls towards the camera grows, so every other round takes a larger square.
    reach = _USUAL_REACH * stature * (1.5 if attempt // len(_RESTART_DEG) % 2 else 1)
    return _anchors(centre, centre - 1j * cmath.rect(reach, turn))


def _merit(seen: Record, track: Record) -> float:
    """A right pose has a presence of several nines, and is as large as its person."""
    nines = -math.log10(max(1 - float(seen["presence"]), 1e-4))
    return nines + 3 * min(1.5, extent_px(seen["keypoints"]) / (0.85 * float(track["stature"])))


def _is_going_down(track: Record) -> bool:
    if track["velocity"][1] > _DROPPING * track["stature"]:
        return True
    if not (track["followed"] or track["score"] > _WEAK_SCORE):
        return False  # The slant of a poor pose means nothing.
    left, top, right, bottom = track["edges"]
    is_low = track["followed"] and bottom - top < 1.2 * (right - left)
    return bool(is_low or -upward(track).imag < _UPRIGHT)


def _count_in_view(tracks: Table) -> int:
    return int(np.count_nonzero((tracks["id"] > 0) & tracks["in_view"]))


def _chosen(tracks: Table, wanted: Flags, frame: Frame) -> list[int]:
    """The rows to follow in this frame, of those that are `wanted`."""
    wanted = wanted & (tracks["id"] > 0) & tracks["in_view"] & ~tracks["in_dark"]
    # Someone who is lost in a crowd or at the side of the picture is hidden, and has not fallen.
    x, statures = tracks["centre"][:, 0], tracks["stature"]
    can_start = is_proven(tracks) & (tracks["overlap"] < _CROWDED)
    to_side = np.minimum(x, frame.width - x) / statures
    outwards = np.sign(x - frame.width / 2) * tracks["velocity"][:, 0] / statures
    is_tall = tracks["edges"][:, 3] - tracks["edges"][:, 1] > 0.75
    is_leaving = (to_side < 0) | ((to_side < 0.3) & (outwards > _WALKING) & is_tall)
    tracks["followed"] &= ~is_leaving
    can_start &= (to_side > 0.15) & ~is_leaving
    can_start &= statures >= _SMALLEST_SHARE * min(frame.width, frame.height)
    rows = np.flatnonzero(wanted & (tracks["followed"] | can_start))
    chosen: list[int] = rows[np.argsort(-tracks["unseen_s"][rows], kind="stable")].tolist()
    return chosen[:_MAX_FOLLOWED]


def _anchors(hips: complex, top: complex) -> Floats:
    return np.array([[hips.real, hips.imag, 1], [top.real, top.imag, 1]], np.float32)


def _sighting(landmarks: Landmarks, frame: Frame) -> Table:
    """A fitted straight figure would misplace a curled body, so every joint is taken as it is."""
    pose = landmarks.pose
    joints = np.ascontiguousarray(pose[None, :, :2])
    seen = sightings(
        pose[None], np.array([_FOLLOWED_SCORE * landmarks.certainty], np.float32), None
    )
    centre = joints[0, 11:13].mean(axis=0)
    stature = max(4.0, 1.8 * float(np.hypot(*np.subtract(*landmarks.anchors[:, :2]))))
    low, high = joints[0].min(axis=0), joints[0].max(axis=0)
    margin = np.array([-_BOX_MARGIN, -_BOX_MARGIN, _BOX_MARGIN, _BOX_MARGIN])
    seen["edges"] = np.concatenate([low - centre, high - centre]) / stature + margin
    seen["joints"], seen["centre"], seen["stature"], seen["uncertainty"] = (
        joints,
        centre,
        stature,
        1,
    )
    seen["look"] = describe_looks(frame.rgb, joints, seen["stature"])
    seen["anchors"] = np.column_stack([landmarks.anchors[:, :2] - centre, np.ones(2)])
    seen["followed"], seen["presence"] = True, landmarks.certainty
    return seen
