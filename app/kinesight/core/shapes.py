"""Where a shape of the settings lies in the picture, and how thick to draw there."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight.settings.shapes import Corners, in_fractions
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Pixels

_MASK_CELLS = 400
"""Along the picture's longer side."""
_SLIVER_CELLS = 5


def corners_px(shape: Corners, width: int, height: int) -> Floats:
    """`[n, 2]` pixels. Fractions run from one outer edge of the picture to the other."""
    corners = np.array(shape, np.float32)
    if in_fractions(shape):
        return corners * np.array([width, height], np.float32) - np.float32(0.5)
    return corners


def line_scale(picture: Pixels) -> float:
    """How much thicker lines and tags are drawn on a large picture."""
    return max(1.0, max(picture.shape[:2]) / 900)


def is_outside(shape: Corners, width: int, height: int) -> bool:
    """Whether no part of a polygon or a line is in the picture."""
    return not _mask(shape, width, height).any()


@lru_cache(maxsize=4096)
def overlap(one: Corners, other: Corners, width: int, height: int) -> bool:
    """Whether two polygons share more of the picture than neighbours drawn by hand do."""
    masks = [_mask(shape, width, height) for shape in (one, other)]
    shared = masks[0] & masks[1]
    wider_than_sliver = cv2.erode(shared, np.ones((_SLIVER_CELLS + 1,) * 2, np.uint8)).any()
    return bool(wider_than_sliver or 2 * shared.sum() > min(mask.sum() for mask in masks))


def _mask(shape: Corners, width: int, height: int) -> NDArray[np.uint8]:
    scale = _MASK_CELLS / max(width, height)
    mask = np.zeros((math.ceil(height * scale), math.ceil(width * scale)), np.uint8)
    corners = np.floor((corners_px(shape, width, height) + 0.5) * scale)
    cv2.fillPoly(mask, [corners.astype(np.int32)], (1,))
    return mask
