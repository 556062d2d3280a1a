"""The people of a paused frame under other settings, without moving the tracker on."""

from dataclasses import replace

import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.poses import pose_arrays, pose_boxes
from kinesight.core.results import Person
from kinesight.settings.pose import PoseSettings
from kinesight.tracking import body_boxes
from kinesight_drivers.arrays import Floats

_SAME_PERSON = 0.25
"""Of a person's size: a pose whose keypoints are this near to theirs is theirs."""


def preview_people(packet: Packet, before: PoseSettings) -> list[Person]:
    """Whoever the new detection still finds keeps their id. A newcomer has none yet."""
    assert packet.detection is not None and packet.settings is not None
    poses, threshold = packet.detection.poses, packet.settings.score_threshold
    keypoints, scores = pose_arrays(poses)
    if (boxes := pose_boxes(poses)) is None:
        boxes = body_boxes(keypoints)
    unmatched, people = list(packet.people), []
    for score, box, points in zip(scores.tolist(), boxes, keypoints, strict=True):
        if score < threshold:
            continue
        distances = [_distance(person, points) for person in unmatched]
        if distances and min(distances) < _SAME_PERSON:
            known = unmatched.pop(int(np.argmin(distances)))
            people.append(replace(known, score=score, keypoints=points))
        else:
            people.append(Person(None, score, box, points))
    # The tracker also knows people whom one look at the whole frame misses.
    floor = threshold if threshold > before.score_threshold else 0
    people += [person for person in unmatched if person.id is not None and person.score >= floor]
    return people[: packet.settings.max_poses]


def _distance(person: Person, keypoints: Floats) -> float:
    apart_px = np.linalg.norm(person.keypoints[:, :2] - keypoints[:, :2], axis=1)
    return float(np.median(apart_px) / max(*person.box[2:], 1))
