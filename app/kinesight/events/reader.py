"""One reader for every kind of event file."""

import logging
import math
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from kinesight.events.buffer import EventBuffer
from kinesight_drivers.events.file import MAX_LATE_US, Block, Hints, IndexedFile
from kinesight_drivers.events.formats import open_event_file
from kinesight_drivers.events.layout import (
    EVENT_DTYPE,
    NO_TRIGGERS,
    Events,
    Words,
    as_words,
    check_sensor_size,
    join,
    new_words,
)
from kinesight_drivers.jit import kernel

log = logging.getLogger(__name__)

_NO_EVENTS = np.empty(0, EVENT_DTYPE)
_CLOCK_FROM_ZERO_US = 1_000_000
_MAX_GUESS_EVENTS = 1 << 26
_RUN = 128
_OF_THE_OPEN_FILE = ("file", "_blocks", "_block", "_words", "_triggers")


@kernel
def _first_from(words: Words, done: int, end_us: int) -> int:
    """The first event from `done` on at or after `end_us`. It scans, as times may be unsorted."""
    flat = words.reshape(-1)
    while done + _RUN <= len(words):
        run = flat[2 * done : 2 * (done + _RUN)]
        all_before = -1
        for i in range(len(run) // 2):
            all_before &= run[2 * i + 1] - end_us
        if all_before >= 0:
            break
        done += _RUN
    while done < len(words) and words[done, 1] < end_us:
        done += 1
    return done


class EventReader:
    """Reads a recording piece by piece, in constant memory. Times are the file's own.

    Iterating yields windows of `delta_t` microseconds or batches of `n_events`; with neither, it
    yields blocks of whatever size is quickest. `size` (width, height), `columns` and `time_unit`
    supply what a file does not say, and `stream` chooses one of several cameras. With
    `keep_triggers`, triggers wait for `take_triggers`.
    """

    warns = True
    """Whether a truncated file is logged, besides being noted in `damage`."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        delta_t: float | None = None,
        n_events: int | None = None,
        size: tuple[int, int] | None = None,
        columns: str | None = None,
        time_unit: str | None = None,
        stream: str | None = None,
        keep_triggers: bool = False,
    ) -> None:
        if delta_t is not None and n_events is not None:
            raise ValueError("iterate by delta_t or by n_events, not by both")
        self.path = Path(path)
        self._keep_triggers = keep_triggers
        self._delta_t = None if delta_t is None else _positive("delta_t", delta_t)
        self._n_events = None if n_events is None else _positive("n_events", n_events)
        with self.naming_errors():
            self.file = open_event_file(self.path, Hints(columns, time_unit, stream, size))
        if stream is None and len(self.file.streams) > 1:
            log.info("%s: reading %s; --event-stream chooses another", path, self.file.stream)
        self.stated_size = size or self.file.size
        """Width and height from the caller or the file, or None if neither tells."""
        self.damage: str | None = None
        """Says how the file was cut short, once its end has been reached."""
        self._file_bytes = self.path.stat().st_size
        self._last_count = self._place = 0
        self._triggers: list[Events] = []
        self._sought_us: int | None = None
        self._blocks: Generator[Block, None, None] | None = None
        self._rewind(None)
        self.first_us = self.next_us
        first_us = self.first_us or 0
        self.start_us = 0 if 0 <= first_us < _CLOCK_FROM_ZERO_US else first_us
        """Where the recording begins. Unless the file says so, that is at 0 if an event comes
        within a second, and otherwise at the first event."""
        if (origin_us := self.file.origin_us) is not None:
            self.start_us = origin_us if self.first_us is None else min(origin_us, self.first_us)
        self.current_time = self.start_us
        """The start of the next `load_delta_t`."""

    @cached_property
    def last_us(self) -> int | None:
        """The latest event's time. RAW, AEDAT4 and text files are read once to find it."""
        with self.naming_errors():
            return self.file.last_us()

    @property
    def next_us(self) -> int | None:
        """The time of the next event, or None at the end."""
        return int(self._words[self._place, 1]) if self._fill() else None

    def get_size(self) -> tuple[int, int]:
        """Height and width. If nothing states them, the smallest that hold every event."""
        with self.naming_errors():
            width, height = self.stated_size or self._extent
            check_sensor_size(width, height)
        return height, width

    @cached_property
    def _extent(self) -> tuple[int, int]:
        width = height = 1
        for events, _, _ in self.file.blocks():
            width = max(width, int(events["x"].max(initial=0)) + 1)
            height = max(height, int(events["y"].max(initial=0)) + 1)
        return width, height

    def is_done(self) -> bool:
        return not self._fill()

    def reset(self) -> None:
        self._rewind(None)
        self.current_time = self.start_us

    def seek_time(self, t_us: float) -> None:
        """Go to the first event at or after `t_us`, forwards or back."""
        t_us = _whole("t_us", t_us)
        self._rewind(t_us - MAX_LATE_US)
        while self._fill():
            self._place = _first_from(self._words, self._place, t_us)
            if self._place < len(self._block):
                break
        self._triggers = [each[each["t"] >= t_us] for each in self._triggers]
        self._sought_us, self._passed = t_us, -self._place
        self.current_time = t_us

    def load_delta_t(self, delta_t: float, max_events: int | None = None) -> Events:
        """The events of the next `delta_t` microseconds; more than `max_events` are refused.

        A window ends at the first event past it, so one that the file has out of order comes
        late, and is never lost.
        """
        end_us = _whole("the window's end", self.current_time + _positive("delta_t", delta_t))
        events = self._load(self._last_count + self._last_count // 4, max_events, end_us)
        if max_events is not None and (next_us := self.next_us) is not None and next_us < end_us:
            raise ValueError(
                f"{self.path}: more than {max_events:,} events lie in one window "
                f"({self.current_time} to {end_us} us)"
            )
        self.current_time, self._last_count = end_us, len(events)
        return events

    def load_n_events(self, n_events: int) -> Events:
        """The next `n_events`, or as many as are left."""
        count = _positive("n_events", n_events)
        events = self._load(count, count, None)
        if len(events):
            self.current_time = int(events["t"][-1])
        return events

    def _load(self, expected: int, most: int | None, end_us: int | None) -> Events:
        """Take events until there are `most` of them or one is at `end_us`."""
        missing = sys.maxsize if most is None else most
        buffer = None
        try:
            while missing and self._fill():
                stop = len(self._block)
                if end_us is not None:
                    stop = _first_from(self._words, self._place, end_us)
                events = self._take(min(stop, self._place + missing))
                missing -= len(events)
                is_last = self._place < len(self._block) or not missing
                if buffer is None:
                    if is_last:
                        return events
                    buffer = EventBuffer(min(expected, self._guess_remaining(len(events))))
                    self.file.room = buffer.room
                buffer.add(events)
                if is_last:
                    break
        finally:
            self.file.room = new_words
        return buffer.events() if buffer else join([])

    def _guess_remaining(self, in_hand: int) -> int:
        """Overestimate: unwritten memory costs nothing, and growing the array costs a copy."""
        if isinstance(self.file, IndexedFile):
            return self.file.count
        return in_hand + min(self._file_bytes // 2, _MAX_GUESS_EVENTS)

    def take_triggers(self) -> Events:
        """The external triggers passed since the last call, which may be a block ahead."""
        if not self._keep_triggers:
            raise ValueError("open the reader with keep_triggers=True to take its triggers")
        triggers, self._triggers = np.concatenate([NO_TRIGGERS, *self._triggers]), []
        self._triggers_taken += len(triggers)
        return triggers[max(self._triggers_to_skip - self._triggers_taken + len(triggers), 0) :]

    def __iter__(self) -> Iterator[Events]:
        while self._place < len(self._block) or self._fill():
            if self._delta_t:
                # A fast path for windows that end inside the current block: for short windows, call
                # overhead dominates.
                end_us = self.current_time + self._delta_t
                stop = _first_from(self._words, self._place, end_us)
                if stop < len(self._block):
                    start, self._place, self.current_time = self._place, stop, end_us
                    yield self._block[start:stop]
                else:
                    yield self.load_delta_t(self._delta_t)
            elif self._n_events:
                yield self.load_n_events(self._n_events)
            else:
                self.current_time = int(self._words[-1, 1])
                yield self._take(len(self._block))

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens the file again, and goes to the same event."""
        state = {key: value for key, value in vars(self).items() if key not in _OF_THE_OPEN_FILE}
        return state | {
            "hints": self.file.hints,
            "is_open": self._blocks is not None or self._block is not _NO_EVENTS,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        hints, is_open = state.pop("hints"), state.pop("is_open")
        vars(self).update(state, _blocks=None)
        with self.naming_errors():
            self.file = open_event_file(self.path, hints)
        self._rewind(None)
        if not is_open:
            self.close()
            return
        if state["_sought_us"] is not None:
            self.seek_time(state["_sought_us"])
        missing = state["_passed"] + state["_place"]
        while missing and self._fill():
            missing -= len(self._take(min(len(self._block), self._place + missing)))
        self.current_time = state["current_time"]
        self._triggers_to_skip = max(state["_triggers_taken"], state["_triggers_to_skip"])

    def close(self) -> None:
        if self._blocks:
            self._blocks.close()
        self._blocks = None
        self._hold(_NO_EVENTS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Put the file's name before any ValueError from the block."""
        try:
            yield
        except ValueError as error:
            if str(error).startswith(
                tuple(f"{self.path}{after}" for after in (": ", " is ", " was ", "/"))
            ):
                raise
            raise ValueError(f"{self.path}: {error}") from error

    def _rewind(self, from_us: int | None) -> None:
        self.close()
        self._blocks = self.file.blocks(from_us)
        self._triggers = []
        self.progress = 0.0
        self._sought_us = None
        self._passed = self._triggers_taken = self._triggers_to_skip = 0
        """With `_place`, how many events were read since the last seek; and how many triggers."""

    def _fill(self) -> bool:
        """Read blocks until an event is buffered or the file ends."""
        while self._place == len(self._block) and self._blocks:
            try:
                block = next(self._blocks, None)
            except ValueError:
                with self.naming_errors():
                    raise
            if block is None:
                self._finish()
            else:
                self._passed += len(self._block)
                self._hold(block.events)
                self.progress = block.progress
                if self._keep_triggers and len(block.triggers):
                    self._triggers.append(block.triggers)
        return self._place < len(self._block)

    def _finish(self) -> None:
        self._blocks, self.progress = None, 1.0
        if self.file.damage and not self.damage:
            self.damage = f"{self.path} was cut short: {self.file.damage}"
            if self.warns:
                log.warning("%s; every whole event before that was read", self.damage)

    def _hold(self, block: Events) -> None:
        self._block, self._words, self._place = block, as_words(block), 0

    def _take(self, stop: int) -> Events:
        start, self._place = self._place, stop
        return self._block[start:stop]


EventDatReader = EventReader


def read_events(
    path: str | os.PathLike[str],
    *,
    columns: str | None = None,
    time_unit: str | None = None,
    stream: str | None = None,
) -> Events:
    """Every event of a recording, in file order."""
    with EventReader(path, columns=columns, time_unit=time_unit, stream=stream) as reader:
        return reader.load_n_events(2**62)


def read_triggers(path: str | os.PathLike[str], *, stream: str | None = None) -> Events:
    """Every external trigger of a recording, as `TRIGGER_DTYPE`."""
    with EventReader(path, stream=stream, keep_triggers=True) as reader:
        for _ in reader:
            pass
        return reader.take_triggers()


def _whole(name: str, value: float) -> int:
    if not abs(value) <= 2**62:
        raise ValueError(f"{name} = {value} is out of range")
    return math.ceil(value)


def _positive(name: str, value: float) -> int:
    if not value >= 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return _whole(name, round(value) if math.isfinite(value) else value)
