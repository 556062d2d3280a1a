"""The people found in one picture."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.inference.network import Tensor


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
    """The network's `[h, w, 17]` heatmaps over the picture."""

    def __len__(self) -> int:
        return len(self.scores)

    def best(self, count: int, min_score: float = 0.0) -> "Poses":
        """The strongest `count` of those that reach `min_score`."""
        order = np.argsort(-self.scores, kind="stable")[:count]
        order = order[self.scores[order] >= min_score]
        return Poses(
            self.keypoints[order], self.keypoint_scores[order], self.scores[order], self.logits
        )

    def heatmap(self) -> NDArray[np.uint8]:
        """A coarse `[h, w]` picture of the whole frame: 255 where some keypoint is certain."""
        if self.logits is None:
            return np.zeros((1, 1), np.uint8)
        values, scale, zero_point = self.logits
        strongest = (values.max(axis=2).astype(np.float32) - zero_point) * scale
        # The sigmoid, in a form that cannot overflow.
        return np.asarray(np.rint(127.5 * (1 + np.tanh(strongest / 2))), np.uint8)
