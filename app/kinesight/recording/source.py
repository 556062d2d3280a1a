"""A recording as a source."""

import logging
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

from kinesight.core.dates import local_time
from kinesight.core.errors import Failures
from kinesight.core.files import readable_name
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.recording.declarations import read_fields
from kinesight.recording.messages import read_packet
from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.frames import FrameReader
from kinesight_drivers.recordings.reader import RecordingReader
from kinesight_drivers.recordings.runs import continues

log = logging.getLogger(__name__)

_YEAR_2000_US = 946_684_800_000_000
"""A recording whose clock is ahead of its packets' by more than this has dates for times."""


class RecordingSource(Source):
    """Yields what was captured, under its original frame numbers, times and source names."""

    def __init__(self, path: Path) -> None:
        path = Path(path)
        self.name = path.name
        self.paths = [path]
        self.reader = reader = RecordingReader(path)
        with reader.naming_damage():
            self._fields = read_fields(reader.declared_fields)
        self.count = reader.count
        self.origin_us, self.end_us = reader.origin_us, reader.end_us
        self.duration_us = self.end_us - self.origin_us
        if self.count and self.count > 1 and self.duration_us > 0:
            self.rate_hz = (self.count - 1) * 1e6 / self.duration_us
        if not reader.finished:
            log.warning(
                "%s was not closed: replaying the %.1f s that reached the disk",
                path,
                self.duration_us / 1e6,
            )

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        reader = self.reader
        start_ns = 1000 * (reader.clock_offset_us + self.origin_us + start_us)
        frames = FrameReader(reader)
        with closing(reader.packets(start_ns)) as stored:
            for time_ns, messages in stored:
                with reader.naming_damage():
                    frame = frames.frame(time_ns, messages)
                    if frame is None and topics.VIDEO in messages:
                        continue  # It depends on a damaged chunk, which the reader warned of.
                    packet = read_packet(messages, time_ns // 1000 - reader.clock_offset_us, frame)
                if packet.time is None and reader.clock_offset_us > _YEAR_2000_US:
                    packet.time = local_time(time_ns // 1000)
                packet.fields = self._fields
                yield packet


class SegmentedSource(Source):
    """The segments of one run. An unreadable one is passed over, and reported at the end."""

    def __init__(self, segments: list[RecordingSource]) -> None:
        self._segments = segments
        self.paths = [path for segment in segments for path in segment.paths]
        self.name = readable_name(self.paths[0].parent)
        counts = [segment.count or 0 for segment in segments]
        self.count = sum(counts) if all(counts) else None
        self.origin_us, self.rate_hz = segments[0].origin_us, segments[0].rate_hz
        self.duration_us = segments[-1].end_us - self.origin_us

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        from_us = self.origin_us + start_us
        with Failures(self.on_bad_file) as failures:
            for segment in self._segments:
                if segment.end_us >= from_us:
                    yield from failures.guard(segment.packets(max(from_us - segment.origin_us, 0)))


def join_segments(sources: Iterable[Source]) -> list[Source]:
    """Make one source of each run's segments. Other sources, such as unreadable ones, stay."""
    joined: list[Source | list[RecordingSource]] = []
    run: list[RecordingSource] = []
    for source in sources:
        if not isinstance(source, RecordingSource):
            joined.append(source)
        elif run and continues(source.reader, run[-1].reader):
            run.append(source)
        else:
            joined.append(run := [source])
    return [
        each if isinstance(each, Source) else SegmentedSource(each) if each[1:] else each[0]
        for each in joined
    ]
