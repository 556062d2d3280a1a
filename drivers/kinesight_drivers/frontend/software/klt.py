"""Pyramidal Lucas-Kanade.

An update needs the sum of gradient times the bilinearly sampled current window. Sampling is
linear, so that sum is a blend of four sums at whole pixels. They are exact integers, and hold for
every iteration that stays within the same pixel; such iterations read no image at all.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.frontend.options import TrackKLTOptions
from kinesight_drivers.frontend.software import refinement
from kinesight_drivers.frontend.software.arrays import dense
from kinesight_drivers.frontend.software.pyramid import BORDER_PX, Bytes, Level, Pair, Pyramid
from kinesight_drivers.jit import kernel
from kinesight_drivers.simd import (
    Lanes,
    add_products,
    convert,
    distance,
    load,
    splat,
    store,
    total,
)

Shorts = NDArray[np.int16]
Size = tuple[int, int]

_STOP_PX = 0.03
_STRIP = 16
"""Windows are read in strips of this many columns."""
_SUMS = _STRIP // 2
_INSIDE = np.repeat(np.array([1, 0], np.int16), BORDER_PX)
"""Read at an offset, this is 1 for the columns of a strip that lie in the window."""
_INSIDE_FLOAT = _INSIDE.astype(np.float32)


class Tracks(NamedTuple):
    points: Floats
    """`[n, 2]`"""
    status: NDArray[np.int32]
    """`[n, 1]`"""
    error: Floats
    """`[n, 1]`, infinite unless the options ask for the residual."""


def track(
    previous: Pyramid,
    current: Pyramid,
    seeds: Floats | NDArray[np.int32],
    options: TrackKLTOptions,
    guess_px: Floats | None = None,
    refine: bool = True,
) -> Tracks:
    """Follow `seeds [n, 2]`, starting from the finite displacements `guess_px [n, 2]`.

    Without `refine`, the points are those of the EV74's published algorithm.
    """
    if previous.levels is not current.levels and not np.array_equal(
        previous.levels, current.levels
    ):
        raise ValueError(
            f"the two frames must have one size and depth, not {previous.width}x{previous.height} "
            f"in {len(previous.levels)} levels and {current.width}x{current.height} "
            f"in {len(current.levels)}"
        )
    count = len(seeds)
    guess_px = np.zeros((count, 2), np.float32) if guess_px is None else guess_px
    starts = seeds.astype(np.float32, order="C")
    points, found = starts.copy(), np.zeros(count, np.bool_)
    status, error = np.zeros((count, 1), np.int32), np.full((count, 1), np.inf, np.float32)
    _track(
        previous.pixels,
        current.pixels,
        previous.levels,
        dense(guess_px),
        options.win_half,
        options.max_iters,
        options.min_eig_threshold,
        options.require_convergence,
        points,
        found,
        status,
    )
    wants_error = options.publish_error or options.error_threshold >= 0
    if refine or wants_error:
        full_size = tuple(previous.levels[0].tolist())
        solved = previous.pixels, current.pixels, full_size, options.win_half, starts, found, points
        if refine:
            refinement.refine(*solved)
        if wants_error:
            _residuals(*solved, error)
    if options.error_threshold >= 0:
        status[error > np.float32(options.error_threshold)] = 0
    return Tracks(points, status, error)


@kernel
def _track(
    previous: Bytes,
    current: Bytes,
    levels: NDArray[np.int64],
    guess_px: Floats,
    half: int,
    max_iters: int,
    min_eig: float,
    require_convergence: bool,
    points: Floats,
    found: NDArray[np.bool_],
    status: NDArray[np.int32],
) -> None:
    """Move `points` in place. Those that end in the picture are `found`, and get a `status`."""
    side = 2 * half + 1
    gradients = np.empty(2 * BORDER_PX * side, np.int16)
    for i in range(len(points)):
        seed = np.float64(points[i, 0]), np.float64(points[i, 1])
        if not (0 <= seed[0] <= levels[0, 2] - 1 and 0 <= seed[1] <= levels[0, 3] - 1):
            continue
        x, y = int(seed[0] + 0.5), int(seed[1] + 0.5)
        shrink = 0.5 ** len(levels)
        dx, dy = guess_px[i, 0] * shrink, guess_px[i, 1] * shrink
        for index in range(len(levels) - 1, -1, -1):
            level = levels[index, 0], levels[index, 1], levels[index, 2], levels[index, 3]
            left, top, size = _window(x >> index, y >> index, half, level, index > 0)
            window = level[0] + top * level[1] + left
            matrix, target = _template(previous, window, level[1], size, gradients)
            if matrix[0] * matrix[2] == matrix[1] * matrix[1]:
                break  # Singular. A nonzero integer determinant exceeds the contract's 1e-6.
            corner = float(left), float(top)
            if index == 0 and (seed[0] != x or seed[1] != y):
                # Interpolate the template like the current window, so that interpolation bias does
                # not accumulate over a track. The gradients are only weights, so those of the
                # nearest pixel are good enough.
                corner = seed[0] - half, seed[1] - half
                at, fraction = _locate(level, corner)
                along_x, along_y = _correlate(previous, at, level[1], size, gradients)
                target = _blend(along_x, fraction), _blend(along_y, fraction)
            start = corner[0] + 2 * dx, corner[1] + 2 * dy
            end, converged = _iterate(
                current, level, size, gradients, matrix, target, start, max_iters
            )
            dx, dy = end[0] - corner[0], end[1] - corner[1]
        else:
            points[i, 0], points[i, 1] = seed[0] + dx, seed[1] + dy
            if not (0 <= points[i, 0] <= level[2] - 1 and 0 <= points[i, 1] <= level[3] - 1):
                continue
            found[i] = True
            status[i, 0] = not (
                (require_convergence and not converged)
                or (min_eig > 0 and _texture(matrix, side) < min_eig)
            )


@kernel(forceinline=True)
def _window(x: int, y: int, half: int, level: Level, is_coarse: bool) -> tuple[int, int, Size]:
    """The left, top and size of the window around a pixel.

    On coarse levels the window is clipped to the image. The replicated border does not move with
    the scene, and would bias the estimate that is passed to the next level.
    """
    left, top, right, bottom = x - half, y - half, x + half + 1, y + half + 1
    if is_coarse:
        left, top = max(left, 0), max(top, 0)
        right, bottom = min(right, level[2]), min(bottom, level[3])
    return left, top, (right - left, bottom - top)


@kernel(forceinline=True)
def _strip(pixels: Bytes, at: int) -> Lanes:
    return convert(load(pixels, at, _STRIP), np.int16)


@kernel(forceinline=True)
def _template(
    pixels: Bytes, window: int, stride: int, size: Size, gradients: Shorts
) -> tuple[tuple[int, int, int], Pair]:
    """Store twice the window's central gradients; sum their products with themselves and it."""
    xx = xy = yy = tx = ty = splat(np.int32(0), _SUMS)
    slot = 0
    for column in range(0, size[0], _STRIP):
        inside = load(_INSIDE, BORDER_PX - size[0] + column, _STRIP)
        at = window + column
        up, here = _strip(pixels, at - stride), _strip(pixels, at)
        for _ in range(size[1]):
            down = _strip(pixels, at + stride)
            gx = (_strip(pixels, at + 1) - _strip(pixels, at - 1)) * inside
            gy = (down - up) * inside
            store(gradients, slot, gx)
            store(gradients, slot + _STRIP, gy)
            xx, xy = add_products(xx, gx, gx), add_products(xy, gx, gy)
            yy = add_products(yy, gy, gy)
            tx, ty = add_products(tx, here, gx), add_products(ty, here, gy)
            up, here, at, slot = here, down, at + stride, slot + 2 * _STRIP
    return (total(xx), total(xy), total(yy)), (np.float64(total(tx)), np.float64(total(ty)))


