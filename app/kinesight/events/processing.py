"""What the pipeline does with a packet's events."""

import math
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from kinesight.core.packet import Packet
from kinesight.events.exponential import ExponentialSurface
from kinesight.events.filters import BackgroundFilter, HotPixelFilter
from kinesight.events.grid import Tensor
from kinesight.events.registry import TensorMaker
from kinesight.events.simulation import EventSimulator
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


class EventProcessing:
    """A stage. `surface` feeds the feature tracker where no frame does; `judge` feeds the gate."""

    def __init__(
        self, settings: EventSettings, *, surface: bool = False, judge: bool = False
    ) -> None:
        self._settings = settings
        self._wants_surface = surface
        self._judges = judge
        self._simulator = EventSimulator(settings.simulate_threshold)
        self._size: tuple[int, int] | None = None
        self._previous_us: int | None = None

    def __call__(self, packet: Packet) -> None:
        is_simulated = packet.events is None
        if is_simulated:
            self._simulate(packet)
        assert packet.events is not None
        size = packet.events_size or (packet.width, packet.height)
        if size != self._size:
            self._begin(*size)

        events = as_events(packet.events)
        for keep in self._filters:
            events = keep(events)
        summary = packet.extras.setdefault("events", {})  # a replay brings its own marks
        summary.update(count=len(events), on=int(np.count_nonzero(events["p"] > 0)))
        summary["simulated"] = is_simulated or summary.get("simulated", False)
        if self._filters:
            summary["filtered"] = len(packet.events) - len(events)
        packet.events = events
        self._describe(packet, shifted(events, -packet.events_start_us), *size)
        self._previous_us = packet.t_us

    def _simulate(self, packet: Packet) -> None:
        assert packet.frame is not None
        if packet.still:
            raise ValueError(
                "events cannot be simulated from separate pictures: give them an --fps"
            )
        packet.events = self._simulator(packet.frame.gray, packet.t_us)
        packet.events_size = packet.frame.width, packet.frame.height
        packet.events_start_us = packet.t_us if self._previous_us is None else self._previous_us

    def _begin(self, width: int, height: int) -> None:
        check_sensor_size(width, height)
        settings = self._settings
        self._filters = noise_filters(settings, width, height)
        self._maker = (
            TensorMaker(settings.tensor, width, height, settings) if settings.tensor else None
        )
        self._surface = ExponentialSurface(1000 * settings.tau_ms)
        self._size = width, height

    def _describe(self, packet: Packet, events: Events, width: int, height: int) -> None:
        """`events` count their times from the window's start."""
        span_us = packet.t_us - packet.events_start_us
        window_us = max(span_us, 1)
        gap_us = (
            0 if self._previous_us is None else max(packet.events_start_us - self._previous_us, 0)
        )
        if self._maker:
            if gap_us:
                self._maker.skip(gap_us)
            packet.tensor = self._maker(events, window_us)
            packet.event_picture = partial(self._maker.draw, packet.tensor)
        else:
            packet.event_picture = partial(draw_events, events, window_us, width, height)
        if self._judges and span_us > 0:
            packet.active = shows_motion(events, window_us, width, height)
        if (
            self._wants_surface
            and packet.frame is None
            and (width, height) == (packet.width, packet.height)
        ):
            if gap_us:
                self._surface.skip(gap_us)
            surface = np.empty((1, 1, height, width), np.float32)
            self._surface(events, surface, window_us)
            packet.surface = _without_specks(surface[0, 0])
            if not self._maker:
                packet.event_picture = partial(viz_timesurface, surface[0])
