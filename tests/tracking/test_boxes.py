"""A detector's own boxes widen those that are fitted to the keypoints."""

from dataclasses import replace

import numpy as np
import pytest

from kinesight.core.detector import FunctionDetector
from kinesight.core.poses import pose_boxes
from kinesight.settings.pose import PoseSettings
from kinesight.tracking import PersonTracker
from kinesight_drivers.frames.frame import ArrayFrame
from tests.tracking.scene import Figure, paint, poses_of

BOXES = np.array([[60, 70, 90, 140], [250, 60, 110, 150]], np.float32)
POSES = replace(poses_of([Figure(100, score=0.6), Figure(300, score=0.9)]), boxes=BOXES)


def test_people_get_the_detectors_boxes():
    tracker = PersonTracker()
    for t_us in (0, 33_000, 66_000):
        people = tracker.update(t_us, POSES)
        np.testing.assert_allclose([person.box for person in people], BOXES[::-1], atol=0.5)


def test_a_box_around_the_visible_half_still_covers_the_whole_body():
    halves = replace(POSES, boxes=BOXES * np.float32([1, 1, 1, 0.5]))
    for person in PersonTracker().update(0, halves):
        assert person.box[1] + person.box[3] > person.keypoints[:, 1].max()


def test_boxes_stay_with_their_poses_through_a_function_and_a_filter():
    detector = FunctionDetector(lambda rgb: POSES)
    found = detector.detect(ArrayFrame(paint([])), PoseSettings.of(max_poses=1))
    assert found.boxes.tolist() == BOXES[1:].tolist()


@pytest.mark.parametrize("boxes", [BOXES[:1], -BOXES, BOXES * np.nan])
def test_impossible_boxes_are_refused(boxes):
    with pytest.raises(ValueError, match="a finite x, y, width and height"):
        pose_boxes(replace(POSES, boxes=boxes))
