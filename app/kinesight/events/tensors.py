"""Events to dense tensors.

Every builder fills a caller's `[n, c, h, w]` array from events whose times count from the start
of a window `total_tbins_delta_t` microseconds long. `downsampling_factor` shifts x and y right,
so 1 halves the size, and `reset` clears the array first. An event outside the array or the window
raises ValueError, and leaves the array partly filled.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from kinesight.events import tensor_kernels as kernels
from kinesight.events.grid import Grid, Tensor, flattened, records, require_dtype
from kinesight_drivers.events.layout import Events


def histo(
    xypt: Events,
    output_array: Tensor,
    total_tbins_delta_t: float,
    downsampling_factor: int = 0,
    reset: bool = True,
    *,
    max_incr_per_pixel: float | None = None,
) -> None:
    """Count events; the channel is the polarity, and integers saturate.

    `max_incr_per_pixel=m` counts each as `1 / (m * 4**downsampling_factor)`, up to 1.
    """
    grid = Grid.of("histo", output_array, total_tbins_delta_t, downsampling_factor, (2,))
    require_dtype("histo", output_array, "iuf", "an integer or float")
    step, limit = _increment(grid, output_array, max_incr_per_pixel)
    with flattened(output_array, clear=reset) as out:
        if out.dtype.kind == "f":
            _add(kernels.add, grid, xypt, out, step, limit)
        else:
            grid.apply(
                kernels.count_saturating, records(xypt), out, out.dtype.type(_most(out.dtype))
            )


def diff(
    xypt: Events,
    output_array: Tensor,
    total_tbins_delta_t: float,
    downsampling_factor: int = 0,
    reset: bool = True,
    *,
    max_incr_per_pixel: float | None = None,
) -> None:
    """On events minus off events, in one channel. Integers hold that difference, saturated."""
    grid = Grid.of("diff", output_array, total_tbins_delta_t, downsampling_factor, (1,))
    require_dtype("diff", output_array, "if", "a signed")
    step, limit = _increment(grid, output_array, max_incr_per_pixel)
    with flattened(output_array, clear=reset) as out:
        if out.dtype.kind == "f":
            _add(kernels.add, grid, xypt, out, step, limit)
        else:
            _integer_diff(records(xypt), grid, out)


def _integer_diff(events: Events, grid: Grid, out: Tensor) -> None:
    # Saturating at each event would make the result depend on their order. Instead cells wrap
    # around, and those with a net overflow at the end are set to their limit.
    done = grid.attempt(kernels.add_wrapping, events, out, np.empty(0, np.int32))
    if done < len(events):
        wraps = np.zeros(len(out), np.int32)
        grid.apply(kernels.add_wrapping, events[done:], out, wraps)
        wrapped = np.flatnonzero(wraps != 0)
        out[wrapped] = np.where(wraps[wrapped] > 0, _most(out.dtype), -_most(out.dtype) - 1)


def timesurface(
    xypt: Events,
    output_array: Tensor,
    total_tbins_delta_t: float,
    downsampling_factor: int = 0,
    reset: bool = True,
    *,
    normed: bool = False,
) -> None:
    """Each pixel's latest time since the start of its bin; the channel is the polarity.

    Times are in microseconds, or with `normed` in bin lengths.
    """
    grid = Grid.of("timesurface", output_array, total_tbins_delta_t, downsampling_factor, (2,))
    if normed:
        require_dtype("a normed timesurface", output_array, "f", "a float")
    require_dtype("timesurface", output_array, "iuf", "an integer or float")
    with flattened(output_array, clear=reset) as out:
        # Existing values come from an earlier window, so overwrite them even if larger.
        if not reset:
            grid.apply(kernels.assign, records(xypt), out, out.dtype.type(0))
        ticks_per_unit = float(grid.total_us if normed else grid.bins)
        most = math.inf if out.dtype.kind == "f" else float(_most(out.dtype))
        grid.apply(kernels.keep_latest, records(xypt), out, 0.0, ticks_per_unit, most)


def event_cube(
    xypt: Events,
    output_array: Tensor,
    total_tbins_delta_t: float,
    downsampling_factor: int = 0,
    reset: bool = True,
    *,
    split_polarity: bool = True,
    max_incr_per_pixel: float | None = None,
) -> None:
    """Share each event between the two micro bins whose centres are nearest.

    The channel is `2 * micro_bin + polarity`; without `split_polarity` it is the micro bin, and
    off events count as negative.
    """
    grid = Grid.of("event_cube", output_array, total_tbins_delta_t, downsampling_factor)
    require_dtype("event_cube", output_array, "f", "a float")
    polarities = 2 if split_polarity else 1
    if grid.channels % polarities:
        raise ValueError(f"event_cube fills an even number of channels, not {grid.channels}")
    grid = grid._replace(bins=grid.bins * grid.channels // polarities, channels=polarities)
    step, limit = _increment(grid, output_array, max_incr_per_pixel)
    with flattened(output_array, clear=reset) as out:
        _add(kernels.add_split, grid, xypt, out, step, limit)


def binary_frame(
    xypt: Events,
    output_array: Tensor,
    total_tbins_delta_t: float,
    downsampling_factor: int = 0,
    reset: bool = True,
) -> None:
    """1 where a pixel fired: in a channel for each polarity, or in one for both."""
    grid = Grid.of("binary_frame", output_array, total_tbins_delta_t, downsampling_factor, (1, 2))
    with flattened(output_array, clear=reset) as out:
        grid.apply(kernels.assign, records(xypt), out, out.dtype.type(1))


@lru_cache
def _most(dtype: np.dtype[Any]) -> int:
    return int(np.iinfo(dtype).max)


def _add(
    loop: Any, grid: Grid, events: Events, out: Tensor, step: float, limit: float | None
) -> None:
    """Where the polarities share a channel, off events count as negative."""
    steps = np.array([step if grid.channels == 2 else -step, step], out.dtype)
    grid.apply(loop, records(events), out, steps, limit and out.dtype.type(limit))


def _increment(
    grid: Grid, out: Tensor, max_incr_per_pixel: float | None
) -> tuple[float, float | None]:
    """What one event adds, and the limit of a cell."""
    if max_incr_per_pixel is None:
        return 1.0, None
    require_dtype("max_incr_per_pixel", out, "f", "a float")
    if not 0 < max_incr_per_pixel < math.inf:
        raise ValueError(f"max_incr_per_pixel must be above 0, not {max_incr_per_pixel}")
    return 1 / (max_incr_per_pixel * 4**grid.shift), 1.0
