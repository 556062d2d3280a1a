"""Local hours and days, and the ways in which people name a time."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple, TypeAlias

from kinesight.core.dates import local_time, now_us, unix_us

By: TypeAlias = Literal["hour", "day"]
When: TypeAlias = str | date | datetime

_HOUR_US = 3_600_000_000
_UNITS_US = {"s": 1_000_000, "m": 60_000_000, "h": _HOUR_US, "d": 24 * _HOUR_US}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_YEARS = range(1970, 2201)


class QueryError(ValueError):
    """A question that the history cannot take, such as one with a mistyped date."""


class Span(NamedTuple):
    """From a moment up to, and without, another, in microseconds since 1970."""

    start_us: int
    end_us: int


ALWAYS = Span(0, 7_289_654_400_000_000)


def day_span(day: date) -> Span:
    """A local day, which has 23 or 25 hours when the clocks change."""
    start, end = (datetime.combine(each, time()) for each in (day, day + timedelta(1)))
    return Span(unix_us(start), unix_us(end))


def period_at(moment_us: int, by: By) -> Span:
    """The local hour or day that holds a moment."""
    local = local_time(moment_us)
    if by == "day":
        return day_span(local.date())
    start_us = unix_us(local.replace(minute=0, second=0, microsecond=0))
    return Span(start_us, start_us + _HOUR_US)


def periods(span: Span, by: By) -> Iterator[Span]:
    """The whole hours or days that cover a span."""
    start_us = period_at(span.start_us, by).start_us
    while start_us < span.end_us:
        # Where the clocks move by half an hour, one of the hours is short.
        end_us = period_at(start_us, by).end_us
        yield Span(start_us, end_us)
        start_us = end_us


def span_of(day: When | None, since: When | None, until: When | None) -> Span:
    """One `day`, or the time between `since` and `until`, each of which takes in a day it names."""
    if day is not None:
        if since is not None or until is not None:
            raise QueryError("give a day, or since and until, but not both")
        return period_at(_named_span(day).start_us, "day")
    start_us = ALWAYS.start_us if since is None else _named_span(since).start_us
    end_us = ALWAYS.end_us if until is None else _named_span(until).end_us
    if end_us < start_us:
        raise QueryError(f"until ({until}) is earlier than since ({since})")
    return Span(start_us, end_us)


def _named_span(when: When) -> Span:
    """A day is a span, and a moment is an empty one."""
    named = _parse(when) if isinstance(when, str) else when
    if named.year not in _YEARS:
        raise QueryError(f"{when} is outside the years {_YEARS[0]} to {_YEARS[-1]}")
    return Span(unix_us(named), unix_us(named)) if isinstance(named, datetime) else day_span(named)


def _parse(given: str) -> date | datetime:
    text = given.strip().lower()
    today = local_time(now_us()).date()
    word, _, clock = text.partition(" ")
    if ago := re.fullmatch(r"(\d{1,4}) ?([smhd])", text):
        return local_time(now_us() - int(ago[1]) * _UNITS_US[ago[2]])
    if word in _DAYS_AGO:
        text = f"{today - timedelta(_DAYS_AGO[word])} {clock}".strip()
    elif re.match(r"\d\d?:", text):
        text = f"{today} {text}"
    text = re.sub(r"(?<![\d.,])(\d)(?!\d)", r"0\1", text)  # 2027-1-2 8:30
    # In an address that was not escaped, the offset's + arrives as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text).upper()
    try:
        return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError:
        raise QueryError(
            f"{given!r} is not a time: write today, yesterday, 2027-01-31, '2027-01-31 18:30', "
            "18:30, or how long ago, such as 2h or 7d"
        ) from None
