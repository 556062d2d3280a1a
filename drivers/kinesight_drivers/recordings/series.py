"""A recording, or a folder of its segments, on one clock."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.names import numbered_segments
from kinesight_drivers.recordings.reader import EmptyRecordingError, RecordingReader
from kinesight_drivers.recordings.runs import continues


class StoredPacket(NamedTuple):
    t_us: int
    messages: dict[str, bytes]
    """By topic."""
    details: dict[str, Any]
    reader: RecordingReader
    time_ns: int
    """On the file's own clock."""


class _Part(NamedTuple):
    reader: RecordingReader
    offset_us: int
    """The file's clock minus the series' clock."""

    @property
    def end_us(self) -> int:
        return self.reader.end_us + self.reader.clock_offset_us - self.offset_us


class RecordingSeries:
    """Times are those of the first run's packets.

    A later run in the same folder began its clock again. It is placed as far after the run before
    as it was recorded, or straight after it if the dates do not tell.
    """

    def __init__(self, path: Path) -> None:
        self.unfinished: list[Path] = []
        """The files that were not closed."""
        self._parts: list[_Part] = []
        paths = [each for _, each in numbered_segments(path)] if path.is_dir() else [path]
        shift_us = 0
        for each in paths:
            try:
                reader = RecordingReader(each)
            except EmptyRecordingError:
                self.unfinished.append(each)
                continue
            if not reader.finished:
                self.unfinished.append(each)
            if self._parts and not continues(reader, self._parts[-1].reader):
                last = self._parts[-1]
                begins_us = max(
                    reader.origin_us + reader.clock_offset_us - last.offset_us, last.end_us + 1
                )
                shift_us = begins_us - reader.origin_us
            self._parts.append(_Part(reader, reader.clock_offset_us - shift_us))
        if not self._parts:
            raise EmptyRecordingError(path)
        self.origin_us = self._parts[0].reader.origin_us
        self.end_us = self._parts[-1].end_us

    def packets(self, from_us: int | None = None) -> Generator[StoredPacket, None, None]:
        """The whole packets from that time on."""
        for part in self._parts:
            if from_us is None or from_us <= part.end_us:
                yield from _read(part, 0 if from_us is None else 1000 * (from_us + part.offset_us))

    def times_us(self, *wanted: str) -> Iterator[int]:
        """The time of each packet that has a message on one of these topics."""
        for reader, offset_us in self._parts:
            yield from (time_ns // 1000 - offset_us for time_ns in reader.times_ns(*wanted))

    def holds(self, *wanted: str) -> bool:
        return next(self.times_us(*wanted), None) is not None


def _read(part: _Part, from_ns: int) -> Generator[StoredPacket, None, None]:
    reader, offset_us = part
    with closing(reader.packets(from_ns)) as packets:
        for time_ns, messages in packets:
            with reader.naming_damage():
                details = orjson.loads(messages[topics.PACKET])
            yield StoredPacket(time_ns // 1000 - offset_us, messages, details, reader, time_ns)
