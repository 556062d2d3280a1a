"""A person's poses as cells in (x, y, t), whatever their place and size in the picture."""

from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from kinesight.pose.skeleton import KEYPOINTS
from kinesight.sparse.inputs.encoding import Stored
from kinesight.sparse.keys import Integers
from kinesight.sparse.tensor import SparseTensor
from kinesight.sparse.voxels import quantize
from kinesight_drivers.arrays import Floats

MAX_POSES = 256


class Movement(NamedTuple):
    keypoints: Floats
    """`[n, 17, 3]`: x, y and score."""
    t_us: Integers


class PoseEncoding(Stored):
    """Each keypoint's features are its kind (one-hot), its place and its velocity."""

    dimensions: ClassVar[int] = 3
    channels: ClassVar[int] = KEYPOINTS + 4

    kind: Literal["poses"]
    length: int = Field(ge=1, le=MAX_POSES)
    span_us: int = Field(ge=0, le=2**40)
    """From the first pose of a clip to its last."""
    cells_per_body: int = Field(ge=1, le=256)
    min_score: float

    def recent(self, track: Movement) -> Movement | None:
        """The poses nearest a clip's sample times, at any frame rate; None if too few are known."""
        instants = track.t_us[-1] - np.linspace(self.span_us, 0, self.length)
        if track.t_us[0] > instants[0] + self.span_us / max(self.length - 1, 1) / 2:
            return None
        nearest = np.interp(instants, track.t_us, np.arange(len(track.t_us))).round().astype(int)
        return Movement(track.keypoints[nearest], track.t_us[nearest])

    def encode(self, clip: Movement) -> SparseTensor:
        keypoints = np.asarray(clip.keypoints, np.float32)
        if keypoints.ndim != 3 or keypoints.shape[1:] != (KEYPOINTS, 3) or not len(keypoints):
            raise ValueError(f"poses must be [n, {KEYPOINTS}, 3], not {list(keypoints.shape)}")
        keypoints = keypoints[np.linspace(0, len(keypoints) - 1, self.length).round().astype(int)]
        seen = (keypoints[..., 2] >= self.min_score) & np.isfinite(keypoints).all(axis=2)
        places = _in_body_sizes(np.where(seen[..., None], keypoints[..., :2], 0), seen)
        steps = np.diff(places, axis=0, prepend=places[:1])
        steps[1:] *= seen[:-1, :, None]
        times, kinds = np.nonzero(seen)
        features = np.hstack([np.eye(KEYPOINTS)[kinds], places[seen], steps[seen] * self.length])
        points = np.column_stack([places[seen] * self.cells_per_body, times])
        return quantize(points, features, reduce="sum").tensor


def _in_body_sizes(places: Floats, seen: NDArray[np.bool_]) -> Floats:
    """Positions in body sizes, relative to the whole clip's centre so that motion is kept."""
    if not seen.any():
        return places
    shown = seen[..., None]
    extents = places.max(axis=1, where=shown, initial=-np.inf)
    extents -= places.min(axis=1, where=shown, initial=np.inf)
    body_px = max(float(np.median(extents.max(axis=1)[seen.any(axis=1)])), 1.0)
    return np.asarray((places - places[seen].mean(axis=0)) / body_px, np.float32)
