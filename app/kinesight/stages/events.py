"""Simulates, filters, counts, tensorises and draws each packet's events."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kinesight.core.fields import Field
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.settings import Settings

if TYPE_CHECKING:
    from kinesight.events.processing import WindowProcessor
    from kinesight.events.simulation import EventSimulator


class EventStage(Stage):
    name = "events"
    fields = (Field("events", safe=True, column=False),)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        if settings.tensor:  # A live run would log a wrong name for every packet, and go on.
            from kinesight.events.registry import TensorMaker

            TensorMaker(settings.tensor, 1, 1, settings)
        self.reset(Reset.NEW_SOURCE)

    def reset(self, reason: Reset) -> None:
        if reason not in (Reset.LAP, Reset.CUT):  # The filters' knowledge of the sensor holds.
            self._processor: WindowProcessor | None = None
            self._simulator: EventSimulator | None = None
            self._previous_us: int | None = None

    def wants(self, packet: Packet) -> bool:
        can_simulate = self._settings.simulate_events and packet.frame is not None
        return packet.events is not None or can_simulate

    def __call__(self, packet: Packet) -> None:
        is_simulated = packet.events is None
        if is_simulated:
            self._simulate(packet)
        assert packet.events is not None
        size = packet.events_size or (packet.width, packet.height)
        if self._processor is None or self._processor.size != size:
            from kinesight.events.processing import WindowProcessor

            self._processor = WindowProcessor(self._settings, *size)
        stands_in_for_frame = packet.frame is None and size == (packet.width, packet.height)
        window = self._processor(
            packet.events,
            packet.events_start_us,
            packet.t_us,
            judge=self._settings.gate,
            surface=self._settings.features and stands_in_for_frame,
        )
        summary = packet.extras.setdefault("events", {})  # A replay brings its own marks.
        summary.update(count=len(window.events), on=window.on_count)
        summary["simulated"] = is_simulated or summary.get("simulated", False)
        if self._processor.filters:
            summary["filtered"] = len(packet.events) - len(window.events)
        packet.events, packet.tensor, packet.surface = window.events, window.tensor, window.surface
        packet.event_picture = window.picture
        if window.active is not None:
            packet.active = window.active
        self._previous_us = packet.t_us

    def _simulate(self, packet: Packet) -> None:
        assert packet.frame is not None
        if packet.still:
            raise ValueError(
                "events cannot be simulated from separate pictures: give them an --fps"
            )
        if self._simulator is None:
            from kinesight.events.simulation import EventSimulator

            self._simulator = EventSimulator(self._settings.simulate_threshold)
        packet.events = self._simulator(packet.frame.gray, packet.t_us)
        packet.events_size = packet.frame.width, packet.frame.height
        packet.events_start_us = packet.t_us if self._previous_us is None else self._previous_us
