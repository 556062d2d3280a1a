"""The drawn video."""

from pathlib import Path

from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.outputs.drawing import draw
from kinesight_drivers.frames.writer import FRAGMENT_S, VideoWriter


class VideoOutput(Output):
    """Keeps each source's timing, and plays one source after another."""

    def __init__(
        self,
        path: Path,
        *,
        live: bool = False,
        speed: float = 1,
    ) -> None:
        self.name = str(path)
        self._speed = speed
        self._writer = VideoWriter(path, fragmented=live, fragment_s=FRAGMENT_S / max(speed, 1))
        self._last_us: int | None = None
        self._step_us = 1_000_000
        self._clock_us = 0

    def write(self, packet: Packet) -> None:
        if self._last_us is not None:
            if not (packet.reset and packet.reset.restarts) and packet.t_us > self._last_us:
                self._step_us = packet.t_us - self._last_us
            self._clock_us += self._step_us
        self._last_us = packet.t_us
        pixel_aspect = packet.frame.pixel_aspect if packet.frame else 1.0
        self._writer.write(draw(packet), round(self._clock_us / self._speed), pixel_aspect)

    def close(self) -> None:
        self._writer.close()
