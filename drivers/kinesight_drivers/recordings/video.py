"""A recording's frames as H.264, one in each message.

A packet's `video` detail says where its frame stands: `[n, us]` is the nth frame after a keyframe
that came that much earlier. So a reader can start anywhere, and can tell if a frame is missing.
"""

from contextlib import closing
from typing import cast

import av
import cv2
import numpy as np
from foxglove_schemas_protobuf.CompressedVideo_pb2 import CompressedVideo

from kinesight_drivers.frames.frame import Frame, Pixels
from kinesight_drivers.frames.h264 import StreamEncoder
from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.reader import RecordingReader


class VideoEncoder:
    def __init__(self, quality: int) -> None:
        self._crf = 48 - 0.3 * quality  # At 90, poses move about as much as with JPEG at 90.
        self._stream: tuple[tuple[int, int, float], StreamEncoder] | None = None
        self._keyframe_us = self._count = 0

    def request_keyframe(self) -> None:
        self._count = 0

    def encode(self, frame: Frame, t_us: int) -> tuple[CompressedVideo, tuple[int, int]]:
        """The frame's message, and its `video` detail."""
        shape = frame.width, frame.height, frame.pixel_aspect
        if self._stream is None or self._stream[0] != shape:
            self._stream, self._count = (shape, StreamEncoder(*shape, self._crf)), 0
        if (number := self._count) == 0:
            self._keyframe_us = t_us
        data = self._stream[1].encode(frame.rgb, keyframe=number == 0)
        self._count += 1
        message = CompressedVideo(frame_id="camera", format="h264", data=data)
        return message, (number, t_us - self._keyframe_us)


class VideoDecoder:
    """Decodes one recording's frames in any order, though quickest in their own."""

    def __init__(self, reader: RecordingReader) -> None:
        self._reader = reader
        self._codec = av.CodecContext.create("h264", "r")
        self._codec.thread_count = 1
        self._keyframe_ns = self._last_ns = self._number = -1

    def decode(self, time_ns: int, message: bytes, detail: list[int]) -> av.VideoFrame | None:
        """None if it depends on a frame that was lost."""
        number, keyframe_ns = detail[0], time_ns - 1000 * detail[1]
        if keyframe_ns != self._keyframe_ns or number <= self._number:
            self._keyframe_ns, self._last_ns, self._number = keyframe_ns, keyframe_ns - 1, -1
        if number > self._number + 1:
            skipped = self._messages_between(self._last_ns, time_ns)
            if number != self._number + 1 + len(skipped):
                return None
            for each in skipped:
                self._decode(each)
        self._last_ns, self._number = time_ns, number
        return self._decode(message)

    def _messages_between(self, after_ns: int, before_ns: int) -> list[bytes]:
        found = []
        with closing(self._reader.packets(after_ns + 1)) as packets:
            for time_ns, messages in packets:
                if time_ns >= before_ns:
                    break
                if topics.VIDEO in messages:
                    found.append(messages[topics.VIDEO])
        return found

    def _decode(self, message: bytes) -> av.VideoFrame:
        (decoded,) = self._codec.decode(av.Packet(CompressedVideo.FromString(message).data))
        return decoded


class VideoPicture(Frame):
    """Undoes the encoder's colour conversion and its padding to even sides."""

    def __init__(self, width: int, height: int, decoded: av.VideoFrame) -> None:
        super().__init__(width, height)
        if (decoded.width, decoded.height) != (width + width % 2, height + height % 2):
            raise ValueError(f"a recorded frame is not a {width}x{height} picture")
        self._decoded = decoded

    def _make_rgb(self) -> Pixels:
        # FFmpeg's quick conversion would make the picture darker by one level.
        rgb = cv2.cvtColor(self._decoded.to_ndarray(), cv2.COLOR_YUV2RGB_I420)
        return cast(Pixels, np.ascontiguousarray(rgb[: self.height, : self.width]))
