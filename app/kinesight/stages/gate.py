"""Decides, ahead of the detector, which frames it has to see, and which parts of them."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.scan import Feedback, feedback_lag
from kinesight.settings import Settings

if TYPE_CHECKING:
    from kinesight.tracking.gate import ChangeDetector
    from kinesight.tracking.planning import Planner
    from kinesight.tracking.scene import CutDetector
    from kinesight_drivers.arrays import Floats

AWAKE_US = 1_000_000
"""How long the network stays on after a movement, so that whoever stops is seen standing."""
CHECK_US = 2_000_000
"""How often a resting network looks anyway."""


class GateStage(Stage):
    """Sets `packet.active`, `wants_detection` and `scan`, and `reset` at a cut."""

    name = "gate"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._parts: tuple[ChangeDetector, CutDetector, Planner] | None = None
        self._detected_us = 0
        self._feedback: deque[Feedback] = deque()
        self.reset(Reset.NEW_SOURCE)

    def reset(self, reason: Reset) -> None:
        self._frames_to_skip = 0
        self._awake_until_us: int | None = None
        self._feedback.clear()
        self._parts = None

    def wants(self, packet: Packet) -> bool:
        return self._settings.poses and packet.frame is not None and not packet.still

    def __call__(self, packet: Packet) -> None:
        assert packet.frame is not None
        settings = self._settings
        changed, is_cut, planner = self._parts = self._parts or _make_parts()
        moved = changed(packet.frame.gray) if settings.gate else True
        if settings.track and moved and is_cut(packet.frame.reduced_gray):
            packet.reset = Reset.CUT
            self.reset(Reset.CUT)
            return self(packet)

        known = self._known(packet)
        changes = None
        if settings.gate and not self._is_awake(packet, moved):
            wanted = packet.t_us - self._detected_us >= CHECK_US
        else:
            wanted = self._frames_to_skip <= 0
            if wanted and settings.gate and settings.track:
                changes = self._changes(packet, changed)
                wanted = settings.detect_every > 1 or planner.is_due(packet.t_us, changes, known)
                if wanted and known and settings.detect_every == 1:
                    changes, known = planner.put_off_distant(packet.t_us, changes, known)
        self._frames_to_skip -= 1
        if wanted:
            packet.scan = planner.plan(packet.t_us, (packet.width, packet.height), changes, known)
            wanted = bool(packet.scan.zooms or packet.scan.regions)
            changed.mark()
        if wanted:
            self._detected_us = packet.t_us
            self._frames_to_skip = settings.detect_every - 1
        packet.wants_detection &= wanted
        return None

    def _known(self, packet: Packet) -> Feedback | None:
        """Ask the tracker about this packet, and return what it said about an earlier one."""
        packet.feedback = Feedback(packet.t_us)
        self._feedback.append(packet.feedback)
        is_ready = len(self._feedback) > feedback_lag(self._settings.detect_every)
        return self._feedback.popleft().at(packet.t_us) if is_ready else None

    def _is_awake(self, packet: Packet, moved: bool) -> bool:
        """An event camera's verdict, where there is one, counts instead of the frames'."""
        if (moved if packet.active is None else packet.active) or self._awake_until_us is None:
            self._awake_until_us = packet.t_us + AWAKE_US
        packet.active = packet.t_us <= self._awake_until_us
        return packet.active

    def _changes(self, packet: Packet, changed: ChangeDetector) -> Floats:
        from kinesight.tracking.regions import changed_boxes

        cells = changed.since_mark()
        # Only a sensor of the frame's own size can be taken to see what the frame does.
        if packet.events is not None and packet.events_size == (packet.width, packet.height):
            cells |= changed.cells_with(packet.events)
        return changed_boxes(cells, changed.cell_px)


def _make_parts() -> tuple[ChangeDetector, CutDetector, Planner]:
    from kinesight.tracking.gate import ChangeDetector
    from kinesight.tracking.planning import Planner
    from kinesight.tracking.scene import CutDetector

    return ChangeDetector(), CutDetector(), Planner()
