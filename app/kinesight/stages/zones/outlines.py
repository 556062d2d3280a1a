"""A zone's corners in the picture."""

import numpy as np

from kinesight.settings.zones import Polygon
from kinesight_drivers.arrays import Floats


def outline_px(polygon: Polygon, width: int, height: int) -> Floats:
    """A zone's corners in pixels. Fractions run from one outer edge of the picture to the other."""
    corners = np.array(polygon, np.float32)
    if np.abs(corners).max() <= 1:
        return corners * np.array([width, height], np.float32) - np.float32(0.5)
    return corners
