"""Questions to a history."""

import os
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypedDict, Unpack

import orjson

from kinesight.core.dates import local_time
from kinesight.core.files import natural_order
from kinesight.history.database import SLOT_US, naming_errors, open_for_reading, transaction
from kinesight.history.periods import ALWAYS, By, QueryError, Span, When, periods, span_of

NAMED_BY = ("camera", "kind", "place", "event")
MAX_PERIODS = 10_000
_PAGE = 5000

Names: TypeAlias = str | Sequence[str]


class Filters(TypedDict, total=False):
    """Which events to take. Names match in any letter case, and several mean any of them."""

    day: When | None
    since: When | None
    until: When | None
    camera: Names
    kind: Names
    place: Names
    event: Names


class Series(NamedTuple):
    """One sort of event at one place, such as people entering the zone `door`."""

    camera: str
    kind: str
    """What the analytic calls its events, such as `visit`, `crossing` or `alert`."""
    place: str | None
    event: str
    urgent: bool


class Event(NamedTuple):
    time: datetime
    camera: str
    kind: str
    place: str | None
    event: str
    urgent: bool
    id: int | None
    """The person's id within the run that saw them."""
    details: dict[str, Any]
    clip: Path | None
    thumbnail: Path | None
    clip_offset_s: float | None
    """How far into the clip it happens."""
    cursor: int
    """Its place in the order of events, for asking for those before it."""


Row: TypeAlias = tuple[int, Series, int | None, str | None, str | None, str | None, float | None]
"""An event as it is quick to export: its `cursor`, series, `id`, `details` as JSON, the paths
of its `clip` and `thumbnail` if they exist, and `clip_offset_s`."""


class Totals(NamedTuple):
    periods: list[datetime]
    """The start of each hour or day."""
    counts: dict[Series, list[int]]
    """One count for each period, of each series that has any."""


