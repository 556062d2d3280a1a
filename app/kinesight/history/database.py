"""The history's file: its tables, its format version, and how it is opened."""

import errno
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

FORMAT_VERSION = 2
SLOT_US = 900_000_000
"""Totals are kept by the quarter hour, which adds up to the hours and days of every time zone."""

_APPLICATION_ID = int.from_bytes(b"KSHY")
_BUSY_S = 2.0
_PAGE_BYTES = 4096
_LOG_PAGES = 256
_SPARE_PAGES = 128
"""Room for about 10,000 events."""
# An event's key is its time, so that a commit has no index to rewrite.
_FORMAT_1 = (
    """CREATE TABLE series (
        id INTEGER PRIMARY KEY, camera TEXT NOT NULL, kind TEXT NOT NULL, place TEXT,
        event TEXT NOT NULL, urgent INTEGER NOT NULL, place_table TEXT)""",
    """CREATE TABLE events (
        time_us INTEGER PRIMARY KEY, series INTEGER NOT NULL, person INTEGER, details TEXT,
        clip TEXT, thumbnail TEXT, clip_offset_s REAL)""",
    """CREATE TABLE totals (
        slot_us INTEGER, series INTEGER, count INTEGER NOT NULL,
        PRIMARY KEY (slot_us, series)) WITHOUT ROWID""",
    """CREATE TABLE shapes (
        camera TEXT, place_table TEXT, corners TEXT NOT NULL,
        PRIMARY KEY (camera, place_table)) WITHOUT ROWID""",
    "CREATE TABLE cameras (camera TEXT PRIMARY KEY, keep_days INTEGER NOT NULL) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)
_FORMAT_2 = (
    "ALTER TABLE events ADD COLUMN run INTEGER",
    "ALTER TABLE events ADD COLUMN age_ms INTEGER",
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY, camera TEXT NOT NULL, source TEXT NOT NULL, kind TEXT NOT NULL,
        first_us INTEGER NOT NULL, last_us INTEGER NOT NULL, pid INTEGER, endings TEXT)""",
)
_UPGRADES = _FORMAT_1, _FORMAT_2
"""Each format only adds to the one before, so readers take any of them as it is."""


class DamagedError(ValueError):
    """A history whose content SQLite cannot follow."""


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into the built-in ones, with the file's name."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise ValueError(f"{path} is not a Kinesight history") from None
        if code == sqlite3.SQLITE_CORRUPT:
            raise DamagedError(f"{path} is damaged: {error}") from None
        number = errno.ENOSPC if code == sqlite3.SQLITE_FULL else errno.EIO
        raise OSError(number, str(error), str(path)) from None


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Create or upgrade the file if need be. Several cameras may have it open at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _connecting(path, "mode=rwc") as database:
        is_current = _format_of(database, path) == FORMAT_VERSION
        _use_log(database)
        database.execute("PRAGMA synchronous = FULL")
        database.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES // 2}")
        if not is_current:
            with transaction(database):
                _upgrade(database, _format_of(database, path))
        return database


def reserve_room(database: sqlite3.Connection, path: Path) -> None:
    """Claim disk space ahead of need, so that events are still kept once the disk is full."""
    if hasattr(os, "posix_fallocate"):  # macOS has none
        with Path(f"{path.resolve()}-wal").open("r+b") as log:
            os.posix_fallocate(log.fileno(), 0, _LOG_PAGES * _PAGE_BYTES)
    if database.execute("PRAGMA freelist_count").fetchone()[0] < _SPARE_PAGES // 2:
        # In two commits, because SQLite does not write pages that the same one frees.
        spare = f"SELECT zeroblob({_SPARE_PAGES * _PAGE_BYTES})"
        database.execute(f"CREATE TABLE IF NOT EXISTS spare AS {spare}")
        database.execute("DROP TABLE IF EXISTS spare")
        database.execute("PRAGMA wal_checkpoint")


def open_for_reading(path: Path) -> sqlite3.Connection:
    """A file that is not there yet, or has no tables yet, reads as an empty history."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "is a folder, not a history", str(path))
    if not path.exists():
        return _empty()
    try:
        return _open_existing(path, "mode=rw")
    except sqlite3.OperationalError:
        # SQLite makes two files beside the history, which a full or read-only disk refuses.
        # With no log there, nobody is writing, and the history is whole without them.
        log = Path(f"{path.resolve()}-wal")
        if log.exists() and log.stat().st_size:
            raise
        return _open_existing(path, "mode=ro&immutable=1")


@contextmanager
def transaction(database: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    database.execute(f"BEGIN {kind}")
    with database:
        yield


def _use_log(database: sqlite3.Connection) -> None:
    """With a write-ahead log a commit is one short append, and readers never hold it up."""
    deadline = time.monotonic() + _BUSY_S
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # Of two cameras that switch a new file at once, SQLite refuses one without waiting.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _open_existing(path: Path, options: str) -> sqlite3.Connection:
    with _connecting(path, options) as database:
        if not _format_of(database, path):
            database.close()
            return _empty()
        database.execute("PRAGMA query_only = ON")
        return database


def _empty() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", isolation_level=None)
    _upgrade(database, 0)
    return database


def _upgrade(database: sqlite3.Connection, version: int) -> None:
    for statement in chain(*_UPGRADES[version:], [f"PRAGMA user_version = {FORMAT_VERSION}"]):
        database.execute(statement)


@contextmanager
def _connecting(path: Path, options: str) -> Iterator[sqlite3.Connection]:
    """A connection, which is closed only if the block fails."""
    address = f"{path.absolute().as_uri()}?{options}"
    database = sqlite3.connect(address, _BUSY_S, isolation_level=None, uri=True)
    try:
        yield database
    except BaseException:
        database.close()
        raise


def _format_of(database: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file. Refuses another program's database, and a later format."""
    owner, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if owner != _APPLICATION_ID and (owner or tables):
        raise ValueError(f"{path} is a database, but not a Kinesight history")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has history format {version}, and this Kinesight reads up to "
            f"{FORMAT_VERSION}: upgrade it"
        )
    return int(version) if tables else 0
