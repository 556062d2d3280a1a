"""Events and totals as JSON objects and as CSV, for the command and for HTTP."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import orjson

from kinesight.core.cells import as_text, csv_text
from kinesight.core.dates import iso, local_time
from kinesight.history.periods import By
from kinesight.history.reader import NAMED_BY, Row, Series, Totals

_EVENT_COLUMNS = ("time", *NAMED_BY, "id", "details", "clip", "thumbnail")
_CHUNK_ROWS = 5000
_MINUTE_US = 60_000_000

Total = tuple[str, Series, int]
"""The name of an hour or a day, and the count of one series in it."""


def event_records(rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    """`details` stays encoded, for orjson to write as it is."""
    time_of = time_writer()
    for key, (camera, kind, place, event, urgent), id_, details, clip, thumbnail, at_s in rows:
        yield {
            "time": time_of(key),
            "camera": camera,
            "kind": kind,
            "place": place,
            "event": event,
            "urgent": urgent,
            "id": id_,
            "details": orjson.Fragment(details or "{}"),
            "clip": clip,
            "thumbnail": thumbnail,
            "clip_offset_s": at_s if clip else None,
        }


def events_csv(rows: Iterable[Row]) -> Iterator[bytes]:
    time_of, names = time_writer(), cache(_name_cells)
    lines = (
        f"{time_of(key)},{names(series)},{'' if id_ is None else id_},{_json_cell(details)},"
        f"{_cells(clip, thumbnail) if clip or thumbnail else ','}\r\n"
        for key, series, id_, details, clip, thumbnail, _ in rows
    )
    return _chunks(_EVENT_COLUMNS, lines)


def total_rows(totals: Totals, by: By) -> Iterator[Total]:
    """One for each period and series that has any events."""
    for index, start in enumerate(totals.periods):
        period = start.date().isoformat() if by == "day" else start.isoformat()
        for series, counts in totals.counts.items():
            if counts[index]:
                yield period, series, counts[index]


def total_records(rows: Iterable[Total], by: By) -> Iterator[dict[str, Any]]:
    for period, series, count in rows:
        yield {by: period, **dict(zip(NAMED_BY, series, strict=False)), "count": count}


def totals_csv(rows: Iterable[Total], by: By) -> Iterator[bytes]:
    names = cache(_name_cells)
    lines = (f"{period},{names(series)},{count}\r\n" for period, series, count in rows)
    return _chunks((by, *NAMED_BY, "count"), lines)


def time_writer() -> Callable[[int], str]:
    """Asks the time zone once for each minute, which is most of the work of writing a time."""
    start_us, head, offset = -_MINUTE_US, "", ""

    def time_of(time_us: int) -> str:
        nonlocal start_us, head, offset
        if not 0 <= time_us - start_us < _MINUTE_US:
            start_us = time_us - time_us % _MINUTE_US
            text = iso(local_time(start_us))
            head, offset = text[:17], text[23:]
        digits = str(100_000 + (time_us - start_us) // 1000)
        return f"{head}{digits[1:3]}.{digits[3:]}{offset}"

    return time_of


def _chunks(columns: tuple[str, ...], lines: Iterator[str]) -> Iterator[bytes]:
    text = csv_text([columns]) + "".join(islice(lines, _CHUNK_ROWS))
    while text:
        yield text.encode(errors="surrogateescape")
        text = "".join(islice(lines, _CHUNK_ROWS))


def _name_cells(series: Series) -> str:
    return _cells(*series[:4])


def _cells(*texts: str | None) -> str:
    return csv_text([[text and as_text(text) for text in texts]]).removesuffix("\r\n")


def _json_cell(text: str | None) -> str:
    return '"' + text.replace('"', '""') + '"' if text else ""
