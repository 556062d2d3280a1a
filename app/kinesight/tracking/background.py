"""The room without its people, to tell where something is that was not there before."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.pose.exposure import exposure_gain
from kinesight.tracking.flow import NO_MOTION
from kinesight.tracking.scene import window
from kinesight.tracking.smoothing import blend
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Pixels
from kinesight_drivers.jit import kernel

_LEARNING_S = 3.0
_CHANGE_LEVELS, _CHANGE_SHARE = 10.0, 0.1
"""A pixel differs if it is off by this many grey levels, plus this share of its brightness.

The levels are fewer in a dim picture, where everything has less contrast.
"""
_LEAST_KNOWN = 0.4
_LEAST_SHIFT_PX = 0.3


class Background:
    """A slow average of a small grey picture, unknown (NaN) where people have always stood."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._mean: Floats = np.empty((0, 0), np.float32)
        self._now: Pixels = np.empty((0, 0), np.uint8)
        self._zoom = self._gain = 1.0
        self._pending = NO_MOTION
        """The camera's motion since the average was last moved."""

    def see(self, small: Pixels, frame_width: int, camera: NDArray[np.float64]) -> None:
        """Take the next frame's thumbnail. `camera` maps the last frame to this one."""
        self._now, self._zoom = small, small.shape[1] / frame_width
        self._gain = exposure_gain(small)
        if self._mean.shape != small.shape:
            self._mean = np.full(small.shape, np.nan, np.float32)
        self._follow_camera(camera * [1, 1, self._zoom])
        _follow_exposure(self._mean, small)

    def _follow_camera(self, moved: NDArray[np.float64]) -> None:
        """Each warp blurs, and shadows fake small motions, so a warp must improve the fit."""
        self._pending = moved @ np.vstack([self._pending, (0, 0, 1)])
        size = self._now.shape[::-1]
        if (np.abs(self._pending - NO_MOTION) @ [*size, 1]).max() > _LEAST_SHIFT_PX:
            warped = cast(
                Floats, cv2.warpAffine(self._mean, self._pending, size, borderValue=np.nan)
            )
            if _gain_in_fit(self._mean, warped, self._now) > 0:
                self._mean = warped
            self._pending = NO_MOTION

    def learn(self, people: Floats, dt_s: float) -> None:
        """Blend in all that lies outside the `[n, 4]` boxes of people."""
        _learn(self._mean, self._now, people * np.float32(self._zoom), blend(dt_s, _LEARNING_S))

    def forget(self, box: Floats) -> None:
        """For someone who turns out to have been there all along."""
        self._mean[window(box, self._zoom)] = np.nan

    def foreground(self, points: Floats) -> float:
        """The share of `[k, 2]` points that differ from the background; NaN if that is unknown."""
        places = (points + 0.5) * np.float32(self._zoom)
        return _foreground(self._mean, self._now, places, _CHANGE_LEVELS / self._gain)


@kernel
def _gain_in_fit(old: Floats, new: Floats, now: Pixels) -> float:
    """By how much one average is nearer to the picture than another, where both are known."""
    gain = 0.0
    for y in range(now.shape[0]):
        for x in range(now.shape[1]):
            if not np.isnan(old[y, x] + new[y, x]):
                gain += min(abs(now[y, x] - old[y, x]), 2 * _CHANGE_LEVELS)
                gain -= min(abs(now[y, x] - new[y, x]), 2 * _CHANGE_LEVELS)
    return gain


@kernel
def _follow_exposure(mean: Floats, now: Pixels) -> None:
    ratios, count = np.empty(mean.size // 25 + len(mean) + mean.shape[1] + 1, np.float32), 0
    for y in range(0, mean.shape[0], 5):
        for x in range(0, mean.shape[1], 5):
            if mean[y, x] > _CHANGE_LEVELS:
                ratios[count] = now[y, x] / mean[y, x]
                count += 1
    if count:
        # The median, by bisection: far quicker to compile than NumPy's.
        low, high = 0.25, 4.0
        for _ in range(12):
            middle = np.sqrt(low * high)
            above = 0
            for ratio in ratios[:count]:
                above += ratio > middle
            low, high = (middle, high) if 2 * above > count else (low, middle)
        gain = np.float32(np.sqrt(low * high))
        for y in range(mean.shape[0]):
            for x in range(mean.shape[1]):
                mean[y, x] *= gain


@kernel
def _learn(mean: Floats, now: Pixels, boxes: Floats, share: float) -> None:
    free = np.empty(mean.shape[1], np.bool_)
    for y in range(mean.shape[0]):
        free[:] = True
        for box in boxes:
            if box[1] - 2 <= y <= box[3] + 1:
                free[max(0, int(box[0]) - 1) : max(0, int(box[2]) + 2)] = False
        for x in range(mean.shape[1]):
            if free[x]:
                old = now[y, x] if np.isnan(mean[y, x]) else mean[y, x]
                mean[y, x] = old + share * (np.float32(now[y, x]) - old)


@kernel
def _foreground(mean: Floats, now: Pixels, points: Floats, least: float) -> float:
    inside = known = changed = 0
    for point in points:
        if 0 <= point[0] < mean.shape[1] and 0 <= point[1] < mean.shape[0]:
            y, x = int(point[1]), int(point[0])
            inside += 1
            if not np.isnan(mean[y, x]):
                known += 1
                changed += abs(now[y, x] - mean[y, x]) > least + _CHANGE_SHARE * mean[y, x]
    return changed / known if known > _LEAST_KNOWN * inside else np.nan
