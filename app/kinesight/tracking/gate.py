"""Whether anything has moved in the picture."""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frames.frame import Pixels
from kinesight_drivers.jit import kernel

_CELLS_ACROSS = 160
_CHANGE_LEVELS = (8, 18)
"""The change in a cell's mean that counts, for a clean camera and for the noisiest."""
_CHANGE_PER_NOISE = 7
"""Between those, it is this many times the mean change of all cells."""
_CHANGED_CELLS = 2


class ChangeDetector:
    """Tells whether a grey picture differs from the last one that did.

    Comparing with that one, and not with the previous frame, lets slow movement add up.
    """

    def __init__(self) -> None:
        self._reference = np.empty((0, 0), np.int32)

    def __call__(self, gray: Pixels) -> bool:
        cell_px = min(max(4, max(gray.shape) // _CELLS_ACROSS), *gray.shape)
        sums = _cell_sums(gray, cell_px)
        if sums.shape == self._reference.shape:
            changes = np.abs(sums - self._reference)
            least, most = (levels * cell_px**2 for levels in _CHANGE_LEVELS)
            limit = int(min(most, max(least, _CHANGE_PER_NOISE * changes.mean())))
            if np.count_nonzero(changes > limit) < _CHANGED_CELLS:
                return False
        self._reference = sums
        return True


@kernel
def _cell_sums(gray: Pixels, cell_px: int) -> NDArray[np.int32]:
    rows, columns = gray.shape[0] // cell_px, gray.shape[1] // cell_px
    sums = np.empty((rows, columns), np.int32)
    strip = np.empty(gray.shape[1], np.uint16)
    for row in range(rows):
        strip[:] = 0
        for y in range(row * cell_px, (row + 1) * cell_px):
            line = gray[y]
            for x in range(len(line)):
                strip[x] += line[x]
        for column in range(columns):
            sums[row, column] = strip[column * cell_px : (column + 1) * cell_px].sum()
    return sums
