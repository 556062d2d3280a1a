"""Brightening dim pictures, in which the networks would miss people."""

import functools
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frames.frame import Edges, Frame, Pixels

_BRIGHT_SHARE = 0.02
_BRIGHT_LEVEL = 160
"""In a well-lit room, that share of a picture's values is above this."""
_MAX_GAIN = 4
_WORTHWHILE_GAIN = 1.5
"""Up to this, a scene is more likely plain than dim, and its bright parts would lose contrast."""
_SAMPLES_ACROSS = 24


def exposure_gain(pixels: Pixels) -> float:
    """The factor that makes a dim picture as bright as usual. It is 1 for any other."""
    counts = cv2.calcHist([pixels.reshape(len(pixels), -1)], [0], None, [256], [0, 256])
    level = int(np.searchsorted(counts.cumsum(), (1 - _BRIGHT_SHARE) * pixels.size))
    return min(max(_BRIGHT_LEVEL / max(level, 1), 1), _MAX_GAIN)


def amplified(pixels: Pixels, gain: float) -> Pixels:
    """Highlights are compressed and not cut off, since they may be a well-lit person."""
    if gain == 1:
        return pixels
    curve = np.interp(np.arange(256), (0, _BRIGHT_LEVEL / gain, 255), (0, _BRIGHT_LEVEL, 255))
    return cast(Pixels, cv2.LUT(pixels, curve.round().astype(np.uint8)))


def sample_colours(frame: Frame) -> Pixels:
    """`[rows, columns, 3]`: a few hundred pixels, from all over the frame."""
    return frame.colours_at(*_grid(frame.height, frame.width))


def brightened(frame: Frame) -> Frame:
    """The frame itself, unless it is dim."""
    gain = 1.0 if isinstance(frame, _Brightened) else exposure_gain(sample_colours(frame))
    return _Brightened(frame, gain) if gain > _WORTHWHILE_GAIN else frame


class _Brightened(Frame):
    def __init__(self, original: Frame, gain: float) -> None:
        super().__init__(original.width, original.height)
        self.pixel_aspect = original.pixel_aspect
        self._original, self._gain = original, gain

    def resized(self, width: int, height: int) -> Pixels:
        return amplified(self._original.resized(width, height), self._gain)

    def cutout(self, edges: Edges, width: int, height: int) -> Pixels:
        return amplified(self._original.cutout(edges, width, height), self._gain)

    def _make_rgb(self) -> Pixels:
        return amplified(self._original.rgb, self._gain)


@functools.lru_cache(8)
def _grid(height: int, width: int) -> NDArray[np.intp]:
    step = max(1, max(width, height) // _SAMPLES_ACROSS)
    return np.mgrid[:height:step, :width:step]
