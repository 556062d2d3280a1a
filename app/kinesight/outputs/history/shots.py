"""The pictures of a clip, kept small until one is needed."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from kinesight.core.packet import Packet
from kinesight.outputs.drawing import draw
from kinesight_drivers.frames.encoding import decode_picture, encode_picture
from kinesight_drivers.frames.frame import ArrayFrame, Pixels, resize

MAX_PRE_ROLL_BYTES = 32_000_000
_QUALITY = 85


class Shot(NamedTuple):
    """A packet's results, and its picture as a small JPEG if it has one."""

    packet: Packet
    size: tuple[int, int]
    jpeg: bytes

    def drawn(self) -> Pixels:
        packet = self.packet
        if self.jpeg:
            # Fields draw in the source's pixels.
            picture = resize(decode_picture(self.jpeg), packet.width, packet.height)
            packet = replace(packet, frame=ArrayFrame(picture))
        return resize(draw(packet), *self.size)


def fitted_size(width: float, height: float, side_px: int) -> tuple[int, int]:
    """Scaled down to `side_px` at most, with the even sides that H.264 wants."""
    scale = min(1.0, side_px / max(width, height))
    return 2 * max(1, round(width * scale / 2)), 2 * max(1, round(height * scale / 2))


class PreRoll:
    """The last few seconds, at a clip's size and rate."""

    def __init__(self, seconds: float, side_px: int, fps: float) -> None:
        self.shots: deque[Shot] = deque()
        self._length_us = round(seconds * 1e6)
        self._side_px = side_px
        self._step_us = 1e6 / fps
        self._bytes = 0

    def is_due(self, t_us: int) -> bool:
        return not self.shots or self._tick(t_us) != self._tick(self.shots[-1].packet.t_us)

    def add(self, packet: Packet) -> Shot:
        shot = self._shot(packet)
        self.shots.append(shot)
        self._bytes += len(shot.jpeg)
        while len(self.shots) > 1 and (
            self.shots[0].packet.t_us < packet.t_us - self._length_us
            or self._bytes > MAX_PRE_ROLL_BYTES
        ):
            self._bytes -= len(self.shots.popleft().jpeg)
        return shot

    def clear(self) -> None:
        self.shots.clear()
        self._bytes = 0

    def _tick(self, t_us: int) -> int:
        """The margin keeps a frame that comes a little early in its own tick."""
        return int(t_us / self._step_us + 0.25)

    def _shot(self, packet: Packet) -> Shot:
        aspect = packet.frame.pixel_aspect if packet.frame else 1.0
        size = fitted_size(packet.width * aspect, packet.height, self._side_px)
        if packet.frame is not None:
            picture = packet.frame.resized(*size)
        elif packet.event_picture is not None:
            picture = resize(packet.event_picture(), *size)
        else:
            # A queue that overflows keeps a packet's results alone, and the last picture stands in.
            last = self.shots[-1] if self.shots else None
            return Shot(packet.without_pictures(), size, last.jpeg if last else b"")
        return Shot(packet.without_pictures(), size, encode_picture(picture, "jpeg", _QUALITY))
