"""Columns of any numeric type to events, in one pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.layout import (
    MAX_TIME_US,
    Allocator,
    Events,
    Words,
    from_words,
    make_events,
    new_words,
)
from kinesight_drivers.jit import kernel

_FEWEST_EVENTS = 1 << 12
"""The kernel compiles for each mix of types, which fewer events than this do not repay."""


@kernel(inline="always")
def _whole(value: Any, low: int, high: int) -> tuple[int, bool]:
    """The value as an integer, and whether it is one from `low` to `high`."""
    raised = value if value >= low else low  # which also replaces NaN
    whole: Any = np.int64(raised if raised <= high else high)
    return whole, whole == value


@kernel
def _pack(xs: Any, ys: Any, ps: Any, times: Any, offset_us: int, out: Words) -> bool:
    flat, is_valid = out.reshape(-1), True
    for i in range(len(times)):
        x, is_x = _whole(xs[i], 0, 65_535)
        y, is_y = _whole(ys[i], 0, 65_535)
        p, is_p = _whole(ps[i], -1, 1)
        t, is_t = _whole(times[i], -MAX_TIME_US, MAX_TIME_US)
        flat[2 * i] = x | y << 16 | (p > 0) << 32
        flat[2 * i + 1] = t + offset_us
        is_valid &= is_x & is_y & is_p & is_t
    return is_valid


def pack_events(
    x: NDArray[Any],
    y: NDArray[Any],
    p: NDArray[Any],
    t: NDArray[Any],
    offset_us: int = 0,
    room: Allocator = new_words,
) -> Events:
    """As `make_events`, for columns of one length, with `offset_us` added to the times."""
    columns = [each.view(np.uint8 if each.dtype == bool else each.dtype) for each in (x, y, p, t)]
    if len(t) >= _FEWEST_EVENTS and all(_suits_kernel(each, len(t)) for each in columns):
        for column in columns:
            column.setflags(write=False)  # one compiled version serves every kind of array
        if _pack(columns[0], columns[1], columns[2], columns[3], offset_us, out := room(len(t))):
            return from_words(out)
    events = make_events(x, y, p, t)  # which also names a bad value
    events["t"] += offset_us
    return events


def _suits_kernel(column: NDArray[Any], count: int) -> bool:
    is_number = column.dtype.kind in "iu" or column.dtype.char in "fd"
    return is_number and column.dtype.isnative and column.shape == (count,)
