"""A recording as a source."""

import logging
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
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

log = logging.getLogger(__name__)

_SAME_CLOCK_US = 5_000_000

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
        self.end_us = self.origin_us + self.duration_us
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
        frames = FrameReader(reader)
        with closing(reader.packets(start_ns)) as stored:
            for time_ns, messages in stored:
                with reader.naming_damage():
                    frame = frames.frame(time_ns, messages)
                    if frame is None and topics.VIDEO in messages:
                        continue
                    packet = read_packet(messages, time_ns // 1000 - reader.clock_offset_us, frame)
                if packet.time is None and reader.clock_offset_us > _YEAR_2000_US:
                    packet.time = local_time(time_ns // 1000)
                packet.fields = self._fields
                yield packet

    def continues(self, earlier: "RecordingSource") -> bool:
        """Whether this is a later segment of the same run."""
        first, other = self._first_packet, earlier._first_packet
        if first is None or other is None or first.t_us <= earlier.end_us:
            return False
        if first.reset.restarts if first.reset else first.first:
            return False
        # Where segments are missing between the two, a run may have begun there. The date at
        # which a camera's time was 0 tells, though it moves when the system's clock is set.
        moved_us = abs(self._reader.clock_offset_us - earlier._reader.clock_offset_us)
        adjoins = first.t_us - earlier.end_us < _SAME_CLOCK_US
        return adjoins or (first.source == other.source and moved_us < _SAME_CLOCK_US)

    @cached_property
    def _first_packet(self) -> Packet | None:
        """Without its data. None if it is damaged, which the replay will report."""
        with suppress(OSError, ValueError), closing(self.packets()) as packets:
            for first in packets:
                return replace(first, frame=None, events=None, disparity=None)
        return None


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
        elif run and source.continues(run[-1]):
            run.append(source)
        else:
            joined.append(run := [source])
    return [
        each if isinstance(each, Source) else SegmentedSource(each) if each[1:] else each[0]
        for each in joined
    ]
