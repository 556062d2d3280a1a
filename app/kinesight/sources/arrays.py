"""Pictures that the caller holds in memory, as sources."""

import os
import time
from collections.abc import Generator, Iterable, Sized
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.reset import Reset
from kinesight.core.traits import Trait
from kinesight_drivers.frames.frame import ArrayFrame, turned

DEFAULT_RATE_HZ = 30


def _packet(name: str, index: int, t_us: int, pixels: ArrayLike, rotation: int) -> Packet:
    if isinstance(pixels, str | os.PathLike):
        raise ValueError(f"{pixels} is a name and no picture: give names as in Pipeline(*names)")
    # A copy, since the outputs read it later and a capture loop may fill the same array again.
    frame = turned(ArrayFrame(np.array(pixels, order="C")), rotation)
    return Packet(name, index, t_us, frame.width, frame.height, frame)


class ArraySource(Source):
    """The frames of one video at `fps`, or a single array that is one still."""

    name = "arrays"
    traits = Trait.FILE | Trait.VIDEO | Trait.UNTIMED

    def __init__(self, pictures: Iterable[ArrayLike], fps: float | None, rotation: int = 0) -> None:
        self._rotation = rotation
        shape: tuple[int, ...] = pictures.shape if isinstance(pictures, np.ndarray) else ()
        self._is_still = len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
        self._pictures = [np.asarray(pictures)] if self._is_still else pictures
        self.rate_hz = rate_hz = fps or DEFAULT_RATE_HZ
        self._step_us = 1e6 / rate_hz
        self._taken = 0
        if isinstance(self._pictures, Sized):
            self.count = len(self._pictures)
            self.duration_us = round(self.count * self._step_us)

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        # An iterator cannot go back, so after a seek it goes on where it was.
        for index, pixels in enumerate(self._pictures, self._taken if self.count is None else 0):
            self._taken = index + 1
            if (t_us := round(index * self._step_us)) >= start_us:
                packet = _packet(self.name, index, t_us, pixels, self._rotation)
                packet.still = self._is_still
                yield packet


class HandedFrames(Source):
    """Yields the picture that was last handed to it. Each is taken before the next is handed."""

    name = "stream"

    def __init__(self, rotation: int = 0) -> None:
        self._rotation = rotation
        self.handed = 0
        self._packet: Packet | None = None
        self._last_us: int | None = None
        self._reset: Reset | None = None

    def hand(self, pixels: ArrayLike, t_us: float, *, live: bool = False) -> None:
        if not (isinstance(t_us, Real) and float(t_us).is_integer()):
            raise ValueError(f"t_us is a whole number of microseconds, not {t_us!r}")
        if self._last_us is not None and t_us < self._last_us:
            raise ValueError(
                f"time went back from {self._last_us} to {t_us} us: call reset() before a new video"
            )
        self._packet = packet = _packet(self.name, self.handed, int(t_us), pixels, self._rotation)
        packet.reset, self._reset = self._reset, None
        packet.captured_ns = time.monotonic_ns() if live else None
        self.handed += 1
        self._last_us = packet.t_us

    def reset(self, reason: Reset) -> None:
        self._reset = reason
        if reason.restarts:
            self._last_us = None

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        while self._packet is not None:
            packet, self._packet = self._packet, None
            yield packet
