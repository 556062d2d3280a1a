"""Where and when the network runs."""

import itertools
import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight import Pipeline
from kinesight.core.poses import Poses
from kinesight.core.scan import Feedback, Region, Scan
from kinesight.pose import PoseDetector
from kinesight.pose.mosaic import Mosaic
from kinesight.pose.views import View
from kinesight.tracking.background import Background
from kinesight.tracking.planning import Planner
from kinesight.tracking.scene import CutDetector
from kinesight.tracking.search import Search
from kinesight.tracking.tracks import TRACK
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.inference.runtime import ModelFile
from tests.media import wait_until
from tests.tracking.home import Frames, timed_frames
from tests.tracking.scene import Figure, paint, poses_of

NOTHING = np.empty((0, 4), np.float32)
SIZE = (640, 480)


def known(*boxes, is_sure=False, scale=1.0):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    missed = np.zeros(len(boxes), bool)
    return Feedback(0, scale, boxes, boxes[:, 3] - boxes[:, 1], 0 * boxes[:, :2], missed, is_sure)


def scans(changes, feedback, size=SIZE):
    """By frame number, over three seconds at 30 fps."""
    planner, changes = Planner(), np.array(changes, np.float32).reshape(-1, 4)
    return {
        index: planner.plan(index * 33_333, size, changes, feedback)
        for index in range(90)
        if planner.is_due(index * 33_333, changes, feedback)
    }


def test_the_network_runs_less_often_the_surer_flow_is_and_soonest_for_a_newcomer():
    person = [100, 100, 140, 220]
    assert list(scans([person], known(person))) == list(range(0, 90, 3))
    assert list(scans([person], known(person, is_sure=True))) == list(range(0, 90, 6))
    assert list(scans([person], known(is_sure=True))) == list(range(0, 90, 2))


def test_distant_people_are_seen_half_as_often_and_nobody_else_waits_for_them():
    distant, near, newcomer = [100, 100, 120, 160], [300, 100, 380, 340], [600, 9, 620, 69]
    changes, planner = np.float32([distant, near, newcomer]), Planner()
    for t_us in range(200_000, 800_000, 100_000):
        due, people = planner.put_off_distant(t_us, changes, known(distant, near))
        waiting = t_us // 100_000 % 2
        assert due.tolist() == changes[waiting:].tolist()
        assert people.boxes.tolist() == [distant, near][waiting:]


def test_a_moving_hand_brings_its_whole_person_and_all_is_swept_now_and_then():
    planned = scans([[132, 150, 144, 162]], known([100, 100, 140, 220], [400, 100, 440, 220]))
    ((left, top, right, bottom, zoom),) = planned[3].regions
    assert left < 100 and top < 100 and 144 < right < 300 and bottom > 220 and zoom == 1
    assert [index for index, scan in planned.items() if scan.zooms] == [78]


def test_large_people_are_shrunk_and_distant_ones_enlarged():
    everything = [[0, 0, *SIZE]]
    assert scans(everything, known([200, 20, 400, 460]))[3] == Scan((0.35,))
    assert scans(everything, known([200, 20, 400, 460], [9, 9, 40, 90]))[3] == Scan((1.0,))
    (region,) = scans([[900, 500, 912, 548]], known(scale=0.385), (1920, 1080))[2].regions
    assert 48 * region.zoom * 0.385 >= 64


@given(st.lists(st.tuples(*[st.integers(0, 600)] * 2, *[st.integers(4, 300)] * 2), max_size=12))
def test_regions_cover_every_change_and_never_overlap(patches):
    changes = [[x, y % 440, min(x + w, 640), min(y % 440 + h, 480)] for x, y, w, h in patches]
    scan = Planner().plan(0, SIZE, np.array(changes, np.float32).reshape(-1, 4), known())
    if not scan.zooms:
        seen = np.zeros(SIZE[::-1], int)
        for left, top, right, bottom, _ in scan.regions:
            seen[top:bottom, left:right] += 1
        assert seen.max(initial=0) <= 1
        assert all(seen[top:bottom, left:right].all() for left, top, right, bottom in changes)


def spot_in(picture):
    weights = picture[..., 0].astype(float) * (picture[..., 1] == 0)
    return [(weights * axis).sum() / weights.sum() for axis in np.indices(weights.shape)[::-1]]


def with_spot(x, y):
    picture = np.zeros((480, 640, 3), np.uint8)
    return ArrayFrame(cv2.circle(picture, (x, y), 9, (255, 0, 0), cv2.FILLED))


@pytest.mark.parametrize("resizable", [True, False])
@pytest.mark.parametrize("zoom", [0.35, 1, 2.5])
def test_a_point_in_a_mosaic_maps_back_to_the_frame(resizable, zoom):
    regions = [Region(0, 0, 100, 190, 1.0), Region(300, 200, 400, 330, zoom)]
    mosaic = Mosaic(with_spot(351, 243), regions, 1.0, ModelFile(b"", "", 641, 481, 16, resizable))
    assert (mosaic.width - 1) % 16 == 0 and (resizable or mosaic.width == 641)
    point = np.float32(spot_in(mosaic.picture(128)))
    poses = Poses(np.tile(point, (1, 17, 1)), np.ones((1, 17), np.float32), np.ones(1, np.float32))
    assert mosaic.poses_to_frame(poses).keypoints[0, 0] == pytest.approx([351, 243], abs=0.7)


