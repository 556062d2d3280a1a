"""Events to dense tensors.

Every builder fills a caller's `[n, c, h, w]` array from events whose times count from the start
of a window `total_tbins_delta_t` microseconds long. `downsampling_factor` shifts x and y right,
so 1 halves the size, and `reset` clears the array first. An event outside the array or the window
raises ValueError, and leaves the array partly filled.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from kinesight.events import tensor_kernels as kernels
from kinesight.events.grid import Grid, Tensor, flattened, records
from kinesight_drivers.events.layout import Events

_FADED = 1e-30
_CROWDED = 4
"""With this many events to a cell, it is quicker to take exponentials of cells than of events."""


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
    _require("histo", output_array, "iuf", "an integer or float")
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
    _require("diff", output_array, "if", "a signed")
    step, limit = _increment(grid, output_array, max_incr_per_pixel)
    with flattened(output_array, clear=reset) as out:
        if out.dtype.kind == "f":
            _add(kernels.add, grid, xypt, out, step, limit)
        else:
            _integer_diff(records(xypt), grid, out)


def _integer_diff(events: Events, grid: Grid, out: Tensor) -> None:
    # Saturating at each event would make the result depend on their order. Instead cells wrap,
    # and only those that end on another lap than they began are set to their limit.
    done = grid.attempt(kernels.add_wrapping, events, out, np.empty(0, np.int32))
    if done < len(events):
        laps = np.zeros(len(out), np.int32)
        grid.apply(kernels.add_wrapping, events[done:], out, laps)
        lapped = np.flatnonzero(laps != 0)
        out[lapped] = np.where(laps[lapped] > 0, _most(out.dtype), -_most(out.dtype) - 1)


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
        _require("a normed timesurface", output_array, "f", "a float")
    _require("timesurface", output_array, "iuf", "an integer or float")
    with flattened(output_array, clear=reset) as out:
        if not reset:  # what is there comes from an earlier window, however large it is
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
    _require("event_cube", output_array, "f", "a float")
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


class ExponentialSurface:
    """A builder of `exp(-(now - t) / tau_us)`, where `now` is the end of each bin.

    It remembers pixels from call to call, and takes each window to follow the one before. A pixel
    that never fired is 0. There is a channel for each polarity, or one for both.
    """

    def __init__(self, tau_us: float) -> None:
        if not 0 < tau_us < math.inf:
            raise ValueError(f"tau_us must be above 0, not {tau_us}")
        self.tau_us = tau_us
        self._surface: Tensor | None = None
        self._shape: tuple[int, ...] = ()

    def forget(self) -> None:
        self._surface = None

    def skip(self, duration_us: float) -> None:
        """Let time pass with no events."""
        if self._surface is not None:
            self._fade(self._surface, duration_us, self._surface)

    def __call__(
        self,
        xypt: Events,
        output_array: Tensor,
        total_tbins_delta_t: float,
        downsampling_factor: int = 0,
        reset: bool = True,
    ) -> None:
        """Every cell is written, whatever `reset` says; `forget` clears the memory."""
        name = "the exponential surface"
        grid = Grid.of(name, output_array, total_tbins_delta_t, downsampling_factor, (1, 2))
        _require(name, output_array, "f", "a float")
        if self._surface is not None and self._shape != output_array.shape[1:]:
            raise ValueError(f"{name} remembers a {list(self._shape)} array: call forget() first")
        events, bin_us = records(xypt), grid.total_us / grid.bins
        with flattened(output_array, clear=grid.bins > 1 or self._surface is None) as out:
            bins = out.reshape(grid.bins, -1)
            if self._surface is not None:
                self._fade(self._surface.astype(out.dtype, copy=False), bin_us, bins[0])
            _keep_freshest(events, grid, out, float(self.tau_us * grid.bins))
            if self._surface is None or self._surface.dtype != out.dtype:
                self._surface, self._shape = np.empty_like(bins[0]), output_array.shape[1:]
            for before, after in pairwise(bins):
                self._fade(before, bin_us, self._surface)
                np.maximum(after, self._surface, out=after)
            self._surface[:] = bins[-1]

    def _fade(self, surface: Tensor, duration_us: float, out: Tensor) -> None:
        factor, number = math.exp(-duration_us / self.tau_us), out.dtype.type
        floor = _FADED / factor if factor > _FADED else math.inf
        kernels.fade(surface, number(factor), number(floor), out)


def _keep_freshest(events: Events, grid: Grid, out: Tensor, tau_ticks: float) -> None:
    """Raise each cell to the decay of its latest event at the end of its bin."""
    if len(events) < _CROWDED * len(out):
        grid.apply(kernels.keep_freshest, events, out, *_decay_tables(grid.total_us, tau_ticks))
        return
    exponents = np.full_like(out, -np.inf)
    grid.apply(kernels.keep_latest, events, exponents, float(grid.total_us), tau_ticks, 0.0)
    np.maximum(out, np.exp(exponents, out=exponents), out=out)


@lru_cache(maxsize=4)
def _decay_tables(longest_ticks: int, tau_ticks: float) -> tuple[Tensor, Tensor, int]:
    bits = (longest_ticks.bit_length() + 1) // 2
    steps = np.arange(1 << bits)
    return np.exp(-steps / tau_ticks), np.exp(-(steps << bits) / tau_ticks), bits


@lru_cache
def _most(dtype: np.dtype[Any]) -> int:
    return int(np.iinfo(dtype).max)


def _require(name: str, out: Tensor, kinds: str, wanted: str) -> None:
    if out.dtype.kind not in kinds:
        raise ValueError(f"{name} needs {wanted} dtype, such as float32, not {out.dtype}")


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
    _require("max_incr_per_pixel", out, "f", "a float")
    if not 0 < max_incr_per_pixel < math.inf:
        raise ValueError(f"max_incr_per_pixel must be above 0, not {max_incr_per_pixel}")
    return 1 / (max_incr_per_pixel * 4**grid.shift), 1.0
