"""The real networks in real rooms: people who lie down, ghosts, cuts and darkness."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

from kinesight import Pipeline, Reset, Stream, to_record
from kinesight.core.poses import Poses
from kinesight.pose import PoseDetector
from kinesight.tracking import PersonTracker, absence, following
from kinesight.tracking.appearance import describe_looks
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.images import read_image
from tests.tracking.home import Frames, covers, cut_out, held, labels, pasted, timed_frames

EVERYWHERE = "all=0,0 1,0 1,1 0,1"


@pytest.fixture(scope="module")
def run(data, mirror):
    detector = PoseDetector(throughput=True)

    def run(source, **options):
        source = data / source if isinstance(source, str) else Frames(source)
        return list(Pipeline(source, detector=detector, zones=EVERYWHERE, **options))

    return run


def ids(packets):
    return [[person.id for person in packet.people] for packet in packets]


def entries(packets):
    return packets[-1].extras["zones"]["all"]["entries"]


@pytest.mark.parametrize("name", ["s1_Fall_15.mp4", "s3_Fall_20.mp4"])
def test_whoever_falls_is_kept_and_stays_while_lying_still(run, data, name):
    fall = list(timed_frames(data / "home" / name))
    end_us, last = fall[-1]
    packets = run(itertools.chain(fall, held(last, 40, end_us + 100_000, rate_hz=1)))
    assert ids(packets) == [[1]] * len(packets)
    assert covers(packets[-1].people, labels()[name]["last_body_xyxy"])


def test_the_pose_of_a_curled_body_does_not_wander_while_it_lies_still(run, data):
    fall = list(timed_frames(data / "home/s3_Fall_15.mp4"))
    end_us, last = fall[-1]
    packets = run(itertools.chain(fall, held(last, 70, end_us + 100_000, rate_hz=1)))
    assert ids(packets) == [[1]] * len(packets)
    boxes = np.array([packet.people[0].box for packet in packets[-65:]])
    assert np.count_nonzero(np.abs(np.diff(boxes, axis=0)).max(axis=1) > 10) <= 5


def test_a_motionless_body_is_kept_when_the_follower_stops_seeing_it(data, mirror, monkeypatch):
    fall = list(timed_frames(data / "home/s3_Fall_15.mp4", 10))
    end_us, last = fall[-1]
    with Stream() as stream:
        for t_us, rgb in itertools.chain(fall, held(last, 8, end_us + 100_000, rate_hz=1)):
            stream.process(rgb, t_us)
        monkeypatch.setattr(following, "_PRESENT", 2)
        # As after a tumble, the body has none of its person's colours.
        monkeypatch.setattr(absence, "describe_looks", lambda *a: 0 * describe_looks(*a))
        later = [stream.process(rgb, t) for t, rgb in held(last, 30, t_us + 1_000_000, rate_hz=1)]
    assert ids(later) == [[1]] * 30


def test_someone_who_stands_with_her_back_to_the_camera_is_never_turned_over(run, mirror):
    frames = timed_frames(mirror / "one-by-one-person-detection.mp4")
    people = [each for packet in run(itertools.islice(frames, 450, 690)) for each in packet.people]
    assert len(people) > 150
    assert all(each.keypoints[5:7, 1].mean() < each.keypoints[11:13, 1].mean() for each in people)


def test_the_follower_does_not_stay_where_its_person_has_gone_from(run, data):
    fall = list(timed_frames(data / "home/s1_Fall_15.mp4"))
    end_us, empty = fall[-1][0], fall[-1][1].copy()
    empty[330:460, :335] = fall[0][1][330:460, :335]
    empty[330:460, 230:335] = fall[0][1][330:460, 125:230]  # where his feet were at first
    packets = run(itertools.chain(fall, held(empty, 3, end_us + 100_000)))
    assert ids(packets)[len(fall) - 1] == [1]
    assert ids(packets[-15:]) == [[]] * 15


def test_the_follower_stays_on_a_fallen_man_while_somebody_passes_in_front(run, data):
    _, room = next(timed_frames(data / "home/s1_Fall_15.mp4"))
    visitor = cut_out(room, PoseDetector()(room).keypoints[0], 330)
    fall = [rgb for _, rgb in timed_frames(data / "home/s3_Fall_20.mp4", 10)][15:52]
    fall += fall[-1:] * 25
    path = np.interp(range(len(fall)), [0, 20, len(fall)], [60, 90, 620])
    packets = run((100_000 * n, pasted(rgb, visitor, path[n], 130)) for n, rgb in enumerate(fall))
    assert ids(packets) == [[1, 2]] * len(fall)
    body = labels()["s3_Fall_20.mp4"]["last_body_xyxy"]
    # While he is partly hidden, the size of his box turns on the last digits of the arithmetic.
    boxes = np.array([packet.people[0].box for packet in packets[30:]])
    middles = boxes[:, :2] + boxes[:, 2:] / 2
    assert ((middles > body[:2]) & (middles < body[2:])).all()
    assert covers(packets[-1].people[:1], body)


def test_someone_who_lies_there_from_the_start_is_found(run, data):
    *_, (_, last) = timed_frames(data / "home/s1_Fall_15.mp4")
    packets = run(held(last, 3))
    assert ids(packets[10:]) == [[1]] * 20
    assert covers(packets[-1].people, labels()["s1_Fall_15.mp4"]["last_body_xyxy"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("split", [[1]] * 60),
        ("lying", [[1, 2]] * 95),
        ("ir", [[1]] * 60),
        ("timelapse", [[1, 2]] * 35),
    ],
)
def test_each_body_is_one_person_throughout(run, name, expected):
    packets = run(f"cases/{name}.mp4")
    assert ids(packets) == expected
    assert entries(packets) == len(expected[0])


def test_a_camera_that_hangs_upside_down_finds_both_people(run):
    packets = run("cases/upside.mp4")
    assert ids(packets[12:]) == [[1, 2]] * 23
    assert all(person.keypoints[0, 1] > person.keypoints[11, 1] for person in packets[-1].people)


def test_a_cut_ends_everyone_at_once(run):
    packets = run("cases/scenecut.mp4")
    assert [packet.index for packet in packets if packet.reset is Reset.CUT] == [24]
    assert ids(packets[24:]) == [[3, 4]] * 24
    assert max(packet.extras["zones"]["all"]["count"] for packet in packets) == 2


def test_a_cut_to_somebody_else_in_the_same_place_is_a_new_person(run):
    found = ids(run("cases/jumpcut.mp4"))
    assert (found[:20], found[22:]) == ([[1]] * 20, [[2]] * 18)


def test_a_long_darkness_ends_nobody(run, data):
    _, lit = next(timed_frames(data / "cases/ir.mp4"))
    dark = held(np.full_like(lit, 8), 30, 1_000_000, rate_hz=2)
    packets = run(itertools.chain(held(lit, 1), dark, held(lit, 1, 31_000_000)))
    assert ids(packets) == [[1]] * 80


@pytest.mark.parametrize(("is_there", "expected"), [(True, [1]), (False, [])])
def test_after_darkness_a_fallen_man_is_kept_only_if_he_is_there(run, data, is_there, expected):
    fall = list(timed_frames(data / "home/s1_Fall_15.mp4", 10))[15:45]
    (_, first), (end_us, lit) = fall[0], fall[-1]
    dark = held(np.full_like(lit, 6), 3, end_us + 500_000, rate_hz=2, noise=0)
    if not is_there:
        lit = lit.copy()
        lit[330:460, :335] = first[330:460, :335]
        lit[330:460, 230:335] = first[330:460, 125:230]
    grey = np.dstack([lit[..., 1]] * 3)
    packets = run(itertools.chain(fall, dark, held(grey, 4, end_us + 3_500_000, 5, noise=0)))
    assert ids(packets[-5:]) == [expected] * 5


def test_no_limb_leaps_across_a_standing_man(run):
    keypoints = np.array([packet.people[0].keypoints[:, :2] for packet in run("cases/limbs.mp4")])
    assert np.linalg.norm(np.diff(keypoints, axis=0), axis=2).max() < 60


@pytest.mark.parametrize(("belief", "later"), [(0.65, 0), (0.9, 1)])
def test_the_follower_alone_keeps_nothing_doubtful_that_never_moves(data, mirror, belief, later):
    _, room = next(timed_frames(data / "home/s1_Fall_15.mp4"))
    detector = PoseDetector()
    poses, tracker = detector(room), PersonTracker(detector=detector)
    detector.verify = lambda *_: belief
    counts = [len(tracker.update(t, poses.best(0 if t else 1), rgb)) for t, rgb in held(room, 6)]
    assert counts[:15] == [1] * 15 and counts[45:] == [later] * 15


def test_the_follower_leaves_no_pose_on_the_empty_room(data, mirror, monkeypatch):
    """Even if it is sure, and the furniture has the colours of the person who has gone."""
    _, room = next(timed_frames(data / "home/s1_Fall_15.mp4"))
    _, empty = next(timed_frames(data / "clips/one_person_enter_leave.mp4"))
    detector, follow = PoseDetector(), PoseDetector.follow
    visitor = cut_out(room, detector(room).keypoints[0], 300)
    walk = [pasted(empty, visitor, x, 100) for x in range(100, 400, 20)]
    monkeypatch.setattr(following, "look_distance", lambda *_: 0)
    detector.follow = lambda _, anchors: follow(detector, ArrayFrame(walk[-1]), anchors)
    results = Pipeline([empty] * 5 + walk + [empty] * 30, fps=10, detector=detector, gate=False)
    counts = [len(packet.people) for packet in results]
    assert counts[19] == 1 and not any(counts[-15:])


def test_a_turned_pose_on_the_shoulders_of_somebody_known_is_nobody(data, mirror):
    _, room = next(timed_frames(data / "home/s1_Fall_15.mp4"))
    upright = PoseDetector()(room).best(1)
    shoulders = upright.keypoints[0, 5:7].mean(axis=0)
    sideways = 1.5 * (upright.keypoints - shoulders) @ np.float32([[0, 1], [-1, 0]]) + shoulders
    scores = np.float32([[0.3] * 5 + [0.7] * 12])
    for shift_px, count in ((0, 1), (-200, 2)):
        turned = Poses(sideways + np.float32([shift_px, 0]), scores, np.float32([0.55]))
        tracker = PersonTracker()
        tracker.update(0, upright, room)
        assert len(tracker.update(100_000, upright, room, turned=turned)) == count


def test_a_fire_hydrant_is_nobody_unless_raw_candidates_are_asked_for(run):
    assert not any(ids(run("cases/object.mp4", end=6)))
    assert all(ids(run("cases/object.mp4", end=0.5, score_threshold=0.1)))


@pytest.mark.parametrize(
    "change", [{"score_threshold": 0.3}, {"score_threshold": 0.2}, {"ignore": EVERYWHERE}]
)
def test_a_raw_candidate_goes_when_the_settings_no_longer_ask_for_it(data, mirror, change):
    _, hydrant = next(timed_frames(data / "cases/object.mp4"))
    with Stream(score_threshold=0.1) as stream:
        assert stream.process(hydrant, 0).people
        stream.update(**change)
        *_, last = (stream.process(hydrant, t_us) for t_us in range(250_000, 6_000_000, 250_000))
    assert last.people == []


def test_the_follower_lets_go_of_someone_under_a_raised_threshold(data, mirror):
    _, sitting = next(timed_frames(data / "home/s3_ADL_15.mp4"))
    with Stream() as stream:
        assert stream.process(sitting, 0).people
        stream.update(score_threshold=0.99)
        assert not any(stream.process(sitting, 200_000 * n).people for n in range(1, 5))


def test_a_time_lapse_shows_someone_who_lies_in_one_frame_only(run, data):
    (_, standing), *_, (_, lying) = timed_frames(data / "home/s1_Fall_15.mp4")
    packets = run([(0, standing), (15_000_000, lying), (30_000_000, standing)])
    assert [len(packet.people) for packet in packets] == [1, 1, 1]
    assert covers(packets[1].people, labels()["s1_Fall_15.mp4"]["last_body_xyxy"])


@pytest.mark.parametrize("track", [True, False])
def test_nobody_is_reported_in_an_ignored_area(run, track):
    both, left = (
        run("clips/two_people_walking.mp4", end=0.1, track=track, ignore=areas)[0].people
        for areas in ({}, {"poster": "300,0 480,0 480,270 300,270"})
    )
    assert (len(both), len(left)) == (2, 1)
    assert left[0].keypoints[0, 0] < 300


def test_stills_of_fallen_people_and_of_nobody(data, mirror):
    def counts(folder, **options):
        detector = PoseDetector(**options)
        paths = sorted((data / folder).glob("*.jpg"))[4::6]
        return [len(detector.detect(read_image(path))) for path in paths]

    assert counts("lying", refine=True).count(1) >= 6
    assert sum(counts("nobody")) <= 1


def test_knees_bend_in_a_squat_and_angles_follow_a_mirror(run, data, tmp_path):
    packets = run("home/s3_ADL_07.mp4", end=1.2, angles=True, privacy=True, out=tmp_path / "a.mcap")
    standing, squatting = (packets[index].people[0].extras["angles"] for index in (3, 32))
    assert min(standing["left_knee"], standing["right_hip"]) > 140
    assert max(squatting["left_knee"], squatting["right_knee"]) < 80
    assert standing["left_shoulder"] < 45
    mirrored = list(Pipeline(tmp_path / "a.mcap", flip=True))[3].people[0].extras["angles"]
    assert mirrored["right_elbow"] == standing["left_elbow"]


def test_a_fall_gives_the_same_results_on_any_number_of_threads(run, data):
    fall = list(timed_frames(data / "home/s3_Fall_20.mp4"))[25:55]
    with Stream(threads=1, zones=EVERYWHERE) as stream:
        inline = [to_record(stream.process(rgb, t_us))["people"] for t_us, rgb in fall]
    assert inline == [to_record(packet)["people"] for packet in run(fall)]


def test_after_warming_up_a_fall_compiles_nothing(data, mirror):
    script = """
import sys, kinesight, numba.core.dispatcher
pipeline = kinesight.Pipeline(sys.argv[1], start=1.5, end=4)
pipeline.warm_up()
numba.core.dispatcher.Dispatcher.compile = None
pipeline.run()
"""
    subprocess.run([sys.executable, "-c", script, data / "home/s3_Fall_19.mp4"], check=True)
