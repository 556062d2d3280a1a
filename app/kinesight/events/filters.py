"""Filters that drop sensor noise. Their results do not depend on how a stream is chunked."""

import math

import numpy as np

from kinesight_drivers.events.layout import (
    Events,
    Words,
    as_events,
    as_words,
    check_inside,
    check_sensor_size,
    from_words,
)
from kinesight_drivers.jit import kernel

_NEVER_US = -(1 << 62)


@kernel
def _keep_supported(words: Words, latest_us: Words, support_us: int, out: Words) -> int:
    """`latest_us` has a border of one pixel, so every pixel has eight neighbours."""
    count = 0
    for i in range(len(words)):
        x, y, t_us = words[i, 0] & 0xFFFF, words[i, 0] >> 16 & 0xFFFF, words[i, 1]
        newest_us = max(latest_us[y + 1, x], latest_us[y + 1, x + 2])
        for column in range(x, x + 3):
            newest_us = max(newest_us, latest_us[y, column], latest_us[y + 2, column])
        latest_us[y + 1, x + 1] = t_us
        out[count, 0], out[count, 1] = words[i, 0], t_us
        count += t_us - newest_us <= support_us
    return count


@kernel
def _keep_below_rate(words: Words, due_us: Words, period_us: int, burst_us: int, out: Words) -> int:
    """A leaky bucket for each pixel. Dropped events fill it too, so a hot pixel stays mute."""
    count = 0
    for i in range(len(words)):
        x, y, t_us = words[i, 0] & 0xFFFF, words[i, 0] >> 16 & 0xFFFF, words[i, 1]
        debt_us = max(due_us[y, x] - t_us, 0)
        due_us[y, x] = t_us + min(debt_us + period_us, 2 * burst_us)
        out[count, 0], out[count, 1] = words[i, 0], t_us
        count += debt_us < burst_us
    return count


class _Filter:
    def __init__(self, width: int, height: int, border_px: int) -> None:
        check_sensor_size(width, height)
        self._size = width, height
        self._times_us = np.full((height + 2 * border_px, width + 2 * border_px), _NEVER_US)

    def __call__(self, events: Events) -> Events:
        """The events that pass, in a new array. Times must run on from call to call."""
        events = as_events(events)
        check_inside(events, *self._size)
        out = np.empty((len(events), 2), np.int64)
        out.resize((self._keep(as_words(events), out), 2), refcheck=False)
        return from_words(out)

    def _keep(self, words: Words, out: Words) -> int:
        raise NotImplementedError


class BackgroundFilter(_Filter):
    """Keeps an event if one of its eight neighbours fired at most `support_us` before it."""

    def __init__(self, width: int, height: int, support_us: float = 5000) -> None:
        super().__init__(width, height, border_px=1)
        if not 0 <= support_us <= 2**53:
            raise ValueError(f"support_us must be 0 or more, not {support_us}")
        self._support_us = round(support_us)

    def _keep(self, words: Words, out: Words) -> int:
        return _keep_supported(words, self._times_us, self._support_us, out)


class HotPixelFilter(_Filter):
    """Mutes a pixel once it is `burst` events ahead of `max_rate_hz`, until its rate drops."""

    def __init__(self, width: int, height: int, max_rate_hz: float = 200, burst: int = 50) -> None:
        super().__init__(width, height, border_px=0)
        if not (0.001 <= max_rate_hz <= 1e6 and 1 <= burst <= 1e6):
            raise ValueError(
                f"max_rate_hz must be 0.001 to 1e6 and burst 1 to 1e6, not {max_rate_hz}, {burst}"
            )
        self._period_us = math.floor(1e6 / max_rate_hz)
        self._burst_us = round(burst * self._period_us)

    def _keep(self, words: Words, out: Words) -> int:
        return _keep_below_rate(words, self._times_us, self._period_us, self._burst_us, out)
