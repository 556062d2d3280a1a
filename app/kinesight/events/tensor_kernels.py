"""The inner loops of the tensors.

`locate` checks events and turns them into cells, whatever their dtype; the other kernels write to
those cells, whatever the tensor's dtype. So each is compiled for one dtype, not for every pair.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.jit import kernel

Flat = NDArray[Any]
Cells = NDArray[np.uint64]
Signs = NDArray[np.int8]
Ticks = NDArray[np.int64]


@kernel
def locate(
    events: Any,
    grid: tuple[int, int, int, int, int, int],
    cells: Cells,
    signs: Signs,
    ticks: Ticks,
) -> int:
    """Fill in each event's flat index, sign and place in its bin; stop at the first bad event.

    A tick is 1/bins microseconds, so that every bin is exactly `total` ticks long. Casting to
    unsigned makes a negative value a large one, and one comparison checks both ends.
    """
    bins, channels, height, width, total, shift = grid
    plane = height * width
    on_offset = plane * (channels - 1)
    shift &= 63
    bin_start = bin_length = bin_ticks = bin_offset = 0
    for i in range(len(events)):
        event = events[i]
        t, p = np.int64(event.t), np.int64(event.p)
        x, y = np.int64(event.x) >> shift, np.int64(event.y) >> shift
        if np.uint64(t - bin_start) >= np.uint64(bin_length):
            if not 0 <= t < total:
                return i
            index = t * bins // total
            bin_ticks, bin_offset = index * total, index * channels * plane
            bin_start = -(-bin_ticks // bins)
            bin_length = -(-(bin_ticks + total) // bins) - bin_start
        if np.uint64(x) >= np.uint64(width) or np.uint64(y) >= np.uint64(height):
            return i
        if np.uint64(p + 1) > np.uint64(2):
            return i
        is_on = (p + 1) >> 1
        cells[i] = bin_offset + is_on * on_offset + y * width + x
        signs[i] = 2 * is_on - 1
        ticks[i] = t * bins - bin_ticks
    return len(events)


@kernel
def assign(out: Flat, cells: Cells, value: Any) -> None:
    for i in range(len(cells)):
        out[cells[i]] = value


@kernel
def count_saturating(out: Flat, cells: Cells, most: Any) -> None:
    for i in range(len(cells)):
        value = out[cells[i]]
        out[cells[i]] = min(value, most - out.dtype.type(1)) + out.dtype.type(1)


@kernel
def add_wrapping(out: Flat, cells: Cells, signs: Signs, wrapped: Ticks) -> int:
    """Add signs to integers, and list the events at which a cell wrapped round."""
    count = 0
    for i in range(len(cells)):
        exact = np.int64(out[cells[i]]) + signs[i]
        out[cells[i]] = exact
        if out.dtype.type(exact) != exact:
            wrapped[count] = i
            count += 1
    return count


@kernel
def add(out: Flat, cells: Cells, signs: Signs, step: Any, limit: Any) -> None:
    for i in range(len(cells)):
        value = out[cells[i]] + out.dtype.type(signs[i]) * step
        out[cells[i]] = value if limit == np.inf else min(max(value, -limit), limit)


@kernel
def add_split(
    out: Flat,
    cells: Cells,
    signs: Signs,
    ticks: Ticks,
    total: int,
    stride: int,
    step: Any,
    limit: Any,
) -> None:
    """Share each step between the event's bin and the nearer neighbour, `stride` cells away."""
    per_tick = 1 / total
    for i in range(len(cells)):
        from_centre = ticks[i] * per_tick - 0.5
        whole = signs[i] * np.float64(step)
        share = abs(from_centre) * whole
        cell = cells[i]
        value = out[cell] + out.dtype.type(whole - share)
        out[cell] = value if limit == np.inf else min(max(value, -limit), limit)
        cell += np.uint64(stride if from_centre > 0 else -stride)
        if cell < np.uint64(len(out)):
            value = out[cell] + out.dtype.type(share)
            out[cell] = value if limit == np.inf else min(max(value, -limit), limit)


@kernel
def keep_latest(out: Flat, cells: Cells, ticks: Ticks, ticks_per_unit: float, most: float) -> None:
    for i in range(len(cells)):
        value = out.dtype.type(min(ticks[i] / ticks_per_unit, most))
        out[cells[i]] = max(out[cells[i]], value)


@kernel
def keep_freshest(
    out: Flat, cells: Cells, ticks: Ticks, total: int, fine: Flat, coarse: Flat, bits: int
) -> None:
    """The decay at the bin's end is a product of two table entries, which is cheaper than exp."""
    for i in range(len(cells)):
        age = np.uint64(total - ticks[i])
        value = fine[age & np.uint64(len(fine) - 1)] * coarse[age >> np.uint64(bits & 63)]
        out[cells[i]] = max(out[cells[i]], out.dtype.type(value))


@kernel
def fade(source: Flat, factor: Any, floor: Any, out: Flat) -> None:
    """Values under `floor` become 0: subnormal numbers are very slow."""
    for i in range(len(out)):
        out[i] = source[i] * factor if source[i] > floor else 0
