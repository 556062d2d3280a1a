"""Disparity files as a source."""

from collections.abc import Sequence
from pathlib import Path

from kinesight.core.packet import Packet
from kinesight.core.results import Disparity
from kinesight.core.traits import Trait
from kinesight.settings.source import SourceSettings
from kinesight.sources.footage import FileSequence
from kinesight_drivers.frames.disparity import read_disparity
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frontend.software.depth import i420_to_rgb

DEFAULT_RATE_HZ = 30


class DisparitySource(FileSequence):
    """One `.npz` file for each frame of a sequence."""

    traits = Trait.FILE | Trait.FRAMES | Trait.DEPTH | Trait.MOTION | Trait.UNTIMED

    def __init__(self, paths: Sequence[Path], settings: SourceSettings) -> None:
        super().__init__(paths, settings.fps or DEFAULT_RATE_HZ)

    def _read(self, path: Path, index: int, t_us: int) -> Packet:
        disparity = Disparity(**read_disparity(path))
        frame = ArrayFrame(i420_to_rgb(*disparity[:3]))
        return Packet(self.name, index, t_us, frame.width, frame.height, frame, disparity=disparity)
