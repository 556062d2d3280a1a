"""The inner loops of the tensors.

Each takes records with the fields x, y, p and t, a `Grid` as a plain tuple, and the tensor as a
flat array. It stops at the first event that does not fit, and returns how many it has done.
A tick is 1/bins microseconds, so that every bin is exactly `total_us` ticks long.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.jit import kernel

Flat = NDArray[Any]
Shape = tuple[int, ...]
Bin = tuple[int, int, int, int]
"""A bin's first microsecond, its length in whole microseconds, its first cell and first tick."""

_NO_BIN = (0, 0, 0, 0)


@kernel
def _bin_at(t: int, bins: int, total_us: int, cells_per_bin: int) -> Bin:
    if not 0 <= t < total_us:
        return _NO_BIN
    index = t * bins // total_us
    start, stop = -(-index * total_us // bins), -(-(index + 1) * total_us // bins)
    return start, stop - start, index * cells_per_bin, index * total_us


@kernel(inline="always")
def _place(event: Any, grid: Shape, bin_: Bin) -> tuple[bool, Any, int, Bin]:
    """Whether the event fits, its cell, its tick in its bin, and that bin.

    The last event's bin is nearly always this one's too, which spares a division. As unsigned, a
    negative number is a large one, so one comparison checks both ends of a range.
    """
    bins, channels, height, width, total_us, shift = grid
    t, p = np.int64(event.t), np.int64(event.p)
    x, y = np.uint64(event.x) >> np.uint64(shift & 63), np.uint64(event.y) >> np.uint64(shift & 63)
    if np.uint64(t - bin_[0]) >= np.uint64(bin_[1]):
        bin_ = _bin_at(t, bins, total_us, channels * height * width)  # type: ignore[arg-type]
        if not bin_[1]:
            return False, np.uint64(0), 0, bin_
    if x >= np.uint64(width) or y >= np.uint64(height) or np.uint64(p + 1) > np.uint64(2):
        return False, np.uint64(0), 0, bin_
    row = ((p + 1) >> 1) * (height * (channels - 1)) + np.int64(y)
    return True, np.uint64(bin_[2] + row * width) + x, t * bins - bin_[3], bin_  # type: ignore[return-value]


@kernel
def _clipped(value: Any, limit: Any) -> Any:
    return value if limit is None else min(max(value, -limit), limit)


@kernel
def check(events: Any, grid: Shape) -> int:
    bin_ = _NO_BIN
    for i in range(len(events)):
        fits, _, _, bin_ = _place(events[i], grid, bin_)
        if not fits:
            return i
    return len(events)


@kernel
def assign(events: Any, grid: Shape, out: Flat, value: Any) -> int:
    bin_ = _NO_BIN
    for i in range(len(events)):
        fits, cell, _, bin_ = _place(events[i], grid, bin_)
        if not fits:
            return i
        out[cell] = value
    return len(events)


@kernel
def count_saturating(events: Any, grid: Shape, out: Flat, most: Any) -> int:
    bin_, one = _NO_BIN, out.dtype.type(1)
    for i in range(len(events)):
        fits, cell, _, bin_ = _place(events[i], grid, bin_)
        if not fits:
            return i
        out[cell] = min(out[cell], most - one) + one
    return len(events)


@kernel
def add_wrapping(events: Any, grid: Shape, out: Flat, laps: NDArray[np.int32]) -> int:
    """Add signs to integers, counting wraps in `laps`; if that is empty, stop before the first."""
    bin_ = _NO_BIN
    for i in range(len(events)):
        fits, cell, _, bin_ = _place(events[i], grid, bin_)
        if not fits:
            return i
        sign = 2 * (events[i].p > 0) - 1
        exact = np.int64(out[cell]) + sign
        if out.dtype.type(exact) != exact:
            if not len(laps):
                return i
            laps[cell] += sign
        out[cell] = exact
    return len(events)


@kernel
def add(events: Any, grid: Shape, out: Flat, steps: Flat, limit: Any) -> int:
    """`steps` holds what an off event adds, and what an on event adds."""
    bin_ = _NO_BIN
    for i in range(len(events)):
        fits, cell, _, bin_ = _place(events[i], grid, bin_)
        if not fits:
            return i
        out[cell] = _clipped(out[cell] + steps[np.uint64(events[i].p > 0)], limit)
    return len(events)


@kernel
def add_split(events: Any, grid: Shape, out: Flat, steps: Flat, limit: Any) -> int:
    """Share each step between the event's bin and the nearer of its neighbours."""
    bin_, stride, total_us = _NO_BIN, grid[1] * grid[2] * grid[3], grid[4]
    per_half_tick = 0.5 / total_us
    for i in range(len(events)):
        fits, cell, tick, bin_ = _place(events[i], grid, bin_)
        if not fits:
            return i
        step = steps[np.uint64(events[i].p > 0)]
        past_centre = 2 * tick - total_us
        share = abs(past_centre) * per_half_tick * step
        out[cell] = _clipped(out[cell] + out.dtype.type(step - share), limit)
        cell += np.uint64(stride if past_centre > 0 else -stride)
        if cell < np.uint64(len(out)):
            out[cell] = _clipped(out[cell] + out.dtype.type(share), limit)
    return len(events)


@kernel
def keep_latest(
    events: Any, grid: Shape, out: Flat, ticks_per_unit: float, most: float | None
) -> int:
    bin_ = _NO_BIN
    for i in range(len(events)):
        fits, cell, tick, bin_ = _place(events[i], grid, bin_)
        if not fits:
            return i
        time = tick / ticks_per_unit
        value, held = out.dtype.type(time if most is None else min(time, most)), out[cell]
        out[cell] = value if value > held else held
    return len(events)


@kernel
def keep_freshest(events: Any, grid: Shape, out: Flat, fine: Flat, coarse: Flat, bits: int) -> int:
    """The decay at the bin's end is a product of two table entries, which is cheaper than exp."""
    bin_ = _NO_BIN
    for i in range(len(events)):
        fits, cell, tick, bin_ = _place(events[i], grid, bin_)
        if not fits:
            return i
        age = np.uint64(grid[4] - tick)
        decay = fine[age & np.uint64(len(fine) - 1)] * coarse[age >> np.uint64(bits & 63)]
        value, held = out.dtype.type(decay), out[cell]
        out[cell] = value if value > held else held
    return len(events)


@kernel
def fade(source: Flat, factor: Any, floor: Any, out: Flat) -> None:
    """Values under `floor` become 0: subnormal numbers are very slow."""
    for i in range(len(out)):
        out[i] = (source[i] if source[i] > floor else out.dtype.type(0)) * factor


@kernel
def to_half(values: NDArray[np.float32], out: NDArray[np.uint16]) -> None:
    """The bits of the nearest finite float16; NumPy's own conversion is ten times slower."""
    bits = values.view(np.int32)
    for i in range(len(values)):
        size = np.int32(min(np.int32(bits[i] & 0x7FFFFFFF), np.int32(0x477FE000)))  # 65,504
        normal = np.int32(size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13
        # Adding a half leaves a tiny value's multiples of 2**-24, rounded, in the lowest bits.
        subnormal = np.float32(abs(values[i]) + np.float32(0.5)).view(np.int32)
        out[i] = np.int32(normal if size >= 113 << 23 else subnormal) | bits[i] >> 16 & 0x8000
