"""The person tracker: poses and pictures in, people with lasting ids out."""

import math
from typing import Any

import numpy as np

from kinesight.core.poses import PosesLike, pose_arrays, pose_boxes
from kinesight.core.results import Person
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.settings.tracking import TrackingSettings
from kinesight.tracking import matching, motion, updates
from kinesight.tracking.appearance import describe_looks
from kinesight.tracking.assignment import best_pairs
from kinesight.tracking.bodies import fit_bodies
from kinesight.tracking.flow import NO_MOTION, SceneFlow
from kinesight.tracking.reporting import report
from kinesight.tracking.tracks import TRACK, Flags, Table, boxes_of, sightings
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels

MAX_TRACKS = 512
"""People in view and remembered together. Past it, those unseen for longest are forgotten."""

_CONFIRMING_EVIDENCE = 0.6
"""One good pose, or a few poor ones."""
_UNCONFIRMED_S = 0.3
_HELD_TIME = 0.1
"""While nothing moves nobody can leave, so a miss counts for this much less."""


class PersonTracker:
    """Follows people through one video. `frontend` names the driver of the optical flow."""

    def __init__(
        self, settings: TrackingSettings | None = None, *, frontend: str = "auto", **options: Any
    ) -> None:
        self.settings = TrackingSettings.of(settings, **options)
        self._flow = SceneFlow(frontend)
        self._last_id = 0
        self.reset()

    @property
    def drivers(self) -> dict[str, str]:
        """The drivers that now follow the background and the people."""
        return self._flow.drivers

    def reset(self) -> None:
        """Forget everyone, as after a cut. Their ids are not given out again."""
        self._tracks: Table = np.zeros(0, TRACK)
        self._flow.clear()
        self._t_us: int | None = None
        self._size: tuple[int, int] | None = None
        self._since_run_s = math.inf
        self._held = False

    def update(
        self,
        t_us: int,
        poses: PosesLike | None = None,
        image: Pixels | Frame | None = None,
        *,
        poses_t_us: int | None = None,
    ) -> list[Person]:
        """The people in the frame at `t_us`, oldest id first.

        `poses` is None when the network did not run, and `poses_t_us` the time of their frame if
        that was an earlier one. `image` is uint8 RGB or grey; without it there is no optical flow
        and no appearance, and people are told apart by motion and pose alone.
        """
        frame = image if isinstance(image, Frame | None) else ArrayFrame(np.asarray(image))
        found = None if poses is None else pose_arrays(poses)
        boxes = pose_boxes(poses)
        if poses_t_us is not None and poses_t_us > t_us:
            raise ValueError(f"the poses of {poses_t_us} us are later than the frame, {t_us} us")
        dt_s = self._step_to(t_us)
        resting, self._held = self._held, False
        self._since_run_s += dt_s * (_HELD_TIME if resting else 1)
        self._tracks["unseen_s"] += dt_s
        if frame is None:
            self._flow.clear()
        else:
            self._size = (frame.width, frame.height)
        has_flow = frame is not None and self._flow.add(frame, t_us)
        if len(self._tracks) and dt_s > 0:
            self._carry(dt_s, has_flow)
        if found is None:
            return report(self._tracks, self._size, fresh=False, resting=resting)
        keypoints, scores = found
        if poses_t_us is not None and poses_t_us < t_us:
            bodies = fit_bodies(keypoints)
            shifts = self._flow.since(poses_t_us, bodies.joints, bodies.statures)
            keypoints[..., :2] += shifts
            if boxes is not None:
                boxes[:, :2] += shifts.mean(axis=1)
        self._flow.forget_before(t_us if poses_t_us is None else poses_t_us)
        self._take(keypoints, scores, boxes, frame)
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

    def _step_to(self, t_us: int) -> float:
        if not float(t_us).is_integer():
            raise ValueError(f"t_us is a whole number of microseconds, not {t_us}")
        dt_s = 0.0 if self._t_us is None else (t_us - self._t_us) / 1e6
        if dt_s < 0:
            raise ValueError(
                f"time went back from {self._t_us} to {t_us} us: call reset() before a new video"
            )
        if dt_s > max(self.settings.track_memory_s, updates.CARRY_S):
            self.reset()
        self._t_us = t_us
        return dt_s

    def _carry(self, dt_s: float, has_flow: bool) -> None:
        tracks = self._tracks
        rows = np.flatnonzero(tracks["in_view"])
        boxes = boxes_of(tracks)[rows]
        tracks["overlap"][rows] = matching.overlaps(boxes)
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

    def _take(
        self, keypoints: Floats, scores: Floats, boxes: Floats | None, frame: Frame | None
    ) -> None:
        first_run = math.isinf(self._since_run_s)
        since_run_s, self._since_run_s = 0.0 if first_run else self._since_run_s, 0.0
        tracks = self._tracks
        has_work = len(scores) or tracks["in_view"].any()
        rgb = frame.rgb if frame is not None and has_work else None
        seen = sightings(keypoints, scores, rgb, boxes)
        seen = _select(seen, matching.distinct(seen))
        seen["overlap"] = matching.overlaps(boxes_of(seen))
        # With nothing to wait for, the first frame shows everyone, as a still does.
        seen["evidence"] = math.inf if first_run else seen["score"] * (1 - 0.75 * seen["overlap"])
        motion.start_motion(seen)

        rows, columns = best_pairs(matching.log_odds(tracks, seen))
        tracks["missed_s"] += max(since_run_s, 1e-6)  # Above zero even if no time has passed.
        updates.absorb(tracks, seen, rows, columns, since_run_s, self.settings.smooth)
        missed = np.flatnonzero(tracks["in_view"] & (tracks["missed_s"] > 0))
        if rgb is None:
            tracks["in_view"][missed] = False
        else:
            looks = describe_looks(rgb, tracks["joints"][missed], tracks["stature"][missed])
            updates.check_missed(tracks, missed, looks, seen)
        self._renew(np.delete(seen, columns) if len(columns) < len(seen) else seen[:0])

    def _renew(self, newcomers: Table) -> None:
        """Drop expired tracks, add new ones, and give ids to those that have earned one."""
        tracks = self._tracks
        memory_s = np.where(tracks["in_view"], updates.CARRY_S, self.settings.track_memory_s)
        limit_s = np.where(tracks["id"] > 0, memory_s, _UNCONFIRMED_S)
        tracks = _select(tracks, tracks["missed_s"] <= limit_s)
        if len(newcomers):
            tracks = np.concatenate([tracks, newcomers], dtype=TRACK)
        if len(tracks) > MAX_TRACKS:
            tracks = tracks[np.sort(np.argsort(tracks["missed_s"], kind="stable")[:MAX_TRACKS])]
        proven = tracks["evidence"] >= _CONFIRMING_EVIDENCE
        for row in np.flatnonzero(proven & (tracks["id"] == 0)):
            self._last_id += 1
            tracks["id"][row] = self._last_id
        self._tracks = tracks


def _select(table: Table, wanted: Flags) -> Table:
    return table if wanted.all() else table[wanted]
