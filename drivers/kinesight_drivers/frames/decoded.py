"""A frame from FFmpeg, turned upright and converted only when its pixels are needed."""

import threading
from typing import cast

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from kinesight_drivers.frames.frame import Frame, Pixels

_LUMA_FIRST = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}
_QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class _PerThread(threading.local):
    """One reformatter for each thread, because it is costly to set up and not thread-safe."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()


_PER_THREAD = _PerThread()


class DecodedFrame(Frame):
    def __init__(self, decoded: av.VideoFrame, pixel_aspect: float = 1.0) -> None:
        self._decoded = decoded
        self._turns = round(decoded.rotation / 90) % 4
        self._mirrored = _is_mirrored(decoded)
        self.pixel_aspect = 1 / pixel_aspect if self._turns % 2 else pixel_aspect
        size = (decoded.width, decoded.height)
        super().__init__(*(size[::-1] if self._turns % 2 else size))

    def _make_rgb(self) -> Pixels:
        rgb = _PER_THREAD.reformatter.reformat(
            self._decoded, format="rgb24", src_color_range=self._decoded.color_range, threads=1
        )
        return self._upright(cast(Pixels, rgb.to_ndarray()))

    def _make_gray(self) -> Pixels:
        if self._decoded.format.name not in _LUMA_FIRST:
            return super()._make_gray()
        luma = self._decoded.planes[0]
        rows = np.frombuffer(cast(memoryview, luma), np.uint8).reshape(-1, luma.line_size)
        return self._upright(rows[: luma.height, : luma.width])

    def _upright(self, pixels: Pixels) -> Pixels:
        if self._mirrored:  # `rotation` says where the x axis goes, which leaves y to be flipped
            pixels = cast(Pixels, cv2.flip(pixels, 0))
        if self._turns:
            return cast(Pixels, cv2.rotate(pixels, _QUARTER_TURNS[self._turns]))
        return np.ascontiguousarray(pixels)


def _is_mirrored(decoded: av.VideoFrame) -> bool:
    try:
        # `decoded.side_data` makes a cycle, which would keep the pixels until a garbage collection.
        matrix = SideDataContainer(decoded).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    except ValueError:  # the frame has a kind of side data that is newer than PyAV
        return False
    if matrix is None:
        return False
    a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
    return bool(a * d < b * c)
