"""Lists of image points, as callers give them."""

import numpy as np
from numpy.typing import ArrayLike

from kinesight_drivers.arrays import Floats


def as_points(points: ArrayLike, count: int | None = None) -> Floats:
    """A new float32 `[n, 2]` array."""
    array = np.array(points, np.float32, order="C")
    if array.size == 0:
        array = array.reshape(0, 2)
    if array.ndim != 2 or array.shape[1] != 2 or count not in (None, len(array)):
        rows = "n" if count is None else count
        raise ValueError(f"points must be [{rows}, 2], x first, not {list(array.shape)}")
    return array
