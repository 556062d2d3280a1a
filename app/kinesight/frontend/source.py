"""Disparity files as a source."""

from collections.abc import Generator, Sequence
from pathlib import Path

from kinesight.errors import Failures
from kinesight.files import readable_name
from kinesight.pipeline.packet import Disparity, Packet
from kinesight.pipeline.parts import Source
from kinesight.settings.source import SourceSettings
from kinesight_drivers.frames.disparity import read_disparity
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frontend.software.depth import i420_to_rgb

DEFAULT_RATE_HZ = 30


class DisparitySource(Source):
    """One `.npz` file for each frame of a sequence."""

    def __init__(self, paths: Sequence[Path], settings: SourceSettings) -> None:
        self.name = readable_name(paths[0] if len(paths) == 1 else paths[0].parent)
        self.paths = paths
        self.count = len(paths)
        self.rate_hz = rate_hz = settings.fps or DEFAULT_RATE_HZ
        self._step_us = 1e6 / rate_hz
        self.duration_us = round(len(paths) * self._step_us)

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        with Failures() as failures:
            for index, path in enumerate(self.paths):
                if (t_us := round(index * self._step_us)) < start_us:
                    continue
                with failures.collect():
                    disparity = Disparity(**read_disparity(path))
                    frame = ArrayFrame(i420_to_rgb(*disparity[:3]))
                    size = frame.width, frame.height
                    yield Packet(self.name, index, t_us, *size, frame, disparity=disparity)
