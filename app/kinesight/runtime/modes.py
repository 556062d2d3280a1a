"""The ways to run. A run takes one at its start, and nothing later asks what its source is."""

from collections.abc import Callable, Generator
from typing import NamedTuple

from kinesight.core.packet import Packet
from kinesight.runtime.detection import detect_ahead, detect_aside, detect_inline
from kinesight.runtime.detector_slot import DetectorSlot

Packets = Generator[Packet, None, None]


class Mode(NamedTuple):
    detect: Callable[[Packets, DetectorSlot], Packets]
    steerable: bool
    """Playback may pause and seek."""
    keeps_pace: bool
    """Nothing may hold the run up: it warms up first, survives a part's failure, and drops the
    packets that a slow output cannot take."""


FILE = Mode(detect_ahead, steerable=True, keeps_pace=False)
LIVE = Mode(detect_aside, steerable=False, keeps_pace=True)
OWN_LOOP = Mode(detect_inline, steerable=False, keeps_pace=False)
"""The caller brings each frame, and waits for its result."""