class History:
    """Reads a history, also while cameras write to it. It holds nothing open."""

    def __init__(self, path: str | os.PathLike[str], *, missing_ok: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._folder = self.path.resolve().parent
        if not missing_ok:
            self.path.stat()
        with self._reading():
            pass

    def series(self) -> list[Series]:
        """Every sort of event that the history has seen."""
        with self._reading() as database:
            return sorted(set(_chosen_series(database, {}).values()), key=_order)

    def events(self, **filters: Unpack[Filters]) -> Iterator[Event]:
        """The events, oldest first. They are read in pages, so there may be any number."""
        return map(_event, self.rows(**filters))

    def latest(
        self, limit: int, before: int | None = None, **filters: Unpack[Filters]
    ) -> list[Event]:
        """Up to `limit` events, newest first. `before` is the `cursor` of the last page's last."""
        return list(map(_event, self.latest_rows(limit, before, **filters)))

    def rows(self, **filters: Unpack[Filters]) -> Iterator[Row]:
        return chain.from_iterable(self._pages(filters))

    def latest_rows(
        self, limit: int, before: int | None = None, **filters: Unpack[Filters]
    ) -> list[Row]:
        start_us, end_us = _span(filters)
        end_us = end_us if before is None else min(before, end_us)
        return self._page(Span(start_us, end_us), filters, limit, "DESC")

    def totals(self, by: By = "day", **filters: Unpack[Filters]) -> Totals:
        """Counts by local hour or day. An open end of the time reaches as far as the events do."""
        if by not in ("hour", "day"):
            raise QueryError(f"totals are by hour or by day, not by {by!r}")
        with self._reading() as database:
            chosen = _chosen_series(database, filters)
            spans = _periods_of(database, _span(filters), by)
            counts: dict[Series, list[int]] = {}
            for index, span in enumerate(spans):
                for id_, count in count_by_series(database, span):
                    if series := chosen.get(id_):
                        if series not in counts:
                            counts[series] = [0] * len(spans)
                        counts[series][index] += count
        starts = [local_time(span.start_us) for span in spans]
        return Totals(starts, {series: counts[series] for series in sorted(counts, key=_order)})

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with (
            naming_errors(self.path),
            closing(open_for_reading(self.path)) as database,
            transaction(database, "DEFERRED"),
        ):
            yield database

    def _pages(self, filters: Filters) -> Iterator[list[Row]]:
        span = _span(filters)
        while page := self._page(span, filters, _PAGE, "ASC"):
            yield page
            span = Span(page[-1][0] + 1, span.end_us)

    def _page(self, span: Span, filters: Filters, limit: int, order: str) -> list[Row]:
        rows: list[Any] = []
        with self._reading() as database:
            chosen = _chosen_series(database, filters)
            among = f"series IN ({','.join(map(str, chosen))})"
            # The totals say which quarter hours are worth reading, and when to stop.
            slots = database.execute(
                f"SELECT slot_us, sum(count) FROM totals WHERE slot_us > ? AND slot_us < ? "
                f"AND {among} GROUP BY slot_us ORDER BY slot_us {order}",
                (span.start_us - SLOT_US, span.end_us),
            )
            for slot_us, count in slots:
                start_us, end_us = max(slot_us, span.start_us), min(slot_us + SLOT_US, span.end_us)
                rows += database.execute(
                    "SELECT time_us, series, person, details, clip, thumbnail, clip_offset_s "
                    f"FROM events WHERE time_us >= ? AND time_us < ? AND {among} "
                    f"ORDER BY time_us {order} LIMIT ?",
                    (start_us, end_us, min(count, limit - len(rows))),
                )
                if len(rows) >= limit:
                    break
        found = cache(self._existing)  # Events share clips.
        return [
            (key, chosen[series], id_, details, clip and found(clip), still and found(still), at_s)
            for key, series, id_, details, clip, still, at_s in rows
        ]

    def _existing(self, link: str) -> str | None:
        """Clips are deleted to make room, and do not exist until they are finished."""
        path = os.path.normpath(f"{self._folder}/{link}")
        return path if os.access(path, os.F_OK) else None


def _event(row: Row) -> Event:
    key, series, id_, details, clip, thumbnail, offset_s = row
    return Event(
        local_time(key - key % 1000),
        *series,
        id_,
        orjson.loads(details) if details else {},
        Path(clip) if clip else None,
        Path(thumbnail) if thumbnail else None,
        offset_s,
        key,
    )


def count_by_series(database: sqlite3.Connection, span: Span) -> list[tuple[int, int]]:
    return database.execute(
        "SELECT series, sum(count) FROM totals WHERE slot_us >= ? AND slot_us < ? GROUP BY series",
        span,
    ).fetchall()


def _span(filters: Filters) -> Span:
    if unknown := filters.keys() - Filters.__annotations__.keys():
        raise TypeError(
            f"no filter is called {min(unknown)}: use {', '.join(Filters.__annotations__)}"
        )
    return span_of(filters.get("day"), filters.get("since"), filters.get("until"))


def _periods_of(database: sqlite3.Connection, span: Span, by: By) -> list[Span]:
    first_us, last_us = database.execute(
        "SELECT (SELECT min(slot_us) FROM totals), (SELECT max(slot_us) FROM totals)"
    ).fetchone()
    start_us, end_us = span
    if start_us == ALWAYS.start_us:
        start_us = end_us if first_us is None else first_us
    if end_us == ALWAYS.end_us:
        end_us = start_us if last_us is None else last_us + SLOT_US
    if end_us <= start_us:
        return []
    spans = list(islice(periods(Span(start_us, end_us), by), MAX_PERIODS + 1))
    if len(spans) > MAX_PERIODS:
        raise QueryError(f"totals cover at most {MAX_PERIODS} {by}s: ask for a shorter time")
    return spans


def _chosen_series(database: sqlite3.Connection, filters: Filters) -> dict[int, Series]:
    rows = database.execute("SELECT id, camera, kind, place, event, urgent FROM series")
    chosen = {row[0]: Series._make((*row[1:5], bool(row[5]))) for row in rows}
    given: dict[str, Any] = dict(filters)
    for key in NAMED_BY:
        if names := given.get(key):
            present = {getattr(series, key) for series in chosen.values()} - {None}
            wanted = matching([names] if isinstance(names, str) else names, present)
            chosen = {id_: each for id_, each in chosen.items() if getattr(each, key) in wanted}
    return chosen


def matching(names: Sequence[str], present: set[str]) -> set[str]:
    """Those of `present` that are named: exactly, or failing that in another letter case."""
    others = {_folded(name) for name in names if name not in present}
    return {each for each in present if each in names or _folded(each) in others}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def _order(series: Series) -> tuple[Any, ...]:
    return tuple(natural_order(part or "") for part in series[:4])
