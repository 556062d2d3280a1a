"""A recording as a source."""

import logging
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from kinesight.core.dates import local_time
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.recording.declarations import read_fields
from kinesight.recording.messages import read_packet
from kinesight_drivers.recordings.reader import RecordingReader

log = logging.getLogger(__name__)

_YEAR_2000_US = 946_684_800_000_000
"""A recording whose clock is ahead of its packets' by more than this has dates for times."""


class RecordingSource(Source):
    """Yields what was captured, under its original frame numbers, times and source names."""

    def __init__(self, path: Path) -> None:
        path = Path(path)
        self.name = path.name
        self.paths = [path]
        self._reader = reader = RecordingReader(path)
        with reader.naming_damage():
            self._fields = read_fields(reader.declared_fields)
        self.count = reader.count
        self.origin_us = reader.origin_us
        self.duration_us = reader.end_ns // 1000 - reader.clock_offset_us - self.origin_us
        if self.count and self.count > 1 and self.duration_us > 0:
            self.rate_hz = (self.count - 1) * 1e6 / self.duration_us
        if not reader.finished:
            log.warning(
                "%s was not closed: replaying the %.1f s that reached the disk",
                path,
                self.duration_us / 1e6,
            )

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        reader = self._reader
        start_ns = 1000 * (reader.clock_offset_us + self.origin_us + start_us)
        with closing(reader.packets(start_ns)) as stored:
            for time_ns, messages in stored:
                with reader.naming_damage():
                    packet = read_packet(messages, time_ns // 1000 - reader.clock_offset_us)
                if packet.time is None and reader.clock_offset_us > _YEAR_2000_US:
                    packet.time = local_time(time_ns // 1000)
                packet.fields = self._fields
                yield packet
