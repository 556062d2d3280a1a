"""Video from standard input or a named pipe."""

import os
import select
import threading
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer

from kinesight_drivers.frames.decoded import DecodedFrame
from kinesight_drivers.frames.decoding import DEFAULT_RATE_HZ, DecodingPass
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.frames.signatures import demuxer_for, is_mp4, why_no_video
from kinesight_drivers.frames.timeline import is_bare, stated_rate_hz
from kinesight_drivers.frames.video import LENIENT_METADATA, video_stream

_POLL_MS = 100
_HEAD_BYTES = 512
# The writer may be a camera, so all that is read early is latency.
_LOOK_AHEAD_FRAMES = 8
_OPTIONS = {"analyzeduration": "500000", "fpsprobesize": "0", "protocol_whitelist": "none"}


class VideoPipe:
    """The stream in a pipe, or with no `path` in standard input. It can be read once.

    Its attributes are known from the first frame on.
    """

    def __init__(self, path: Path | None, fps: float | None = None) -> None:
        self.name = "standard input" if path is None else str(path)
        self.is_bare = self.rate_is_assumed = False
        self.rate_hz: float | None = None
        self._path, self._fps = path, fps
        self._interrupted = threading.Event()

    def interrupt(self) -> None:
        """From any thread, end `frames`, even if the writer is silent or has not come yet."""
        self._interrupted.set()

    def frames(self) -> Generator[tuple[int, int, Frame], None, None]:
        try:
            with closing(_Reader(self._path, self._interrupted)) as reader:
                yield from self._frames(reader)
        except ValueError:
            if not self._interrupted.is_set():
                raise

    def _frames(self, reader: "_Reader") -> Generator[tuple[int, int, Frame], None, None]:
        head = reader.peek(_HEAD_BYTES)
        with self._open(reader, head) as container:
            if not container.streams.video:
                raise ValueError(f"{self.name} holds no video stream")
            stream = video_stream(container)
            self.is_bare = is_bare(stream)
            known_hz = (self._fps if self.is_bare else None) or stated_rate_hz(stream)
            self.rate_is_assumed, self.rate_hz = known_hz is None, known_hz or DEFAULT_RATE_HZ
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            reading = DecodingPass(stream, self.rate_hz, 1, _LOOK_AHEAD_FRAMES)
            for index, t_us, decoded in reading.frames():
                if self._interrupted.is_set():
                    return
                yield index, t_us, DecodedFrame(decoded, pixel_aspect)
            if fault := reading.fault():
                raise self._failure(fault, head, gave_frames=reading.passed > 0)

    def _open(self, reader: "_Reader", head: bytes) -> InputContainer:
        if not head:
            raise ValueError(f"{self.name} is empty")
        # FFmpeg would wait for a megabyte of JPEGs before it believed in them.
        demuxer = "mjpeg" if head.startswith(b"\xff\xd8\xff") else demuxer_for(head)
        try:
            container: InputContainer = av.open(
                cast(Any, reader), "r", demuxer, _OPTIONS, **LENIENT_METADATA
            )
        except av.FFmpegError as error:
            raise self._failure(why_no_video(head), head) from error
        return container

    def _failure(self, fault: str, head: bytes, *, gave_frames: bool = False) -> ValueError:
        if is_mp4(head) and not gave_frames:
            fault = "is an MP4 whose index does not come first: name the file, or pipe MPEG-TS"
        return ValueError(f"{self.name} {fault}")


class _Reader:
    """Reads whatever has arrived. An interruption looks like the end."""

    def __init__(self, path: Path | None, interrupted: threading.Event) -> None:
        # A blocking open would wait, out of any signal's reach, until a writer came.
        self._fd = os.dup(0) if path is None else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._poll = select.poll()
        self._poll.register(self._fd, select.POLLIN)
        self._interrupted = interrupted
        self._peeked = b""

    def peek(self, size: int) -> bytes:
        while len(self._peeked) < size and (data := self._receive(size - len(self._peeked))):
            self._peeked += data
        return self._peeked

    def read(self, size: int) -> bytes:
        data, self._peeked = self._peeked[:size], self._peeked[size:]
        return data or self._receive(size)

    def close(self) -> None:
        os.close(self._fd)

    def _receive(self, size: int) -> bytes:
        while not self._interrupted.is_set():
            if self._poll.poll(_POLL_MS):
                return os.read(self._fd, size)
        return b""
