"""Changes to a history, each batch of them whole or not at all."""

import logging
import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple, TypeAlias

import orjson

from kinesight.core.dates import local_time, now_us
from kinesight.history.database import (
    DamagedError,
    naming_errors,
    open_for_writing,
    reserve_room,
    transaction,
)
from kinesight.history.periods import Span, day_span
from kinesight.history.reader import count_by_series
from kinesight.history.rows import delete_events, insert_event, to_ms
from kinesight.history.runs import Kind, Place, RunRow, finish_crashed_runs, finish_run, save_run
from kinesight.settings.history import DEFAULT_DAYS
from kinesight.settings.shapes import Corners, renames

_PRUNE_AT_ONCE = 20_000
"""Events deleted in one commit, so that no commit keeps another camera waiting."""
_MAX_PROVISIONAL = 100_000
_log = logging.getLogger(__name__)


class SeriesKey(NamedTuple):
    kind: str
    place: str | None
    event: str
    urgent: bool
    place_table: str | None


class NewEvent(NamedTuple):
    time_us: int
    series: SeriesKey
    person: int | None = None
    details: str | None = None
    clip: str | None = None
    thumbnail: str | None = None
    clip_offset_s: float | None = None
    run: int | None = None
    age_ms: int | None = None
    """For an event of a visit or the like, how long ago that began."""


class RunStart(NamedTuple):
    """A run begins, and finishes those that crashed."""

    is_live: bool
    is_camera: bool


class Progress(NamedTuple):
    """How far a run has come, and the events that would end what it has open."""

    time_us: int
    run: int
    source: str
    kind: Kind
    first_us: int
    endings: Sequence[NewEvent]
    is_final: bool = False
    watched: Collection[Place] = ()


class NewShapes(NamedTuple):
    """The places of one table, such as the zones, as they now stand."""

    place_table: str
    shapes: Mapping[str, Corners]


class ClockSet(NamedTuple):
    """The events that this writer has stored so far were dated by a clock that was wrong."""

    step_us: int


Change: TypeAlias = NewEvent | Progress | RunStart | NewShapes | ClockSet


