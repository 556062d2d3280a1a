"""Where the picture has stopped changing."""

import cv2
import numpy as np

from kinesight.tracking.scene import window
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Pixels

_CHANGE_LEVELS = 12
_STILL_S = 0.7
_STRAY_SHARE = 0.02
"""Of a box's pixels: so many may flicker."""


class Stillness:
    """How long each pixel of a small grey picture has kept its level."""

    def __init__(self) -> None:
        self._levels: Pixels = np.empty((0, 0), np.uint8)
        self._still_s: Floats = np.empty((0, 0), np.float32)
        self._zoom = 1.0

    def see(self, small: Pixels, frame_width: int, dt_s: float) -> None:
        self._zoom = small.shape[1] / frame_width
        if self._levels.shape != small.shape:
            self._levels, self._still_s = small.copy(), np.zeros(small.shape, np.float32)
            return
        # Against the level at the last change, so that slow movement adds up.
        changed = cv2.absdiff(small, self._levels) > _CHANGE_LEVELS
        np.copyto(self._levels, small, where=changed)
        self._still_s += np.float32(dt_s)
        self._still_s[changed] = 0

    def __call__(self, box: Floats) -> bool:
        """Whether nothing has moved for a while within these edges."""
        still_s = self._still_s[window(box, self._zoom)]
        return bool(np.count_nonzero(still_s < _STILL_S) < _STRAY_SHARE * still_s.size)
