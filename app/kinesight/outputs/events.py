"""A run's events as an event file."""

import time
from pathlib import Path

from kinesight.core.packet import EVENT_CAMERA_PATIENCE_US, Packet
from kinesight.core.parts import Output
from kinesight_drivers.event_suffixes import HDF5_SUFFIXES
from kinesight_drivers.events.layout import as_events
from kinesight_drivers.events.writers import EventWriter, open_writer

_FLUSH_S = 1.0


class EventOutput(Output):
    """The events as the stages saw them: mirrored and filtered, on the packets' clock."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._writer: EventWriter | None = None
        self._waiting_since_us: int | None = None
        self._flushed_at = time.monotonic()
        if path.suffix.lower() in HDF5_SUFFIXES:
            from kinesight_drivers.events import hdf5_writer

            hdf5_writer.warm_up()

    def write(self, packet: Packet) -> None:
        if self._writer is None:
            if packet.events is None:
                self._wait_for_events(packet)
                return
            self._path.parent.mkdir(parents=True, exist_ok=True)
            size = packet.events_size or (packet.width, packet.height)
            self._writer, self._waiting_since_us = open_writer(self._path, size), None
        if packet.events is not None:
            self._writer.write(as_events(packet.events))
        if time.monotonic() - self._flushed_at >= _FLUSH_S:
            self._writer.flush()
            self._flushed_at = time.monotonic()

    def close(self) -> None:
        writer, self._writer = self._writer, None
        waited, self._waiting_since_us = self._waiting_since_us is not None, None
        if writer is not None:
            writer.close()
        elif waited:
            raise self._no_events()

    def _wait_for_events(self, packet: Packet) -> None:
        if self._waiting_since_us is None:
            self._waiting_since_us = packet.t_us
        if packet.t_us - self._waiting_since_us > EVENT_CAMERA_PATIENCE_US:
            raise self._no_events()

    def _no_events(self) -> ValueError:
        return ValueError(
            f"{self._path} is an event file, and the source has no events: add an event source, "
            "or --simulate-events"
        )
