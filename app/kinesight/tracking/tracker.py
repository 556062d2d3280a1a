"""The person tracker: poses and pictures in, people with lasting ids out."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight.core.poses import PosesLike, pose_arrays, pose_boxes
from kinesight.core.results import Person
from kinesight.core.scan import Feedback
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.settings.tracking import TrackingSettings
from kinesight.tracking import births, following, matching, motion, updates
from kinesight.tracking.absence import Room, check_missed
from kinesight.tracking.assignment import best_pairs
from kinesight.tracking.background import Background
from kinesight.tracking.bodies import fit_bodies
from kinesight.tracking.flow import NO_MOTION, SceneFlow
from kinesight.tracking.reporting import report
from kinesight.tracking.scene import LightMeter, is_dark, thumbnail
from kinesight.tracking.stillness import Stillness
from kinesight.tracking.tracks import (
    STILL_THERE_S,
    TRACK,
    Table,
    boxes_of,
    select,
    sightings,
    surroundings,
)
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector

MAX_TRACKS = 512
"""People in view and remembered together. Past it, those unseen for longest are forgotten."""
SPARSE_S = 2.5
"""Frames further apart than this are snapshots: each shows everyone, and nobody is carried."""

_UNCONFIRMED_S, _REFUTED_S = 0.3, 2.0
"""How long a track with no id outlives its last pose. A refuted one keeps its ghost from rising."""
_HELD_TIME = 0.1
"""While nothing moves nobody can leave, so a miss counts for this much less."""
_TIMELAPSE_S = 60.0
"""The longest gap between snapshots across which a picture can tell that someone has stayed."""
_OVERLAP_DOUBT = 0.75
"""How much of a pose's evidence is lost if it lies wholly inside another's box."""
_RECENT_S = 0.3
_SETTLED_S, _APART = 0.5, 0.2
"""Flow is trusted with someone who has been known for this long, and overlaps less than this."""
_SLOW = 0.15
"""In statures a second."""


class _Found(NamedTuple):
    keypoints: Floats
    scores: Floats
    boxes: Floats | None

    @classmethod
    def of(cls, poses: PosesLike) -> _Found:
        return cls(*pose_arrays(poses), pose_boxes(poses))

    def sightings(self, frame: Frame | None) -> Table:
        return sightings(self.keypoints, self.scores, frame, self.boxes)


class PersonTracker:
    """Follows people through one video. `frontend` names the driver of the optical flow.

    Given the `detector` too, it takes second looks: it refuses ghosts, and follows people who fall.
    """

    def __init__(
        self,
        settings: TrackingSettings | None = None,
        *,
        frontend: str = "auto",
        detector: PoseDetector | None = None,
        **options: Any,
    ) -> None:
        self.settings = TrackingSettings.of(settings, **options)
        self.is_raw = False
        """Whether every pose is a person at once. It may change between frames."""
        self._flow = SceneFlow(frontend)
        self._background = background = Background()
        self._stillness = Stillness()
        self._examiner = None
        if detector and detector.settings.verify:
            self._examiner = births.Examiner(detector, background)
        self._follower = None
        if detector and self.settings.follow:
            self._follower = following.Follower(
                detector, background, self._stillness, smooth=self.settings.smooth
            )
        self._last_id = 0
        self._was_raw = False
        self.reset()

    @property
    def drivers(self) -> dict[str, str]:
        """The drivers that now follow the background and the people."""
        return self._flow.drivers

    @property
    def in_view(self) -> Table:
        """The records of the people who are in the picture."""
        return select(self._tracks, (self._tracks["id"] > 0) & self._tracks["in_view"])

    @property
    def found_ids(self) -> set[int]:
        """The people whom a model found when it last looked for them."""
        people = self.in_view
        return set(people["id"][people["missed_s"] == 0].tolist())

    def is_snapshot(self, t_us: int) -> bool:
        """Whether a frame at this time comes too long after the last to follow anyone across."""
        return self._t_us is not None and (t_us - self._t_us) / 1e6 > SPARSE_S and not self._held

    def reset(self) -> None:
        """Forget everyone, as after a cut. Their ids are not given out again."""
        self._tracks: Table = np.zeros(0, TRACK)
        self._flow.clear()
        self._background.clear()
        self._stillness.clear()
        self._light_has_changed = LightMeter()
        self._t_us: int | None = None
        self._size: tuple[int, int] | None = None
        self._since_run_s = math.inf
        self._held = self._is_dark = False

    def update(
        self,
        t_us: int,
        poses: PosesLike | None = None,
        image: Pixels | Frame | None = None,
        *,
        poses_t_us: int | None = None,
        searched: Floats | None = None,
        turned: PosesLike | None = None,
    ) -> list[Person]:
        """The people in the frame at `t_us`, oldest id first.

        `poses` is None when the network did not run, and `poses_t_us` the time of their frame if
        that was an earlier one. `image` is uint8 RGB or grey; without it there is no optical flow
        and no appearance, and people are told apart by motion and pose alone. `searched` has the
        `[n, 4]` edges of the parts that the network saw, if it saw only some. `turned` are further
        poses, from a turned look at about the same frame.
        """
        frame = image if isinstance(image, Frame | None) else ArrayFrame(np.asarray(image))
        found, further = (None if each is None else _Found.of(each) for each in (poses, turned))
        if poses_t_us is not None and poses_t_us > t_us:
            raise ValueError(f"the poses of {poses_t_us} us are later than the frame, {t_us} us")
        is_snapshot = self.is_snapshot(t_us)
        dt_s = self._step_to(t_us)
        resting, self._held = self._held, False
        if is_snapshot:
            self._skip_gap(dt_s, has_picture=frame is not None)
        self._since_run_s += dt_s * (_HELD_TIME if resting else 1)
        self._advance(frame, t_us, min(dt_s, SPARSE_S))

        if found is None:
            if self._follower and frame is not None and not self._is_dark:
                self._follower.between_runs(self._tracks, frame)
        else:
            if poses_t_us is not None and poses_t_us < t_us:
                for each in filter(None, (found, further)):
                    self._bring_forward(each, poses_t_us)
            self._flow.forget_before(t_us if poses_t_us is None else poses_t_us)
            seen = self._sightings(found, further, frame)
            self._take(seen, searched, frame, shows_everyone=is_snapshot)
        if frame is not None and not self._is_dark:
            self._background.learn(surroundings(self.in_view), dt_s)
        return report(self._tracks, self._size, fresh=True, resting=resting)

    def hold(self, t_us: int) -> list[Person]:
        """In place of `update`, at next to no cost, for a frame in which nothing has moved."""
        dt_s = self._step_to(t_us)
        tracks = self._tracks
        self._since_run_s += _HELD_TIME * dt_s
        tracks["velocity"] = 0
        gone = ~tracks["in_view"]
        tracks["missed_s"][gone] += (1 - _HELD_TIME) * dt_s
        tracks["coasted_s"][gone] += dt_s
        self._held = True
        return report(tracks, self._size, fresh=False, resting=True)

    def lose(self, ids: Collection[int | None]) -> None:
        """Stop following and reporting these people, until a pose shows them again."""
        tracks = self._tracks
        for row, person_id in enumerate(tracks["id"].tolist()):
            if person_id in ids:
                track = tracks[row]
                track["in_view"] = track["followed"] = track["in_dark"] = False
                track["is_hidden"], track["missed_s"] = True, updates.COAST_S

    def describe(self, feedback: Feedback) -> None:
        """Say where people are, for planning where to look."""
        people = self.in_view
        feedback.boxes, feedback.statures = boxes_of(people), people["stature"]
        feedback.are_missed = people["missed_s"] > 2 * STILL_THERE_S
        feedback.velocities = people["velocity"]
        is_slow = np.hypot(*people["velocity"].T) < _SLOW * people["stature"]
        is_held = (
            (people["coasted_s"] == 0) & (people["overlap"] < _APART) & (people["missed_s"] == 0)
        )
        is_held &= people["age_s"] > _SETTLED_S
        feedback.is_sure = bool((is_slow & is_held | people["followed"]).all())

    def _step_to(self, t_us: int) -> float:
        if not float(t_us).is_integer():
            raise ValueError(f"t_us is a whole number of microseconds, not {t_us}")
        dt_s = 0.0 if self._t_us is None else (t_us - self._t_us) / 1e6
        if dt_s < 0:
            raise ValueError(
                f"time went back from {self._t_us} to {t_us} us: call reset() before a new video"
            )
        self._t_us = t_us
        self._tracks["next_look_s"] -= dt_s
        self._tracks["stayed_s"] += dt_s
        return dt_s

    def _skip_gap(self, dt_s: float, *, has_picture: bool) -> None:
        """Across a long gap, only someone who is where they were and looks the same is known."""
        self._flow.clear()
        if dt_s > self.settings.track_memory_s + _TIMELAPSE_S * has_picture:
            self._tracks = self._tracks[:0]
        self._tracks["velocity"] = self._tracks["velocity_variance"] = 0
        self._tracks["covariance"] = 0

    def _advance(self, frame: Frame | None, t_us: int, dt_s: float) -> None:
        """Bring the tracks and the background up to this frame."""
        self._tracks["unseen_s"] += dt_s
        if frame is None:
            self._flow.clear()
            self._carry(dt_s, has_flow=False)
            return
        self._size = (frame.width, frame.height)
        small = thumbnail(frame.reduced_gray)
        was_dark, self._is_dark = self._is_dark, is_dark(small)
        if self._is_dark != was_dark:
            self._flow.clear()
            self._forget_looks()
            self._tracks["in_dark"] |= self._tracks["in_view"] & (self._tracks["id"] > 0)
            self._tracks["velocity"] = 0
        camera = self._carry(dt_s, has_flow=self._flow.add(frame, t_us))
        self._background.see(small, frame.width, camera)
        if self._follower:
            self._stillness.see(small, frame.width, t_us)

    def _carry(self, dt_s: float, *, has_flow: bool) -> NDArray[np.float64]:
        """Move the tracks by optical flow, and return the camera's motion."""
        tracks = self._tracks
        if not (len(tracks) and dt_s > 0):
            return NO_MOTION
        rows = np.flatnonzero(tracks["in_view"] & ~tracks["in_dark"])
        boxes = boxes_of(tracks)[rows]
        tracks["overlap"][rows] = matching.overlaps(boxes, tracks["id"][rows] > 0)
        camera = self._flow.camera(boxes) if has_flow else NO_MOTION
        expected = motion.expected_shifts(tracks, camera, dt_s)
        shifts, agreement = np.zeros_like(expected), np.zeros(len(tracks), np.float32)
        joint_shifts = np.zeros((len(tracks), KEYPOINTS, 2), np.float32)
        if has_flow and len(rows):
            shifts[rows], agreement[rows], joint_shifts[rows] = self._flow.bodies(
                tracks["joints"][rows], tracks["stature"][rows], expected[rows]
            )
        zoom = math.hypot(camera[0, 0], camera[1, 0])
        motion.advance(tracks, dt_s, zoom, expected, shifts, agreement, joint_shifts)
        return camera

    def _bring_forward(self, found: _Found, from_us: int) -> None:
        keypoints, _, boxes = found
        bodies = fit_bodies(keypoints)
        shifts = self._flow.since(from_us, bodies.joints, bodies.statures)
        keypoints[..., :2] += shifts
        if boxes is not None:
            boxes[:, :2] += shifts.mean(axis=1)

    def _forget_looks(self) -> None:
        self._tracks["look"] = 0
        self._background.clear()

    def _sightings(self, found: _Found, turned: _Found | None, frame: Frame | None) -> Table:
        if frame and len(found.scores) and self._light_has_changed(frame, self._since_run_s):
            self._tracks["look"] = 0
        seen = found.sightings(frame)
        seen = select(seen, matching.distinct(seen))
        if turned is not None:
            seen = self._with_turned(seen, turned.sightings(frame))
        seen["overlap"] = matching.overlaps(boxes_of(seen), np.ones(len(seen), np.bool_))
        motion.start_motion(seen)
        return seen

    def _with_turned(self, seen: Table, further: Table) -> Table:
        """Add the turned poses that show somebody new, in place of doubtful upright ones."""
        further["followed"], further["turned"] = self._follower is not None, True
        people = self.in_view
        known = [*people[(people["missed_s"] < _RECENT_S) & ~people["followed"]]]
        known += [*seen[seen["score"] >= following.CLEAR_SCORE]]
        for body in further:
            if not births.is_fragment(body, np.array(known, TRACK)):
                others = np.array([not births.lies_on(each, body) for each in seen], np.bool_)
                seen = np.concatenate([seen[others], body[None]], dtype=TRACK)
                known.append(body)
        return seen

    def _take(
        self, seen: Table, searched: Floats | None, frame: Frame | None, *, shows_everyone: bool
    ) -> None:
        """Match a run's poses to the tracks, and deal with those of each that are left over."""
        is_first = math.isinf(self._since_run_s)
        since_run_s, self._since_run_s = 0.0 if is_first else self._since_run_s, 0.0
        # With nothing to wait for, the first frame shows everyone, as a still does.
        seen["evidence"] = seen["score"] * (1 - _OVERLAP_DOUBT * seen["overlap"])
        seen["evidence"][is_first | shows_everyone | self.is_raw | seen["turned"]] = math.inf

        tracks = self._tracks
        rows, columns = best_pairs(matching.log_odds(tracks, seen))
        is_same = ~matching.replaced(tracks, seen, rows, columns)
        updates.count_misses(tracks, searched, since_run_s)
        tracks["missed_s"][rows[~is_same]] = math.inf
        tracks["in_view"][rows[~is_same]] = False
        rows, columns = rows[is_same], columns[is_same]
        if shows_everyone:
            tracks["anchors"] = 0
        explained = np.zeros(len(seen), np.bool_)
        if self._follower and frame is not None and not self._is_dark:
            pairs = dict(zip(rows.tolist(), columns.tolist(), strict=True))
            explained = self._follower.after_run(tracks, seen, pairs, frame)
            rows, columns = np.array([*pairs], np.intp), np.array([*pairs.values()], np.intp)
        updates.absorb(tracks, seen, rows, columns, since_run_s, self.settings.smooth)
        explained[columns] = True
        self._check_missed(seen, frame)
        self._renew(select(seen, ~explained), frame, is_first=is_first or shows_everyone)

    def _check_missed(self, seen: Table, frame: Frame | None) -> None:
        missed = np.flatnonzero(self._tracks["in_view"] & (self._tracks["missed_s"] > 0))
        if frame is None:
            self._tracks["in_view"][missed] = False
        elif len(missed):
            room = Room(self._background, self._stillness, self._is_dark)
            check_missed(self._tracks, missed, seen, frame, room)

    def _renew(self, newcomers: Table, frame: Frame | None, *, is_first: bool) -> None:
        """Drop expired tracks, add new ones, and give ids to those that have earned one."""
        tracks = self._tracks
        memory_s = np.where(tracks["in_view"], updates.CARRY_S, self.settings.track_memory_s)
        unborn_s = np.where(tracks["looks"] > 0, _REFUTED_S, _UNCONFIRMED_S)
        tracks = select(tracks, tracks["missed_s"] <= np.where(tracks["id"], memory_s, unborn_s))
        if len(newcomers):
            tracks = np.concatenate([tracks, newcomers], dtype=TRACK)
        if len(tracks) > MAX_TRACKS:
            tracks = tracks[np.sort(np.argsort(tracks["missed_s"], kind="stable")[:MAX_TRACKS])]
        self._tracks = tracks

        if self._examiner and self._was_raw and not self.is_raw:
            tracks["belief"][tracks["looks"] == 0] = 0  # They were believed without a look.
        self._was_raw = self.is_raw
        is_ready = (tracks["evidence"] >= births.CONFIRMING_EVIDENCE) & (tracks["missed_s"] == 0)
        rows = np.flatnonzero(is_ready & (tracks["id"] == 0)).tolist()
        if self._examiner and frame is not None and not self.is_raw:
            born = self._examiner.examine(tracks, rows, frame, is_first=is_first)
        else:
            born, tracks["belief"][rows] = iter(rows), 1
        for row in born:
            self._last_id += 1
            tracks["id"][row] = self._last_id
