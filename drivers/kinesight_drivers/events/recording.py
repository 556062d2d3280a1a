"""The events in Kinesight's own recordings: an `.mcap` file, or a folder of segments."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from kinesight_drivers.events.file import Block, EventFile, Hints
from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.points import read_events_message
from kinesight_drivers.recordings.series import RecordingSeries

_FIRST_LOOK_BACK_US = 1_000_000


class RecordedEvents(EventFile):
    format = "mcap"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        self._series = series = RecordingSeries(path)
        first_us = next(series.times_us(topics.EVENTS), None)
        if first_us is None:
            found = "frames" if series.holds(*topics.FRAMES) else "results"
            raise ValueError(f"is a recording of {found}, and holds no events")
        with closing(series.packets(first_us)) as packets:
            for packet in packets:
                with packet.reader.naming_damage():
                    size = packet.details["events_size"]
                    self.size = size and (int(size[0]), int(size[1]))
                break
        self.origin_us = series.origin_us
        if series.unfinished:
            self.damage = f"{series.unfinished[0].name} was not closed"

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        series = self._series
        duration_us = max(series.end_us - series.origin_us, 1)
        with closing(series.packets(from_us)) as packets:
            for t_us, messages, details, reader, _ in packets:
                if topics.EVENTS in messages:
                    with reader.naming_damage():
                        start_us = t_us - details["events_span_us"]
                        events = read_events_message(messages[topics.EVENTS], start_us, self.room)
                    yield Block(events, (t_us - series.origin_us) / duration_us)

    def count_frames(self) -> int:
        return sum(1 for _ in self._series.times_us(*topics.FRAMES))

    def last_us(self) -> int | None:
        """Look further and further back from the end, since the last packets may be empty."""
        back_us = _FIRST_LOOK_BACK_US
        while True:
            from_us = self._series.end_us - back_us
            last_us = self._latest_from(from_us)
            if last_us is not None or from_us < self._series.origin_us:
                return last_us
            back_us *= 8
