"""Consecutive, checked windows of a recording: what sources and whole-file jobs read."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinesight.events.reader import EventReader
from kinesight.settings.events import EventSettings
from kinesight_drivers.events.file import MAX_LATE_US
from kinesight_drivers.events.layout import (
    EVENT_DTYPE,
    MAX_WINDOW_EVENTS,
    Events,
    as_words,
    check_inside,
    from_words,
)

log = logging.getLogger(__name__)

_SILENCE_US = 2_000_000
_DOUBTFUL_GAP_US = 6 * 3_600_000_000
"""A sensor's noise alone fills any real gap this long."""


class Window(NamedTuple):
    number: int
    start_us: int
    end_us: int
    events: Events


def open_reader(path: Path, settings: EventSettings, *, keep_triggers: bool = False) -> EventReader:
    """Open a reader with the sensor size, columns and time unit from the settings."""
    return EventReader(
        path,
        size=settings.sensor_size_px,
        columns=settings.columns,
        time_unit=settings.time_unit,
        stream=settings.event_stream,
        keep_triggers=keep_triggers,
    )


def load_until(reader: EventReader, end_us: int) -> Events:
    """The events up to `end_us`, checked against the sensor's size.

    Events that are slightly out of order get the window's start time.
    """
    start_us = reader.current_time
    if end_us <= start_us:
        return np.empty(0, EVENT_DTYPE)
    events = reader.load_delta_t(end_us - start_us, MAX_WINDOW_EVENTS)
    with reader.naming_errors():
        check_inside(events, *reversed(reader.get_size()))
        if len(events) and (earliest_us := events["t"].min()) < start_us:
            if earliest_us < start_us - MAX_LATE_US:
                raise ValueError(
                    f"its times run backwards, from {start_us} us or later to {earliest_us}: "
                    "`kinesight events convert --sort` puts them in order"
                )
            np.maximum(events["t"], start_us, out=events["t"])
    return events


def span_us(start_s: float, end_s: float | None) -> int | None:
    if end_s is None:
        return None
    if (length_us := round(1e6 * (end_s - start_s))) < 1:
        raise ValueError(f"the end ({end_s:g} s) must come after the start ({start_s:g} s)")
    return length_us


def shifted(events: Events, by_us: int) -> Events:
    """A copy of the events with their times shifted."""
    words = as_words(events).copy()
    words[:, 1] += by_us
    return from_words(words)


class Windows:
    """Iterates windows of one length, numbered from `origin_us`, until no event is left."""

    def __init__(self, reader: EventReader, origin_us: int, length_us: int, first: int = 0) -> None:
        self._reader = reader
        self._origin_us = origin_us
        self._length_us = length_us
        self._number = first
        if first:
            reader.seek_time(origin_us + first * length_us)
        else:
            reader.current_time = origin_us

    @classmethod
    def from_second(cls, reader: EventReader, start_s: float, length_us: int) -> "Windows":
        """The windows from `start_s` into the recording on; there is at least one."""
        origin_us = reader.start_us + round(1e6 * start_s)
        if start_s:
            reader.seek_time(origin_us)
        if reader.is_done():
            after = f" after {start_s:g} s" if start_s else ""
            raise ValueError(f"{reader.path} holds no events{after}")
        return cls(reader, origin_us, length_us)

    def __iter__(self) -> "Windows":
        return self

    def __next__(self) -> Window:
        if self._reader.is_done():
            raise StopIteration
        start_us = self._reader.current_time
        end_us = start_us + self._length_us
        self._number += 1
        return Window(self._number - 1, start_us, end_us, load_until(self._reader, end_us))

    def without_long_silences(self) -> Iterator[Window]:
        """After two seconds with no event, the rest of a gap gives no windows."""
        silence_us = 0
        for window in self:
            yield window
            silence_us = 0 if len(window.events) else silence_us + self._length_us
            if silence_us >= _SILENCE_US:
                self._warn_of_gap(window.end_us - silence_us)
                self.skip_silence()

    def _warn_of_gap(self, from_us: int) -> None:
        next_us = self._reader.next_us
        if next_us is not None and next_us - from_us > _DOUBTFUL_GAP_US:
            log.warning(
                "%s has a gap of %s hours with no events, up to the one at %d us: that time may be "
                "wrong, and --end leaves it out",
                self._reader.path,
                f"{(next_us - from_us) / 3.6e9:,.0f}",
                next_us,
            )

    def skip_silence(self) -> None:
        """Go on with the window that holds the next event."""
        if (next_us := self._reader.next_us) is not None:
            self._number = max(self._number, (next_us - self._origin_us) // self._length_us)
            self._reader.current_time = self._origin_us + self._number * self._length_us
