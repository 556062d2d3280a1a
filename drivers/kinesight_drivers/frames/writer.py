"""H.264 in MP4, as every browser plays it, and playable whenever the writing stops."""

import logging
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream

from kinesight_drivers.frames import h264
from kinesight_drivers.frames.frame import Pixels, resize

FRAGMENT_S = 0.5
_TICKS_PER_S = 90_000
_LONGEST_STEP = 6 * 3600 * _TICKS_PER_S  # FFmpeg keeps a picture's duration in 31 bits.
_log = logging.getLogger(__name__)


class VideoWriter:
    """Writes RGB pictures at their own times. The file appears with the first of them.

    It grows by a whole fragment after each `fragment_s` of video, so it plays even if it is never
    closed. While the disk is full, `write` raises OSError and leaves its picture out. Closing
    rewrites it as a plain MP4, which seeks better, unless it is to stay `fragmented`.

    Later pictures of another size are fitted into the first one's.
    """

    def __init__(
        self, path: Path | str, *, fragmented: bool = False, fragment_s: float = FRAGMENT_S
    ) -> None:
        self._path = Path(path)
        self._stays_fragmented = fragmented
        self._fragment_us = max(1, round(fragment_s * 1e6))
        self._open: tuple[_FragmentFile, OutputContainer, VideoStream] | None = None
        self._origin_us = 0
        self._last_tick = -1
        self._last_step = _TICKS_PER_S // 25

    def write(self, rgb: Pixels, t_us: int, pixel_aspect: float = 1.0) -> None:
        if self._open is None:
            self._open = self._start(rgb.shape[1], rgb.shape[0], pixel_aspect)
            self._origin_us = t_us
        file, container, stream = self._open
        file.save()  # Later pictures refer to those that the disk refused, so those go first.
        codec = stream.codec_context
        frame = h264.yuv_frame(_fit(rgb, codec.width, codec.height), codec)
        frame.pts, frame.time_base = self._tick(t_us), Fraction(1, _TICKS_PER_S)
        self._encode(frame, container, stream)
        file.save()

    def close(self) -> None:
        if self._open is None:
            return
        (file, container, stream), self._open = self._open, None
        with closing(file), container:
            self._encode(None, container, stream)
        if not self._stays_fragmented and self._path.is_file():
            _defragment(self._path.resolve())

    def _tick(self, t_us: int) -> int:
        tick = max(round((t_us - self._origin_us) * _TICKS_PER_S / 1e6), self._last_tick + 1)
        if (excess := tick - self._last_tick - _LONGEST_STEP) > 0:
            self._origin_us += excess * 1_000_000 // _TICKS_PER_S
            tick -= excess
        if tick:
            self._last_step = tick - self._last_tick
        self._last_tick = tick
        return tick

    def _encode(
        self, frame: av.VideoFrame | None, container: OutputContainer, stream: VideoStream
    ) -> None:
        for packet in stream.encode(frame):
            packet.duration = self._last_step  # decides how long the last picture shows
            container.mux(packet)

    def _start(
        self, width: int, height: int, pixel_aspect: float
    ) -> tuple["_FragmentFile", OutputContainer, VideoStream]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        file = _FragmentFile(self._path)
        muxing = {
            "movflags": "frag_keyframe+empty_moov+default_base_moof",
            "frag_duration": str(self._fragment_us),
            "flush_packets": "1",
        }
        container = av.open(cast(Any, file), "w", "mp4", container_options=muxing)
        stream = container.add_stream("libx264", rate=h264.RATE_HZ)
        codec, options = stream.codec_context, {"preset": "superfast", "crf": "23", "g": "60"}
        h264.set_up(codec, width, height, pixel_aspect, options)
        codec.time_base = stream.time_base = Fraction(1, _TICKS_PER_S)
        return file, container, stream


class _FragmentFile:
    """Collects the muxer's bytes, and saves all of them or none. The muxer never sees a failure."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("wb", buffering=0)
        self._unsaved = bytearray()
        self._saved_bytes = 0

    def write(self, data: bytes) -> None:
        self._unsaved += data

    def save(self) -> None:
        done = 0
        try:
            while done < len(self._unsaved):
                done += self._file.write(self._unsaved[done:])
        except OSError as error:
            with suppress(OSError):  # A pipe or a device cannot be cut back.
                self._file.truncate(self._file.seek(self._saved_bytes))
            error.filename = str(self._path)
            raise
        self._saved_bytes += done
        self._unsaved.clear()

    def close(self) -> None:
        with self._file:
            self.save()


def _defragment(path: Path) -> None:
    """Copy the packets under one index at the front. Without room for that, the file stays."""
    plain = path.with_name(f".partial-{path.name}")
    try:
        with (
            av.open(str(path)) as source,
            av.open(str(plain), "w", "mp4", {"movflags": "faststart"}) as target,
        ):
            stream = target.add_stream_from_template(source.streams.video[0])
            for packet in source.demux():
                if packet.size:
                    packet.stream = stream
                    target.mux(packet)
        plain.chmod(path.stat().st_mode)
        plain.replace(path)
    except (OSError, av.FFmpegError) as error:
        _log.debug("%s stays fragmented: %s", path, error)
    finally:
        with suppress(OSError):
            plain.unlink()


def _fit(rgb: Pixels, width: int, height: int) -> Pixels:
    if 0 <= width - rgb.shape[1] <= 1 and 0 <= height - rgb.shape[0] <= 1:
        return rgb
    scale = min(width / rgb.shape[1], height / rgb.shape[0])
    inner_width, inner_height = (max(1, int(side * scale)) for side in rgb.shape[1::-1])
    left, top = (width - inner_width) // 2, (height - inner_height) // 2
    canvas = np.zeros((height, width, 3), np.uint8)
    canvas[top : top + inner_height, left : left + inner_width] = resize(
        rgb, inner_width, inner_height
    )
    return canvas
