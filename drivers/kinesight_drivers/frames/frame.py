"""A picture that converts itself only to the forms that are asked for."""

import math
from typing import NamedTuple, TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.inference.network import Tensor

Pixels: TypeAlias = NDArray[np.uint8]
Edges: TypeAlias = tuple[int, int, int, int]
"""Left, top, right and bottom in the frame's pixels. The last two are just outside."""

MAX_SIDE_PX = 16_384
_REDUCED_PX = 1024
_CLOCKWISE = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class SensorOutputs(NamedTuple):
    """What a network inside the camera made of a frame."""

    tensors: list[Tensor]
    """Empty if it skipped this frame."""
    scale: NDArray[np.float32]
    """The frame's pixels for each pixel of the network's input, along x and y."""
    origin: NDArray[np.float32]
    """Where the top left corner of that input lies in the frame."""


class Frame:
    """An upright 8-bit picture. Its arrays are shared between stages: copy before drawing."""

    pixel_aspect = 1.0
    """A pixel's width over its height, which is not 1 in much camcorder and CCTV video."""
    sensed: SensorOutputs | None = None

    def __init__(self, width: int, height: int) -> None:
        if not (0 < width <= MAX_SIDE_PX and 0 < height <= MAX_SIDE_PX):
            raise ValueError(f"a {width}x{height} picture is outside 1 to {MAX_SIDE_PX} px a side")
        self.width = width
        self.height = height
        self._rgb: Pixels | None = None
        self._gray: Pixels | None = None
        self._reduced_gray: Pixels | None = None

    def edges_around(self, low: Floats, high: Floats) -> Edges:
        """The pixels from one x and y to another, cut to the frame but never to nothing."""
        left = min(max(math.floor(low[0]), 0), self.width - 1)
        top = min(max(math.floor(low[1]), 0), self.height - 1)
        right = min(max(math.ceil(high[0]) + 1, left + 1), self.width)
        bottom = min(max(math.ceil(high[1]) + 1, top + 1), self.height)
        return left, top, right, bottom

    @property
    def rgb(self) -> Pixels:
        """`[height, width, 3]`."""
        if self._rgb is None:
            self._rgb = self._make_rgb()
        return self._rgb

    @property
    def gray(self) -> Pixels:
        """`[height, width]`, C-contiguous."""
        if self._gray is None:
            self._gray = self._make_gray()
        return self._gray

    @property
    def reduction(self) -> int:
        """The power of two by which `reduced_gray` is smaller."""
        return 1 << ((max(self.width, self.height) - 1) // _REDUCED_PX).bit_length()

    @property
    def reduced_gray(self) -> Pixels:
        """`gray`, halved until it is about as large as what a network sees."""
        if self._reduced_gray is None:
            size = (max(1, side // self.reduction) for side in (self.width, self.height))
            self._reduced_gray = resize(self.gray, *size)
        return self._reduced_gray

    def resized(self, width: int, height: int) -> Pixels:
        """RGB stretched to another size, with the edges aligned: `x' + 0.5 = (x + 0.5) * scale`."""
        return self.cutout((0, 0, self.width, self.height), width, height)

    def cutout(self, edges: Edges, width: int, height: int) -> Pixels:
        """A part of the picture as `resized` gives the whole. It may spare converting the rest."""
        left, top, right, bottom = edges
        return resize(self.rgb[top:bottom, left:right], width, height)

    def colours_at(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Pixels:
        """`rgb[rows, columns]` for two `[m, n]` arrays. It may spare converting the rest."""
        return self.rgb[rows, columns]

    def _make_rgb(self) -> Pixels:
        raise NotImplementedError

    def _make_gray(self) -> Pixels:
        return cast(Pixels, cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY))


class ArrayFrame(Frame):
    """A frame over a uint8 array, RGB `[h, w, 3]` or grey `[h, w]`."""

    def __init__(self, pixels: Pixels) -> None:
        is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] == 3)
        if pixels.dtype != np.uint8 or not is_picture:
            raise ValueError(
                f"a picture is uint8 [h, w, 3] (RGB) or [h, w], "
                f"not {pixels.dtype} {list(pixels.shape)}"
            )
        super().__init__(pixels.shape[1], pixels.shape[0])
        if pixels.ndim == 2:
            self._gray = np.ascontiguousarray(pixels)
        else:
            self._rgb = np.ascontiguousarray(pixels)

    def _make_rgb(self) -> Pixels:
        return cast(Pixels, cv2.cvtColor(self.gray, cv2.COLOR_GRAY2RGB))


def turned(frame: Frame, degrees: int) -> Frame:
    """The frame turned clockwise by 0, 90, 180 or 270 degrees."""
    return _TurnedFrame(frame, degrees) if degrees else frame


class _TurnedFrame(Frame):
    def __init__(self, original: Frame, degrees: int) -> None:
        self._original, self._degrees = original, degrees
        super().__init__(*self._swapped(original.width, original.height))
        self.pixel_aspect = 1 / original.pixel_aspect if degrees % 180 else original.pixel_aspect

    def resized(self, width: int, height: int) -> Pixels:
        return self._turn(self._original.resized(*self._swapped(width, height)))

    def _make_rgb(self) -> Pixels:
        return self._turn(self._original.rgb)

    def _make_gray(self) -> Pixels:
        return self._turn(self._original.gray)

    def _swapped(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self._degrees % 180 else (width, height)

    def _turn(self, pixels: Pixels) -> Pixels:
        return cast(Pixels, cv2.rotate(pixels, _CLOCKWISE[self._degrees]))


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Bilinear resizing, after exact halvings that keep a large reduction from aliasing."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = cast(Pixels, cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR))
    if pixels.shape[:2] == (height, width):
        return pixels
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR))