class HistoryWriter:
    """Writes one camera's rows, from one thread. The file opens on first use."""

    def __init__(self, path: Path, camera: str, *, provisional: bool = False) -> None:
        self._path = path
        self._camera = camera
        self._database: sqlite3.Connection | None = None
        self._inode = 0
        self._series: dict[SeriesKey, int] = {}
        self._provisional: list[int] | None = [] if provisional else None
        """The keys of the events that a `ClockSet` would move."""
        self._repeated: set[tuple[object, ...]] = set()
        """The beginnings that were there already, from format 1, which knows no runs."""

    def commit(self, changes: Iterable[Change]) -> None:
        provisional, length = self._provisional, len(self._provisional or ())
        try:
            with self._transaction() as database:
                self._apply(database, changes)
        except BaseException:
            self._series.clear()
            self._provisional = provisional and provisional[:length]
            raise

    def prune(self, today: date, keep_days: int | None) -> dict[str, int] | None:
        """Delete some of what is too old. Once all is gone, return when each camera's past begins.

        Each camera's limit is stored, so that its events also expire when it is no longer run.
        Without `keep_days` it is the default, which never shortens a stored one.
        """
        its_own = "series IN (SELECT id FROM series WHERE camera = ?)"
        kept_from_us = {}
        with self._transaction() as database:
            limits = dict(database.execute("SELECT * FROM cameras"))
            stored = limits.get(self._camera, 0)
            own = limits[self._camera] = keep_days or max(stored, DEFAULT_DAYS)
            if own != stored:
                database.execute("REPLACE INTO cameras VALUES (?, ?)", (self._camera, own))
            for camera, days in limits.items():
                kept_from_us[camera] = day_span(today - timedelta(days)).start_us
                old = kept_from_us[camera], camera
                deleted = database.execute(
                    "DELETE FROM events WHERE time_us IN "
                    f"(SELECT time_us FROM events WHERE time_us < ? AND {its_own} LIMIT ?)",
                    (*old, _PRUNE_AT_ONCE),
                )
                if deleted.rowcount == _PRUNE_AT_ONCE:
                    return None
                database.execute(f"DELETE FROM totals WHERE slot_us < ? AND {its_own}", old)
                database.execute(
                    "DELETE FROM runs WHERE last_us < ? AND camera = ? AND pid IS NULL", old
                )
        if keep_days is None and own > DEFAULT_DAYS:
            message = "%s keeps the events of %s for %d days, until history_days says otherwise"
            _log.info(message, self._path, self._camera, own)
        return kept_from_us

    def reserve_room(self) -> None:
        with suppress(OSError, sqlite3.OperationalError):  # There may be none left to reserve.
            reserve_room(self._open(), self._path)

    def counts(self, span: Span) -> Counter[tuple[str, str | None, str]]:
        """This camera's totals, by kind, place and event."""
        counts: Counter[tuple[str, str | None, str]] = Counter()
        with self._transaction("DEFERRED") as database:
            rows = database.execute(
                "SELECT id, kind, place, event FROM series WHERE camera = ?", (self._camera,)
            )
            names = {row[0]: row[1:] for row in rows}
            for series, count in count_by_series(database, span):
                if series in names:
                    counts[names[series]] += count
        return counts

    def close(self) -> None:
        database, self._database = self._database, None
        self._series.clear()
        if database is not None:
            database.close()

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        try:
            with naming_errors(self._path), transaction(database := self._open(), kind):
                yield database
        except DamagedError:
            self._set_aside()
            raise

    def _open(self) -> sqlite3.Connection:
        # Deleting the file is how an owner starts afresh.
        if not (self._path.exists() and self._path.stat().st_ino == self._inode):
            self.close()
        if self._database is None:
            self._database = open_for_writing(self._path)
            self._inode = self._path.stat().st_ino
        return self._database

    def _set_aside(self) -> None:
        """Keep a damaged file for rescue, and make way for a new one."""
        aside = f"{self._path}.damaged-{local_time(now_us()):%Y%m%d-%H%M%S}"
        for suffix in ("-wal", ""):
            with suppress(FileNotFoundError):
                Path(f"{self._path}{suffix}").rename(aside + suffix)
        self.close()
        _log.error("%s is damaged: it is now %s, and a new history begins", self._path, aside)

    def _apply(self, database: sqlite3.Connection, changes: Iterable[Change]) -> None:
        moment_us, stored = -1, Counter[tuple[object, ...]]()
        for change in changes:
            if isinstance(change, NewShapes):
                self._follow_renames(database, change)
            elif isinstance(change, ClockSet):
                self._move_provisional(database, change.step_us)
            elif isinstance(change, RunStart):
                finish_crashed_runs(
                    database, self._camera, is_live=change.is_live, is_camera=change.is_camera
                )
            elif isinstance(change, Progress):
                self._save_progress(database, change)
            elif not self._is_of_repeated(change):
                row = self._row(database, change)
                if moment_us != to_ms(change.time_us):
                    moment_us = to_ms(change.time_us)
                    stored = _runless_at(database, moment_us)
                if stored[row[:3]]:
                    stored[row[:3]] -= 1
                    self._repeated.add(_beginning(change))
                    continue
                key = insert_event(database, moment_us, row)
                if self._provisional is not None and len(self._provisional) < _MAX_PROVISIONAL:
                    self._provisional.append(key)

    def _is_of_repeated(self, event: NewEvent) -> bool:
        return event.age_ms is not None and _beginning(event) in self._repeated

    def _row(self, database: sqlite3.Connection, event: NewEvent) -> tuple[object, ...]:
        return self._series_id(database, event.series), *event[2:]

    def _save_progress(self, database: sqlite3.Connection, now: Progress) -> None:
        endings = [
            (each.time_us, *self._row(database, each))
            for each in now.endings
            if not self._is_of_repeated(each)
        ]
        about = now.run, self._camera, now.source, now.kind, now.first_us, now.time_us
        run = RunRow(*about, os.getpid(), orjson.dumps(endings).decode())
        if now.is_final:
            finish_run(database, run, now.watched)
        else:
            save_run(database, run)

    def _series_id(self, database: sqlite3.Connection, key: SeriesKey) -> int:
        if key not in self._series:
            row = self._camera, *key
            found = database.execute(
                "SELECT id FROM series WHERE (camera, kind, place, event, urgent, place_table) "
                "IS (?, ?, ?, ?, ?, ?)",
                row,
            ).fetchone()
            adding = "INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, ?)"
            (self._series[key],) = found or [database.execute(adding, row).lastrowid or 0]
        return self._series[key]

    def _follow_renames(self, database: sqlite3.Connection, now: NewShapes) -> None:
        """The shapes are stored, so that a rename between two runs is seen too."""
        owner = self._camera, now.place_table
        found = database.execute(
            "SELECT corners FROM shapes WHERE camera = ? AND place_table = ?", owner
        ).fetchone()
        text = orjson.dumps(now.shapes).decode()
        if text == (found[0] if found else "{}"):
            return
        for old, new in renames(
            orjson.loads(found[0]) if found else {}, orjson.loads(text)
        ).items():
            database.execute(
                "UPDATE series SET place = ? WHERE place = ? AND camera = ? AND place_table = ?",
                (new, old, *owner),
            )
        database.execute("REPLACE INTO shapes VALUES (?, ?, ?)", (*owner, text))
        self._series.clear()

    def _move_provisional(self, database: sqlite3.Connection, step_us: int) -> None:
        keys, self._provisional = self._provisional or [], None
        if not step_us:
            return
        reading = "SELECT * FROM events WHERE time_us = ?"
        taken = [row for key in keys for row in database.execute(reading, (key,))]
        delete_events(database, taken)
        for key, *row in taken:
            insert_event(database, to_ms(key) + step_us, row)


def _runless_at(database: sqlite3.Connection, moment_us: int) -> Counter[tuple[object, ...]]:
    query = "SELECT series, person, details FROM events WHERE time_us BETWEEN ?1 AND ?1 + 999"
    return Counter(database.execute(f"{query} AND run IS NULL", (moment_us,)))


def _beginning(event: NewEvent) -> tuple[object, ...]:
    began_ms = event.time_us // 1000 - (event.age_ms or 0)
    return event.series.kind, event.series.place, event.person, began_ms
