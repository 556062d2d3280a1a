"""Columns of any numeric type to events, in one pass."""

from collections.abc import Mapping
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
_RUN = 256
_ROUNDER = 1.5 * 2**52
"""Added to a float of under 2**51 in size, it leaves the nearest integer in the lowest bits."""
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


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


@kernel
def _pack_rows(
    values: Any, places: tuple[int, ...], scale: float, rounds: bool, offset_us: int, out: Words
) -> bool:
    """`values` are rows of four float64. All four are converted alike, so that it vectorises."""
    flat, is_valid = out.reshape(-1), True
    x_at, y_at, p_at, t_at = places
    scales, slack = np.ones(4 * _RUN), np.zeros(4 * _RUN)
    scales[t_at::4], slack[t_at::4] = scale, 1.0 if rounds else 0.0
    shifted = np.empty(4 * _RUN)
    whole = shifted.view(np.int64)
    xs, ys, ps, times = whole[x_at:], whole[y_at:], whole[p_at:], whole[t_at:]
    for start in range(0, len(out), _RUN):
        count = min(_RUN, len(out) - start)
        run, misfits = values[4 * start : 4 * (start + count)], 0
        for i in range(4 * count):
            value = run[i] * scales[i]
            shifted[i] = moved = value + _ROUNDER
            fits = (abs(moved - _ROUNDER - value) <= slack[i]) & (abs(value) < _ROUNDER / 3)
            misfits |= 0 if fits else 1
        part = flat[2 * start :]
        for i in range(count):
            x, y = xs[4 * i] - _ROUNDER_BITS, ys[4 * i] - _ROUNDER_BITS
            p, t = ps[4 * i] - _ROUNDER_BITS, times[4 * i] - _ROUNDER_BITS
            misfits |= (x | y) >> 16 | (p + 1 | 1 - p) >> 2
            part[2 * i], part[2 * i + 1] = x | y << 16 | (p > 0) << 32, t + offset_us
        is_valid &= not misfits
    return is_valid


def pack_rows(
    rows: NDArray[Any],
    places: Mapping[str, int],
    us_per_unit: float | None,
    offset_us: int,
    room: Allocator,
) -> Events | None:
    """Events from `[n, 4]` float64, or None if they need the general way, which names a bad value.

    With no `us_per_unit`, the times must be whole microseconds.
    """
    is_usual = rows.dtype == np.float64 and rows.shape[1:] == (4,) and rows.flags.c_contiguous
    if not is_usual or len(rows) < _FEWEST_EVENTS:
        return None
    values, order = rows.reshape(-1), tuple(places[role] for role in "xypt")
    values.setflags(write=False)
    rounds, out = us_per_unit is not None, room(len(rows))
    is_valid = _pack_rows(values, order, us_per_unit or 1.0, rounds, offset_us, out)
    return from_words(out) if is_valid else None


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
