"""Getting the most out of one picture, where no later frame can put a mistake right."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kinesight.core.poses import Poses
from kinesight.pose.overlap import extent_px, is_part_of
from kinesight.pose.verification import surest_keypoints
from kinesight_drivers.arrays import Floats

_DOUBTFUL_SCORES = (0.3, 0.7)
_BELIEVABLE = 0.45
_SURE_KEYPOINTS = 0.95
"""A pose whose best keypoints score this needs no second look."""
_REFUTED_GAIN = 0.4
"""It takes every doubtful score under the default threshold, and keeps their order."""

Verify = Callable[[Floats, float], float]


def demote_ghosts(poses: Poses, verify: Verify, believable: float = _BELIEVABLE) -> Poses:
    """The same poses, with a lower score for each doubtful one that a second look refutes."""
    scores, rows = poses.scores.copy(), poses.rows()
    for index in np.flatnonzero((scores >= _DOUBTFUL_SCORES[0]) & (scores < _DOUBTFUL_SCORES[1])):
        pose, score = rows[index], float(scores[index])
        surest = surest_keypoints(pose)
        # Not even a second look that scored 1 could lift the geometric mean far enough.
        is_hopeless = score * surest < believable**3
        if is_hopeless or (surest < _SURE_KEYPOINTS and verify(pose, score) < believable):
            scores[index] *= _REFUTED_GAIN
    return replace(poses, scores=scores)


def merge_looks(first: Poses, further: Sequence[Poses], lead: float = 0.0) -> Poses:
    """One pose for each body. Of two from different looks that share a body, the stronger stays.

    The poses of the `first` count as stronger by `lead`.
    """
    looks = [first, *further]
    merged = Poses.joined(looks)
    origins = np.repeat(np.arange(len(looks)), [len(each) for each in looks])
    rows, kept = merged.rows(), np.zeros(len(merged), np.bool_)
    extents = [extent_px(pose) for pose in rows]

    def lies_on(part: int, body: int) -> bool:
        return is_part_of(rows[part], rows[body], extents[body])

    for index in np.argsort(-merged.scores - lead * (origins == 0), kind="stable").tolist():
        rivals = np.flatnonzero(kept & (origins != origins[index])).tolist()
        kept[index] = not any(lies_on(index, each) or lies_on(each, index) for each in rivals)
    return merged.taken(np.flatnonzero(kept))
