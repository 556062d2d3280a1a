"""Where a shape of the settings lies in the picture."""

import numpy as np

from kinesight.settings.shapes import Corners, in_fractions
from kinesight_drivers.arrays import Floats


def corners_px(shape: Corners, width: int, height: int) -> Floats:
    """`[n, 2]` pixels. Fractions run from one outer edge of the picture to the other."""
    corners = np.array(shape, np.float32)
    if in_fractions(shape):
        return corners * np.array([width, height], np.float32) - np.float32(0.5)
    return corners
