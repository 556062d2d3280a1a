"""Finds and follows the moving things in a stream of events from a fixed camera."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight.events.movers.activity import CELL, LONG_AGO, PIXEL, Records, fade, gather, settle
from kinesight.events.movers.blobs import BLOB, MAX_BLOBS, find_blobs
from kinesight.events.movers.tracks import MAX_TRACKS, MEMORY_TICKS, TRACK, follow
from kinesight_drivers.events.layout import (
    Events,
    Words,
    as_events,
    as_words,
    check_inside,
    check_sensor_size,
)
from kinesight_drivers.jit import kernel

TICK_US = 25_000
_CELLS_ALONG = 160
_SMALL_SENSOR_PX = 128
_SHOWN_UNSEEN_TICKS = 8
_TRAIL_TICKS = 2
_SILENT_TICKS = 2 * MEMORY_TICKS
"""After so many ticks without an event nothing is left, and the rest of a gap is skipped."""

_STATE = np.dtype(
    [(name, "i8") for name in ("tick", "end_us", "fired", "live", "tracks", "next_id")]
)


class Mover(NamedTuple):
    """Something that moves, in the sensor's pixels, with pixel centres on whole numbers."""

    id: int
    box: tuple[float, float, float, float]
    """x, y, width and height."""
    velocity: tuple[float, float]
    """Pixels a second, to the right and down."""


class MoverTracker:
    """Call it with each piece of a stream. How the stream is cut does not change the result."""

    def __init__(self, width: int, height: int, *, first_id: int = 1) -> None:
        check_sensor_size(width, height)
        self.size = width, height
        finest = 1 if max(self.size) < _SMALL_SENSOR_PX else 2
        self._shift = max(round(math.log2(max(self.size) / _CELLS_ALONG)), finest)
        grid = (height - 1 >> self._shift) + 1, (width - 1 >> self._shift) + 1
        self._state = np.zeros(1, _STATE)
        self._state["next_id"] = first_id
        self._traces = np.empty((height, width), np.uint8)
        self._fired = np.empty(width * height + 1, np.uint32)
        self._pixels = np.empty((height, width), PIXEL)
        self._marks = np.empty((height + 2, width + 2), np.uint8)
        self._cells = np.empty(grid, CELL)
        self._live = np.empty(self._cells.size + 1, np.int32)
        self._blobs, self._tracks = np.zeros(MAX_BLOBS, BLOB), np.zeros(MAX_TRACKS, TRACK)
        self._rows = np.empty((MAX_TRACKS, 7))
        self.reset()

    @property
    def next_id(self) -> int:
        return int(self._state["next_id"][0])

    def reset(self) -> None:
        """Forget what is in view, as after a cut. Ids are not used again."""
        self._state[["tick", "fired", "live", "tracks"]] = 0
        for array in (self._traces, self._marks, self._cells, self._pixels):
            array.view(np.uint8).fill(0)
        self._pixels["tick"] = LONG_AGO
        self._has_begun = False

    def __call__(self, events: Events, t_us: int) -> list[Mover]:
        """The movers at `t_us`, given the events from the last call's time up to it."""
        events = as_events(events)
        if not self._has_begun:
            if not len(events):
                return []
            self._state["end_us"], self._has_begun = events["t"][0] + TICK_US, True
        count = _advance(
            as_words(events),
            int(t_us),
            self._state,
            self._traces,
            self._fired,
            self._pixels,
            self._marks,
            self._cells,
            self._live,
            self._shift,
            self._blobs,
            self._tracks,
            self._rows,
        )
        if count < 0:
            check_inside(events, *self.size)
        return [
            Mover(int(id_), (x, y, width, height), (across, down))
            for id_, x, y, width, height, across, down in self._rows[:count].tolist()
        ]


@kernel
def _advance(
    words: Words,
    t_us: int,
    states: Records,
    traces: NDArray[np.uint8],
    fired: NDArray[np.uint32],
    pixels: Records,
    marks: NDArray[np.uint8],
    cells: Records,
    live: NDArray[np.int32],
    shift: int,
    blobs: Records,
    tracks: Records,
    rows: NDArray[np.float64],
) -> int:
    """Run the ticks up to `t_us`, and fill a row for each mover. -1 is for an event outside."""
    state, done, silent = states[0], 0, 0
    while True:
        done, state["fired"] = gather(words, done, state["end_us"], traces, fired, state["fired"])
        next_us = words[done, 1] if done < len(words) else t_us
        if next_us < state["end_us"]:
            break
        silent = 0 if state["fired"] else silent + 1
        left = fade(cells, live[: state["live"]], 1 << shift)
        state["live"] = settle(
            state["tick"], fired[: state["fired"]], traces, pixels, marks, cells, shift, live, left
        )
        found = blobs[: find_blobs(cells, live[: state["live"]], 1 << shift, blobs)]
        state["tracks"], state["next_id"] = follow(
            tracks, state["tracks"], state["next_id"], found, cells
        )
        skipped = (next_us - state["end_us"]) // TICK_US if silent > _SILENT_TICKS else 0
        state["end_us"] += (1 + skipped) * TICK_US
        state["tick"], state["fired"] = state["tick"] + 1, 0
    if done < len(words):
        return -1
    ahead = 1 + max(t_us - state["end_us"], -TICK_US) / TICK_US
    return _report(tracks[: state["tracks"]], ahead, 1 << shift, traces.shape, rows)


@kernel
def _report(
    tracks: Records, ahead: float, cell_px: int, shape: tuple[int, ...], rows: NDArray[np.float64]
) -> int:
    """The movers that were seen lately, in pixels, `ahead` ticks after the last one."""
    count = 0
    for track in tracks:
        if track["id"] and track["unseen"] <= _SHOWN_UNSEEN_TICKS:
            row = rows[count]
            row[0] = track["id"]
            for axis in range(2):
                speed, last = track["velocity"][axis], shape[1 - axis] - 1
                low, high = track["box"][axis] + 0.25, track["box"][axis + 2] - 0.25
                # Activity fades, so a blob has a trail behind the thing.
                trail = min(_TRAIL_TICKS * abs(speed), (high - low) / 2)
                low = (low + ahead * speed + trail * (speed > 0)) * cell_px - 0.5
                high = (high + ahead * speed - trail * (speed < 0)) * cell_px - 0.5
                row[1 + axis] = min(max(low, 0), last)
                row[3 + axis] = min(max(high, 0), last) - row[1 + axis]
                row[5 + axis] = speed * cell_px * 1e6 / TICK_US
            count += min(row[3], row[4]) > 0
    return count
