"""The event stage's way into the pipeline. Nothing heavy is imported until events come."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kinesight.core.packet import Packet
    from kinesight.core.parts import Stage
    from kinesight.events.processing import EventProcessing
    from kinesight.settings import Settings


def event_stages(settings: Settings) -> list[Stage]:
    """Simulate, filter, summarise, tensorise and draw each packet's events."""
    processing: EventProcessing | None = None
    if settings.tensor:  # a live run would log a wrong name for every packet, and go on
        from kinesight.events.registry import TensorMaker

        TensorMaker(settings.tensor, 1, 1, settings)

    def events(packet: Packet) -> None:
        nonlocal processing
        if packet.events is None and not (settings.simulate_events and packet.frame):
            return
        if processing is None:
            from kinesight.events.processing import EventProcessing

            processing = EventProcessing(settings, surface=settings.features, judge=settings.gate)
        processing(packet)

    return [events]
