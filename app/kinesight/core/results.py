"""Plain results, which the algorithms return and a packet carries."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats


@dataclass(slots=True)
class Person:
    """One person in one frame, in source pixels with pixel centres on whole numbers."""

    id: int | None
    score: float
    box: Floats
    """x, y, width and height of the whole body."""
    keypoints: Floats
    """`[17, 3]`: x, y and score, in COCO order."""
    detected: bool = True
    """False when optical flow carried the person here from an earlier run of the network."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Further keys of this person's JSON object; arrays are welcome."""


@dataclass(slots=True)
class Features:
    """Tracked corners."""

    ids: NDArray[np.int64]
    ages: NDArray[np.int32]
    trails: Floats
    """`[n, k, 2]` recent positions, newest last; a young track repeats its first position."""

    @property
    def points(self) -> Floats:
        return self.trails[:, -1]


class PointCloud(NamedTuple):
    """A point cloud as its file has it."""

    points: NDArray[Any]
    """`[n, 3]` in metres, NaN where unknown."""
    colours: NDArray[Any] | None
    """`[n, 3]` or `[n, 1]`, from 0 to 1."""
    extrinsics: NDArray[np.float64] | None
    """Puts the points into the world of their sequence."""


class Disparity(NamedTuple):
    """The six inputs of the depth node, under the names of its ports."""

    y_src: NDArray[np.uint8]
    u_src: NDArray[np.uint8]
    v_src: NDArray[np.uint8]
    disp_src: NDArray[np.uint16]
    bf_mm_src: Floats
    proj_src: Floats
