"""The people found in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.inference.network import Tensor

_KEYPOINTS = 17


@dataclass(slots=True, eq=False)
class Poses:
    """Strongest first."""

    keypoints: Floats
    """`[n, 17, 2]`: x and y in pixels, with pixel centres on whole numbers."""
    keypoint_scores: Floats
    """`[n, 17]`, from 0 to 1."""
    scores: Floats
    """`[n]`, from 0 to 1."""
    logits: Tensor | None = field(default=None, repr=False)
    """The network's `[h, w, channels]` heatmaps over the picture."""
    boxes: Floats | None = None
    """`[n, 4]`: x, y, width and height, if the model finds boxes too."""

    def __len__(self) -> int:
        return len(self.scores)

    def best(self, count: int, min_score: float = 0.0) -> "Poses":
        """The strongest `count` of those that reach `min_score`."""
        order = np.argsort(-self.scores, kind="stable")[:count]
        return self.taken(order[self.scores[order] >= min_score])

    def taken(self, indices: NDArray[np.intp]) -> "Poses":
        boxes = None if self.boxes is None else self.boxes[indices]
        keypoints, keypoint_scores = self.keypoints[indices], self.keypoint_scores[indices]
        return Poses(keypoints, keypoint_scores, self.scores[indices], self.logits, boxes)

    @staticmethod
    def joined(parts: Sequence["Poses"]) -> "Poses":
        """All of their poses, unsorted, with the heatmaps of the first."""
        boxes = [part.boxes for part in parts if part.boxes is not None]
        return Poses(
            np.concatenate([part.keypoints for part in parts]),
            np.concatenate([part.keypoint_scores for part in parts]),
            np.concatenate([part.scores for part in parts]),
            parts[0].logits,
            np.concatenate(boxes) if len(boxes) == len(parts) else None,
        )

    def rows(self) -> Floats:
        """A new `[n, 17, 3]` array of x, y and score."""
        return np.dstack([self.keypoints, self.keypoint_scores])

    def heatmap(self) -> NDArray[np.uint8]:
        """A coarse `[h, w]` picture of the whole frame: 255 where some keypoint is certain."""
        if self.logits is None:
            return np.zeros((1, 1), np.uint8)
        values, scale, zero_point = self.logits
        strongest = (values.max(axis=2).astype(np.float32) - zero_point) * scale
        # The sigmoid, in a form that cannot overflow.
        return np.asarray(np.rint(127.5 * (1 + np.tanh(strongest / 2))), np.uint8)


class PosesLike(Protocol):
    """What is read of `Poses`, so that any detector's result in COCO order will do."""

    @property
    def keypoints(self) -> Floats: ...
    @property
    def keypoint_scores(self) -> Floats: ...
    @property
    def scores(self) -> Floats: ...


def pose_arrays(poses: PosesLike) -> tuple[Floats, Floats]:
    """`[n, 17, 3]` keypoints and `[n]` scores, checked, copied and strongest first."""
    points, point_scores, scores = (
        np.asarray(values, np.float32)
        for values in (poses.keypoints, poses.keypoint_scores, poses.scores)
    )
    count = scores.size
    shapes = [points.shape, point_scores.shape, scores.shape]
    if not (count or points.size):
        return np.zeros((0, _KEYPOINTS, 3), np.float32), scores.reshape(0)
    if shapes != [(count, _KEYPOINTS, 2), (count, _KEYPOINTS), (count,)]:
        raise ValueError(
            "poses have keypoints [n, 17, 2], keypoint_scores [n, 17] and scores [n], not "
            + ", ".join(str(list(shape)) for shape in shapes)
        )
    keypoints = np.dstack([points, point_scores])
    if not np.isfinite(points).all():
        raise ValueError("keypoints must be finite: give a missing one the score 0")
    for values in (scores, point_scores):
        if not (values.min() >= 0 and values.max() <= 1):
            raise ValueError(f"scores lie from 0 to 1, not {values.min()} to {values.max()}")
    order = np.argsort(-scores, kind="stable")
    return keypoints[order], scores[order]


def pose_boxes(poses: PosesLike | None) -> Floats | None:
    """The detector's own boxes, if it has any: checked, copied and in `pose_arrays`' order."""
    if not isinstance(poses, Poses) or poses.boxes is None or not len(poses):
        return None
    boxes = np.asarray(poses.boxes, np.float32)
    if boxes.shape != (len(poses), 4) or not np.isfinite(boxes).all() or boxes[:, 2:].min() < 0:
        raise ValueError("boxes are [n, 4]: a finite x, y, width and height for each pose")
    return boxes[np.argsort(-np.asarray(poses.scores, np.float32), kind="stable")]
