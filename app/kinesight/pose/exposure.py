"""How underexposed a picture is."""

import cv2
import numpy as np

from kinesight_drivers.frames.frame import Pixels

_BRIGHT_SHARE = 0.02
_BRIGHT_LEVEL = 160
"""In a well-lit room, that share of a picture's values is above this."""
_MAX_GAIN = 4


def exposure_gain(pixels: Pixels) -> float:
    """The factor that makes a dim picture as bright as usual. It is 1 for any other."""
    counts = cv2.calcHist([pixels.reshape(len(pixels), -1)], [0], None, [256], [0, 256])
    level = int(np.searchsorted(counts.cumsum(), (1 - _BRIGHT_SHARE) * pixels.size))
    return min(max(_BRIGHT_LEVEL / max(level, 1), 1), _MAX_GAIN)
