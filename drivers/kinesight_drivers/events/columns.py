"""Tables of numbers: which column is which, and what their names say about the time unit."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.file import Hints

Column = NDArray[Any]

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
