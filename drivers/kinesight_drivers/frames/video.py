"""Video files, read in order with their real timestamps."""

from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from kinesight_drivers.frames.decoded import DecodedFrame
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.frames.suffixes import VIDEO_SUFFIXES
from kinesight_drivers.frames.writer import VideoWriter

__all__ = ["VIDEO_SUFFIXES", "DecodedFrame", "VideoFile", "VideoWriter", "open_video"]

# Below this size one thread decodes faster than the stages, and more would only cost.
_THREADED_PIXELS = 1280 * 720


def open_video(path: Path) -> InputContainer:
    """Open a file that has a video stream, or say why not."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty")
    try:
        # Absolute, so that a colon in the name is not taken for a protocol.
        container = av.open(str(path.absolute()), metadata_errors="replace")
    except (av.InvalidDataError, av.EOFError) as error:
        raise ValueError(f"{path} is not a video, or was cut before its index") from error
    if not container.streams.video:
        container.close()
        raise ValueError(f"{path} holds no video stream")
    return container


class VideoFile:
    """A video on disk. Nothing stays open between calls."""

    def __init__(self, path: Path | str, threads: int | None = None) -> None:
        self.path = Path(path)
        self._threads = 1
        with open_video(self.path) as container:
            stream = container.streams.video[0]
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
        with open_video(self.path) as container:
            reading = _Reading(container, self._threads)
            if start_us and self._origin is not None:
                reading.skip_to(self._origin + Fraction(start_us, 1_000_000))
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
                    yield reading.passed, t_us, DecodedFrame(decoded)
                reading.passed += 1
            if fault := reading.fault(self.rate_hz):
                raise ValueError(f"{self.path} {fault}")


class _Reading:
    """One pass over a file, which notes any sign of damage on the way."""

    def __init__(self, container: InputContainer, threads: int) -> None:
        self._container = container
        self._stream = container.streams.video[0]
        self._stream.thread_type = "AUTO"
        self._stream.thread_count = threads
        # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
        self._in_decode_order = container.format.name == "avi" and self._stream.has_b_frames
        self._packets: Iterator[av.Packet[Any]] = self._demux()
        self._entry_pts: int | None = None
        self._reached_s = 0.0
        self._ends_mid_packet = False
        self._undecodable = 0
        self.passed = 0

    def skip_to(self, seconds: Fraction) -> None:
        """Count frames without decoding them, up to the last keyframe at or before a time."""
        if self._in_decode_order:
            return
        held: list[av.Packet[Any]] = []
        for packet in self._packets:
            beyond = packet.pts is None or packet.pts * packet.time_base > seconds
            if packet.is_keyframe and not beyond:
                self.passed += sum(not earlier.is_discard for earlier in held)
                self._entry_pts, held = packet.pts, []
            held.append(packet)
            if beyond:
                break
        self._packets = chain(held, self._packets)

    def frames(self) -> Iterator[tuple[av.VideoFrame, Fraction | None]]:
        for packet in chain(self._packets, [None]):
            if packet is not None and self._precedes_entry(packet.pts):
                self.passed += not packet.is_discard
                continue
            try:
                decoded = self._stream.decode(packet)
            except av.FFmpegError:
                self._undecodable += 1
                continue
            for frame in decoded:
                stamp = frame.dts if self._in_decode_order else frame.pts
                unit = self._stream.time_base
                yield frame, None if stamp is None or unit is None else stamp * unit

    def fault(self, rate_hz: float) -> str | None:
        container = self._container
        declared_s = (container.duration or 0) / 1e6
        if container.format.name == "avi":  # FFmpeg shortens a cut AVI's duration to fit
            declared_s = self._stream.frames * float(self._stream.time_base or 0)
        if self._ends_mid_packet or declared_s - self._reached_s > max(0.25, 2.5 / rate_hz):
            return f"is cut short after {self.passed} frames"
        if not self.passed:
            return "holds no frame that can be decoded"
        if self._undecodable:
            return f"is damaged: {self._undecodable} of its frames could not be decoded"
        return None

    def _precedes_entry(self, pts: int | None) -> bool:
        """An open group of pictures begins with frames that need the group before it."""
        return pts is not None and self._entry_pts is not None and pts < self._entry_pts

    def _demux(self) -> "Iterator[av.Packet[Any]]":
        try:
            # Every stream counts towards the duration: sound often outlasts the picture.
            for packet in self._container.demux():
                if not packet.size:
                    continue
                self._ends_mid_packet = packet.is_corrupt
                if (stamp := packet.pts or packet.dts) is not None:
                    end_s = float((stamp + (packet.duration or 0)) * packet.time_base)
                    self._reached_s = max(self._reached_s, end_s)
                if packet.stream_index == self._stream.index and not packet.is_corrupt:
                    yield packet
        except av.FFmpegError:
            self._ends_mid_packet = True
