"""Encoding pictures as H.264, for video files and recordings."""

from fractions import Fraction
from typing import cast

import av
import cv2
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from kinesight_drivers.frames.frame import Pixels

_BT601 = 6  # FFmpeg's number for the matrix that OpenCV converts with
RATE_HZ = 30
"""x264 chooses its quality for this rate, whatever the pictures' times are."""


def set_up(
    codec: VideoCodecContext, width: int, height: int, pixel_aspect: float, options: dict[str, str]
) -> None:
    """With no look-ahead and no B-frames, so that no picture waits in the encoder."""
    codec.options = {"tune": "zerolatency", **options}
    codec.width, codec.height = width + width % 2, height + height % 2
    codec.pix_fmt = "yuv420p"
    codec.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(1000)
    codec.colorspace = _BT601
    codec.framerate = Fraction(RATE_HZ)


def yuv_frame(rgb: Pixels, codec: VideoCodecContext) -> av.VideoFrame:
    """H.264 wants even sides, so the last column and row are repeated up to the codec's size."""
    spare_x, spare_y = codec.width - rgb.shape[1], codec.height - rgb.shape[0]
    if spare_x or spare_y:
        rgb = cast(Pixels, cv2.copyMakeBorder(rgb, 0, spare_y, 0, spare_x, cv2.BORDER_REPLICATE))
    planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    return av.VideoFrame.from_numpy_buffer(cast(Pixels, planes), format="yuv420p")


class StreamEncoder:
    """A bare stream in Annex B form, whose keyframes carry all that a decoder needs to start."""

    def __init__(self, width: int, height: int, pixel_aspect: float, crf: float) -> None:
        self._codec = av.CodecContext.create("libx264", "w")
        # The quickest preset, with the two features that shrink it most for their time.
        features = "cabac=1:deblock=1:keyint=infinite"
        options = {"preset": "ultrafast", "x264-params": features, "crf": f"{crf:g}"}
        set_up(self._codec, width, height, pixel_aspect, {**options, "forced-idr": "1"})
        self._codec.time_base = Fraction(1, RATE_HZ)
        self._count = 0

    def encode(self, rgb: Pixels, *, keyframe: bool) -> bytes:
        frame = yuv_frame(rgb, self._codec)
        frame.pts, self._count = self._count, self._count + 1
        frame.pict_type = PictureType.I if keyframe else PictureType.NONE
        return b"".join(map(bytes, self._codec.encode(frame)))
