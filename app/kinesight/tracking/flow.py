"""How the camera and each body moved between frames, by optical flow."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight.frontend import PointFlow, camera_motion
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.tracking.tracks import BODY_POINTS, Flags
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.frontend.software.pyramid import Pyramid
from kinesight_drivers.jit import kernel

NO_MOTION = np.eye(2, 3)
_HISTORY = 16
_MAX_HOPS = 4
_BACKGROUND_POINTS = 64

_RIGID = np.array([0, 3, 4, 5, 6, 11, 12, *range(KEYPOINTS, len(BODY_POINTS))])
"""The seeds that move with the body as a whole."""
_MIN_AGREEING = 3
_AGREEMENT = 0.03
"""In statures."""


class BodyFlow(NamedTuple):
    shifts: Floats
    """`[n, 2]`: of each body as a whole."""
    agreement: Floats
    """`[n]`: the share of points that moved so; 0 if the body was lost."""
    joint_shifts: Floats
    """`[n, 17, 2]`; the body's own shift where a joint was lost."""


class SceneFlow:
    """Keeps the recent frames, and follows the background and bodies through them."""

    def __init__(self, driver: str) -> None:
        self._wide = PointFlow(driver, max_level=3, max_iters=10, max_return_px=None)
        # Bodies are followed from a guess, for which the EV74 has no port.
        self._near = PointFlow("software", win_half=5, max_level=2, max_iters=10)
        self._frames: deque[tuple[int, Pyramid]] = deque(maxlen=_HISTORY)
        self._reduction = np.float32(1)
        self._background = np.empty((0, 2), np.float32)

    @property
    def drivers(self) -> dict[str, str]:
        return {"frontend": self._wide.driver.name, "people_flow": self._near.driver.name}

    def add(self, frame: Frame, t_us: int) -> bool:
        """Take the next frame, and tell whether there is one before it to compare with."""
        gray = frame.reduced_gray
        if self._frames and gray.shape != (self._frames[-1][1].height, self._frames[-1][1].width):
            self.clear()
        self._reduction = np.float32(frame.reduction)
        self._frames.append((t_us, self._wide.prepare(gray)))
        return len(self._frames) > 1

    def clear(self) -> None:
        self._frames.clear()
        self._background = self._background[:0]

    def forget_before(self, t_us: int) -> None:
        while len(self._frames) > 1 and self._frames[1][0] <= t_us:
            self._frames.popleft()

    def camera(self, boxes: Floats) -> NDArray[np.float64]:
        """The `[2, 3]` map from the last frame to this, of the background outside `boxes`."""
        previous, current = self._frames[-2][1], self._frames[-1][1]
        if len(self._background) < _BACKGROUND_POINTS // 3:
            self._background = self._wide.corners(previous, _BACKGROUND_POINTS, threshold=12)
        before = self._background[_outside(self._background * self._reduction, boxes)]
        after, found = self._wide.track(previous, current, before)
        motion = camera_motion(before[found], after[found], tolerance_px=1.0)
        if motion is None:
            self._background = before[:0]
            return NO_MOTION
        self._background = after[found][motion.inliers]
        return motion.matrix * [1, 1, self._reduction]

    def bodies(self, joints: Floats, statures: Floats, expected: Floats) -> BodyFlow:
        """Follow bodies from the last frame to this one. `expected` is a guess at their shifts."""
        return self._follow(self._frames[-2][1], self._frames[-1][1], joints, statures, expected)

    def since(self, t_us: int, joints: Floats, statures: Floats) -> Floats:
        """`[n, 17, 2]`: how far joints that were seen at `t_us` have moved by now."""
        self.forget_before(t_us)
        total, expected = np.zeros_like(joints), np.zeros((len(joints), 2), np.float32)
        last = len(self._frames) - 1
        if last > 0 and len(joints):
            hops = min(last, _MAX_HOPS)
            stops = [self._frames[round(last * hop / hops)][1] for hop in range(hops + 1)]
            for previous, current in pairwise(stops):
                expected, _, shifts = self._follow(
                    previous, current, joints + total, statures, expected
                )
                total += shifts
        return total

    def _follow(
        self,
        previous: Pyramid,
        current: Pyramid,
        joints: Floats,
        statures: Floats,
        expected: Floats,
    ) -> BodyFlow:
        seeds = (BODY_POINTS @ joints + 0.5) / self._reduction - 0.5
        guess = seeds + expected[:, None] / self._reduction
        moved, found = self._near.track(
            previous, current, seeds.reshape(-1, 2), guess.reshape(-1, 2)
        )
        shifts = np.asarray((moved.reshape(seeds.shape) - seeds) * self._reduction, np.float32)
        return BodyFlow(*_agree(shifts, found.reshape(seeds.shape[:2]), statures.copy(), expected))


@kernel
def _outside(points: Floats, boxes: Floats) -> Flags:
    outside = np.ones(len(points), np.bool_)
    for i in range(len(points)):
        for box in boxes:
            if box[0] <= points[i, 0] <= box[2] and box[1] <= points[i, 1] <= box[3]:
                outside[i] = False
    return outside


@kernel
def _agree(
    shifts: Floats, found: Flags, statures: Floats, expected: Floats
) -> tuple[Floats, Floats, Floats]:
    """A body moves as its largest cluster of points; the rest are on something before or behind."""
    bodies, agreement = expected.copy(), np.zeros(len(shifts), np.float32)
    joints = np.empty((len(shifts), KEYPOINTS, 2), np.float32)
    for n in range(len(shifts)):
        best = 0.0
        for i in _RIGID:
            if not found[n, i]:
                continue
            count, x, y, support = 0, 0.0, 0.0, 0.0
            for j in _RIGID:
                apart = np.hypot(
                    shifts[n, j, 0] - shifts[n, i, 0], shifts[n, j, 1] - shifts[n, i, 1]
                )
                if found[n, j] and apart < _AGREEMENT * statures[n]:
                    weight = 1 - apart / (_AGREEMENT * statures[n])
                    count, support = count + 1, support + weight
                    x, y = x + weight * shifts[n, j, 0], y + weight * shifts[n, j, 1]
            if count >= _MIN_AGREEING and support > best:
                best, agreement[n] = support, support / len(_RIGID)
                bodies[n, 0], bodies[n, 1] = x / support, y / support
        for k in range(KEYPOINTS):
            for axis in range(2):
                own = agreement[n] > 0 and found[n, k]
                joints[n, k, axis] = shifts[n, k, axis] if own else bodies[n, axis]
    return bodies, agreement, joints
