"""H.264 in MP4, as every browser plays it."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream

from kinesight_drivers.frames.frame import Pixels, resize

_TICKS_PER_S = 90_000
_BT601 = 6  # FFmpeg's number for the matrix that OpenCV converts with


class VideoWriter:
    """Writes RGB pictures at their own times. The file appears with the first of them.

    Later pictures of another size are fitted into the first one's. A `fragmented` file plays even
    if it is never closed; a plain one seeks better.
    """

    def __init__(self, path: Path | str, *, fragmented: bool = False) -> None:
        self._path = Path(path)
        self._flags = "frag_keyframe+empty_moov" if fragmented else "faststart"
        self._open: tuple[OutputContainer, VideoStream] | None = None
        self._failure: av.FFmpegError | None = None
        self._origin_us = 0
        self._last_tick = -1
        self._last_step = _TICKS_PER_S // 25

    def write(self, rgb: Pixels, t_us: int, pixel_aspect: float = 1.0) -> None:
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        if self._open is None:
            self._open = self._start(rgb.shape[1], rgb.shape[0], pixel_aspect)
            self._origin_us = t_us
        _, stream = self._open
        codec = stream.codec_context
        planes = cv2.cvtColor(_fit(rgb, codec.width, codec.height), cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(cast(Pixels, planes), format="yuv420p")
        tick = max(round((t_us - self._origin_us) * _TICKS_PER_S / 1e6), self._last_tick + 1)
        if tick:
            self._last_step = tick - self._last_tick
        frame.pts = self._last_tick = tick
        frame.time_base = Fraction(1, _TICKS_PER_S)
        self._encode(frame, *self._open)

    def close(self) -> None:
        if self._open is not None:
            (container, stream), self._open = self._open, None
            with container:
                self._encode(None, container, stream)

    def _encode(
        self, frame: av.VideoFrame | None, container: OutputContainer, stream: VideoStream
    ) -> None:
        try:
            for packet in stream.encode(frame):
                packet.duration = self._last_step  # decides how long the last picture shows
                container.mux(packet)
        except av.FFmpegError as error:  # FFmpeg crashes if a muxer that has failed is used again
            self._open, self._failure = None, error
            with suppress(av.FFmpegError):
                container.close()
            raise

    def _start(
        self, width: int, height: int, pixel_aspect: float
    ) -> tuple[OutputContainer, VideoStream]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        container = av.open(str(self._path.absolute()), "w", "mp4", {"movflags": self._flags})
        # No look-ahead and no B-frames: little memory, and quick enough for a Pi.
        options = {"preset": "superfast", "crf": "23", "bf": "0", "g": "60"}
        stream = container.add_stream("libx264", rate=30, options=options)
        codec = stream.codec_context
        codec.width, codec.height = width + width % 2, height + height % 2
        codec.pix_fmt = "yuv420p"
        codec.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(1000)
        codec.colorspace = _BT601
        codec.time_base = stream.time_base = Fraction(1, _TICKS_PER_S)
        return container, stream


def _fit(rgb: Pixels, width: int, height: int) -> Pixels:
    spare_x, spare_y = width - rgb.shape[1], height - rgb.shape[0]
    if spare_x == spare_y == 0:
        return rgb
    if 0 <= spare_x <= 1 and 0 <= spare_y <= 1:  # H.264 wants even sides
        return cast(Pixels, cv2.copyMakeBorder(rgb, 0, spare_y, 0, spare_x, cv2.BORDER_REPLICATE))
    scale = min(width / rgb.shape[1], height / rgb.shape[0])
    inner_width, inner_height = (max(1, int(side * scale)) for side in rgb.shape[1::-1])
    left, top = (width - inner_width) // 2, (height - inner_height) // 2
    canvas = np.zeros((height, width, 3), np.uint8)
    canvas[top : top + inner_height, left : left + inner_width] = resize(
        rgb, inner_width, inner_height
    )
    return canvas
