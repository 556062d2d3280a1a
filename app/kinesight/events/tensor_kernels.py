"""The inner loops of the tensors.

Each takes event records, a `Grid` as a plain tuple, and the tensor as a flat array. It stops at the
first event that does not fit, and returns how many it has done. Events go in blocks, with checks
and arithmetic first, in loops that vectorise.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight.events.locating import BLOCK, Shape, locate, new_block
from kinesight_drivers.jit import kernel

Flat = NDArray[Any]


@kernel
def _clipped(value: Any, limit: Any) -> Any:
    return value if limit is None else min(max(value, -limit), limit)


@kernel
def check(events: Any, grid: Shape) -> int:
    cells, ticks, ons = new_block()
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, grid, cells, ticks, ons)
        if count < BLOCK:
            return done + count
    return len(events)


@kernel
def assign(events: Any, grid: Shape, out: Flat, value: Any) -> int:
    cells, ticks, ons = new_block()
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, grid, cells, ticks, ons)
        for i in range(count):
            out[cells[i]] = value
        if count < BLOCK:
            return done + count
    return len(events)


@kernel
def count_saturating(events: Any, grid: Shape, out: Flat, most: Any) -> int:
    (cells, ticks, ons), one = new_block(), out.dtype.type(1)
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, grid, cells, ticks, ons)
        for i in range(count):
            out[cells[i]] = min(out[cells[i]], most - one) + one
        if count < BLOCK:
            return done + count
    return len(events)


@kernel
def add_wrapping(events: Any, grid: Shape, out: Flat, wraps: NDArray[np.int32]) -> int:
    """Add +1 or -1 to integer cells, counting each cell's overflows in `wraps`.

    If `wraps` is empty, stop before the first overflow.
    """
    cells, ticks, ons = new_block()
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, grid, cells, ticks, ons)
        for i in range(count):
            cell, sign = cells[i], 2 * np.int64(ons[i]) - 1
            exact = np.int64(out[cell]) + sign
            if out.dtype.type(exact) != exact:
                if not len(wraps):
                    return done + i
                wraps[cell] += sign
            out[cell] = exact
        if count < BLOCK:
            return done + count
    return len(events)


@kernel
def add(events: Any, grid: Shape, out: Flat, steps: Flat, limit: Any) -> int:
    """`steps` holds what an off event adds, and what an on event adds."""
    cells, ticks, ons = new_block()
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, grid, cells, ticks, ons)
        for i in range(count):
            out[cells[i]] = _clipped(out[cells[i]] + steps[ons[i]], limit)
        if count < BLOCK:
            return done + count
    return len(events)


@kernel
def add_split(events: Any, grid: Shape, out: Flat, steps: Flat, limit: Any) -> int:
    """Share each step between the event's bin and the nearer of its neighbours."""
    cells, ticks, ons = new_block()
    stride, total_us = grid[1] * grid[2] * grid[3], grid[4]
    per_tick, off_step, on_step = 1 / total_us, steps[0], steps[1]
    neighbours = np.empty_like(cells)
    kept, shared = np.empty(BLOCK, out.dtype), np.empty(BLOCK, out.dtype)
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, grid, cells, ticks, ons)
        for i in range(count):
            step, past_centre = on_step if ons[i] else off_step, ticks[i] - total_us / 2
            share = abs(past_centre) * per_tick * step
            kept[i], shared[i] = step - share, share
            neighbours[i] = cells[i] + np.uint64(stride if past_centre > 0 else -stride)
        for i in range(count):
            cell, neighbour = cells[i], neighbours[i]
            out[cell] = _clipped(out[cell] + kept[i], limit)
            if neighbour < np.uint64(len(out)):
                out[neighbour] = _clipped(out[neighbour] + shared[i], limit)
        if count < BLOCK:
            return done + count
    return len(events)


@kernel(inline="always")
def _keep_greatest(cells: Flat, values: Flat, out: Flat) -> None:
    for i in range(len(cells)):
        value, held = values[i], out[cells[i]]
        out[cells[i]] = value if value > held else held


@kernel
def keep_latest(
    events: Any, grid: Shape, out: Flat, zero_tick: float, ticks_per_unit: float, most: float
) -> int:
    cells, ticks, ons = new_block()
    times = np.empty(BLOCK, out.dtype)
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, grid, cells, ticks, ons)
        if zero_tick or ticks_per_unit != 1:
            for i in range(count):
                ticks[i] = (ticks[i] - zero_tick) / ticks_per_unit
        for i in range(count):
            times[i] = ticks[i] if ticks[i] < most else most
        _keep_greatest(cells[:count], times, out)
        if count < BLOCK:
            return done + count
    return len(events)


@kernel
def keep_freshest(events: Any, grid: Shape, out: Flat, fine: Flat, coarse: Flat, bits: int) -> int:
    """The decay at the bin's end is a product of two table entries, which is cheaper than exp."""
    cells, ticks, ons = new_block()
    decays = np.empty(BLOCK, out.dtype)
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, grid, cells, ticks, ons)
        for i in range(count):
            age = np.uint64(grid[4] - np.int64(ticks[i]))
            decays[i] = fine[age & np.uint64(len(fine) - 1)] * coarse[age >> np.uint64(bits & 63)]
        _keep_greatest(cells[:count], decays, out)
        if count < BLOCK:
            return done + count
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
        # 65,504, the largest float16
        size = np.int32(min(np.int32(bits[i] & 0x7FFFFFFF), np.int32(0x477FE000)))
        normal = np.int32(size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13
        # For subnormal results, adding 0.5 leaves the rounded multiple of 2**-24 in the lowest
        # bits.
        subnormal = np.float32(abs(values[i]) + np.float32(0.5)).view(np.int32)
        out[i] = np.int32(normal if size >= 113 << 23 else subnormal) | bits[i] >> 16 & 0x8000
