"""Videos and images as sources."""

from abc import abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from kinesight.core.errors import Failures
from kinesight.core.files import readable_name
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight_drivers.frames.frame import turned


class VideoSource(Source):
    def __init__(self, path: Path, threads: int | None = None, rotation: int = 0) -> None:
        from kinesight_drivers.frames.video import VideoFile

        self._video = video = VideoFile(path, threads)
        self._rotation = rotation
        self.name = readable_name(path)
        self.paths = [path]
        self.count, self.duration_us, self.rate_hz = video.count, video.duration_us, video.rate_hz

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
        self._rotation = rotation

    def _read(self, path: Path, index: int, t_us: int) -> Packet:
        from kinesight_drivers.frames.images import read_image

        frame = turned(read_image(path), self._rotation)
        size = frame.width, frame.height
        return Packet(readable_name(path), index, t_us, *size, frame, still=self._still)
