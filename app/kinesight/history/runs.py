"""The runs that wrote a history: finishing those that crashed, and counting nothing twice.

A run's row holds the events that would end its open visits, and is written in the same commit as
its events. Whoever finishes the run adds those events, be it the run itself or the next one.
"""

import logging
import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import orjson

from kinesight.history.rows import delete_events, insert_event, to_ms

Kind = Literal["live", "replay", "undated"]
"""A replay is of a file that knows when it was filmed, so it may repeat what another run saw.
An undated run may repeat another undated one, at the same point of the same file."""
Place = tuple[str, str | None]
"""A kind of event, and the zone, line or the like where it happens."""
_FOREVER_US = 2**62
_DURING = "time_us BETWEEN ? AND ? + 999"
_UNDATED = re.compile(r"(?P<file>.* \([0-9a-f]+\)) from (?P<t_us>-?\d+) us", re.DOTALL)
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

    def shifted(self, by_us: int) -> "RunRow":
        return self._replace(first_us=self.first_us + by_us, last_us=self.last_us + by_us)


def undated_source(name: str, digest: str, t_us: int) -> str:
    """The `source` of a run that began at `t_us` of a file, which its dates cannot tell."""
    return f"{name} ({digest}) from {t_us} us"


def save_run(database: sqlite3.Connection, run: RunRow) -> None:
    database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", run)


def finish_run(database: sqlite3.Connection, run: RunRow, watched: Collection[Place] = ()) -> None:
    """At the places that it `watched`, having seen nothing is a result too."""
    for time_us, *row in orjson.loads(run.endings or "[]"):
        insert_event(database, time_us, row)
    save_run(database, run._replace(pid=None, endings=None))
    if run.kind != "live":
        _drop_repeats(database, run, watched)


def finish_crashed_runs(
    database: sqlite3.Connection, camera: str, *, is_live: bool, is_camera: bool
) -> None:
    """A camera has one live run at a time. Its pid proves nothing after a reboot.

    A looped file is live too, but may run beside the camera whose name it has.
    """
    for run in _runs(database, "pid IS NOT NULL"):
        is_namesake = is_live and (run.camera, run.kind) == (camera, "live")
        is_gone = (is_namesake or run.kind != "live") and not _exists(run.pid or 0)
        if is_gone or (is_namesake and is_camera):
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
    for stored, shift_us in _of_same_source(database, new):
        old = stored.shifted(shift_us)
        if old.first_us > new.last_us or new.first_us > old.last_us:
            continue
        if new.precedence <= old.precedence:  # In a tie, the newer may have corrected settings.
            places = {*watched, *_places(database, new)}
            count = _delete_during(database, stored, new.shifted(-shift_us), places)
            message = "replaced %d event(s) of an earlier run over the same part"
        else:
            count = _delete_during(database, new, old, _places(database, stored))
            message = "left %d event(s) out of the history, which keeps those of " + (
                "the live run" if old.kind == "live" else "a run that began earlier or ran longer"
            )
        if count:
            _log.info(message, count)


def _of_same_source(database: sqlite3.Connection, new: RunRow) -> Iterator[tuple[RunRow, int]]:
    """Each with the shift that gives a frame the same date in it as in `new`."""
    others, about = "id != ? AND camera = ?", (new.id, new.camera)
    if new.kind == "replay":
        comparable = "(kind = 'live' OR (kind = 'replay' AND pid IS NULL)) AND source = ?"
        for run in _runs(database, f"{others} AND {comparable}", *about, new.source):
            yield run._replace(last_us=_FOREVER_US) if run.pid else run, 0
    elif own := _UNDATED.fullmatch(new.source):
        comparable = "kind = 'undated' AND pid IS NULL AND instr(source, ?) = 1"
        for run in _runs(database, f"{others} AND {comparable}", *about, own["file"]):
            if its := _UNDATED.fullmatch(run.source):
                yield run, (new.first_us - int(own["t_us"])) - (run.first_us - int(its["t_us"]))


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
