"""Checks a block of events against a tensor, and finds their cells.

A tick is 1/bins microseconds, so that every bin is exactly `total_us` ticks long.
"""

from typing import Any

import numpy as np
from numba import extending
from numpy.typing import NDArray

from kinesight_drivers.jit import kernel

Shape = tuple[int, ...]
Bin = tuple[int, int, int, float]
"""A bin's first microsecond, its length in whole microseconds, its first cell and first tick."""

TWO_WORDS = np.dtype([("address", "<i8"), ("t", "<i8")], align=True)
"""`EVENT_DTYPE` seen as whole words, which vector units load far better than its fields."""

BLOCK = 256


def _address(event: Any) -> Any:
    """x, y and p of a record. The overload below is the same inside kernels."""
    return _of_words(event) if "p" not in event.dtype.names else _of_fields(event)


def _of_fields(event: Any) -> Any:
    return np.int64(event["x"]), np.int64(event["y"]), np.int64(event["p"])


def _of_words(event: Any) -> Any:
    word = event["address"]
    return word & 0xFFFF, word >> 16 & 0xFFFF, word << 16 >> 48


def _choose_address(event: Any) -> Any:
    return _of_fields if "p" in event.fields else _of_words


extending.overload(_address)(_choose_address)


@kernel
def new_block() -> tuple[NDArray[np.uint64], NDArray[np.float64], NDArray[np.uint8]]:
    """Room for each event's cell, its tick in its bin, and whether it is an on event."""
    return np.empty(BLOCK, np.uint64), np.empty(BLOCK, np.float64), np.empty(BLOCK, np.uint8)


@kernel
def _bin_at(t: Any, grid: Shape) -> Bin:
    """The bin that holds a time. A time outside the window gets a bin of length 0."""
    bins, channels, height, width, total_us, _ = grid
    if not 0 <= t < total_us:
        return 0, 0, 0, 0.0
    index = t * bins // total_us
    start, stop = -(-index * total_us // bins), -(-(index + 1) * total_us // bins)
    first_tick = float(start * bins - index * total_us)
    return start, stop - start, index * channels * height * width, first_tick


@kernel(forceinline=True)
def _place(event: Any, grid: Shape, bin_: Bin) -> Any:
    """A flag, negative if the event does not fit the bin; then its cell, tick and polarity."""
    bins, channels, height, width, _, shift = grid
    start_us, length_us, first_cell, first_tick = bin_
    x, y, p = _address(event)
    x, y, t = x >> (shift & 15), y >> (shift & 15), np.int64(event["t"]) - start_us
    margin = x | width - 1 - x | y | height - 1 - y | 1 + p | 1 - p | t | length_us - 1 - t
    cell = first_cell + ((channels - 1) * height * width if p > 0 else 0) + y * width + x
    return margin, cell, first_tick + float(t) * bins, p > 0


@kernel
def locate(events: Any, start: int, grid: Shape, cells: Any, ticks: Any, ons: Any) -> int:
    """Fill the block from event `start` on, up to the first that does not fit; return how many."""
    block = events[start : start + BLOCK]
    # Nearly always the whole block fits the first event's bin, and no branch is needed.
    bin_, misfits = _bin_at(np.int64(block[0]["t"]), grid), 0
    for i in range(len(block)):
        margin, cells[i], ticks[i], ons[i] = _place(block[i], grid, bin_)
        misfits += margin < 0
    if misfits:
        for i in range(len(block)):
            t = np.int64(block[i]["t"])
            if not 0 <= t - bin_[0] < bin_[1]:
                bin_ = _bin_at(t, grid)
            margin, cells[i], ticks[i], ons[i] = _place(block[i], grid, bin_)
            if margin < 0:
                return i
    return len(block)
