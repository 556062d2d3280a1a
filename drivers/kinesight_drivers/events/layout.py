"""How events lie in memory, and how other arrays are brought into that layout."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Events: TypeAlias = NDArray[np.void]
Words: TypeAlias = NDArray[np.int64]
Allocator: TypeAlias = Callable[[int], Words]
"""Allocates the memory into which a decoder writes a given number of events."""

# `align` rather than explicit offsets: NumPy then keeps the padding when it concatenates.
EVENT_DTYPE = np.dtype([("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8")], align=True)
"""Metavision's EventCD: microseconds, and polarity 0 (off) or 1 (on)."""

TRIGGER_DTYPE = np.dtype([("p", "<i2"), ("t", "<i8"), ("id", "<i2")], align=True)
"""Metavision's EventExtTrigger: an edge (1 is rising) on external input `id`."""

NO_TRIGGERS = np.empty(0, TRIGGER_DTYPE)

MAX_SENSOR_SIDE_PX = 4096
MAX_WINDOW_EVENTS = 1 << 26
"""A gigabyte: the most that the pipeline puts in one packet."""
MAX_TIME_US = 2**53 - 1
"""285 years; every time up to here is exact as a float64."""

_RANGES = {"x": (0, 65_535), "y": (0, 65_535), "p": (-1, 1), "t": (-MAX_TIME_US, MAX_TIME_US)}


class EventValueError(ValueError):
    """An invalid event value. It carries the event's index so that a reader can name the line."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem

    def __str__(self) -> str:
        return f"event {self.index} has {self.problem}"


def make_events(x: ArrayLike, y: ArrayLike, p: ArrayLike, t: ArrayLike) -> Events:
    """Events from columns of whole numbers. Polarity -1 becomes 0; nothing else is changed."""
    columns = dict(zip("xypt", np.broadcast_arrays(*map(np.atleast_1d, (x, y, p, t))), strict=True))
    # Checks and arithmetic are several times quicker on contiguous columns.
    columns = {name: np.ascontiguousarray(column) for name, column in columns.items()}
    for name, column in columns.items():
        _check_column(name, column)
    words = new_words(len(columns["t"]))
    pixels = columns["x"].astype(np.uint32) | columns["y"].astype(np.uint32) << np.uint32(16)
    halves = words.view(np.uint32)
    halves[:, 0], halves[:, 1], words[:, 1] = pixels, columns["p"] > 0, columns["t"]
    return from_words(words)


def _check_column(name: str, column: NDArray[Any]) -> None:
    if column.ndim != 1 or column.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be one number for each event, not {column.dtype}")
    if not len(column):
        return
    low, high = _RANGES[name]
    fractional = column.dtype.kind == "f" and bool((column != np.floor(column)).any())
    if fractional or column.min().item() < low or column.max().item() > high:
        values = column.astype(np.float64)
        index = int(np.argmax((values != np.floor(values)) | (values < low) | (values > high)))
        wanted = {"p": "0, 1 or -1", "t": "a whole number of microseconds within 285 years"}.get(
            name, f"a whole number from {low} to {high}"
        )
        raise EventValueError(index, f"{name} = {column[index]}, which is not {wanted}")


def check_fields(events: Events) -> None:
    """Refuse anything but a flat structured array with the four fields."""
    fields = events.dtype.fields if isinstance(events, np.ndarray) else None
    if not fields or not fields.keys() >= set("xypt") or events.ndim != 1:
        found = f"{events.ndim}-D {events.dtype}" if hasattr(events, "dtype") else type(events)
        raise ValueError(f"events are a 1-D structured array with fields x, y, p, t, not {found}")


def as_events(events: Events) -> Events:
    """Any structured array with fields x, y, p and t as contiguous `EVENT_DTYPE`."""
    check_fields(events)
    if events.dtype == EVENT_DTYPE and events.flags.c_contiguous and events.flags.aligned:
        return events.view(EVENT_DTYPE)
    return make_events(events["x"], events["y"], events["p"], events["t"])


def as_words(events: Events) -> Words:
    """The same memory as `[n, 2]` int64: `x | y << 16 | p << 32`, then `t`.

    NumPy copies padded records field by field, several times slower than it copies these.
    """
    return events.view(np.int64).reshape(-1, 2)


def new_words(count: int) -> Words:
    return np.empty((count, 2), np.int64)


def from_words(words: Words) -> Events:
    return words.reshape(-1).view(EVENT_DTYPE)


def first_events(words: Words, count: int) -> Events:
    """What a decoder wrote. A few events are copied, so as not to keep a large buffer alive."""
    return from_words(words[:count] if 2 * count >= len(words) else words[:count].copy())


def first_triggers(rows: Words, count: int) -> Events:
    """A copy of what a decoder wrote as rows of edge, time and input."""
    return rows[:count].flatten().view(TRIGGER_DTYPE) if count else NO_TRIGGERS


def join(parts: Sequence[Events]) -> Events:
    """Concatenate `EVENT_DTYPE` arrays. A single part is returned as it is."""
    if len(parts) < 2:
        return parts[0] if parts else np.empty(0, EVENT_DTYPE)
    return from_words(np.concatenate([as_words(part) for part in parts]))


def check_sensor_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SENSOR_SIDE_PX and 0 < height <= MAX_SENSOR_SIDE_PX):
        raise ValueError(
            f"a {width}x{height} sensor is outside 1 to {MAX_SENSOR_SIDE_PX} px a side"
        )


def check_inside(events: Events, width: int, height: int) -> None:
    """Refuse `EVENT_DTYPE` events that a sensor of this size cannot have sent."""
    if len(events) and (events["x"].max() >= width or events["y"].max() >= height):
        event = events[np.argmax((events["x"] >= width) | (events["y"] >= height))]
        raise ValueError(
            f"the event at x = {event['x']}, y = {event['y']}, t = {event['t']} "
            f"is outside the {width}x{height} sensor"
        )
