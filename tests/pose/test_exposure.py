import numpy as np
import pytest

from kinesight.pose import PoseDetector
from kinesight.pose.exposure import amplified, brightened, exposure_gain
from kinesight.tracking.background import Background
from kinesight.tracking.flow import NO_MOTION
from kinesight.tracking.squares import anchors_of
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.images import read_image


@pytest.mark.parametrize(("level", "gain"), [(255, 1), (160, 1), (80, 2), (20, 4), (0, 4)])
def test_the_gain_brings_a_dim_picture_up_and_leaves_a_bright_one(level, gain):
    picture = np.full((40, 50, 3), level, np.uint8)
    picture[0, :10] = 255  # a small lamp
    assert exposure_gain(picture) == exposure_gain(picture[::2, ::2, 0]) == gain


def test_a_lit_person_in_a_dark_room_is_not_overexposed():
    picture = np.full((100, 100), 10, np.uint8)
    picture[30:70, 45:55] = 200
    assert exposure_gain(picture) == 1


def test_highlights_keep_their_detail():
    levels = amplified(np.uint8([[0, 20, 40, 120, 200, 255]]), 4)
    assert levels.tolist() == [[0, 80, 160, 195, 231, 255]]


def test_a_frame_is_brightened_once_and_only_if_it_is_dim():
    bright, dim = (ArrayFrame(np.full((48, 64), level, np.uint8)) for level in (200, 10))
    assert brightened(bright) is bright
    twice = brightened(brightened(dim))
    assert twice.rgb.mean() == twice.resized(8, 6).mean() == 40
    assert dim.rgb.mean() == 10


@pytest.mark.parametrize("method", ["detect", "scan"])
def test_the_network_sees_a_dim_picture_brightened(mirror, method):
    detector, dim = PoseDetector(), read_image(mirror / "test_couple.jpg").resized(641, 481) // 3
    frames = ArrayFrame(dim), ArrayFrame(brightened(ArrayFrame(dim)).rgb)
    ours, lit = (getattr(detector, method)(frame, detector.settings) for frame in frames)
    assert len(ours) == 2 and ours.scores == pytest.approx(lit.scores, abs=0.005)


@pytest.mark.parametrize("dimming", [1, 2, 4])
def test_a_body_stands_out_from_the_room_in_any_light(dimming):
    room = np.full((96, 128), 80, np.uint8)
    room[:20] = 160
    occupied = room.copy()
    occupied[40:80, 50:70] = 52
    background = Background()
    background.see(room // dimming, 128, NO_MOTION)
    background.learn(np.empty((0, 4), np.float32), 0.1)
    background.see(occupied // dimming, 128, NO_MOTION)
    body = np.float32([[60, y] for y in range(42, 78)])
    assert (background.foreground(body), background.foreground(body / 2)) == (1, 0)


def test_the_follower_sees_a_dim_person_as_it_does_a_bright_one(mirror):
    detector, rgb = PoseDetector(), read_image(mirror / "test_couple.jpg").rgb
    joints = detector(rgb).keypoints[0]
    anchors = anchors_of(joints, -1j, float(np.ptp(joints[:, 1])))
    half, quarter = (detector.follow(ArrayFrame(rgb // by), anchors).pose for by in (2, 4))
    assert np.abs(half - quarter)[:, :2].mean() < 0.002 * len(rgb)
