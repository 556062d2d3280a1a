"""What is done with each window of events: filters, a tensor, a picture and a verdict."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from kinesight.events.exponential import ExponentialSurface
from kinesight.events.filters import BackgroundFilter, HotPixelFilter
from kinesight.events.grid import Tensor
from kinesight.events.registry import TensorMaker
from kinesight.events.tensors import binary_frame, diff
from kinesight.events.viz import Pixels, viz_diff, viz_timesurface
from kinesight.events.windows import shifted
from kinesight.settings.events import EventSettings
from kinesight_drivers.events.layout import Events, as_events, check_sensor_size

_PATCH_PX = 16
_MOVING_PIXELS = 10
"""An edge that moves by one pixel lights about `_PATCH_PX` pixels of its patch."""
_NOISE_SIGMAS = 6
_BUSY_SHARE = 0.25
_FAINT_GRAY = 16
_EDGE_PIXELS = 4
"""Of the 5x5 pixels around one, as many must have fired lately for it to be part of an edge."""


def noise_filters(
    settings: EventSettings, width: int, height: int
) -> list[Callable[[Events], Events]]:
    """Hot pixels go first, or they would vouch for the noise around them."""
    filters: list[Callable[[Events], Events]] = []
    if settings.hot_pixel_hz:
        filters.append(HotPixelFilter(width, height, settings.hot_pixel_hz))
    if settings.denoise_ms:
        filters.append(BackgroundFilter(width, height, 1000 * settings.denoise_ms))
    return filters


def shows_motion(events: Events, window_us: int, width: int, height: int) -> bool:
    """Whether some patch has more pixels firing than noise explains, or most patches are busy.

    Noise is spread evenly, so the median patch measures it; and a hot pixel counts only once.
    """
    if len(events) < _MOVING_PIXELS:
        return False
    rows, columns = -(-height // _PATCH_PX), -(-width // _PATCH_PX)
    fired = np.empty((1, 1, rows * _PATCH_PX, columns * _PATCH_PX), np.uint8)
    binary_frame(events, fired, window_us)
    by_row = fired.reshape(rows, _PATCH_PX, -1).sum(axis=1, dtype=np.uint8)
    counts = by_row.reshape(rows, columns, _PATCH_PX).sum(axis=2)
    usual = float(np.median(counts))
    stands_out = counts.max() >= _MOVING_PIXELS + usual + _NOISE_SIGMAS * math.sqrt(usual)
    return bool(stands_out) or usual > _BUSY_SHARE * _PATCH_PX**2


def draw_events(events: Events, window_us: int, width: int, height: int) -> Pixels:
    signed = np.empty((1, 1, height, width), np.float32)
    diff(events, signed, window_us)
    return viz_diff(signed[0])


def _without_specks(surface: Tensor) -> Pixels:
    """A grey picture of the edges that events trace. Lone events would pass for still corners."""
    gray = cv2.convertScaleAbs(surface, alpha=255)
    lit = cv2.threshold(gray, _FAINT_GRAY, 1, cv2.THRESH_BINARY)[1]
    company = cv2.boxFilter(lit, -1, (5, 5), normalize=False, borderType=cv2.BORDER_CONSTANT)
    gray *= company >= _EDGE_PIXELS
    return np.asarray(cv2.GaussianBlur(gray, (5, 5), 0), np.uint8)


class ProcessedWindow(NamedTuple):
    events: Events
    """Those that passed the filters."""
    tensor: Tensor | None
    picture: Callable[[], Pixels]
    active: bool | None
    surface: Pixels | None

    @property
    def on_count(self) -> int:
        return int(np.count_nonzero(self.events["p"] > 0))


class WindowProcessor:
    """Takes the consecutive windows of one sensor."""

    def __init__(self, settings: EventSettings, width: int, height: int) -> None:
        check_sensor_size(width, height)
        self.size = width, height
        self.filters = noise_filters(settings, width, height)
        self._maker = (
            TensorMaker(settings.tensor, width, height, settings) if settings.tensor else None
        )
        self._surface = ExponentialSurface(1000 * settings.tau_ms)
        self._end_us: int | None = None

    def __call__(
        self,
        events: Events,
        start_us: int,
        end_us: int,
        *,
        judge: bool = False,
        surface: bool = False,
    ) -> ProcessedWindow:
        """`judge` asks whether something moved, and `surface` for a picture to track corners in."""
        events = as_events(events)
        for keep in self.filters:
            events = keep(events)
        relative = shifted(events, -start_us)
        window_us = max(end_us - start_us, 1)
        gap_us = 0 if self._end_us is None else max(start_us - self._end_us, 0)
        self._end_us = end_us

        tensor = active = edges = None
        picture: Callable[[], Pixels] = partial(draw_events, relative, window_us, *self.size)
        if surface:
            decayed = self._decayed(relative, window_us, gap_us)
            edges, picture = _without_specks(decayed[0]), partial(viz_timesurface, decayed)
        if self._maker:
            if gap_us:
                self._maker.skip(gap_us)
            tensor = self._maker(relative, window_us)
            picture = partial(self._maker.draw, tensor)
        if judge and end_us > start_us:
            active = shows_motion(relative, window_us, *self.size)
        return ProcessedWindow(events, tensor, picture, active, edges)

    def _decayed(self, events: Events, window_us: int, gap_us: int) -> Tensor:
        if gap_us:
            self._surface.skip(gap_us)
        surface = np.empty((1, *self.size[::-1]), np.float32)
        self._surface(events, surface[None], window_us)
        return surface
