"""The 256-bin histogram."""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frontend.software.pyramid import Bytes
from kinesight_drivers.jit import kernel

_TABLES = 8


@kernel
def histograms(images: Bytes) -> NDArray[np.int32]:
    """`[batch, 256]` counts of C-contiguous `[batch, height, width]` images."""
    counts = np.zeros((len(images), 256), np.int32)
    for item in range(len(images)):
        pixels = images[item].reshape(-1)
        # Neighbouring pixels are often equal. Counting them in separate tables avoids stalls on the
        # same counter.
        tables = np.zeros(_TABLES * 264, np.int32)
        groups = len(pixels) // _TABLES
        for group in range(groups):
            for k in range(_TABLES):
                tables[264 * k + pixels[np.uint64(group * _TABLES + k)]] += 1
        for value in pixels[groups * _TABLES :]:
            tables[value] += 1
        for k in range(_TABLES):
            for value in range(256):
                counts[item, value] += tables[264 * k + value]
    return counts
