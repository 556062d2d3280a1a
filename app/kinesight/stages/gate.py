"""Decides, ahead of the detector, which frames it has to see."""

from typing import TYPE_CHECKING

from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.settings import Settings

if TYPE_CHECKING:
    from kinesight.tracking import ChangeDetector

AWAKE_US = 1_000_000
"""How long the network stays on after a movement, so that whoever stops is seen standing."""
CHECK_US = 2_000_000
"""How often a resting network looks anyway."""


class GateStage(Stage):
    """Sets `packet.active` and `packet.wants_detection`."""

    name = "gate"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._detected_us = 0
        self.reset(Reset.NEW_SOURCE)

    def reset(self, reason: Reset) -> None:
        self._frames_to_skip = 0
        self._awake_until_us: int | None = None
        self._changed: ChangeDetector | None = None

    def wants(self, packet: Packet) -> bool:
        return self._settings.poses and packet.frame is not None

    def __call__(self, packet: Packet) -> None:
        if packet.still:
            return
        if not self._settings.gate or self._is_awake(packet):
            wanted = self._frames_to_skip <= 0
        else:
            wanted = packet.t_us - self._detected_us >= CHECK_US
        self._frames_to_skip -= 1
        if wanted:
            self._detected_us = packet.t_us
            self._frames_to_skip = self._settings.detect_every - 1
        packet.wants_detection &= wanted

    def _is_awake(self, packet: Packet) -> bool:
        moved = self._has_changed(packet) if packet.active is None else packet.active
        if moved or self._awake_until_us is None:
            self._awake_until_us = packet.t_us + AWAKE_US
        packet.active = packet.t_us <= self._awake_until_us
        return packet.active

    def _has_changed(self, packet: Packet) -> bool:
        assert packet.frame is not None
        if self._changed is None:
            from kinesight.tracking import ChangeDetector

            self._changed = ChangeDetector()
        return self._changed(packet.frame.gray)
