"""The exponentially decaying time surface, which keeps its state from window to window."""

import math
from functools import lru_cache

import numpy as np

from kinesight.events import tensor_kernels as kernels
from kinesight.events.grid import Grid, Tensor, flattened, records, require_dtype
from kinesight_drivers.events.layout import Events

_LEAST_SCALE = 1e-6
_FADED = 1e-30
_DENSE_EVENTS_PER_CELL = 4
"""Above this many events per cell, it is quicker to take one exponential per cell than per event.
"""


class ExponentialSurface:
    """A builder of `exp(-(now - t) / tau_us)`, where `now` is the end of each bin.

    It remembers pixels from call to call, and takes each window to follow the one before, even one
    with a refused event. A pixel that never fired is 0. There is a channel for each polarity, or
    one for both.
    """

    def __init__(self, tau_us: float) -> None:
        if not 0 < tau_us < math.inf:
            raise ValueError(f"tau_us must be above 0, not {tau_us}")
        self.tau_us = tau_us
        self.forget()

    def forget(self) -> None:
        # The surface is `_cells * _scale`, so that time passes without rewriting every cell.
        self._cells: Tensor = np.empty(0)
        self._scale = 1.0
        self._shape: tuple[int, ...] = ()

    def skip(self, duration_us: float) -> None:
        """Let time pass with no events."""
        if not duration_us >= 0:
            raise ValueError(f"time cannot pass by {duration_us} us")
        self._scale *= math.exp(-duration_us / self.tau_us)
        if self._scale < _LEAST_SCALE:
            _fade(self._cells, self._scale, self._cells)
            self._scale = 1.0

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
        require_dtype(name, output_array, "f", "a float")
        if self._shape not in ((), output_array.shape[1:]):
            raise ValueError(f"{name} remembers a {list(self._shape)} array: call forget() first")
        events, tau_ticks = records(xypt), float(self.tau_us * grid.bins)
        with flattened(output_array, clear=grid.bins > 1) as out:
            if not self._shape:
                self._shape = output_array.shape[1:]
                self._cells = np.zeros(len(out) // grid.bins, out.dtype)
            self._cells = self._cells.astype(out.dtype, copy=False)
            self.skip(grid.total_us / grid.bins)
            if grid.bins == 1:
                _keep_freshest(events, grid, self._cells, tau_ticks, 1 / self._scale)
                _fade(self._cells, self._scale, out)
            else:
                _keep_freshest(events, grid, out, tau_ticks, 1.0)
                self._carry(out.reshape(grid.bins, -1), math.exp(-grid.total_us / tau_ticks))

    def _carry(self, bins: Tensor, decay_per_bin: float) -> None:
        """Add the decayed earlier state to bins that so far hold only their own events."""
        before, factor = self._cells, self._scale
        for each in bins:
            _fade(before, factor, self._cells)
            before, factor = np.maximum(each, self._cells, out=each), decay_per_bin
        self._cells[:], self._scale = before, 1.0


def _fade(surface: Tensor, factor: float, out: Tensor) -> None:
    floor = _FADED / factor if factor > _FADED**2 else math.inf
    kernels.fade(surface, out.dtype.type(factor), out.dtype.type(floor), out)


def _keep_freshest(events: Events, grid: Grid, out: Tensor, tau_ticks: float, gain: float) -> None:
    """Raise each cell to `gain` times the decay of its latest event at the end of its bin."""
    if len(events) < _DENSE_EVENTS_PER_CELL * len(out):
        fine, coarse, bits = _decay_tables(grid.total_us, tau_ticks)
        grid.apply(kernels.keep_freshest, events, out, fine, coarse * gain, bits)
        return
    exponents = np.full_like(out, -np.inf)
    grid.apply(kernels.keep_latest, events, exponents, float(grid.total_us), tau_ticks, 0.0)
    np.maximum(out, np.exp(exponents) * gain, out=out)


@lru_cache(maxsize=4)
def _decay_tables(longest_ticks: int, tau_ticks: float) -> tuple[Tensor, Tensor, int]:
    bits = (longest_ticks.bit_length() + 1) // 2
    steps = np.arange(1 << bits)
    return np.exp(-steps / tau_ticks), np.exp(-(steps << bits) / tau_ticks), bits
