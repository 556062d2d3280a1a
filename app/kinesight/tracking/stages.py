"""The pipeline's stages that decide when the network runs, and turn its poses into people."""

import numpy as np

from kinesight.pipeline.packet import Packet, Person
from kinesight.pipeline.parts import Stage
from kinesight.pipeline.stats import Stats
from kinesight.settings import Settings
from kinesight.tracking.boxes import body_boxes


def schedule_stages(settings: Settings) -> list[Stage]:
    return []


def people_stages(settings: Settings, stats: Stats) -> list[Stage]:
    return [_people]


def _people(packet: Packet) -> None:
    if packet.detection is None:
        return
    poses = packet.detection.poses
    keypoints = np.dstack([poses.keypoints, poses.keypoint_scores]).astype(np.float32)
    found = zip(poses.scores, body_boxes(keypoints), keypoints, strict=True)
    packet.people = [Person(None, float(score), box, points) for score, box, points in found]


def detection_settings(settings: Settings, still: bool) -> Settings:
    return settings
