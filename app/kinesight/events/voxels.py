"""The voxel grid of Zhu et al. (2019), as tonic builds it."""

from typing import Any

import numpy as np

from kinesight.events.grid import Grid, Tensor, flattened, records, require_dtype
from kinesight.events.locating import BLOCK, Shape, locate, new_block
from kinesight_drivers.events.layout import Events
from kinesight_drivers.jit import kernel


@kernel
def _add_bilinear(events: Any, plane: Shape, out: Tensor, first_us: int, span_us: int) -> int:
    """`plane` is the grid with a single bin, so its ticks are microseconds."""
    cells, ticks, ons = new_block()
    stride = plane[2] * plane[3]
    bins = len(out) // stride
    per_us, size = bins / span_us, np.uint64(len(out))
    kept, shared = np.empty(BLOCK, out.dtype), np.empty(BLOCK, out.dtype)
    for done in range(0, len(events), BLOCK):
        count = locate(events, done, plane, cells, ticks, ons)
        for i in range(count):
            elapsed_us = ticks[i] - first_us
            place = max(elapsed_us, 0.0) * per_us if elapsed_us < span_us else float(bins)
            index, sign = np.int32(place), 1.0 if ons[i] else -1.0
            share = sign * (place - index)
            kept[i], shared[i] = sign - share, share
            cells[i] += np.uint64(np.int64(index) * stride)
        for i in range(count):
            cell, following = cells[i], cells[i] + np.uint64(stride)
            if cell < size:
                out[cell] += kept[i]
            if following < size:
                out[following] += shared[i]
        if count < BLOCK:
            return done + count
    return len(events)


def voxel_grid(
    xypt: Events,
    output_array: Tensor,
    total_tbins_delta_t: float,
    downsampling_factor: int = 0,
    reset: bool = True,
) -> None:
    """Share each event's sign between the bin that it lies in and the next.

    The bins span from the first event to the last, rather than the window. A share that falls
    after the last bin is dropped. Events that all have one time go into the first bin.
    """
    grid = Grid.of("voxel_grid", output_array, total_tbins_delta_t, downsampling_factor, (1,))
    require_dtype("voxel_grid", output_array, "f", "a float")
    events = records(xypt)
    with flattened(output_array, clear=reset) as out:
        if len(events):
            first_us, last_us = int(events["t"][0]), int(events["t"][-1])
            span_us = max(last_us - first_us, 1)
            grid._replace(bins=1).apply(_add_bilinear, events, out, first_us, span_us)
