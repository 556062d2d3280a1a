"""Where people or moving things have been: something to draw on when there is no picture."""

import numpy as np
from numpy.typing import NDArray

from kinesight.core.packet import Packet
from kinesight.core.reset import Reset
from kinesight.core.sightings import sightings

ROWS, COLUMNS = 48, 64
_WELL_TRODDEN = 200
"""Sightings in one cell that make it fully bright. A sofa must not outshine the paths."""


class Footprints:
    """Counts sightings on a coarse grid, at the point of a person that zones go by."""

    def __init__(self) -> None:
        self._counts = np.zeros((ROWS, COLUMNS), np.int64)

    def add(self, packet: Packet) -> None:
        if packet.reset in (Reset.NEW_SOURCE, Reset.NEW_SIZE):
            self._counts[:] = 0
        anchor = packet.settings.zone_anchor if packet.settings else "feet"
        for seen in sightings(packet, anchor):
            row, column = seen.y / packet.height * ROWS, seen.x / packet.width * COLUMNS
            self._counts[int(row), int(column)] += 1

    def picture(self) -> NDArray[np.uint8]:
        """0 where nobody has been, up to 255."""
        share = np.log1p(self._counts) / np.log1p(_WELL_TRODDEN)
        return np.asarray(255 * np.minimum(share, 1), np.uint8)
