"""Adding and deleting events, with the totals kept in step."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from kinesight.history.database import SLOT_US


def to_ms(time_us: int) -> int:
    return time_us - time_us % 1000


def insert_event(database: sqlite3.Connection, time_us: int, row: Sequence[Any]) -> int:
    """Times are whole milliseconds, and the digits after them number the events that share one."""
    moment_us = to_ms(time_us)
    query = "SELECT max(time_us) FROM events WHERE time_us BETWEEN ?1 AND ?1 + 999"
    while (last := database.execute(query, (moment_us,)).fetchone()[0]) == moment_us + 999:
        moment_us += 1000
    key: int = moment_us if last is None else last + 1
    database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (key, *row))
    database.execute(
        "INSERT INTO totals VALUES (?, ?, 1) "
        "ON CONFLICT (slot_us, series) DO UPDATE SET count = count + 1",
        (key - key % SLOT_US, row[0]),
    )
    return key


def delete_events(database: sqlite3.Connection, rows: Sequence[Sequence[Any]]) -> None:
    """Each row begins with its `time_us` and its `series`."""
    database.executemany("DELETE FROM events WHERE time_us = ?", (row[:1] for row in rows))
    slots = [(row[0] - row[0] % SLOT_US, row[1]) for row in rows]
    its_own = "WHERE slot_us = ? AND series = ?"
    database.executemany(f"UPDATE totals SET count = count - 1 {its_own}", slots)
    database.executemany(f"DELETE FROM totals {its_own} AND count = 0", set(slots))
