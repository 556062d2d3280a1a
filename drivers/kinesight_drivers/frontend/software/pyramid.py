"""Image pyramids with replicated borders, in one buffer."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frontend.software.arrays import dense
from kinesight_drivers.jit import kernel

BORDER_PX = 32
"""Wide enough for the largest window, so a window further out can be clamped to the border."""

Bytes = NDArray[np.uint8]
Pair = tuple[float, float]
Level = tuple[int, int, int, int]
"""A row of `Pyramid.levels`: origin, stride, width and height."""


class Pyramid:
    """A copy of a grey `[height, width]` image, and `max_level` halvings of it."""

    __slots__ = ("height", "levels", "pixels", "width")

    def __init__(self, image: Bytes, max_level: int) -> None:
        self.height, self.width = image.shape
        self.levels, size = _layout(self.width, self.height, max_level)
        self.pixels = np.empty(size, np.uint8)
        _build(dense(image), self.levels, self.pixels)

    @property
    def image(self) -> Bytes:
        return self.level(0)

    def level(self, index: int) -> Bytes:
        origin, stride, width, height = self.levels[index].tolist()
        return self.pixels[origin : origin + height * stride].reshape(height, stride)[:, :width]


@lru_cache(maxsize=32)
def _layout(width: int, height: int, max_level: int) -> tuple[NDArray[np.int64], int]:
    """For each level: the index of pixel (0, 0), the row stride, the width and the height."""
    levels, size = [], 0
    for _ in range(max_level + 1):
        stride = -(-width // BORDER_PX) * BORDER_PX + 2 * BORDER_PX
        levels.append((size + BORDER_PX * stride + BORDER_PX, stride, width, height))
        size += (height + 2 * BORDER_PX) * stride
        width, height = (width + 1) // 2, (height + 1) // 2
    return np.array(levels, np.int64), size


# The loops below index with unsigned numbers, which need no check for a negative index and so let
# LLVM vectorise them.


@kernel
def _build(image: Bytes, levels: NDArray[np.int64], pixels: Bytes) -> None:
    flat, pairs = image.reshape(-1), pixels.view(np.uint16)
    for level in range(len(levels)):
        origin, stride, width, height = levels[level]
        for y in range(height):
            row = origin + y * stride
            if level == 0:
                _copy(flat, y * width, pixels, row, width)
            else:
                above, step = levels[level - 1, 0] // 2, levels[level - 1, 1] // 2
                _halve(pairs, above + 2 * y * step, step, pixels, row, stride - 2 * BORDER_PX)
        for row in range(origin, origin + height * stride, stride):
            _fill_border(pixels, row - BORDER_PX, pixels[row])
            _fill_border(pixels, row + width, pixels[row + width - 1])
        top, bottom = origin - BORDER_PX, origin - BORDER_PX + (height - 1) * stride
        for y in range(1, BORDER_PX + 1):
            _copy(pixels, top, pixels, top - y * stride, stride)
            _copy(pixels, bottom, pixels, bottom + y * stride, stride)


@kernel(forceinline=True)
def _copy(source: Bytes, start: int, pixels: Bytes, target: int, count: int) -> None:
    for x in range(count):
        pixels[np.uint64(target + x)] = source[np.uint64(start + x)]


@kernel(forceinline=True)
def _fill_border(pixels: Bytes, target: int, value: np.uint8) -> None:
    for x in range(BORDER_PX):
        pixels[np.uint64(target + x)] = value


@kernel(forceinline=True)
def _halve(
    pairs: NDArray[np.uint16], source: int, step: int, pixels: Bytes, target: int, width: int
) -> None:
    """One row of the next level: a 1-2-1 blur both ways, at every second pixel."""
    for x in range(width):
        at = source + x
        blurred = _blur(pairs, at - step) + 2 * _blur(pairs, at) + _blur(pairs, at + step)
        pixels[np.uint64(target + x)] = np.uint16(blurred + 8) >> 4


@kernel(forceinline=True)
def _blur(pairs: NDArray[np.uint16], at: int) -> int:
    """Each uint16 holds an even pixel in its low byte and the next pixel in its high byte."""
    before, here = pairs[np.uint64(at - 1)], pairs[np.uint64(at)]
    return int((before >> 8) + 2 * (here & 255) + (here >> 8))
