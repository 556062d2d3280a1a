"""Where the picture has stopped changing."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.tracking.scene import window
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Pixels

_CHANGE_LEVELS = 12
_STRAY_SHARE = 0.02
"""Of a box's pixels: so many may flicker."""


class Stillness:
    """When each pixel of a small grey picture last changed its level."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._levels: Pixels = np.empty((0, 0), np.uint8)
        self._changed_us: NDArray[np.int64] = np.empty((0, 0), np.int64)
        self._zoom, self._t_us = 1.0, 0

    def see(self, small: Pixels, frame_width: int, t_us: int) -> None:
        self._zoom, self._t_us = small.shape[1] / frame_width, t_us
        if self._levels.shape != small.shape:
            self._levels, self._changed_us = small.copy(), np.full(small.shape, t_us, np.int64)
            return
        # Against the level at the last change, so that slow movement adds up.
        changed = cv2.absdiff(small, self._levels) > _CHANGE_LEVELS
        np.copyto(self._levels, small, where=changed)
        self._changed_us[changed] = t_us

    def __call__(self, box: Floats, seconds: float) -> bool:
        """Whether nothing has moved within these edges for so long."""
        changed_us = self._changed_us[window(box, self._zoom)]
        recent = np.count_nonzero(changed_us > self._t_us - round(1e6 * seconds))
        return bool(recent < _STRAY_SHARE * changed_us.size)