@kernel(forceinline=True)
def _correlate(
    pixels: Bytes, window: int, stride: int, size: Size, gradients: Shorts
) -> tuple[tuple[int, int, int, int], tuple[int, int, int, int]]:
    """Sum each gradient times the window, and times it one pixel right, down, and both."""
    xa = xb = xc = xd = ya = yb = yc = yd = splat(np.int32(0), _SUMS)
    slot = 0
    for column in range(0, size[0], _STRIP):
        at = window + column
        a, b = _strip(pixels, at), _strip(pixels, at + 1)
        for _ in range(size[1]):
            at += stride
            c, d = _strip(pixels, at), _strip(pixels, at + 1)
            gx, gy = load(gradients, slot, _STRIP), load(gradients, slot + _STRIP, _STRIP)
            xa, ya = add_products(xa, a, gx), add_products(ya, a, gy)
            xb, yb = add_products(xb, b, gx), add_products(yb, b, gy)
            xc, yc = add_products(xc, c, gx), add_products(yc, c, gy)
            xd, yd = add_products(xd, d, gx), add_products(yd, d, gy)
            a, b, slot = c, d, slot + 2 * _STRIP
    along_x = total(xa), total(xb), total(xc), total(xd)
    return along_x, (total(ya), total(yb), total(yc), total(yd))


