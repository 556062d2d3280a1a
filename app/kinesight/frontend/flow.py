"""Optical flow for points at any sub-pixel position, checked by tracking them back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.frontend.points import Floats, as_points
from kinesight_drivers.frames.frame import MAX_SIDE_PX, Pixels
from kinesight_drivers.frontend.choice import resolve_driver
from kinesight_drivers.frontend.contract import Driver, describe, make_options
from kinesight_drivers.frontend.options import GriderFastOptions, TrackKLTOptions
from kinesight_drivers.frontend.software.driver import detect
from kinesight_drivers.frontend.software.pyramid import Pyramid
from kinesight_drivers.jit import kernel

_ANY_SIZE = {"width": 64, "height": 64}
"""Stands in for the frame's size in options that are checked before there is a frame."""


class PointFlow:
    """Moves points from one grey frame to another.

    A point moves as the window around its nearest pixel does. That is what the EV74 can do, it
    needs no resampled template, and the fraction is carried along rather than lost.
    `max_return_px` is how near its start a point must land when tracked back; None skips that.
    Further `options` are TrackKLT's.
    """

    def __init__(
        self,
        driver: str | Driver = "auto",
        *,
        win_half: int = 7,
        max_return_px: float | None = 1.0,
        **options: Any,
    ) -> None:
        if max_return_px is not None and not max_return_px > 0:
            raise ValueError(f"max_return_px must be positive or None, not {max_return_px}")
        self.driver = resolve_driver(driver)
        self._max_return_px = max_return_px
        self._options = make_options(
            TrackKLTOptions, **_ANY_SIZE, num_points=1, win_half=win_half, **options
        )

    def prepare(self, gray: Pixels) -> Pyramid:
        """Copy a uint8 `[height, width]` frame. Keep the result to use as the next `previous`."""
        if not (isinstance(gray, np.ndarray) and gray.dtype == np.uint8 and gray.ndim == 2):
            raise ValueError(f"a grey frame is uint8 [height, width], not {describe(gray)}")
        if not 0 < min(gray.shape) <= max(gray.shape) <= MAX_SIDE_PX:
            raise ValueError(f"a frame has 1 to {MAX_SIDE_PX} px a side, not {list(gray.shape)}")
        return Pyramid(gray, self._options.max_level)

    def track(
        self, previous: Pyramid, current: Pyramid, points: ArrayLike, guess: ArrayLike | None = None
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Where `points [n, 2]` went, and whether to believe each. `guess` predicts the former."""
        points = as_points(points)
        guess_px = None if guess is None else _offsets(points, as_points(guess, len(points)))
        moved, ok = self._move(previous, current, points, np.ones(len(points), np.bool_), guess_px)
        if self._max_return_px is not None:
            back_px = None if guess_px is None else -guess_px
            returned, ok = self._move(current, previous, moved, ok, back_px)
            _require_near(returned, points, float(self._max_return_px), ok)
        return moved, ok

    def corners(self, frame: Pyramid, max_features: int = 200, threshold: int = 20) -> Floats:
        """`[n, 2]` FAST corners, spread over the frame, strongest first."""
        found = find_corners(
            self.driver, frame.image, max_features=max_features, threshold=threshold
        )
        return found[:, :2].astype(np.float32)

    def _move(
        self,
        previous: Pyramid,
        current: Pyramid,
        points: Floats,
        wanted: NDArray[np.bool_],
        guess_px: Floats | None,
    ) -> tuple[Floats, NDArray[np.bool_]]:
        seeds = _nearest_pixels(points, wanted, previous.width, previous.height)
        found, status = self.driver.follow(previous, current, seeds, self._options, guess_px)
        return _carry(points, seeds, found, status)


def find_corners(driver: Driver, gray: Pixels, **options: Any) -> NDArray[np.int32]:
    """GriderFast's `[n, 3]` x, y and score for one frame, even of a size that the node refuses."""
    height, width = gray.shape
    if GriderFastOptions.fits(width, height):
        checked = make_options(GriderFastOptions, width=width, height=height, **options)
        (packed,) = driver.run(checked, [gray[None]])
    else:
        checked = make_options(GriderFastOptions, **_ANY_SIZE, **options)
        packed = detect(checked, gray[None], checked.threshold)
    return packed[0, 1 : 1 + 3 * packed[0, 0]].reshape(-1, 3)


@kernel
def _offsets(points: Floats, guess: Floats) -> Floats:
    """`guess - points`, and no motion where that is not finite."""
    offsets = guess - points
    return np.where(np.isfinite(offsets), offsets, np.float32(0))


@kernel
def _nearest_pixels(
    points: Floats, wanted: NDArray[np.bool_], width: int, height: int
) -> NDArray[np.int32]:
    seeds = np.full((len(points), 2), -1, np.int32)
    for i in range(len(points)):
        x, y = points[i, 0] + 0.5, points[i, 1] + 0.5
        if wanted[i] and 0 <= x < width and 0 <= y < height:
            seeds[i, 0], seeds[i, 1] = int(x), int(y)
    return seeds


@kernel
def _carry(
    points: Floats, seeds: NDArray[np.int32], found: Floats, status: NDArray[np.int32]
) -> tuple[Floats, NDArray[np.bool_]]:
    moved, ok = points.copy(), status[:, 0] != 0
    for i in range(len(points)):
        if ok[i]:
            moved[i, 0] += found[i, 0] - seeds[i, 0]
            moved[i, 1] += found[i, 1] - seeds[i, 1]
    return moved, ok


@kernel
def _require_near(a: Floats, b: Floats, radius_px: float, ok: NDArray[np.bool_]) -> None:
    for i in range(len(ok)):
        ok[i] &= (a[i, 0] - b[i, 0]) ** 2 + (a[i, 1] - b[i, 1]) ** 2 <= radius_px**2
