"""Corners that keep their identity from frame to frame."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.core.results import Features
from kinesight.frontend.background import background_motion
from kinesight.frontend.flow import PointFlow, find_corners
from kinesight.frontend.motion import CameraMotion, camera_motion
from kinesight.settings.features import FeatureSettings
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Pixels
from kinesight_drivers.frontend.software.pyramid import Pyramid
from kinesight_drivers.frontend.software.selection import Ints, keep_apart
from kinesight_drivers.jit import kernel

_SCENE_CUT_SHARE = 0.25
"""If a smaller share of tracks survives a frame and they share no motion, it is a scene cut."""
_PER_CELL = 4
_CANDIDATES_PER_SLOT = 4
"""A cell's strongest corners are mostly tracked already, so more are asked for than can be used."""


class FeatureTracker:
    """Call it with each grey frame of a stream. What it has returned is never changed later."""

    def __init__(self, settings: FeatureSettings | None = None, **options: Any) -> None:
        self.settings = FeatureSettings.of(settings, **options)
        self._flow = PointFlow(self.settings.frontend, refine=True)
        self.driver = self._flow.driver
        self._next_id = 1
        self.reset()

    def reset(self) -> None:
        """Forget every track, as after a cut. Ids are not used again."""
        self.motion: CameraMotion | None = None
        """The motion between the last two frames. Its `inliers` refer to the first tracks."""
        self._previous: Pyramid | None = None
        self._tracks = self._begin(np.empty((0, 2), np.float32))

    def __call__(
        self, gray: Pixels, settings: FeatureSettings | None = None, *, foreground: ArrayLike = ()
    ) -> Features:
        """The tracks in a uint8 `[height, width]` frame, oldest first.

        `settings` replaces the tracker's own for this frame, in the fields that are live.
        `foreground` has the x, y, width and height of each thing that `motion` should leave out.
        """
        settings = settings or self.settings
        current = self._flow.prepare(gray)
        if self._previous is None or self._previous.image.shape != gray.shape:
            self.reset()
        else:
            self._carry(self._previous, current, settings, foreground)
        self._previous = current
        old, new = self._tracks, self._begin(self._new_corners(gray, settings))
        self._tracks = Features(
            np.concatenate((old.ids, new.ids)),
            np.concatenate((old.ages, new.ages)),
            np.concatenate((old.trails, new.trails)),
        )
        return self._tracks

    def _carry(
        self, previous: Pyramid, current: Pyramid, settings: FeatureSettings, foreground: ArrayLike
    ) -> None:
        tracks, size = self._tracks, (current.width, current.height)
        moved, ok = self._flow.track(previous, current, tracks.points)
        rows = np.flatnonzero(ok)
        # Tracks that have slid onto one corner are one track: the oldest stays.
        merge_px = settings.feature_spacing_px // 3
        rows = rows[keep_apart(_pixels(moved[rows]), 0, *size, merge_px)]
        rows = rows[: settings.max_features]
        few_survive = np.count_nonzero(ok) < _SCENE_CUT_SHARE * len(ok)
        if few_survive and camera_motion(tracks.points[rows], moved[rows]) is None:
            rows = rows[:0]
        self.motion = background_motion(tracks.points[rows], moved[rows], size, foreground)
        trails = np.concatenate((tracks.trails[:, 1:], moved[:, None]), axis=1)
        self._tracks = Features(tracks.ids[rows], tracks.ages[rows] + 1, trails[rows])

    def _new_corners(self, gray: Pixels, settings: FeatureSettings) -> Floats:
        height, width = gray.shape
        count = len(self._tracks.ids)
        if count >= settings.max_features:
            return np.empty((0, 2), np.float32)
        cell_px = math.sqrt(width * height * _PER_CELL / settings.max_features)
        grid_x, grid_y = max(1, int(width / cell_px)), max(1, int(height / cell_px))
        quota = math.ceil(settings.max_features / (grid_x * grid_y))
        corners = find_corners(
            self.driver,
            gray,
            threshold=settings.feature_threshold,
            max_features=grid_x * grid_y * quota * _CANDIDATES_PER_SLOT,
            grid_x=grid_x,
            grid_y=grid_y,
            min_px_dist=0,
        )
        points = np.concatenate((_pixels(self._tracks.points), corners[:, :2]))
        points = points[keep_apart(points, count, width, height, settings.feature_spacing_px)]
        cells = points[:, 1] * grid_y // height * grid_x + points[:, 0] * grid_x // width
        fresh = points[count:][_has_room(cells, grid_x * grid_y, quota)[count:]]
        return fresh[: settings.max_features - count].astype(np.float32)

    def _begin(self, points: Floats) -> Features:
        ids = np.arange(self._next_id, self._next_id + len(points), dtype=np.int64)
        self._next_id += len(points)
        trails = np.repeat(points[:, None], self.settings.feature_trail, axis=1)
        return Features(ids, np.zeros(len(points), np.int32), trails)


def _pixels(points: Floats) -> Ints:
    return np.rint(points).astype(np.int32)


@kernel
def _has_room(cells: Ints, cell_count: int, quota: int) -> NDArray[np.bool_]:
    """Which points are among the first `quota` of their cell."""
    taken = np.zeros(cell_count, np.int32)
    room = np.empty(len(cells), np.bool_)
    for i in range(len(cells)):
        room[i] = taken[cells[i]] < quota
        taken[cells[i]] += 1
    return room
