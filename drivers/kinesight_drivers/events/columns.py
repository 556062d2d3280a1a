"""Tables of numbers: which column is which, and what unit the times are in."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.file import BLOCK_EVENTS, Hints
from kinesight_drivers.events.layout import Allocator, Events, EventValueError, new_words
from kinesight_drivers.events.packing import pack_events, pack_rows

Column = NDArray[Any]

_MICROSECONDS_PER = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis(?:econds?)?",
    "us": "[uµμ\ufffd]s(?:ecs?)?|micros(?:econds?)?",
    "ns": "ns|nsecs?|nanos(?:econds?)?",
}
_NAMES = {
    "x": "(?:pixel|pos)?xs?(?:pos|px|pixels?|coord(?:inate)?|addr(?:ess)?)?|col(?:umn)?",
    "y": "(?:pixel|pos)?ys?(?:pos|px|pixels?|coord(?:inate)?|addr(?:ess)?)?|row",
    "p": "(?:ps?|pol|polarit(?:y|ies)|on|sign)[01]*",
    "t": f"(?:ts?|times?|timestamps?)(?:in)?(?P<unit>{'|'.join(_UNITS.values())})??",
}
_USUAL_ORDERS = ("txyp", "xypt", "xytp", "tpxy", "ptxy", "pxyt")
ASK_COLUMNS = "give their order with --columns, such as --columns t,x,y,p"
_ASK_UNIT = "give the unit with --time-unit (s, ms, us or ns)"
_NANOSECONDS_FROM = 1e17
"""Times above this are Unix nanoseconds; as microseconds they would span three thousand years."""
_UNIX_MS = (1e12, 2.6e12)
"""The years 2001 to 2052."""
_SHORTEST_US = 10_000


class TimeUnitError(ValueError):
    """The times name no unit, and do not look like microseconds."""


class Layout(NamedTuple):
    places: dict[str, int]
    """The column of each of x, y, p and t."""
    unit: str | None = None


class SplitRows(dict[str, Column]):
    """The x, y, p and t of a structured `[n]` or a plain `[n, columns]` array, as views."""

    def __init__(self, rows: Column, layout: Layout) -> None:
        names = rows.dtype.names
        self.rows, self.places = rows, layout.places
        for role, place in layout.places.items():
            self[role] = rows[names[place]] if names else rows[:, place]


def layout_by_names(names: Sequence[str]) -> Layout | None:
    """Read a header such as `timestamp [s], X, Y, polarity`; None if a column is missing."""
    places: dict[str, int] = {}
    unit = None
    for index, name in enumerate(names):
        plain = re.sub(r"[^\w\ufffd]|_", "", name.lower()).removeprefix("event")
        for role, pattern in _NAMES.items():
            if not (match := re.fullmatch(pattern, plain)):
                continue
            if role in places:
                raise ValueError(f"two columns could be {role}: {ASK_COLUMNS}")
            places[role] = index
            # `ts` is a timestamp, but `t_s` and `t [s]` are seconds.
            word = match.groupdict().get("unit") or (re.search(r"(?i)[\W_]s\W*$", name) and "s")
            if role == "t" and word:
                unit = unit_by_name(word)
    return Layout(places, unit) if len(places) == 4 else None


def unit_by_name(word: str) -> str | None:
    """Read `ms`, `[s]`, `Microseconds` and the like."""
    word = word.lower().strip("#%()[] ")
    return next((unit for unit, words in _UNITS.items() if re.fullmatch(words, word)), None)


def unit_by_remark(line: str) -> str | None:
    """Read a remark such as `timestamps are in ms` or `time unit: ns`."""
    lead = r"(?i)\b(?:ts?|time(?:stamp)?s?)(?:[ _](?:is|are|in|units?)\b)*[ :=(\[]+"
    words = re.findall(lead + r"(?=([\w\ufffd]+))", line)
    return next(filter(None, map(unit_by_name, words)), None)


def layout_by_hint(hints: Hints, column_count: int) -> Layout | None:
    if hints.columns is None:
        return None
    text = hints.columns.strip()
    names = list(text) if text.isalpha() else re.split(r"[,;\s]+", text)
    layout = layout_by_names(names)
    if layout is None or len(names) != column_count:
        raise ValueError(
            f"--columns {text} must name all {column_count} columns, with x, y, p and t among "
            "them (_ skips one)"
        )
    return layout


def layout_by_values(rows: Column) -> Layout:
    """Infer the order of four unnamed columns from their values. x always comes before y."""
    if rows.shape[1] != 4:
        raise ValueError(f"has {rows.shape[1]} columns and no names for them: {ASK_COLUMNS}")
    if not len(rows):
        return Layout({role: place for place, role in enumerate("xypt")})
    rows = rows.astype(np.float64, order="F")  # since each sum below runs down a column
    is_pixel = ((rows == np.floor(rows)) & (rows >= 0) & (rows <= 65_535)).mean(axis=0) > 0.9
    is_polarity = ((rows == 0) | (abs(rows) == 1)).mean(axis=0) > 0.9
    steps_back = (np.diff(rows, axis=0) < 0).sum(axis=0)
    is_rising = steps_back <= len(rows) // 100
    orders = [
        order
        for order in _USUAL_ORDERS
        if is_polarity[order.index("p")] and is_pixel[[order.index("x"), order.index("y")]].all()
    ]
    if len(orders) > 1:
        orders = [order for order in orders if is_rising[order.index("t")]] or orders
    if len(orders) != 1:
        options = " or ".join(",".join(order) for order in orders)
        found = f"could be {options}" if orders else "do not look like x, y, polarity and time"
        raise ValueError(f"its columns {found}: {ASK_COLUMNS}")
    return Layout({role: orders[0].index(role) for role in "xypt"})


class TimeScale:
    """Converts a file's times to microseconds.

    If no unit is stated, whole numbers are taken as microseconds and fractional ones as seconds.
    Times with at most three decimals could be seconds or milliseconds, so they are refused.
    """

    def __init__(self, unit: str | None, sample: Column, written_decimals: int = 0) -> None:
        if unit is not None and unit not in _MICROSECONDS_PER:
            raise ValueError(f"unknown time unit {unit!r}: {_ASK_UNIT}")
        self._is_stated = unit is not None
        self._unit = unit or _guess_unit(sample[np.isfinite(sample)], written_decimals)
        self.assumed = None if self._is_stated else self._unit
        """The unit, if nothing stated it."""

    def check_assumption(self, blocks: Iterable[Column], *, is_excerpt_usual: bool = False) -> None:
        """Refuse whole numbers that speak against microseconds. Takes as many blocks as it must.

        With `is_excerpt_usual`, a short recording is only doubted if its clock begins near zero.
        """
        if self.assumed != "us":
            return
        low, high, count, is_round = math.inf, -math.inf, 0, True
        for times in blocks:
            times = times[np.isfinite(times)].astype(np.float64)
            low, high = times.min(initial=low), times.max(initial=high)
            count, is_round = count + len(times), is_round and not (times % 1000).any()
            is_short = high - low < _SHORTEST_US and not (is_excerpt_usual and low > _SHORTEST_US)
            if count and not is_short and (not is_round or count >= BLOCK_EVENTS):
                break
        if high <= low:
            return
        if _UNIX_MS[0] <= low < _UNIX_MS[1]:
            doubt = f"a time such as {low:.0f} looks like Unix milliseconds"
        elif is_short:
            doubt = f"as microseconds, its times would span only {(high - low) / 1000:g} ms"
        elif is_round:
            doubt = "its times all end in 000, as nanoseconds from a microsecond clock would"
        else:
            return
        raise TimeUnitError(f"it names no time unit, and {doubt}: {_ASK_UNIT}")

    def events(
        self, columns: Mapping[str, Column], offset_us: int = 0, room: Allocator = new_words
    ) -> Events:
        if isinstance(columns, SplitRows):
            scale = None if self.assumed == "us" else _MICROSECONDS_PER[self._unit]
            if (
                events := pack_rows(columns.rows, columns.places, scale, offset_us, room)
            ) is not None:
                return events
        times_us = self.us(columns["t"])
        return pack_events(columns["x"], columns["y"], columns["p"], times_us, offset_us, room)

    def us(self, times: Column) -> Column:
        if times.dtype.kind in "iu" and self._unit == "us":
            return times
        if times.dtype.kind in "iu" and self._unit == "ns":
            return ((times if times.itemsize == 8 else times.astype(np.int64)) + 500) // 1000
        scaled = np.multiply(times, _MICROSECONDS_PER[self._unit], dtype=np.float64)
        if self.assumed == "us" and (is_fraction := np.abs(scaled - np.rint(scaled)) > 0).any():
            index = int(np.argmax(is_fraction))
            raise EventValueError(index, f"t = {times[index]} after whole numbers: {_ASK_UNIT}")
        rounded: Column = np.rint(scaled, out=scaled)
        return rounded


def _guess_unit(times: Column, written_decimals: int) -> str:
    values = times.astype(np.float64)
    if (values == np.floor(values)).all():
        if written_decimals > 3 and values.any():
            raise ValueError(f"its times could be whole seconds or microseconds: {_ASK_UNIT}")
        return "ns" if len(values) and values.min() >= _NANOSECONDS_FROM else "us"
    stops_at_thousandths = (times == np.round(values, 3).astype(times.dtype)).all()
    if stops_at_thousandths and written_decimals <= 3:
        example = times[np.argmax(values != np.floor(values))]
        raise ValueError(f"a time such as {example} could be seconds or milliseconds: {_ASK_UNIT}")
    return "s"