@kernel(forceinline=True)
def _locate(level: Level, corner: Pair) -> tuple[int, Pair]:
    """The index of the pixel under a window's top left corner, and the fractions past it."""
    origin, stride, width, height = level
    x, y = np.floor(corner[0]), np.floor(corner[1])
    column, row = int(min(max(x, -BORDER_PX), width - 1)), int(min(max(y, -BORDER_PX), height - 1))
    return origin + row * stride + column, (corner[0] - x, corner[1] - y)


@kernel(forceinline=True)
def _blend(corners: tuple[int, int, int, int], fraction: Pair) -> float:
    a, b, c, d = corners
    return a + (b - a) * fraction[0] + ((c - a) + (a - b - c + d) * fraction[0]) * fraction[1]


@kernel(forceinline=True)
def _iterate(
    pixels: Bytes,
    level: Level,
    size: Size,
    gradients: Shorts,
    matrix: tuple[int, int, int],
    target: Pair,
    corner: Pair,
    max_iters: int,
) -> tuple[Pair, bool]:
    """Move a window's corner until it matches the template, and report whether it converged."""
    xx, xy, yy = matrix
    inverse = 2 / (xx * yy - xy * xy)
    summed_at = -1
    for _ in range(max_iters):
        window, fraction = _locate(level, corner)
        if window != summed_at:
            along_x, along_y = _correlate(pixels, window, level[1], size, gradients)
            summed_at = window
        bx, by = target[0] - _blend(along_x, fraction), target[1] - _blend(along_y, fraction)
        dx, dy = (yy * bx - xy * by) * inverse, (xx * by - xy * bx) * inverse
        corner = corner[0] + dx, corner[1] + dy
        if dx * dx + dy * dy < _STOP_PX**2:
            return corner, True
    return corner, False


@kernel(forceinline=True)
def _texture(matrix: tuple[int, int, int], side: int) -> float:
    """The smaller eigenvalue, divided by the window's area and by 255 squared."""
    xx, xy, yy = matrix
    smallest = (xx + yy - math.sqrt((xx - yy) ** 2 + 4 * xy * xy)) / 2
    return smallest / (4 * side * side * 255 * 255)


@kernel(forceinline=True)
def _sample(pixels: Bytes, at: int, fraction: float) -> Lanes:
    left = convert(load(pixels, at, _STRIP), np.float32)
    return left + (convert(load(pixels, at + 1, _STRIP), np.float32) - left) * fraction


@kernel
def _residuals(
    previous: Bytes,
    current: Bytes,
    level: Level,
    half: int,
    seeds: Floats,
    found: NDArray[np.bool_],
    points: Floats,
    error: Floats,
) -> None:
    """Fill `error` with the mean absolute difference between each found point's two windows."""
    origin, stride, side = level[0], level[1], 2 * half + 1
    for i in range(len(points)):
        if not found[i]:
            continue
        x, y = np.float64(seeds[i, 0]), np.float64(seeds[i, 1])
        left, top = int(x + 0.5) - half, int(y + 0.5) - half
        template = origin + top * stride + left
        window, (across, down) = _locate(level, (points[i, 0] - x + left, points[i, 1] - y + top))
        sums = splat(np.float32(0), _STRIP)
        for column in range(0, side, _STRIP):
            inside = load(_INSIDE_FLOAT, BORDER_PX - side + column, _STRIP)
            upper = _sample(current, window + column, across)
            for at in range(column, column + side * stride, stride):
                lower = _sample(current, window + at + stride, across)
                wanted = convert(load(previous, template + at, _STRIP), np.float32)
                sums = sums + distance(wanted, upper + (lower - upper) * down) * inside
                upper = lower
        error[i, 0] = float(total(sums)) / (side * side)
