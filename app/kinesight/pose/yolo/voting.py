"""From many candidates for each person to one pose.

A dozen cells or more see each person, and each gives a whole pose. The usual decoder keeps the
strongest and drops the rest. Here they vote: their mean is better placed than any one of them, and
how well they agree says how far the pose can be trusted, which a cell's own score does not.
"""

import numpy as np
from numpy.typing import NDArray

from kinesight.pose.skeleton import KEYPOINTS, SIGMAS
from kinesight.pose.yolo.candidates import Candidates
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel

_F32 = np.float32
_SAME_BOX, _NEAR_BOX = 0.7, 0.2  # Intersection over union.
_SAME_POSE, _VOTING_POSE = 0.7, 0.5  # COCO's keypoint similarity.
_BODY_SHARE = 0.53  # Of its box, the area that a body covers in COCO.
_AGREEMENT_POWER = 6
_SMALL_PX, _LARGE_PX = 80, 160  # A box's longer side, in the network's input.
_SMALL_POWER, _LARGE_POWER = 1 / 3, 5 / 6
_CLEAR_SCORE = 0.9


def vote(candidates: Candidates, rounds: int, radius_px: float) -> Candidates:
    """One candidate for each person. With no rounds, it is the strongest one as it came."""
    order = np.argsort(-candidates.scores, kind="stable")
    scores, boxes, poses = (each[order] for each in candidates)
    kept = _vote(scores, boxes, poses, rounds, radius_px)
    return Candidates(scores[kept], boxes[kept], poses[kept])


@kernel
def _vote(
    scores: Floats, boxes: Floats, poses: Floats, rounds: int, radius_px: float
) -> NDArray[np.bool_]:
    """Candidates come strongest first. Each one that is kept becomes the result of its vote."""
    kept = np.ones(len(scores), np.bool_)
    near = np.empty(len(scores), np.int64)
    for leader in range(len(scores)):
        if not kept[leader]:
            continue
        count = 0
        for other in range(leader, len(scores)):
            overlap = _overlap(boxes[leader], boxes[other]) if kept[other] else 0.0
            if other == leader or overlap > _NEAR_BOX:
                near[count] = other
                count += 1
                kept[other] = other == leader or overlap <= _SAME_BOX
        if not rounds:
            continue
        voters = near[:count]
        weights, theirs, box = scores[voters], poses[voters], boxes[leader].copy()
        pose, area = poses[leader], _BODY_SHARE * _area(box)
        closeness, similarity = _compare(pose, theirs, area)
        for _ in range(rounds):
            _average(pose, theirs, weights * (similarity > _VOTING_POSE), closeness)
            closeness, similarity = _compare(pose, theirs, area)
        agreeing, total, box_sum = 0.0, 0.0, np.zeros(4, _F32)
        for place, other in enumerate(voters):
            if similarity[place] > _VOTING_POSE or other == leader:
                agreeing += weights[place] * similarity[place]
                total += weights[place]
                box_sum += weights[place] * boxes[other]
            if similarity[place] > _SAME_POSE or _lies_within(pose, theirs[place], radius_px):
                kept[other] = other == leader
        boxes[leader] = box_sum / total
        scores[leader] = _rescored(scores[leader], min(agreeing / total, 1.0), box, pose)
    return kept


@kernel
def _rescored(score: float, agreement: float, box: Floats, pose: Floats) -> float:
    """A score on the scale that the threshold and the tracker expect.

    COCO gives distant people no keypoints, so YOLO has learnt to score them very low, while a
    large figure with such a score is hardly ever a person. Nor is one with no visible keypoint.
    """
    side_px = max(box[2] - box[0], box[3] - box[1])
    largeness = min(max((side_px - _SMALL_PX) / (_LARGE_PX - _SMALL_PX), 0.0), 1.0)
    power = _SMALL_POWER + largeness * (_LARGE_POWER - _SMALL_POWER)
    clearest = np.sort(pose[:, 2])[-3:].mean()
    return float((score * agreement**_AGREEMENT_POWER) ** power * min(clearest / _CLEAR_SCORE, 1.0))


@kernel
def _compare(pose: Floats, others: Floats, area: float) -> tuple[Floats, Floats]:
    """COCO's similarity to each other pose: for every keypoint, and over those that are seen."""
    closeness = np.empty((len(others), KEYPOINTS), _F32)
    similarity = np.zeros(len(others), _F32)
    seen = pose[:, 2] + _F32(1e-3)
    seen /= seen.sum()
    spreads = 2 * (2 * SIGMAS) ** 2 * area + 1e-9
    for index, other in enumerate(others):
        for kind in range(KEYPOINTS):
            dx, dy = other[kind, 0] - pose[kind, 0], other[kind, 1] - pose[kind, 1]
            closeness[index, kind] = np.exp(-_F32((dx * dx + dy * dy) / spreads[kind]))
            similarity[index] += seen[kind] * closeness[index, kind]
    return closeness, similarity


@kernel
def _average(pose: Floats, others: Floats, weights: Floats, closeness: Floats) -> None:
    """Move each keypoint to the mean of the votes near it."""
    for kind in range(KEYPOINTS):
        total, x, y, score = 0.0, 0.0, 0.0, 0.0
        for index, other in enumerate(others):
            weight = weights[index] * np.sqrt(closeness[index, kind])
            total += weight
            x += weight * other[kind, 0]
            y += weight * other[kind, 1]
            score += weight * other[kind, 2]
        if total > 0:
            pose[kind, 0], pose[kind, 1] = x / total, y / total
            pose[kind, 2] = min(score / total, 1.0)


@kernel
def _lies_within(pose: Floats, other: Floats, radius_px: float) -> bool:
    for kind in range(KEYPOINTS):
        if np.hypot(other[kind, 0] - pose[kind, 0], other[kind, 1] - pose[kind, 1]) > radius_px:
            return False
    return True


@kernel(forceinline=True)
def _area(box: Floats) -> float:
    return float((box[2] - box[0]) * (box[3] - box[1]))


@kernel(forceinline=True)
def _overlap(a: Floats, b: Floats) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    shared = max(width, 0) * max(height, 0)
    return float(shared / (_area(a) + _area(b) - shared + 1e-9))
