"""Video files, read in order with their real timestamps."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from kinesight_drivers.frames.animation import Animation, is_animation
from kinesight_drivers.frames.decoded import DecodedFrame
from kinesight_drivers.frames.decoding import DEFAULT_RATE_HZ, BadKeyframeError, DecodingPass
from kinesight_drivers.frames.endings import is_truncated
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.frames.signatures import HEAD_BYTES, demuxer_for, why_no_video
from kinesight_drivers.frames.timeline import is_bare, stated_rate_hz

# Below this size one thread decodes faster than the stages, and more would only cost.
_THREADED_PIXELS = 1280 * 720
_QUICK_SCAN_BYTES = 32 << 20
_LEAST_LIKELY_FRAME_BYTES = 500

LENIENT_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
)
"""Keywords for `av.open`. PyAV 18 otherwise refuses tags that are not UTF-8; 19 has no option."""


def open_video(path: Path) -> InputContainer:
    """Open a file that has a video stream, or say why not."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is {'empty' if path.is_file() else 'not a regular file'}")
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    try:
        # Absolute, so that a colon in the name is not taken for a protocol.
        container: InputContainer = av.open(
            str(path.absolute()), "r", demuxer_for(head), **LENIENT_METADATA
        )
    except (av.InvalidDataError, av.EOFError) as error:
        raise ValueError(f"{path} {why_no_video(head)}") from error
    if all(stream.disposition & Disposition.attached_pic for stream in container.streams.video):
        container.close()
        raise ValueError(f"{path} holds no video stream")
    return container


def video_stream(container: InputContainer) -> VideoStream:
    """The stream that a player would show, which may come after a cover or a thumbnail."""
    return cast(VideoStream, container.streams.best("video") or container.streams.video[0])


def open_footage(
    path: Path, threads: int | None = None, fps: float | None = None
) -> "VideoFile | Animation":
    return Animation(path) if is_animation(path) else VideoFile(path, threads, fps)


class VideoFile:
    """A video on disk. Nothing stays open between calls.

    `fps` times a bare stream, which is one whose frames have no times of their own.
    """

    def __init__(
        self, path: Path | str, threads: int | None = None, fps: float | None = None
    ) -> None:
        self.path = Path(path)
        self._threads = 1
        with open_video(self.path) as container:
            stream = video_stream(container)
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            self.is_bare = is_bare(stream)
            known_hz = (fps if self.is_bare else None) or stated_rate_hz(stream)
            self.rate_is_assumed = known_hz is None
            self.rate_hz = known_hz or DEFAULT_RATE_HZ
            self._stated_us = None if self.is_bare else container.duration
            self._stated_count = stream.frames
        with closing(self.frames()) as frames:
            _, _, first = next(frames)
        self.width, self.height = first.width, first.height
        if self.width * self.height > _THREADED_PIXELS:
            self._threads = threads or 0

    @property
    def count(self) -> int | None:
        """About how many frames there are."""
        return self._stated_count or self._extent[0] or None

    @property
    def duration_us(self) -> int | None:
        return self._extent[1]

    @cached_property
    def _extent(self) -> tuple[int, int | None]:
        """The stated length counts any step of the clock, so measure where that is worth it."""
        count = self._stated_count or round((self._stated_us or 0) * self.rate_hz / 1e6)
        size = self.path.stat().st_size
        if not self._stated_us or size > max(_QUICK_SCAN_BYTES, count * _LEAST_LIKELY_FRAME_BYTES):
            return count, self._stated_us
        with open_video(self.path) as container:
            return DecodingPass(video_stream(container), self.rate_hz, 1).measure()

    def frames(self, start_us: int = 0) -> Generator[tuple[int, int, Frame], None, None]:
        """Yield index, time since the first frame, and picture, from `start_us` on.

        A cut or damaged file yields all that can be decoded, and then raises ValueError.
        """
        try:
            yield from self._frames(start_us, skipping=start_us > 0)
        except BadKeyframeError:
            yield from self._frames(start_us, skipping=False)

    def _frames(self, start_us: int, *, skipping: bool) -> Iterator[tuple[int, int, Frame]]:
        with open_video(self.path) as container:
            stream = video_stream(container)
            reading = DecodingPass(stream, self.rate_hz, self._threads)
            if skipping:
                reading.skip_to(start_us)
            for index, t_us, decoded in reading.frames():
                if t_us >= start_us:
                    yield index, t_us, DecodedFrame(decoded, self._pixel_aspect)
            if fault := reading.fault(truncated=is_truncated(stream)):
                raise ValueError(f"{self.path} {fault}")
