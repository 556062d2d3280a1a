"""Event files as sources: alone, beside frames, or with the frames that they hold."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.traits import Trait
from kinesight.events.reader import EventReader
from kinesight.events.windows import Windows, load_until, open_reader
from kinesight.settings import SettingsError
from kinesight.settings.events import EventSettings
from kinesight_drivers.events.file import IndexedFile
from kinesight_drivers.frames.frame import ArrayFrame

Size = tuple[int, int]

_QUICK_SCAN_BYTES = 64 << 20


class EventSource(Source):
    """Windows of `window_ms` on the file's own clock; a packet's time is its window's end.

    A file with frames yields those instead, each with the events since the one before.
    """

    def __init__(
        self, path: Path, settings: EventSettings, likely_size: Size | None = None
    ) -> None:
        self.name = str(path)
        self.paths = [path]
        self._window_us = round(1000 * settings.window_ms)
        with _open(path, settings, likely_size) as self.reader:
            self._size = self.reader.get_size()[::-1]
        self.origin_us = self.reader.start_us
        with self.reader.naming_errors():
            first_frame = next(self.reader.file.frames(), None)
        self._has_frames = first_frame is not None
        self.traits = Trait.FILE | Trait.EVENT_FILE | Trait.EVENTS | Trait.MOTION
        if first_frame:
            self.traits |= Trait.FRAMES
            self.origin_us = min(self.origin_us, first_frame[0])
        elif self.reader.first_us is None:
            raise ValueError(f"{path} holds no events")
        else:
            self.rate_hz = 1e6 / self._window_us
            if isinstance(self.reader.file, IndexedFile) or path.stat().st_size < _QUICK_SCAN_BYTES:
                self.count = -(-self.duration_us // self._window_us)

    @cached_property
    def duration_us(self) -> int:  # type: ignore[override]
        """Found on demand, since some formats must be read to their end for it."""
        return max((self.reader.last_us or 0) + 1 - self.origin_us, 1)

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        with self.reader as reader:
            reader.reset()
            if self._has_frames:
                frames = self._frame_packets()
                from_us = self.origin_us + start_us if start_us else None
                yield from _with_events(frames, reader, 0, from_us, self._window_us)
            else:
                first = _first_ending_from(start_us, self._window_us)
                windows = Windows(reader, self.origin_us, self._window_us, first)
                yield from window_packets(windows, self.name, self._size)
        _report_damage(reader)

    def _frame_packets(self) -> Iterator[Packet]:
        for index, (t_us, pixels) in enumerate(self.reader.file.frames()):
            frame = ArrayFrame(pixels)
            yield Packet(self.name, index, t_us, frame.width, frame.height, frame)


class WithEvents(Source):
    """Frames, each with the events since the one before, on the frames' clock.

    The event file begins `event_offset_ms` into the frames. Events from before the first frame go
    with it, and those after the last come in packets with no frame.
    """

    def __init__(
        self, frames: Source, path: Path, settings: EventSettings, likely_size: Size | None = None
    ) -> None:
        if settings.simulate_events:
            raise SettingsError(f"simulate_events is for frames alone, and {path} holds real ones")
        self._frames = frames
        self.traits = frames.traits | Trait.EVENT_FILE | Trait.EVENTS | Trait.EVENTS_BESIDE
        self.name, self.count, self.rate_hz = frames.name, frames.count, frames.rate_hz
        self.duration_us, self.origin_us = frames.duration_us, frames.origin_us
        self.paths = [*frames.paths, path]
        self._window_us = round(
            1e6 / frames.rate_hz if frames.rate_hz else 1000 * settings.window_ms
        )
        with _open(path, settings, likely_size) as self.reader:
            self.reader.get_size()
        begins_us = frames.origin_us + round(1000 * settings.event_offset_ms)
        self._shift_us = begins_us - self.reader.start_us

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        from_us = self.origin_us + start_us if start_us else None
        with self.reader as reader, closing(self._frames_from_before(start_us)) as frames:
            reader.reset()
            yield from _with_events(frames, reader, self._shift_us, from_us, self._window_us)
        _report_damage(reader)

    def interrupt(self) -> None:
        self._frames.interrupt()

    def _frames_from_before(self, start_us: int) -> Generator[Packet, None, None]:
        """The frames from some time before `start_us`, however far apart they are."""
        back_us = 2 * self._window_us
        while back_us < start_us:
            with closing(self._frames.packets(start_us - back_us)) as frames:
                first = next(frames, None)
                if first is not None and first.t_us - self.origin_us < start_us:
                    yield first
                    yield from frames
                    return
            back_us *= 8
        yield from self._frames.packets(0)


def window_packets(windows: Windows, name: str, size: tuple[int, int]) -> Iterator[Packet]:
    for number, start_us, end_us, events in windows.without_long_silences():
        yield Packet(
            name, number, end_us, *size, events=events, events_start_us=start_us, events_size=size
        )


def _with_events(
    frames: Iterator[Packet], reader: EventReader, shift_us: int, from_us: int | None, tail_us: int
) -> Iterator[Packet]:
    """Add the reader's events, `shift_us` later, to the frames; then yield what is left of them.

    Packets before `from_us` are left out. `frames` must include the last of those, since the next
    one's events begin there.
    """
    size = reader.get_size()[::-1]
    last = skipped_us = None

    def pass_skipped() -> None:
        if skipped_us is not None and skipped_us - shift_us > reader.current_time:
            reader.seek_time(skipped_us - shift_us)

    for packet in frames:
        last = packet.source, packet.index, packet.width, packet.height
        if from_us is not None and packet.t_us < from_us:
            skipped_us = packet.t_us
            continue
        pass_skipped()
        # A window of no length says that the recording does not cover this frame.
        start_us = packet.t_us if reader.is_done() else reader.current_time + shift_us
        packet.events = load_until(reader, packet.t_us - shift_us)
        packet.events["t"] += shift_us
        packet.events_start_us, packet.events_size = min(start_us, packet.t_us), size
        yield packet
    if last is None:
        return
    pass_skipped()
    name, last_index, width, height = last
    origin_us = reader.current_time
    first = 0 if from_us is None else _first_ending_from(from_us - shift_us - origin_us, tail_us)
    for packet in window_packets(Windows(reader, origin_us, tail_us, first), name, size):
        assert packet.events is not None
        packet.index += last_index + 1
        packet.width, packet.height = width, height
        packet.events["t"] += shift_us
        packet.events_start_us += shift_us
        packet.t_us += shift_us
        yield packet


def _first_ending_from(t_us: int, window_us: int) -> int:
    """The number of the first window that ends at or after a time."""
    return max(-(-t_us // window_us) - 1, 0)


def _open(path: Path, settings: EventSettings, likely_size: Size | None) -> EventReader:
    """`likely_size` is for a file that states none, and whose events may not reach the edges."""
    reader = open_reader(path, settings)
    if likely_size and not reader.stated_size:
        height, width = reader.get_size()
        reader.stated_size = max(width, likely_size[0]), max(height, likely_size[1])
    reader.warns = False  # a source reports a cut by raising
    return reader


def _report_damage(reader: EventReader) -> None:
    if reader.damage:
        raise ValueError(reader.damage)
