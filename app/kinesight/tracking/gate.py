"""Whether anything has moved in the picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frames.frame import Pixels
from kinesight_drivers.jit import kernel

_CELLS_ACROSS = 280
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
        self.cell_px = 1
        self._sums = self._reference = self._marked = np.empty((0, 0), np.int32)

    def __call__(self, gray: Pixels) -> bool:
        self.cell_px = min(max(4, max(gray.shape) // _CELLS_ACROSS), *gray.shape)
        self._sums = _cell_sums(gray, self.cell_px)
        is_comparable = self._reference.shape == self._sums.shape
        if is_comparable and np.count_nonzero(self._differing(self._reference)) < _CHANGED_CELLS:
            return False
        self._reference = self._sums
        return True

    def mark(self) -> None:
        """Remember the latest picture."""
        self._marked = self._sums

    def since_mark(self) -> NDArray[np.bool_]:
        """Which cells of the latest picture differ from the remembered one."""
        return self._differing(self._marked)

    def cells_with(self, events: NDArray[np.void]) -> NDArray[np.bool_]:
        """Which cells hold more events than noise explains."""
        rows, columns = self._sums.shape
        down = np.minimum(events["y"] // self.cell_px, rows - 1).astype(np.intp)
        across = np.minimum(events["x"] // self.cell_px, columns - 1)
        counts = np.bincount(down * columns + across, minlength=rows * columns)
        busy: NDArray[np.bool_] = counts >= self.cell_px + 4 * np.median(counts)
        return busy.reshape(rows, columns)

    def _differing(self, earlier: NDArray[np.int32]) -> NDArray[np.bool_]:
        if earlier.shape != self._sums.shape:
            return np.ones(self._sums.shape, np.bool_)
        changes = cv2.absdiff(self._sums, earlier)
        least, most = (levels * self.cell_px**2 for levels in _CHANGE_LEVELS)
        noise = cv2.mean(changes)[0]
        return np.asarray(changes > int(min(most, max(least, _CHANGE_PER_NOISE * noise))))


@kernel
def _cell_sums(gray: Pixels, cell_px: int) -> NDArray[np.int32]:
    rows, columns = gray.shape[0] // cell_px, gray.shape[1] // cell_px
    sums = np.zeros((rows, columns), np.int32)
    strip = np.empty(gray.shape[1], np.uint16)
    for row in range(rows):
        strip[:] = 0
        for y in range(row * cell_px, (row + 1) * cell_px):
            line = gray[y]
            for x in range(len(line)):
                strip[x] += line[x]
        for offset in range(cell_px):
            parts, cells = strip[offset::cell_px], sums[row]
            for column in range(columns):
                cells[column] += parts[column]
    return sums
