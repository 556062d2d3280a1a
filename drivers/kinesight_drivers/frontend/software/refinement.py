"""A last Lucas-Kanade step at full resolution, which removes much of the solver's own error.

Bilinear sampling misplaces fine detail by a few hundredths of a pixel, and a flat window averages
the motion of all that it covers. This step samples both pictures with a quadratic B-spline, which
blurs almost equally at every fraction of a pixel, and weights the window's centre above its rim.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.frontend.software.pyramid import Bytes, Level, Pair
from kinesight_drivers.jit import kernel
from kinesight_drivers.simd import Lanes, convert, load, multiply_add, splat, store, total

MAX_STEP_PX = 0.1
"""Keeps each point within the EV74's tolerance, 0.15 px, of the published algorithm's."""
_STRIP = 8
_PITCH = 40
"""A patch's row holds the widest window and a pixel on each side, in whole strips."""

Three = tuple[Lanes, Lanes, Lanes]


@kernel
def refine(
    previous: Bytes,
    current: Bytes,
    level: Level,
    half: int,
    seeds: Floats,
    found: NDArray[np.bool_],
    points: Floats,
) -> None:
    """Move the `found` of `points` in place. They and their seeds lie inside the picture."""
    side = 2 * half + 1
    template, window = np.zeros(_PITCH * _PITCH, np.float32), np.zeros(_PITCH * _PITCH, np.float32)
    weights = np.zeros(_PITCH, np.float32)
    for k in range(side):
        weights[k] = 1.5 - abs(k - half) / (half + 1)
    for i in range(len(points)):
        if not found[i]:
            continue
        x, y = np.float64(points[i, 0]), np.float64(points[i, 1])
        corner = seeds[i, 0] - half - 1, seeds[i, 1] - half - 1
        _sample(previous, level, corner, side + 2, template)
        _sample(current, level, (x - half, y - half), side, window)
        dx, dy = _step(template, window, weights, side)
        scale = min(1.0, MAX_STEP_PX / math.sqrt(dx * dx + dy * dy))
        points[i, 0] = min(max(x + scale * dx, 0), level[2] - 1)
        points[i, 1] = min(max(y + scale * dy, 0), level[3] - 1)


@kernel
def _sample(pixels: Bytes, level: Level, corner: Pair, side: int, patch: Floats) -> None:
    """Fill `patch` with the square whose top left is at `corner`."""
    origin, stride = level[:2]
    left, top = math.floor(corner[0] + 0.5), math.floor(corner[1] + 0.5)
    across, down = _spline(corner[0] - left), _spline(corner[1] - top)
    for column in range(0, side, _STRIP):
        at = origin + top * stride + left + column
        up, here = _mix(across, _around(pixels, at - stride)), _mix(across, _around(pixels, at))
        for row in range(side):
            at += stride
            below = _mix(across, _around(pixels, at))
            store(patch, row * _PITCH + column, _mix(down, (up, here, below)))
            up, here = here, below


@kernel(forceinline=True)
def _spline(offset: float) -> tuple[np.float32, ...]:
    """The weights of three pixels in a row, for a place within half a pixel of the second."""
    before, after = (0.5 - offset) ** 2 / 2, (0.5 + offset) ** 2 / 2
    return np.float32(before), np.float32(1 - before - after), np.float32(after)


@kernel(forceinline=True)
def _around(pixels: Bytes, at: int) -> Three:
    return (
        convert(load(pixels, at - 1, _STRIP), np.float32),
        convert(load(pixels, at, _STRIP), np.float32),
        convert(load(pixels, at + 1, _STRIP), np.float32),
    )


@kernel(forceinline=True)
def _mix(weights: tuple[np.float32, ...], values: Three) -> Lanes:
    mixed = multiply_add(values[0] * weights[0], weights[1], values[1])
    return multiply_add(mixed, weights[2], values[2])


@kernel(forceinline=True)
def _step(template: Floats, window: Floats, weights: Floats, side: int) -> Pair:
    """The shift of the window that fits best. The template has one more pixel on every side."""
    xx = xy = yy = bx = by = splat(np.float32(0), _STRIP)
    for column in range(0, side, _STRIP):
        across = load(weights, column, _STRIP)
        for row in range(side):
            at = row * _PITCH + column
            centre = at + _PITCH + 1
            gx = load(template, centre + 1, _STRIP) - load(template, centre - 1, _STRIP)
            gy = load(template, centre + _PITCH, _STRIP) - load(template, centre - _PITCH, _STRIP)
            difference = load(template, centre, _STRIP) - load(window, at, _STRIP)
            weight = across * weights[row]
            wx, wy = gx * weight, gy * weight
            xx, xy = multiply_add(xx, wx, gx), multiply_add(xy, wx, gy)
            yy = multiply_add(yy, wy, gy)
            bx, by = multiply_add(bx, wx, difference), multiply_add(by, wy, difference)
    determinant = total(xx) * total(yy) - total(xy) * total(xy)
    if not determinant > 0:
        return 0.0, 0.0
    inverse = 2 / determinant  # `gx` and `gy` are twice the gradients.
    return (
        (total(yy) * total(bx) - total(xy) * total(by)) * inverse,
        (total(xx) * total(by) - total(xy) * total(bx)) * inverse,
    )
