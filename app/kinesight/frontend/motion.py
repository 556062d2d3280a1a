"""How the whole picture moved, from points that mostly lie on the background."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.frontend.points import as_points
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

MIN_INLIERS = 6
MIN_INLIER_SHARE = 0.2
_MAX_TRIALS = 256
_MAX_FAILURE_CHANCE = 1e-4


@dataclass(frozen=True, slots=True)
class CameraMotion:
    """A similarity transform from the earlier frame's pixels to the later frame's."""

    matrix: NDArray[np.float64]
    """`[2, 3]`, as `cv2.warpAffine` takes it."""
    inliers: NDArray[np.bool_]
    """Which of the given points moved with it."""

    @property
    def shift_px(self) -> NDArray[np.float64]:
        """Where pixel (0, 0) went."""
        return self.matrix[:, 2]

    @property
    def scale(self) -> float:
        return math.hypot(self.matrix[0, 0], self.matrix[1, 0])

    @property
    def rotation_deg(self) -> float:
        """Positive when the picture turns clockwise on screen."""
        return math.degrees(math.atan2(self.matrix[1, 0], self.matrix[0, 0]))

    def apply(self, points: ArrayLike) -> Floats:
        """Move `points [..., 2]` as the background moved."""
        return np.asarray(np.asarray(points) @ self.matrix[:, :2].T + self.shift_px, np.float32)


def camera_motion(
    before: ArrayLike, after: ArrayLike, *, tolerance_px: float = 1.5
) -> CameraMotion | None:
    """The motion that most pairs `[n, 2]` share, or None if too few share any. Repeatable."""
    if not 0 < tolerance_px < math.inf:
        raise ValueError(f"tolerance_px must be positive, not {tolerance_px}")
    before = as_points(before)
    after = as_points(after, len(before))
    if len(before) < MIN_INLIERS:
        return None
    # As complex numbers, a similarity is `after = turn * before + shift`.
    turn, shift, inliers = _fit(
        before.view(np.complex64)[:, 0], after.view(np.complex64)[:, 0], float(tolerance_px) ** 2
    )
    if np.count_nonzero(inliers) < max(MIN_INLIERS, MIN_INLIER_SHARE * len(before)):
        return None
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return CameraMotion(matrix, inliers)


Plane = NDArray[np.complex64]


@kernel
def _fit(before: Plane, after: Plane, limit: float) -> tuple[complex, complex, NDArray[np.bool_]]:
    """MSAC over pairs of points, then least squares over those that agree."""
    count = len(before)
    inliers = np.zeros(count, np.bool_)
    turn, shift, lowest_cost, state = complex(np.nan), 0j, np.inf, 1
    outlier_chance = 1.0  # that one trial draws an outlier
    for trial in range(_MAX_TRIALS):
        if outlier_chance**trial < _MAX_FAILURE_CHANCE:
            break
        # Lehmer's generator, so that the result is repeatable.
        first = state * 48271 % 2147483647
        state = first * 48271 % 2147483647
        i, j = first % count, state % count
        span = complex(before[j] - before[i])
        if _norm(span) > limit:
            tried = complex(after[j] - after[i]) * span.conjugate() * (1 / _norm(span))
            cost = _mark_inliers(before, after, tried, after[i] - tried * before[i], limit, inliers)
            if cost < lowest_cost:
                turn, shift, lowest_cost = tried, after[i] - tried * before[i], cost
                outlier_chance = 1 - (1 - cost / (count * limit)) ** 2
    for _ in range(3):
        _mark_inliers(before, after, turn, shift, limit, inliers)
        turn, shift = _least_squares(before, after, inliers)
    _mark_inliers(before, after, turn, shift, limit, inliers)
    return turn, shift, inliers


@kernel(forceinline=True)
def _norm(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@kernel
def _mark_inliers(
    before: Plane,
    after: Plane,
    turn: complex,
    shift: complex,
    limit: float,
    inliers: NDArray[np.bool_],
) -> float:
    """Mark the inliers, and return the sum of squared misses, each capped at the limit."""
    cost = 0.0
    for i in range(len(before)):
        miss = _norm(turn * before[i] + shift - after[i])
        inliers[i] = miss <= limit
        cost += miss if miss <= limit else limit
    return cost


@kernel
def _least_squares(
    before: Plane, after: Plane, inliers: NDArray[np.bool_]
) -> tuple[complex, complex]:
    count, power, source, target, cross = 0.0, 0.0, 0j, 0j, 0j
    for i in range(len(before)):
        if inliers[i]:
            a, b = np.complex128(before[i]), np.complex128(after[i])
            count, source, target = count + 1, source + a, target + b
            power, cross = power + _norm(a), cross + b * a.conjugate()
    spread = count * power - _norm(source)
    turn = (count * cross - target * source.conjugate()) * (1 / spread)
    return turn, (target - turn * source) * (1 / count)
