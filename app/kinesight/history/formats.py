"""Events and totals as JSON objects and as rows of a table, for the command and for HTTP."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from kinesight.core.cells import as_text, csv_text
from kinesight.core.dates import iso
from kinesight.history.periods import By
from kinesight.history.reader import Event, Totals

EVENT_COLUMNS = ("time", "camera", "kind", "place", "event", "id", "details", "clip", "thumbnail")
_TOTAL_COLUMNS = ("camera", "kind", "place", "event", "count")


def event_record(event: Event, link: Callable[[Path], str | None] = str) -> dict[str, Any]:
    """`link` says how a reader reaches the file of a clip or a thumbnail."""
    record = event._asdict()
    del record["cursor"]
    clip = event.clip and link(event.clip)
    return record | {
        "time": iso(event.time),
        "clip": clip,
        "thumbnail": event.thumbnail and link(event.thumbnail),
        "clip_offset_s": event.clip_offset_s if clip else None,
    }


def total_columns(by: By) -> tuple[str, ...]:
    return by, *_TOTAL_COLUMNS


def total_records(totals: Totals, by: By) -> Iterator[dict[str, Any]]:
    """One for each period and series that has any events."""
    for index, start in enumerate(totals.periods):
        for series, counts in totals.counts.items():
            if counts[index]:
                values = _period_name(start, by), *series[:4], counts[index]
                yield dict(zip(total_columns(by), values, strict=True))


def csv_chunks(records: Iterable[dict[str, Any]], columns: tuple[str, ...]) -> Iterator[bytes]:
    """A header and the rows, a thousand at a time."""
    rows = ([_cell(record[column]) for column in columns] for record in records)
    chunk: list[Any] = [columns, *islice(rows, 1000)]
    while chunk:
        yield csv_text(chunk).encode(errors="surrogateescape")
        chunk = list(islice(rows, 1000))


def _period_name(start: datetime, by: By) -> str:
    return start.date().isoformat() if by == "day" else start.isoformat()


def _cell(value: object) -> object:
    if isinstance(value, dict):
        return orjson.dumps(value).decode() if value else None
    return as_text(value) if isinstance(value, str) else value
