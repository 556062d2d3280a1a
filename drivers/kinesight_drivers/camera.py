"""The types that every camera driver takes and yields.

A driver is a generator: it opens its device on the first `next`, releases it when closed, and
raises OSError or RuntimeError when the device is missing, fails or times out. It ends by itself
only where its video has an end.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frames.frame import Frame


class Timeouts(NamedTuple):
    """How long to wait for a camera's first data, and then for each later delivery."""

    first_s: float
    later_s: float


class Request(NamedTuple):
    size: tuple[int, int]
    rate_hz: float
    timeouts: Timeouts
    whole_view: bool = False
    """The size's height may change, so that a camera module's picture is not cropped."""
    ca_file: Path | None = None
    """The certificates to trust over TLS, in place of the system's."""


class LoginRefusedError(OSError):
    """Cameras lock out an address that repeats a wrong login, so it must not be retried soon."""


class CapturedFrame(NamedTuple):
    frame: Frame
    captured_ns: int
    """On the clock of `time.monotonic_ns()`."""
    lost_frames: int = 0
    """The number of frames that the driver knows were dropped since the previous one."""


class EventBatch(NamedTuple):
    events: NDArray[np.void]
    """In order of time, which is in microseconds on the clock of `time.monotonic_ns()`."""
    until_us: int
    """When the buffer of events arrived."""
    size: tuple[int, int]
    lost_buffers: int


class RemoteClock:
    """Maps a device's timestamps to the local clock, using the lowest recent latency."""

    _DRIFT = 1e-3
    """The relative clock drift allowed: far above that of two crystals, and far below jitter."""
    _JUMP_NS = 1_000_000_000

    def __init__(self) -> None:
        self._offset_ns: int | None = None
        self._last_arrival_ns = 0

    def offset_ns(self, device_ns: int, arrival_ns: int) -> int:
        """What to add to the device's times, given one of them and when it arrived."""
        seen = arrival_ns - device_ns
        if self._offset_ns is None or seen - self._offset_ns > self._JUMP_NS:
            self._offset_ns = seen
        drift = int(self._DRIFT * (arrival_ns - self._last_arrival_ns))
        self._offset_ns = min(seen, self._offset_ns + drift)
        self._last_arrival_ns = arrival_ns
        return self._offset_ns


def timeout_error(name: object, seconds: float) -> TimeoutError:
    return TimeoutError(f"{name} sent nothing for {seconds:.2g} s: check its cable and power")
