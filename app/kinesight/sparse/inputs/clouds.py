"""Point clouds as voxels in (x, y, z), and windows of them in (x, y, z, t)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from kinesight.settings.sparse import MAX_FRAMES, Axis
from kinesight.sparse.inputs.encoding import Stored
from kinesight.sparse.keys import Integers
from kinesight.sparse.tensor import SparseTensor
from kinesight.sparse.voxels import Voxels, quantize
from kinesight_drivers.jit import kernel

_UPRIGHT: dict[Axis, list[list[int]]] = {
    "x": [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-x": [[0, -1, 0], [0, 0, 1], [-1, 0, 0]],
    "-y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-z": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
}


@dataclass(frozen=True, eq=False)
class Cloud:
    """One frame of points, in metres. Networks take z to be up."""

    points: NDArray[Any]
    """`[n, 3]`."""
    colours: NDArray[Any] | None = None
    """`[n, 3]` RGB or `[n, 1]` brightness: integers to 255, or floats to 1."""
    labels: Integers | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, None if value is None else np.asarray(value))
        count = len(self.points) if self.points.ndim else 0
        if self.points.shape != (count, 3) or self.points.dtype.kind not in "iuf":
            raise ValueError(f"points must be [n, 3] numbers, not {list(self.points.shape)}")
        if self.labels is not None and self.labels.shape != (count,):
            raise ValueError(f"{count} points need as many labels, not {list(self.labels.shape)}")
        if (colours := self.colours) is None:
            return
        if colours.shape not in ((count, 1), (count, 3)) or colours.dtype.kind not in "iuf":
            raise ValueError(f"colours must be [{count}, 1 or 3], not {list(colours.shape)}")
        if colours.dtype.kind != "f":
            colours = colours.astype(np.float32) / 255
        if not 0 <= colours.min(initial=0) <= colours.max(initial=0) <= 1:
            raise ValueError("colours must be integers from 0 to 255, or floats from 0 to 1")
        object.__setattr__(self, "colours", colours)

    def __len__(self) -> int:
        return len(self.points)

    def moved(self, extrinsics: ArrayLike) -> "Cloud":
        """The points in the world, by a 3x4 or 4x4 camera-to-world matrix."""
        points = np.require(self.points, np.float64, ["C", "W"])
        return replace(self, points=_transform(points, as_extrinsics(extrinsics)))

    def upright(self, up: Axis) -> "Cloud":
        """Turned so that the axis `up` becomes z."""
        return self if up == "z" else self.moved(np.pad(_UPRIGHT[up], ((0, 0), (0, 1))))

    def part(self, chosen: NDArray[np.bool_]) -> "Cloud":
        def pick(values: NDArray[Any] | None) -> Any:
            return None if values is None else values.compress(chosen, axis=0)

        return Cloud(pick(self.points), pick(self.colours), pick(self.labels))


@kernel
def _transform(points: NDArray[np.float64], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Apply an affine transform. BLAS is many times slower for a matrix this thin."""
    moved = np.empty_like(points)
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        for i in range(3):
            moved[row, i] = matrix[i, 0] * x + matrix[i, 1] * y + matrix[i, 2] * z + matrix[i, 3]
    return moved


def as_extrinsics(given: ArrayLike) -> NDArray[np.float64]:
    matrix = np.array(given, np.float64, order="C")
    if matrix.shape not in ((3, 4), (4, 4)):
        raise ValueError(f"extrinsics must be 3x4 or 4x4, not {list(matrix.shape)}")
    _check_last_rows(matrix[3:], "extrinsics")
    return matrix


def read_extrinsics(path: Path) -> NDArray[np.float64]:
    """`[n, 3, 4]` from lines of 12 or 16 numbers, as in KITTI's poses.txt."""
    try:
        lines = path.read_text(encoding="utf-8-sig").replace(",", " ").splitlines()
        rows = np.loadtxt(lines, ndmin=2) if any(map(str.strip, lines)) else np.empty((0, 0))
    except ValueError as error:
        raise ValueError(f"{path} is not a table of numbers: {error}") from None
    if rows.shape in ((3, 4), (4, 4)):  # a single matrix, written as rows of four
        rows = rows.reshape(1, -1)
    if rows.shape[1] not in (12, 16) or not np.isfinite(rows).all():
        raise ValueError(f"{path} must have 12 or 16 finite numbers on each line")
    _check_last_rows(rows[:, 12:].reshape(-1, 4), f"the matrices in {path}")
    return rows[:, :12].reshape(-1, 3, 4)


def _check_last_rows(rows: NDArray[np.float64], name: str) -> None:
    """Refuse column-major matrices, which would otherwise silently lose their translation."""
    if not np.allclose(rows, [0, 0, 0, 1], atol=1e-4):
        raise ValueError(f"{name} must end in the row 0 0 0 1: are they transposed?")


class CloudEncoding(Stored):
    """A voxel's features are its mean colour about 0, a constant 1, and perhaps its height."""

    kind: Literal["clouds"]
    voxel_m: float = Field(gt=0)
    frames: int = Field(ge=1, le=MAX_FRAMES)
    colours: Literal[0, 1, 3]
    height: bool
    up: Axis = "z"
    """The axis that pointed up in the training files."""

    @property
    def dimensions(self) -> int:
        return 3 if self.frames == 1 else 4

    @property
    def channels(self) -> int:
        return self.colours + 1 + self.height

    def voxelise(self, cloud: Cloud) -> Voxels:
        """One frame, which every window that holds it can then share."""
        features = np.ones((len(cloud), self.channels), np.float32)
        if self.colours:
            if cloud.colours is None:
                raise ValueError("the model was trained on coloured points, and these have none")
            grey = self.colours < cloud.colours.shape[1]
            colours = cloud.colours.mean(axis=1, keepdims=True) if grey else cloud.colours
            features[:, : self.colours] = 2 * colours - 1
        if self.height:
            features[:, -1] = cloud.points[:, 2]
        return quantize(cloud.points, features, cloud.labels, voxel_size=self.voxel_m)

    def stack(self, frames: Sequence[Voxels]) -> SparseTensor:
        """A window as one tensor, with the rows of each frame after those of the one before."""
        if self.frames == 1:
            return frames[-1].tensor
        cells = [
            np.column_stack([each.tensor.coordinates, np.full(len(each.tensor), time)])
            for time, each in enumerate(frames)
        ]
        features = np.concatenate([each.tensor.features for each in frames])
        return SparseTensor(features, np.concatenate(cells))