def test_a_mosaic_wider_than_any_usual_size_is_no_larger_than_it_must_be():
    file = ModelFile(b"", "", 641, 481, 16, True)
    mosaic = Mosaic(with_spot(351, 243), [Region(0, 200, 640, 330, 1.2)], 1.0, file)
    assert (mosaic.width, mosaic.height) == (737, 161)
    assert mosaic.picture(128).shape == (161, 737, 3)


@pytest.mark.parametrize("up", [-80j, 300, -120 + 120j, 700j])
@pytest.mark.parametrize("aspect", [1.0, 1.5])
def test_a_point_in_a_turned_view_maps_back_to_the_frame(up, aspect):
    frame, view = with_spot(351, 243), View(320 + 240j, up, 161, 129)
    frame.pixel_aspect = aspect
    point = np.float32(spot_in(view.picture(frame)))
    assert view.to_frame(point, aspect) == pytest.approx([351, 243], abs=1.2)


def test_a_cut_is_told_from_a_lamp_a_knock_and_a_dark_spell(data):
    room, other = (read_image(path).gray for path in sorted(data.glob("nobody/*"))[:2])
    is_cut = CutDetector()
    harmless = [room, room // 2, np.zeros_like(room), room, np.roll(room, 40, axis=1), 255 - room]
    assert not any(map(is_cut, harmless))
    assert [is_cut(room), is_cut(room), is_cut(other), is_cut(other)] == [False, False, True, False]
    is_cut = CutDetector()
    assert not any(is_cut(paint([Figure(200)], pan_px)[..., 1]) for pan_px in range(0, 400, 40))


def test_regions_find_what_the_whole_frame_does(data, mirror):
    detector, frame = PoseDetector(), read_image(mirror / "test_couple.jpg")
    whole = detector.scan(frame, detector.settings, Scan((0.5,)))
    region = Region(frame.width // 5, 0, 4 * frame.width // 5, frame.height, 0.5)
    part = detector.scan(frame, detector.settings, Scan((), (region,)))
    assert sorted(part.keypoints[:, 0, 0]) == pytest.approx(
        sorted(whole.keypoints[:, 0, 0]), abs=0.01 * frame.width
    )
    heat = cv2.resize(part.heatmap(), (frame.width, frame.height))
    assert heat[*part.keypoints[0, 0, ::-1].astype(int)] > 150 > heat[5, 5]


def test_distant_people_in_a_large_picture_are_found(data, mirror):
    def in_1080p(rgb):
        canvas = np.full((1080, 1920, 3), 110, np.uint8)
        canvas[360:720, 720:1200] = cv2.resize(rgb, (480, 360), interpolation=cv2.INTER_AREA)
        return canvas

    timed = itertools.islice(timed_frames(data / "mot/PETS09-S2L1/vtest.avi"), 20)
    *_, last = Pipeline(Frames((t_us, in_1080p(rgb)) for t_us, rgb in timed))
    assert len(last.people) >= 3


def test_a_scan_that_a_busy_network_drops_is_made_up_for():
    door, walker = Region(0, 0, 100, 200, 1.0), Region(300, 0, 400, 200, 1.0)
    moved_on = Scan((), (walker._replace(left=320, right=420),))
    assert moved_on.including(Scan((), (door, walker))) == Scan((), (*moved_on.regions, door))
    assert moved_on.including(Scan((1.0,))) == Scan((1.0,), moved_on.regions)


def test_a_camera_s_frame_does_not_wait_for_a_turned_look():
    release, lying = threading.Event(), poses_of([Figure(100)])
    slow = SimpleNamespace(scan=lambda *_: release.wait() and lying)
    search, nobody = Search(slow, aside=True), np.zeros(0, TRACK)
    clock = itertools.count(0, 100_000)
    assert [search.look(None, next(clock), nobody, None) for _ in range(10)] == [None] * 10
    release.set()
    wait_until(lambda: search.look(None, next(clock), nobody, None))


def test_shadows_that_fake_a_moving_camera_leave_the_background_alone_and_a_pan_does_not():
    room = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 40), np.uint8), (160, 96))
    person, beside = np.float32([[40, 30, 60, 70]]), np.float32([[36, y] for y in range(30, 70)])
    background, drift = Background(), np.array([[1, 0, 0.2], [0, 1, 0]])
    for index in range(60):
        background.see(room[:, :128].copy(), 128, drift)
        background.learn(person - np.float32([20 * (index > 0), 0, 0, 0]), 0.03)
    assert background.foreground(beside) == 0
    for shift in range(1, 9):
        background.see(room[:, shift : shift + 128].copy(), 128, np.array([[1, 0, -1], [0, 1, 0]]))
    assert background.foreground(beside + np.float32([50, 0])) == 0
