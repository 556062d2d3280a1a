"""What becomes of the picture as a whole: darkness, a change of light, and cuts."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.pose.exposure import sample_colours
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame, Pixels, resize

_THUMBNAIL_PX = 128
_DARK_LEVEL = 36
"""In a dark picture nearly every pixel is below this grey level."""
_DARK_SHARE = 0.97
_OTHER_LIGHT = 0.25
"""In the logarithm of a colour's median."""
_GREY_SPREAD = 8
_ADAPTING_S = 2.0

_SKETCH_SIZE = (48, 36)
_FLAT_LEVELS = 1.0
_SAME_SCENE = 0.3
"""The correlation of two sketches' details above which they show one place."""
_BY_CHANCE = 0.2
"""About what the best of all shifts adds to the correlation of two unrelated sketches."""
_STEADY = 0.6
"""The correlation that the frames before a cut must have had: a wild pan is no cut."""


def thumbnail(gray: Pixels) -> Pixels:
    height, width = gray.shape
    zoom = min(1.0, _THUMBNAIL_PX / max(height, width))
    return resize(gray, max(1, round(width * zoom)), max(1, round(height * zoom)))


def window(box: Floats, zoom: float) -> tuple[slice, slice]:
    """The rows and columns of a thumbnail that a box's edges in the frame cover."""
    left, top, right, bottom = np.maximum(box * zoom, 0).astype(int).tolist()
    return slice(top, bottom + 1), slice(left, right + 1)


def is_dark(small: Pixels) -> bool:
    return bool(np.count_nonzero(small < _DARK_LEVEL) > _DARK_SHARE * small.size)


class CutDetector:
    """Tells whether a grey picture shows another scene than the one before it.

    It compares outlines and not brightness, so that a lamp or a night mode is no cut. Dark and
    blank pictures are passed over.
    """

    def __init__(self) -> None:
        self._last: Floats | None = None
        self._was_steady = True

    def __call__(self, gray: Pixels) -> bool:
        small = thumbnail(gray)
        sketch = _sketch(small)
        if is_dark(small) or cv2.meanStdDev(sketch)[1].item() < _FLAT_LEVELS:
            return False
        last, self._last = self._last, sketch
        if last is None:
            return False
        likeness = _correlation(last, sketch)
        if likeness < _STEADY:
            likeness = max(likeness, _best_shifted_correlation(last, sketch))
        is_cut = self._was_steady and likeness < _SAME_SCENE
        self._was_steady = likeness >= _STEADY or is_cut
        return is_cut


def _sketch(small: Pixels) -> Floats:
    """The picture's details, without its broad shading."""
    tiny = cv2.resize(small, _SKETCH_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    return cast(Floats, tiny - cv2.blur(tiny, (7, 7)))


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.vdot(first, second)) / (cv2.norm(first) * cv2.norm(second))


def _best_shifted_correlation(first: Floats, second: Floats) -> float:
    """Allows for a camera that was knocked, and for surfaces that infrared shows the other way."""
    margin_x, margin_y = (side // 6 for side in _SKETCH_SIZE)
    best = 0.0
    for before, after in ((first, second), (np.abs(first), np.abs(second))):
        middle = before[margin_y:-margin_y, margin_x:-margin_x]
        scores = cv2.matchTemplate(after, middle, cv2.TM_CCOEFF_NORMED)
        best = max(best, float(scores.max()) - _BY_CHANCE)
    return best


class LightMeter:
    """Tells when the light has changed so much that people no longer look as they did."""

    def __init__(self) -> None:
        self._usual: NDArray[np.float64] | None = None
        self._is_grey = False

    def __call__(self, frame: Frame, dt_s: float) -> bool:
        colours = np.ascontiguousarray(sample_colours(frame).reshape(-1, 3).T)
        was_grey, self._is_grey = self._is_grey, np.ptp(colours, axis=0).max() < _GREY_SPREAD
        colours.sort(kind="stable")
        count = colours.shape[1]
        levels = np.log(colours[:, (count - 1) // 2 : count // 2 + 1].mean(axis=1) + _DARK_LEVEL)
        usual = self._usual
        if (
            usual is None
            or was_grey != self._is_grey
            or np.abs(levels - usual).max() > _OTHER_LIGHT
        ):
            self._usual = levels
            return usual is not None
        usual += min(1.0, dt_s / _ADAPTING_S) * (levels - usual)
        return False
