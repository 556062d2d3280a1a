"""Optical flow for points at any sub-pixel position, checked by tracking them back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.frontend.points import as_points
from kinesight_drivers.arrays import Floats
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

    `max_return_px` is how near its start a point must land when tracked back; None skips that.
    `refine` adds the finer last step that `track_klt` takes in software.
    Further `options` are TrackKLT's.
    """

    def __init__(
        self,
        driver: str | Driver = "auto",
        *,
        win_half: int = 7,
        max_return_px: float | None = 1.0,
        refine: bool = False,
        **options: Any,
    ) -> None:
        if max_return_px is not None and not max_return_px > 0:
            raise ValueError(f"max_return_px must be positive or None, not {max_return_px}")
        self.driver = resolve_driver(driver)
        self._max_return_px, self._refine = max_return_px, refine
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
        """The new positions of `points [n, 2]`, and whether each was tracked reliably.

        `guess` holds predicted positions to start from.
        """
        if not (isinstance(previous, Pyramid) and isinstance(current, Pyramid)):
            raise ValueError("track takes two frames as `prepare` returns them")
        points = as_points(points)
        guess_px = None if guess is None else _offsets(points, as_points(guess, len(points)))
        moved, status = self.driver.follow(
            previous, current, points, self._options, guess_px, self._refine
        )
        if self._max_return_px is None:
            return moved, status[:, 0] != 0
        seeds = np.where(status, moved, np.float32(-1))
        back_px = None if guess_px is None else -guess_px
        returned, status = self.driver.follow(current, previous, seeds, self._options, back_px)
        return moved, _returned_to_start(points, returned, status, float(self._max_return_px))

    def corners(self, frame: Pyramid, max_features: int = 200, threshold: int = 20) -> Floats:
        """`[n, 2]` FAST corners, spread over the frame, strongest first."""
        found = find_corners(
            self.driver, frame.image, max_features=max_features, threshold=threshold
        )
        return found[:, :2].astype(np.float32)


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
def _returned_to_start(
    points: Floats, returned: Floats, status: NDArray[np.int32], radius_px: float
) -> NDArray[np.bool_]:
    ok = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        dx, dy = returned[i, 0] - points[i, 0], returned[i, 1] - points[i, 1]
        ok[i] = status[i, 0] != 0 and dx * dx + dy * dy <= radius_px * radius_px
    return ok
