"""Which tracks are shown as people."""

import numpy as np

from kinesight.core.results import Person
from kinesight.tracking.tracks import STILL_THERE_S, Flags, Table, boxes_of
from kinesight.tracking.updates import CARRY_S, COAST_S

_WEAK_SCORE, _CERTAIN_SCORE = 0.4, 0.8
_RESTING_GRACE_S = 0.7
"""A miss counts for a tenth while nothing moves, so this lasts three of the resting checks."""


def report(
    tracks: Table, size: tuple[int, int] | None, *, fresh: bool, resting: bool
) -> list[Person]:
    """`fresh` says that poses have just come, and `resting` that nothing in the scene moves."""
    if not len(tracks):
        return []
    boxes, found = boxes_of(tracks), tracks["missed_s"] == 0
    lingers, shown = _in_grace(tracks, resting), (tracks["id"] > 0) & ~tracks["is_hidden"]
    lingers |= tracks["missed_s"] <= np.float32(STILL_THERE_S)
    if size is not None:
        x = tracks["centre"][:, 0]
        lingers &= (x >= 0) & (x < size[0])
        shown &= ((boxes[:, 2:] > 0) & (boxes[:, :2] < size)).all(axis=1)
    rows = np.flatnonzero(shown & (found | lingers))
    rows = rows[np.argsort(tracks["id"][rows])]
    boxes[:, 2:] -= boxes[:, :2]
    ids, scores = tracks["id"][rows].tolist(), tracks["score"][rows].tolist()
    detected = ((tracks["stayed_s"][rows] == 0) & found[rows] & fresh).tolist()
    return list(map(Person, ids, scores, boxes[rows], tracks["keypoints"][rows], detected))


def _in_grace(tracks: Table, resting: bool) -> Flags:
    """Whom to show although missed: the surer and the longer known, the longer."""
    trust = (tracks["score"] - _WEAK_SCORE) / (_CERTAIN_SCORE - _WEAK_SCORE)
    grace_s = np.minimum(tracks["age_s"] / 2, CARRY_S) * np.minimum(trust, 1)
    if resting:
        least_s = np.minimum(tracks["age_s"], _RESTING_GRACE_S) * tracks["in_view"]
        grace_s = np.maximum(grace_s, least_s)
    kept: Flags = (tracks["missed_s"] <= grace_s) & (tracks["coasted_s"] <= COAST_S)
    return kept
