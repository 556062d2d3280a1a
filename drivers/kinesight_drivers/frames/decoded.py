"""A frame from FFmpeg, turned upright and converted only when its pixels are needed."""

import functools
import threading
from typing import cast

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from kinesight_drivers.frames.frame import Edges, Frame, Pixels, resize

_LUMA_FIRST = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}
_QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_QUARTER_COLOUR = {"yuv420p", "yuvj420p"}
_LARGE_PIXELS = 1280 * 720
"""Up to this size, converting the whole picture once is as quick as converting its parts."""
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 5: (0.299, 0.114), 6: (0.299, 0.114)}
"""Of red and blue, by FFmpeg's number for a colour space: BT.709, unstated, and two for BT.601."""


class _PerThread(threading.local):
    """One reformatter for each thread, because it is costly to set up and not thread-safe."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()


_PER_THREAD = _PerThread()


class DecodedFrame(Frame):
    def __init__(self, decoded: av.VideoFrame, pixel_aspect: float = 1.0) -> None:
        self._decoded = decoded
        # PyAV can abort the process if two threads convert one frame at once.
        self._converting = threading.Lock()
        self._turns = round(decoded.rotation / 90) % 4
        self._mirrored = _is_mirrored(decoded)
        self.pixel_aspect = 1 / pixel_aspect if self._turns % 2 else pixel_aspect
        size = (decoded.width, decoded.height)
        super().__init__(*(size[::-1] if self._turns % 2 else size))

    def cutout(self, edges: Edges, width: int, height: int) -> Pixels:
        if not self._planes:
            return super().cutout(edges, width, height)
        (left, top, right, bottom), (luma, *colours) = edges, self._planes
        halves = slice(top // 2, (bottom + 1) // 2), slice(left // 2, (right + 1) // 2)
        parts = [luma[top:bottom, left:right], *(plane[halves] for plane in colours)]
        return self._to_rgb([resize(part, width, height) for part in parts])

    def colours_at(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Pixels:
        if not self._planes:
            return super().colours_at(rows, columns)
        if not rows.size:
            return np.empty((*rows.shape, 3), np.uint8)
        luma, *colours = self._planes
        return self._to_rgb([luma[rows, columns], *(p[rows // 2, columns // 2] for p in colours)])

    def _make_rgb(self) -> Pixels:
        with self._converting:
            if self._rgb is None:
                decoded = self._decoded
                rgb = _PER_THREAD.reformatter.reformat(
                    decoded, format="rgb24", src_color_range=decoded.color_range, threads=1
                )
                self._rgb = self._upright(cast(Pixels, rgb.to_ndarray()))
            return self._rgb

    def _make_gray(self) -> Pixels:
        if self._decoded.format.name not in _LUMA_FIRST:
            return super()._make_gray()
        return self._upright(self._stored_plane(0))

    def _stored_plane(self, index: int) -> Pixels:
        plane = self._decoded.planes[index]
        rows = np.frombuffer(cast(memoryview, plane), np.uint8).reshape(-1, plane.line_size)
        return rows[: plane.height, : plane.width]

    @functools.cached_property
    def _planes(self) -> list[Pixels]:
        """Upright Y, U and V, where it pays to convert only what is used: 4K in RGB is 25 MB."""
        decoded = self._decoded
        is_usual = decoded.format.name in _QUARTER_COLOUR and decoded.colorspace in _LUMA_WEIGHTS
        if not is_usual or self.width * self.height <= _LARGE_PIXELS:
            return []
        return [self.gray, *(self._upright(self._stored_plane(index)) for index in (1, 2))]

    def _to_rgb(self, yuv: list[Pixels]) -> Pixels:
        decoded = self._decoded
        is_full = decoded.color_range == ColorRange.JPEG or decoded.format.name == "yuvj420p"
        return cast(Pixels, cv2.transform(cv2.merge(yuv), _yuv_to_rgb(decoded.colorspace, is_full)))

    def _upright(self, pixels: Pixels) -> Pixels:
        if self._mirrored:  # `rotation` says where the x axis goes, which leaves y to be flipped
            pixels = cast(Pixels, cv2.flip(pixels, 0))
        if self._turns:
            return cast(Pixels, cv2.rotate(pixels, _QUARTER_TURNS[self._turns]))
        return np.ascontiguousarray(pixels)


@functools.cache
def _yuv_to_rgb(colour_space: int, is_full_range: bool) -> NDArray[np.float64]:
    """`[3, 4]`, with the offsets in the last column."""
    red, blue = _LUMA_WEIGHTS[colour_space]
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array(
        [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
    )
    spans, black = ((255, 255, 255), 0) if is_full_range else ((219, 224, 224), 16)
    matrix = np.linalg.inv(to_yuv) * 255 / spans
    return np.column_stack([matrix, -matrix @ (black, 128, 128)])


def _is_mirrored(decoded: av.VideoFrame) -> bool:
    try:
        # `decoded.side_data` makes a cycle, which would keep the pixels until a garbage collection.
        matrix = SideDataContainer(decoded).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    except ValueError:  # the frame has a kind of side data that is newer than PyAV
        return False
    if matrix is None:
        return False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32, 5).tolist()
    return bool(a * d < b * c)
