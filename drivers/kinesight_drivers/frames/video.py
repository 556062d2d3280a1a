"""Video files, read in order with their real timestamps."""

from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.frame import PictureType
from av.video.stream import VideoStream

from kinesight_drivers.frames.decoded import DecodedFrame
from kinesight_drivers.frames.endings import is_truncated
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.frames.suffixes import VIDEO_SUFFIXES
from kinesight_drivers.frames.writer import VideoWriter

__all__ = [
    "LENIENT_METADATA",
    "VIDEO_SUFFIXES",
    "DecodedFrame",
    "VideoFile",
    "VideoWriter",
    "open_video",
    "video_stream",
]

# Below this size one thread decodes faster than the stages, and more would only cost.
_THREADED_PIXELS = 1280 * 720

LENIENT_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
)
"""Keywords for `av.open`. PyAV 18 otherwise refuses tags that are not UTF-8; 19 has no option."""


def open_video(path: Path) -> InputContainer:
    """Open a file that has a video stream, or say why not."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is {'empty' if path.is_file() else 'not a regular file'}")
    try:
        # Absolute, so that a colon in the name is not taken for a protocol.
        container: InputContainer = av.open(str(path.absolute()), **LENIENT_METADATA)
    except (av.InvalidDataError, av.EOFError) as error:
        raise ValueError(f"{path} is not a video, or was cut before its index") from error
    if all(stream.disposition & Disposition.attached_pic for stream in container.streams.video):
        container.close()
        raise ValueError(f"{path} holds no video stream")
    return container


def video_stream(container: InputContainer) -> VideoStream:
    """The stream that a player would show, which may come after a cover or a thumbnail."""
    return cast(VideoStream, container.streams.best("video") or container.streams.video[0])


class VideoFile:
    """A video on disk. Nothing stays open between calls."""

    def __init__(self, path: Path | str, threads: int | None = None) -> None:
        self.path = Path(path)
        self._threads = 1
        with open_video(self.path) as container:
            stream = video_stream(container)
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            self.rate_hz = float(stream.guessed_rate or stream.average_rate or 25)
            self.duration_us: int | None = container.duration
            self.count = (
                stream.frames or round((self.duration_us or 0) * self.rate_hz / 1e6) or None
            )
        self._origin: Fraction | None = None
        with closing(self.frames()) as frames:
            _, _, first = next(frames)
        self.width, self.height = first.width, first.height
        if self.width * self.height > _THREADED_PIXELS:
            self._threads = threads or 0

    def frames(self, start_us: int = 0) -> Generator[tuple[int, int, Frame], None, None]:
        """Yield index, time since the first frame, and picture, from `start_us` on.

        A cut or damaged file yields all that can be decoded, and then raises ValueError.
        """
        try:
            yield from self._frames(start_us, skipping=start_us > 0)
        except _BadKeyframeError:
            yield from self._frames(start_us, skipping=False)

    def _frames(self, start_us: int, *, skipping: bool) -> Iterator[tuple[int, int, Frame]]:
        with open_video(self.path) as container:
            reading = _DecodingPass(container, self._threads)
            if skipping and self._origin is not None:
                reading.skip_to(self._origin + Fraction(start_us, 1_000_000), self._origin)
            last_us, shift_us = -1, 0
            for decoded, seconds in reading.frames():
                if self._origin is None:
                    self._origin = seconds
                t_us = last_us
                if seconds is not None and self._origin is not None:
                    t_us = round((seconds - self._origin) * 1_000_000) + shift_us
                if t_us <= last_us:  # no timestamp, or the clock started again
                    next_us = last_us + round(1e6 / self.rate_hz) if last_us >= 0 else 0
                    shift_us += 0 if seconds is None else next_us - t_us
                    t_us = next_us
                last_us = t_us
                if t_us >= start_us:
                    yield reading.passed, t_us, DecodedFrame(decoded, self._pixel_aspect)
                reading.passed += 1
            if fault := reading.fault():
                raise ValueError(f"{self.path} {fault}")


class _BadKeyframeError(Exception):
    """Decoding cannot start at this keyframe, for example in a gradual-refresh stream."""


class _DecodingPass:
    """One pass over a file, which notes any sign of damage on the way."""

    def __init__(self, container: InputContainer, threads: int) -> None:
        self._container = container
        self._stream = video_stream(container)
        self._stream.codec_context.thread_type = "AUTO"
        self._stream.codec_context.thread_count = threads
        # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
        reorders = self._stream.codec_context.has_b_frames
        self._in_decode_order = container.format.name == "avi" and reorders
        self._packets: Iterator[av.Packet[Any]] = self._demux()
        self._entry_pts: int | None = None
        self._ends_mid_packet = False
        self._damaged = 0
        self.passed = 0

    def skip_to(self, seconds: Fraction, origin: Fraction) -> None:
        """Count frames without decoding them, up to the last keyframe at or before a time."""
        if self._in_decode_order:
            return
        held: list[av.Packet[Any]] = []
        last_dts, shown = -inf, 0
        for packet in self._packets:
            shown_at = inf if packet.pts is None else packet.pts * packet.time_base
            beyond = shown_at > seconds
            if packet.dts is not None:  # a clock that starts again, as in joined recordings
                beyond, last_dts = beyond or packet.dts < last_dts, packet.dts
            if packet.is_keyframe and not beyond and shown_at > origin:
                self.passed, self._entry_pts, held = shown, packet.pts, []
            held.append(packet)
            shown += shown_at >= origin and not packet.is_discard
            if beyond:
                break
        self._packets = chain(held, self._packets)

    def frames(self) -> Iterator[tuple[av.VideoFrame, Fraction | None]]:
        awaited_pts = self._entry_pts
        for packet in chain(self._packets, [None]):
            if packet is not None and packet.pts is not None and self._entry_pts is not None:
                if packet.pts < self._entry_pts:  # it needs the group of pictures before the entry
                    self.passed += not packet.is_discard
                    continue
                if packet.pts > self._entry_pts:
                    self._entry_pts = None
            try:
                decoded = self._stream.decode(packet)
            except av.FFmpegError:
                self._damaged += 1
                continue
            for frame in decoded:
                if awaited_pts is not None:
                    if frame.pts != awaited_pts or frame.pict_type != PictureType.I:
                        raise _BadKeyframeError
                    awaited_pts = None
                self._damaged += frame.is_corrupt
                stamp = frame.dts if self._in_decode_order else frame.pts
                unit = self._stream.time_base
                yield frame, None if stamp is None or unit is None else stamp * unit
        if awaited_pts is not None:
            raise _BadKeyframeError

    def fault(self) -> str | None:
        if self._ends_mid_packet or is_truncated(self._stream):
            return f"is cut short after {self.passed} frames"
        if not self.passed:
            return "holds no frame that can be decoded"
        if self._damaged:
            return f"is cut or damaged: {self._damaged} of its frames could not be decoded in full"
        return None

    def _demux(self) -> "Iterator[av.Packet[Any]]":
        """Every packet except an incomplete last one. The decoder detects damage in the others."""
        suspect = None
        try:
            for packet in self._container.demux(self._stream):
                if packet.size:
                    if suspect is not None:
                        yield suspect
                    suspect = packet if packet.is_corrupt else None
                    if suspect is None:
                        yield packet
            self._ends_mid_packet = suspect is not None
        except av.FFmpegError:
            self._ends_mid_packet = True
