"""The runs that wrote a history: finishing those that crashed, and counting nothing twice.

A run's row holds the events that would end its open visits, and is written in the same commit as
its events. Whoever finishes the run adds those events, be it the run itself or the next one.
"""

import logging
import os
import sqlite3
from typing import Literal, NamedTuple

import orjson

from kinesight.history.rows import delete_events, insert_event, to_ms

Kind = Literal["live", "replay", "undated"]
"""A replay is of a file that knows when it was filmed, so it may repeat what another run saw."""
_FOREVER_US = 2**62
_log = logging.getLogger(__name__)


class RunRow(NamedTuple):
    id: int
    camera: str
    source: str
    kind: Kind
    first_us: int
    last_us: int
    pid: int | None
    """None once the run is finished."""
    endings: str | None
    """As JSON, the rows of the events that would end what is open."""

    @property
    def precedence(self) -> tuple[bool, int, int]:
        """Of two runs that overlap, the lesser knows more of how things began."""
        return self.kind != "live", self.first_us, -self.last_us


def save_run(database: sqlite3.Connection, run: RunRow) -> None:
    database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", run)


def finish_run(database: sqlite3.Connection, run: RunRow) -> None:
    for time_us, *row in orjson.loads(run.endings or "[]"):
        insert_event(database, time_us, row)
    save_run(database, run._replace(pid=None, endings=None))
    if run.kind == "replay":
        _drop_repeats(database, run)


def finish_crashed_runs(database: sqlite3.Connection, camera: str, *, is_live: bool) -> None:
    """A camera has one live run at a time. Its pid proves nothing after a reboot."""
    for run in _runs(database, "pid IS NOT NULL"):
        is_replaced = is_live and (run.camera, run.kind) == (camera, "live")
        if is_replaced or (run.kind != "live" and not _exists(run.pid or 0)):
            finish_run(database, run)


def _runs(database: sqlite3.Connection, condition: str, *values: object) -> list[RunRow]:
    rows = database.execute(f"SELECT * FROM runs WHERE {condition}", values)
    return list(map(RunRow._make, rows))


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _drop_repeats(database: sqlite3.Connection, replay: RunRow) -> None:
    """Where it overlaps another run of the same source, keep the events of only one of them."""
    comparable = "(kind = 'live' OR (kind = 'replay' AND pid IS NULL)) AND id != ?"
    same = f"{comparable} AND camera = ? AND source = ?"
    for other in _runs(database, same, replay.id, replay.camera, replay.source):
        end_us = _FOREVER_US if other.pid else other.last_us
        if other.first_us <= replay.last_us and replay.first_us <= end_us:
            pair = other._replace(last_us=end_us), replay
            if count := _yield_to(database, *sorted(pair, key=lambda run: run.precedence)):
                _log.info("%d events were in the history already, and count once", count)


def _yield_to(database: sqlite3.Connection, kept: RunRow, repeat: RunRow) -> int:
    """A visit goes or stays as a whole. A place at which `kept` has no event is left alone."""
    during = "time_us BETWEEN ? AND ? + 999"
    rows = database.execute(
        f"SELECT time_us, series FROM events WHERE {during} AND run = ? "
        "AND time_us - 1000 * coalesce(age_ms, 0) BETWEEN ? AND ? + 999 AND series IN ("
        "  SELECT id FROM series WHERE (kind, coalesce(place, '')) IN ("
        "    SELECT kind, coalesce(place, '') FROM series WHERE id IN ("
        f"      SELECT series FROM events WHERE {during} AND run = ?)))",
        (*_times(repeat), repeat.id, *_times(kept), *_times(kept), kept.id),
    ).fetchall()
    delete_events(database, rows)
    return len(rows)


def _times(run: RunRow) -> tuple[int, int]:
    return to_ms(run.first_us), to_ms(run.last_us)
