"""Decides, ahead of the network, which frames it has to see."""

import numpy as np
from numpy.typing import NDArray

from kinesight.core.packet import Packet
from kinesight_drivers.frames.frame import Pixels
from kinesight_drivers.jit import kernel

AWAKE_US = 1_000_000
"""How long the network stays on after a movement, so that whoever stops is seen standing."""
CHECK_US = 2_000_000
"""How often a resting network looks anyway."""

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


class Schedule:
    """The stage that sets `packet.active` and `packet.wants_detection`."""

    def __init__(self, *, gate: bool, detect_every: int) -> None:
        self._changed = ChangeDetector() if gate else None
        self._detect_every = detect_every
        self._frames_to_skip = 0
        self._awake_until_us: int | None = None
        self._detected_us = 0
        self._lap = 0

    def __call__(self, packet: Packet) -> None:
        if packet.frame is None or packet.still:
            return
        if packet.lap != self._lap:  # The tracker starts again, and needs poses at once.
            self._lap, self._frames_to_skip, self._awake_until_us = packet.lap, 0, None
        if self._changed is None or self._is_awake(packet, self._changed):
            wanted = self._frames_to_skip <= 0
        else:
            wanted = packet.t_us - self._detected_us >= CHECK_US
        self._frames_to_skip -= 1
        if wanted:
            self._detected_us = packet.t_us
            self._frames_to_skip = self._detect_every - 1
        packet.wants_detection &= wanted

    def _is_awake(self, packet: Packet, changed: ChangeDetector) -> bool:
        assert packet.frame is not None
        moved = changed(packet.frame.gray) if packet.active is None else packet.active
        if moved or self._awake_until_us is None:
            self._awake_until_us = packet.t_us + AWAKE_US
        packet.active = packet.t_us <= self._awake_until_us
        return packet.active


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
