"""Gathers a camera's events in memory, and commits them seldom, to spare an SD card."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import groupby
from typing import NamedTuple

from kinesight.core.dates import local_time, now_us
from kinesight.history.periods import Span, period_at
from kinesight.history.writer import Change, HistoryWriter, NewEvent, Progress

COMMIT_EVERY_S = 3.0
"""The most that a power cut loses. An event that follows a quiet time does not wait."""
URGENT_COMMIT_EVERY_S = 0.25
MAX_WAITING = 100_000
"""Changes held while the disk refuses them: 50,000 events, each with its run's progress. Past
this, only urgent ones join."""
_BATCH = 1000
_RETRY_S = 1.0
_log = logging.getLogger(__name__)


class DayCounts(NamedTuple):
    day: date
    counts: Counter[tuple[str, str | None, str]]
    """By kind, place and event."""


class Journal:
    """Owns the writer and its thread, whose failures go to `on_error`. Failed commits are retried.

    While `prunes` is set it also deletes what is too old and reserves room, once a day. It then
    tells `on_pruned` the time from which each camera's events are kept.

    It begins with the changes in `unsaved`, and leaves there what it could not commit by its close.
    """

    def __init__(
        self,
        writer: HistoryWriter,
        keep_days: int | None,
        unsaved: list[Change],
        on_error: Callable[[Exception], None],
        on_pruned: Callable[[dict[str, int]], None] | None = None,
    ) -> None:
        self.today: DayCounts | None = None
        """Stored and waiting events together. It is replaced, never changed, so anyone may read."""
        self.prunes = False
        self._keep_days = keep_days
        self._writer = writer
        self._on_error = on_error
        self._on_pruned = on_pruned
        self._lock = threading.Lock()
        self._unsaved, self._waiting = unsaved, unsaved.copy()
        unsaved.clear()
        self._day = Span(0, 0)
        self._pruned: Span | None = None
        self._has_work, self._hurry, self._closing = (threading.Event() for _ in range(3))
        self._thread = threading.Thread(target=self._work, name="history", daemon=True)
        self._thread.start()

    def add(self, changes: Sequence[Change], time_us: int) -> None:
        """Call it for every packet, so that it sees the day change."""
        is_same_day = self._day.start_us <= time_us < self._day.end_us
        if is_same_day and not changes:
            return
        with self._lock:
            if len(self._waiting) >= MAX_WAITING:
                _log.warning("the history cannot be written, so events are being lost")
                has_room = len(self._waiting) < 2 * MAX_WAITING
                changes = [each for each in changes if has_room and _is_pressing(each)]
            self._waiting += changes
            if not is_same_day:
                self._day = period_at(time_us, "day")
            if not (is_same_day and all(map(_is_routine, changes))):
                self.today = None  # until it has been counted again
            elif self.today:
                self.today = DayCounts(self.today.day, self.today.counts + self._count(changes))
            if self.today is None or any(map(_is_pressing, changes)):
                self._hurry.set()
            self._has_work.set()

    def close(self) -> None:
        for signal in (self._closing, self._hurry, self._has_work):
            signal.set()
        self._thread.join()

    def _work(self) -> None:
        is_last = False
        while not is_last:
            self._has_work.wait()
            self._has_work.clear()
            self._hurry.clear()
            is_last = self._closing.is_set()
            pause_s = COMMIT_EVERY_S
            try:
                day = self._commit()
                if not is_last:
                    self._prune(day)
            except Exception as error:
                self._on_error(error)
                self._has_work.set()
                pause_s = min(pause_s, _RETRY_S)
            if not self._closing.wait(URGENT_COMMIT_EVERY_S):
                self._hurry.wait(pause_s - URGENT_COMMIT_EVERY_S)
        self._unsaved += self._waiting
        self._writer.close()

    def _commit(self) -> Span:
        """Return the day up to which all is stored. A later one may have a `ClockSet` waiting."""
        with self._lock:
            changes, day = list(self._waiting), self._day
        if not (day.end_us or changes):
            return day  # No packet came, and so no file is made.
        stored = None
        try:
            for batch in _batches(changes):
                self._writer.commit(batch)
                with self._lock:
                    del self._waiting[: len(batch)]
            stored = self._writer.counts(day)
        finally:
            self._recount(day, stored)
        return day

    def _recount(self, day: Span, stored: Counter[tuple[str, str | None, str]] | None) -> None:
        if stored is None and self.today is None:
            stored = Counter()
            with suppress(OSError, ValueError):  # A full disk can still be read.
                stored = self._writer.counts(day)
        with self._lock:
            if stored is not None and day.end_us and day == self._day:
                counts = stored + self._count(self._waiting)
                self.today = DayCounts(local_time(day.start_us).date(), counts)

    def _count(self, changes: Iterable[Change]) -> Counter[tuple[str, str | None, str]]:
        return Counter(
            each.series[:3]
            for each in changes
            if isinstance(each, NewEvent) and self._day.start_us <= each.time_us < self._day.end_us
        )

    def _prune(self, day: Span) -> None:
        if self.prunes and day != self._pruned:
            self._writer.reserve_room()
            today = local_time(min(day.start_us, now_us())).date()
            if kept_from_us := self._writer.prune(today, self._keep_days):
                self._pruned = day
                if self._on_pruned:
                    self._on_pruned(kept_from_us)
            else:
                self._has_work.set()


def _batches(changes: list[Change]) -> Iterator[list[Change]]:
    """A backlog in parts that are quick to try, each with the whole of its last frame."""
    batch: list[Change] = []
    for _, of_frame in groupby(changes, lambda each: getattr(each, "time_us", None)):
        batch += of_frame
        if len(batch) >= _BATCH:
            yield batch
            batch = []
    yield batch


def _is_routine(change: Change) -> bool:
    """Whether it leaves the events that are stored as they are."""
    return isinstance(change, NewEvent) or (isinstance(change, Progress) and not change.is_final)


def _is_pressing(change: Change) -> bool:
    return change.series.urgent if isinstance(change, NewEvent) else not _is_routine(change)
