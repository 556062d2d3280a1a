"""From events to a grid of activity, one tick at a time, without noise, hot pixels and flicker."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.layout import Words
from kinesight_drivers.jit import kernel

Records = NDArray[Any]

PIXEL = np.dtype([("tick", "u2"), ("heat", "u2")])
"""When a pixel last fired, on a clock that wraps round, and how much it has fired lately."""

CELL = np.dtype([(name, "f4") for name in ("score", "fired", "on", "fresh", "pairs", "alike")])
"""Sums over a cell's pixels.

`score` counts the pixels that their neighbours bear out, and fades from tick to tick. The rest are
of one tick. Of those that `fired`, `on` got brighter and `fresh` had long been quiet. Of the
`pairs` of neighbours that both fired, `alike` had one polarity.
"""

LONG_AGO = 1 << 15
_FADE = 0.6
_NEGLIGIBLE_SCORE = 0.2
_MOST_KEPT_SCORE = 2.0
"""For each pixel along a cell's side. It keeps a strong edge from leaving a long trail."""
_FRESH_TICKS = 20
_SUPPORT = 2
"""How many of a pixel's eight neighbours must have fired lately with its polarity."""
_FLICKER_REVERSALS = 3
"""Changes of polarity within a tick. A mains lamp makes four or more, and an edge none."""
_HOT = 24
"""Heat grows by two with each tick in which a pixel fires, and falls by one with every tick."""

# A pixel's mark lasts for two ticks. A sum of marks counts each polarity in its own four bits.
_OFF, _ON, _NEW = 0x01, 0x10, 0x80

# A pixel's trace through one tick: 0 if it has not fired, else 2 * (1 + reversals) + polarity.
_NEXT_TRACE = np.array(
    [
        2 * min(trace // 2 + (trace < 2 or trace % 2 != on), 1 + _FLICKER_REVERSALS) + on
        for trace in range(2 * (2 + _FLICKER_REVERSALS))
        for on in (0, 1)
    ],
    np.uint8,
)


@kernel
def gather(
    words: Words,
    start: int,
    end_us: int,
    traces: NDArray[np.uint8],
    fired: NDArray[np.uint32],
    count: int,
) -> tuple[int, int]:
    """Note the events from `start` up to the first at `end_us` or outside the sensor.

    Returns that event's index, and how many pixels `fired` now lists.
    """
    height, width = traces.shape
    for index in range(start, len(words)):
        address = words[index, 0]
        x, y = address & 0xFFFF, address >> 16 & 0xFFFF
        if words[index, 1] >= end_us or x >= width or y >= height:
            return index, count
        trace = traces[y, x]
        traces[y, x] = _NEXT_TRACE[2 * trace + (address << 16 >> 48 > 0)]
        fired[count] = address
        count += trace == 0
    return len(words), count


@kernel
def fade(cells: Records, live: NDArray[np.int32], cell_px: int) -> int:
    """Begin a tick. `live` lists the cells that are not all zero; returns how many still are."""
    flat, count = cells.reshape(-1), 0
    for place in live:
        cell = flat[place]
        score = min(cell["score"], _MOST_KEPT_SCORE * cell_px) * _FADE
        cell["score"] = score if score > _NEGLIGIBLE_SCORE else 0
        cell["fired"] = cell["on"] = cell["fresh"] = cell["pairs"] = cell["alike"] = 0
        live[count] = place
        count += score > _NEGLIGIBLE_SCORE
    return count


@kernel
def settle(
    tick: int,
    fired: NDArray[np.uint32],
    traces: NDArray[np.uint8],
    pixels: Records,
    marks: NDArray[np.uint8],
    cells: Records,
    shift: int,
    live: NDArray[np.int32],
    count: int,
) -> int:
    """End a tick: add the pixels that fired to their cells, and return the new count of `live`.

    `marks` has a border of one pixel.
    """
    flat, stride = marks.reshape(-1), np.uint64(marks.shape[1])
    for i in range(len(flat)):
        flat[i] = flat[i] - _NEW if flat[i] >= _NEW else 0

    kept = 0
    for address in fired:
        x, y = address & 0xFFFF, address >> 16
        pixel, trace = pixels[y, x], traces[y, x]
        traces[y, x] = 0
        quiet = tick - pixel["tick"] & 0xFFFF
        flickers = trace // 2 > _FLICKER_REVERSALS
        pixel["heat"] = min(max(pixel["heat"] - quiet, 0) + (6 if flickers else 2), 2 * _HOT)
        pixel["tick"] = tick
        if not flickers and pixel["heat"] <= _HOT:
            marks[y + 1, x + 1] = _NEW + _OFF + (trace & 1) * (_ON - _OFF)
            fired[kept], kept = address, kept + 1
            cell = cells[y >> shift, x >> shift]
            live[count] = (y >> shift) * cells.shape[1] + (x >> shift)
            count += cell["fired"] + cell["score"] == 0
            cell["fired"] += 1
            cell["on"] += trace & 1
            cell["fresh"] += quiet > _FRESH_TICKS

    for address in fired[:kept]:
        x, y = address & 0xFFFF, address >> 16
        total = 0
        for row in range(3):
            start = np.uint64(y + row) * stride + np.uint64(x)
            for column in range(3):
                total += flat[start + np.uint64(column)] & (_OFF | _ON)
        # Less one, since the pixel is not its own neighbour.
        alike = (total >> (marks[y + 1, x + 1] & _ON) // 4 & 15) - 1
        cell = cells[y >> shift, x >> shift]
        cell["pairs"] += (total & 15) + (total >> 4) - 1
        cell["alike"] += alike
        cell["score"] += alike >= _SUPPORT
    return count
