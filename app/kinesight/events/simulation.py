"""Events derived from frames, for those who have no event camera."""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.layout import (
    EVENT_DTYPE,
    MAX_WINDOW_EVENTS,
    Events,
    Words,
    check_sensor_size,
    from_words,
)
from kinesight_drivers.jit import kernel

Gray = NDArray[np.uint8]
Levels = NDArray[np.float32]

_LINEAR_BELOW = 20
"""In the dark a logarithm would turn one grey level of noise into many events."""
_GRAYS = np.arange(256) / _LINEAR_BELOW
_LOG_INTENSITY = np.where(_GRAYS < 1, _GRAYS - 1, np.log(np.maximum(_GRAYS, 1)))


@kernel
def _count_crossings(
    gray: Gray, levels: Levels, reference: Levels, steps: NDArray[np.int16]
) -> int:
    total = 0
    for i in range(len(gray)):
        steps[i] = np.int32(levels[gray[i]] - reference[i])
        total += abs(steps[i])
    return total


@kernel
def _emit(
    before: Gray,
    after: Gray,
    levels: Levels,
    reference: Levels,
    steps: NDArray[np.int16],
    width: int,
    addresses: NDArray[np.int64],
    phases: NDArray[np.uint16],
) -> None:
    """Write the events.

    Each has a phase: the fraction of the frame interval at which the linearly interpolated
    intensity crosses the threshold.
    """
    count = 0
    for i in range(len(steps)):
        if steps[i]:
            sign = 1 if steps[i] > 0 else -1
            start, change = levels[before[i]], levels[after[i]] - levels[before[i]]
            for _ in range(abs(steps[i])):
                reference[i] += sign
                phase = (reference[i] - start) / change if change else 0.0
                addresses[count] = i % width | i // width << 16 | (sign > 0) << 32
                phases[count] = min(max(phase * 65_536, 0), 65_535)
                count += 1


class EventSimulator:
    """A pixel fires each time its log intensity has moved by `threshold` since it last did.

    It is an ideal sensor with no noise or latency, and sees nothing faster than the frames.
    """

    def __init__(self, threshold: float = 0.2) -> None:
        if not 0.01 <= threshold <= 10:
            raise ValueError(f"threshold must be 0.01 to 10, not {threshold}")
        self._levels = (_LOG_INTENSITY / threshold).astype(np.float32)
        self._last: tuple[Gray, int, Levels] | None = None

    def __call__(self, gray: Gray, t_us: int) -> Events:
        """The events from the previous frame's time up to `t_us`, sorted. The first gives none."""
        if gray.dtype != np.uint8 or gray.ndim != 2:
            raise ValueError(f"a frame is uint8 [h, w], not {gray.dtype} {list(gray.shape)}")
        check_sensor_size(gray.shape[1], gray.shape[0])
        gray = gray.copy()
        if self._last is None or self._last[0].shape != gray.shape:
            self._last = gray, t_us, self._levels[gray.reshape(-1)]
        before, start_us, reference = self._last
        if t_us <= start_us:  # No time has passed, so the change is counted with the next frame.
            return np.empty(0, EVENT_DTYPE)

        steps = np.empty(gray.size, np.int16)
        count = _count_crossings(gray.reshape(-1), self._levels, reference, steps)
        if count > MAX_WINDOW_EVENTS:
            raise ValueError(f"one frame would make {count:,} events: raise the threshold")
        addresses, phases = np.empty(count, np.int64), np.empty(count, np.uint16)
        frames = before.reshape(-1), gray.reshape(-1)
        _emit(*frames, self._levels, reference, steps, gray.shape[1], addresses, phases)
        self._last = gray, t_us, reference

        order = np.argsort(phases, kind="stable")  # a radix sort, for 16 bits
        words: Words = np.empty((count, 2), np.int64)
        words[:, 0] = addresses[order]
        words[:, 1] = start_us + (phases[order].astype(np.int64) * (t_us - start_us) >> 16)
        return from_words(words)
