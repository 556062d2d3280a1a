"""The runs that wrote a history: finishing those that crashed, and counting nothing twice.

A run's row holds the events that would end its open visits, and is written in the same commit as
its events. Whoever finishes the run adds those events, be it the run itself or the next one.
"""

import logging
import os
import sqlite3
from collections.abc import Collection
from typing import Literal, NamedTuple

import orjson

from kinesight.history.rows import delete_events, insert_event, to_ms

Kind = Literal["live", "replay", "undated"]
"""A replay is of a file that knows when it was filmed, so it may repeat what another run saw."""
Place = tuple[str, str | None]
"""A kind of event, and the zone, line or the like where it happens."""
_FOREVER_US = 2**62
_DURING = "time_us BETWEEN ? AND ? + 999"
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


def finish_run(database: sqlite3.Connection, run: RunRow, watched: Collection[Place] = ()) -> None:
    """At the places that it `watched`, having seen nothing is a result too."""
    for time_us, *row in orjson.loads(run.endings or "[]"):
        insert_event(database, time_us, row)
    save_run(database, run._replace(pid=None, endings=None))
    if run.kind == "replay":
        _drop_repeats(database, run, watched)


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


def _drop_repeats(database: sqlite3.Connection, new: RunRow, watched: Collection[Place]) -> None:
    """Where it overlaps another run of the same source, keep the events of only one of them."""
    comparable = "(kind = 'live' OR (kind = 'replay' AND pid IS NULL)) AND id != ?"
    same = f"{comparable} AND camera = ? AND source = ?"
    for other in _runs(database, same, new.id, new.camera, new.source):
        old = other._replace(last_us=_FOREVER_US) if other.pid else other
        if old.first_us > new.last_us or new.first_us > old.last_us:
            continue
        if new.precedence <= old.precedence:  # In a tie, the newer may have corrected settings.
            count = _delete_during(database, old, new, {*watched, *_places(database, new)})
            message = "replaced %d events of an earlier run over the same part"
        else:
            count = _delete_during(database, new, old, _places(database, old))
            message = "left %d events out of the history, which keeps those of " + (
                "the live run" if old.kind == "live" else "a run that began earlier or ran longer"
            )
        if count:
            _log.info(message, count)


def _places(database: sqlite3.Connection, run: RunRow) -> set[Place]:
    """Where a run has events."""
    query = "SELECT DISTINCT kind, place FROM events JOIN series ON series = id"
    return set(database.execute(f"{query} WHERE {_DURING} AND run = ?", (*_times(run), run.id)))


def _delete_during(
    database: sqlite3.Connection, repeat: RunRow, kept: RunRow, places: Collection[Place]
) -> int:
    """Delete what `repeat` saw at these places while `kept` ran. A visit goes or stays whole."""
    rows = database.execute(
        "SELECT time_us, series, kind, place FROM events JOIN series ON series = id "
        f"WHERE {_DURING} AND run = ? "
        "AND time_us - 1000 * coalesce(age_ms, 0) BETWEEN ? AND ? + 999",
        (*_times(repeat), repeat.id, *_times(kept)),
    )
    repeated = [row for row in rows if row[2:] in places]
    delete_events(database, repeated)
    return len(repeated)


def _times(run: RunRow) -> tuple[int, int]:
    return to_ms(run.first_us), to_ms(run.last_us)
