"""Videos and images as sources."""

import logging
from abc import abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from kinesight.core.errors import Failures
from kinesight.core.files import readable_name
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.traits import Trait
from kinesight_drivers.frames.frame import turned


def say_assumed_rate(name: str, rate_hz: float | None) -> None:
    logging.getLogger(__name__).warning(
        "%s states no frame rate, so its times assume %g a second: --fps sets it", name, rate_hz
    )


class VideoSource(Source):
    """A video, or an animated picture."""

    def __init__(
        self, path: Path, threads: int | None = None, rotation: int = 0, fps: float | None = None
    ) -> None:
        from kinesight_drivers.frames.video import open_footage

        self._video = video = open_footage(path, threads, fps)
        self._rotation = rotation
        self.name = readable_name(path)
        self.paths = [path]
        self.count, self.rate_hz = video.count, video.rate_hz
        self.traits = Trait.FILE | Trait.VIDEO | (Trait.UNTIMED if video.is_bare else Trait(0))
        if video.rate_is_assumed:
            say_assumed_rate(self.name, self.rate_hz)

    @property
    def duration_us(self) -> int | None:  # type: ignore[override]
        """Found on demand, since the file may have to be read for it."""
        return self._video.duration_us

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        with closing(self._video.frames(start_us)) as frames:
            for index, t_us, stored in frames:
                frame = turned(stored, self._rotation)
                yield Packet(self.name, index, t_us, frame.width, frame.height, frame)


class FileSequence(Source):
    """One file for each frame. A bad one is passed over, and reported at the end."""

    def __init__(self, paths: Sequence[Path], rate_hz: float) -> None:
        self.name = readable_name(paths[0] if len(paths) == 1 else paths[0].parent)
        self.paths = paths
        self.count = len(paths)
        self.rate_hz = rate_hz
        self._step_us = 1e6 / rate_hz
        self.duration_us = round(len(paths) * self._step_us)

    @abstractmethod
    def _read(self, path: Path, index: int, t_us: int) -> Packet: ...

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        with Failures(self.on_bad_file) as failures:
            for index, path in enumerate(self.paths):
                if (t_us := round(index * self._step_us)) >= start_us:
                    with failures.collect():
                        yield self._read(path, index, t_us)


class ImageSource(FileSequence):
    """Unrelated stills, a second apart, or with `fps` the frames of one sequence."""

    def __init__(self, paths: Sequence[Path], fps: float | None = None, rotation: int = 0) -> None:
        super().__init__(paths, fps or 1)
        self._still = fps is None
        self.traits = Trait.FILE | Trait.VIDEO | Trait.UNTIMED
        if self._still:
            self.traits &= ~Trait.MOTION
        self._rotation = rotation

    def _read(self, path: Path, index: int, t_us: int) -> Packet:
        from kinesight_drivers.frames.images import read_image

        frame = turned(read_image(path), self._rotation)
        size = frame.width, frame.height
        return Packet(readable_name(path), index, t_us, *size, frame, still=self._still)
