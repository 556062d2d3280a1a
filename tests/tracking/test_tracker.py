from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from kinesight.settings import SettingsError
from kinesight.tracking import PersonTracker, body_boxes, motion, updates
from kinesight.tracking.tracker import MAX_TRACKS, pose_arrays
from kinesight.tracking.tracks import sightings
from tests.tracking.scene import BLUE, GREEN, Figure, error_px, nearest, paint, poses_of, times

pytestmark = pytest.mark.kernels


def step(tracker, t_us, figures, detected=None, **options):
    """Show `figures`, of which the network finds `detected`: by default, all."""
    poses = poses_of(figures if detected is None else detected)
    return tracker.update(t_us, poses, paint(figures, **options))


def ids(people):
    return [person.id for person in people]


@pytest.mark.parametrize(("rate_hz", "dropped"), [(7, 0), (30, 0), (60, 0), (30, 0.5)])
def test_ids_last_through_a_crossing_at_any_rate(rate_hz, dropped):
    tracker, rng = PersonTracker(), np.random.default_rng(1)
    for index, t_us, t in times(3, rate_hz):
        if index and rng.random() < dropped:
            continue
        behind, front = Figure(110 + 90 * t), Figure(370 - 90 * t, BLUE)
        apart = abs(behind.x - front.x) > 35
        poses = poses_of([behind, front] if apart else [front], 1.5, rng)
        people = tracker.update(t_us, poses, paint([behind, front]))
        if apart:
            assert (
                [nearest(people, figure).id for figure in (behind, front)] == [1, 2] == ids(people)
            )


def test_two_who_meet_out_of_sight_and_turn_back_are_told_apart_by_their_clothes():
    tracker = PersonTracker()
    for _, t_us, t in times(4, 15):
        gap = 70 * abs(t - 2)
        figures = [Figure(240 - gap), Figure(240 + gap, BLUE)]
        people = step(tracker, t_us, figures if gap > 30 else [])
    assert [nearest(people, figure).id for figure in figures] == [1, 2]


@pytest.mark.parametrize(
    ("colour", "memory_s", "expected"), [(None, 10, 1), (GREEN, 10, 2), (None, 1, 2)]
)
def test_an_id_returns_only_to_the_same_person_within_the_memory(colour, memory_s, expected):
    tracker = PersonTracker(track_memory_s=memory_s)
    for _, t_us, t in times(4.5, 10):
        back = Figure(260, colour) if colour else Figure(260)
        people = step(tracker, t_us, [Figure(200)] if t < 1 else [] if t < 4 else [back])
        assert not (2 < t < 4 and people)
    assert ids(people) == [expected]


def test_someone_hidden_during_a_pan_is_found_again_beside_a_twin():
    tracker = PersonTracker()
    for index, t_us, _ in times(2):
        pan_px = 6 * min(max(index - 20, 0), 20)
        figures = [Figure(200 - pan_px), Figure(320 - pan_px)]
        people = step(tracker, t_us, [] if 15 < index < 45 else figures, pan_px=pan_px)
    assert [nearest(people, figure).id for figure in figures] == [1, 2]


@pytest.mark.parametrize("enlargement", [1, 4])
def test_flow_carries_a_swerving_person_between_runs_of_the_network(enlargement):
    tracker = PersonTracker()
    for index, t_us, t in times(1.5):
        figure = Figure(200 + 50 * np.sin(3 * t), y=135 + 10 * np.sin(7 * t))
        picture = cv2.resize(paint([figure]), None, fx=enlargement, fy=enlargement)
        poses = poses_of([figure])
        poses.keypoints *= enlargement
        (person,) = tracker.update(t_us, None if index % 10 else poses, picture)
        assert (person.id, person.detected) == (1, index % 10 == 0)
        person.keypoints /= enlargement
        assert error_px(person, figure) < 3


@pytest.mark.parametrize("late", [1, 6, 12])
def test_late_poses_are_brought_to_the_present(late):
    tracker, figures = PersonTracker(), []
    for index, t_us, t in times(1.5):
        figures.append((t_us, Figure(100 + 70 * t)))
        options = {}
        if index and index % late == 0:
            then_us, then = figures[index - late]
            options = {"poses": poses_of([then]), "poses_t_us": then_us}
        people = tracker.update(t_us, image=paint([figures[-1][1]]), **options)
        assert ids(people) == ([1] if index >= late else [])
        assert all(error_px(person, figures[-1][1]) < 2 for person in people)


def test_a_missed_person_is_carried_while_visible_and_not_for_ever():
    tracker = PersonTracker()
    for _, t_us, t in times(5.5, 10):
        figure = Figure(100 + 50 * t)
        people = step(tracker, t_us, [figure], [figure] if t < 3 else [])
        if 3 <= t < 4:
            assert not people[0].detected
            assert error_px(people[0], figure) < 3
    assert people == []


def test_nobody_is_reported_after_walking_out_of_the_picture():
    tracker = PersonTracker()
    for _, t_us, t in times(2.6):
        figure = Figure(280 + 100 * t)
        people = step(tracker, t_us, [figure], [figure] if figure.x < 470 else [])
        assert not (figure.x > 495 and people)


def test_nor_are_they_carried_outside_it_until_the_network_next_runs():
    tracker = PersonTracker()
    for index, t_us, t in times(2):
        figure = Figure(380 + 100 * t)
        people = tracker.update(t_us, None if index else poses_of([figure]), paint([figure]))
        assert people or figure.x > 470
    assert people == []


def test_a_good_pose_shows_at_once_and_a_poor_one_only_if_it_lasts():
    tracker = PersonTracker()
    step(tracker, 0, [])
    good, poor, flicker = Figure(100), Figure(240, BLUE, score=0.35), Figure(380, GREEN, score=0.35)
    assert ids(step(tracker, 40_000, [good, poor, flicker])) == [1]
    assert ids(step(tracker, 80_000, [good, poor])) == [1, 2]


def test_a_doubled_pose_is_one_person():
    assert ids(step(PersonTracker(), 0, [Figure(100), Figure(103, score=0.5)])) == [1]


def test_poses_alone_are_enough():
    tracker = PersonTracker()
    for _, t_us, t in times(3):
        figures = [Figure(110 + 90 * t), Figure(370 - 90 * t)]
        people = tracker.update(t_us, poses_of(figures[abs(t - 1.44) < 0.2 :]))
    assert [nearest(people, figure).id for figure in figures] == [1, 2]


@pytest.mark.parametrize("rate_hz", [10, 30])
def test_smoothing_halves_jitter(rate_hz):
    tracker, rng, figure = PersonTracker(), np.random.default_rng(0), Figure(200)
    raw, smooth, picture = [], [], paint([figure])
    for _, t_us, _ in times(4, rate_hz):
        poses = poses_of([figure], 1.0, rng)
        raw.append(poses.keypoints[0])
        smooth.append(tracker.update(t_us, poses, picture)[0].keypoints[:, :2])
    assert np.std(smooth[rate_hz:], axis=0).mean() < 0.5 * np.std(raw, axis=0).mean()


@pytest.mark.parametrize("with_image", [True, False])
def test_smoothing_trails_a_sudden_walker_by_less_than_a_frame(with_image):
    tracker = PersonTracker()
    for index, t_us, _ in times(2):
        figure = Figure(100 + 4 * max(0, index - 30))
        (person,) = tracker.update(
            t_us, poses_of([figure]), paint([figure]) if with_image else None
        )
        assert error_px(person, figure) < 4


def test_a_thrown_arm_is_followed_although_flow_cannot_see_it():
    tracker, figure = PersonTracker(), Figure(200)
    for index, t_us, _ in times(1.1):
        poses = poses_of([figure])
        poses.keypoints[0, 9, 1] -= 50 * (index >= 31)
        (person,) = tracker.update(t_us, poses, paint([figure]))
    assert person.keypoints[9, :2] == pytest.approx(poses.keypoints[0, 9], abs=1)


def test_left_and_right_are_never_averaged():
    tracker, figure = PersonTracker(), Figure(200)
    other_way = [0, *(k + (1 if k % 2 else -1) for k in range(1, 17))]
    for index, t_us, _ in times(2):
        poses = poses_of([figure])
        if index % 4 == 3 or index > 30:
            poses.keypoints = poses.keypoints[:, other_way]
        (person,) = tracker.update(t_us, poses, paint([figure]))
        assert abs(person.keypoints[5, 0] - person.keypoints[6, 0]) == pytest.approx(24, abs=0.5)
        assert index > 30 or error_px(person, figure) < 0.5
    assert person.keypoints[:, :2] == pytest.approx(poses.keypoints[0], abs=0.5)


def test_without_smoothing_the_network_speaks():
    tracker, rng = PersonTracker(smooth=False), np.random.default_rng(0)
    for _, t_us, t in times(0.5):
        figure = Figure(200 + 30 * t)
        poses = poses_of([figure], 2.0, rng)
        (person,) = tracker.update(t_us, poses, paint([figure]))
        assert np.array_equal(person.keypoints[:, :2], poses.keypoints[0])
        assert person.box == pytest.approx(body_boxes(person.keypoints[None])[0], abs=0.01)


def test_results_belong_to_the_caller():
    tracker, figure = PersonTracker(), Figure(200)
    (first,) = step(tracker, 0, [figure])
    first.keypoints[:] = first.box[:] = 0
    assert error_px(step(tracker, 40_000, [figure])[0], figure) < 0.1
    assert not first.keypoints.any()


def test_memory_is_bounded():
    tracker = PersonTracker(track_memory_s=600)
    for index in range(30):
        tracker.update(index * 1000, poses_of([Figure(900 * n, y=900 * index) for n in range(30)]))
    assert len(tracker._tracks) == MAX_TRACKS


def test_after_a_reset_or_a_long_gap_ids_are_new():
    tracker, figures = PersonTracker(), [Figure(200)]
    assert ids(step(tracker, 5_000_000, figures)) == [1]
    with pytest.raises(ValueError, match=r"time went back.*reset"):
        step(tracker, 0, figures)
    tracker.reset()
    assert ids(step(tracker, 0, figures)) == [2]
    assert ids(step(tracker, 3_600_000_000, figures)) == [3]


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000, 3), (40, 7, 3)])
def test_odd_pictures_times_and_poses_give_finite_people(shape):
    tracker, rng = PersonTracker(), np.random.default_rng(0)
    for index in range(40):
        points = rng.normal(0, rng.choice([0, 10, 1e4]), (3, 17, 2))
        point_scores = rng.random((3, 17)) * rng.integers(2)
        poses = SimpleNamespace(keypoints=points, keypoint_scores=point_scores, scores=[0, 0.5, 1])
        picture = rng.integers(0, 256, shape if index % 9 else (20, 20), np.uint8)
        for person in tracker.update(index // 2 * 30_000, poses, picture):
            assert np.isfinite([*person.box, *person.keypoints.ravel()]).all()
            assert person.box[2:].min() > 0


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("keypoints", np.zeros((1, 18, 2)), r"\[n, 17, 2\].*not \[1, 18, 2\]"),
        ("keypoints", np.full((1, 17, 2), np.nan), "finite"),
        ("scores", np.array([85.0]), "from 0 to 1"),
        ("keypoint_scores", np.full((1, 17), np.nan), "from 0 to 1"),
    ],
)
def test_bad_poses_are_refused_and_change_nothing(field, value, message):
    tracker, poses = PersonTracker(), poses_of([Figure(200)])
    setattr(poses, field, value)
    with pytest.raises(ValueError, match=message):
        tracker.update(1_000_000, poses)
    assert ids(step(tracker, 0, [Figure(200)])) == [1]


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match="uint8"):
        PersonTracker().update(0, None, np.zeros((9, 9, 3)))
    with pytest.raises(ValueError, match="later than the frame"):
        PersonTracker().update(0, poses_of([]), poses_t_us=1)
    with pytest.raises(ValueError, match="whole number of microseconds"):
        PersonTracker().update(0.04)
    with pytest.raises(SettingsError, match="did you mean smooth"):
        PersonTracker(smoth=False)


@pytest.mark.parametrize("seed", range(5))
def test_someone_who_stands_stays_put_however_the_two_models_take_turns(seed):
    """With no optical flow, as on plain black clothes."""
    rng, still = np.random.default_rng(seed), np.zeros((1, 2), np.float32)

    def sighting():
        seen = sightings(*pose_arrays(poses_of([Figure(200)], 1.5, rng)), None)
        motion.start_motion(seen)
        return seen

    tracks, row = sighting(), np.zeros(1, np.intp)
    no_flow = still, np.zeros(1, np.float32), np.zeros((1, 17, 2), np.float32)
    for turn in rng.choice(["none", "follower", "network"], 300, p=[0.7, 0.15, 0.15]):
        motion.advance(tracks, 0.1, 1.0, 0.1 * tracks["velocity"], *no_flow)
        if turn == "follower":
            updates.absorb_followed(tracks[0], sighting()[0], False, True)
        elif turn == "network":
            updates.absorb(tracks, sighting(), row, row, 0.1, True)
        track = tracks[0]
        assert track["covariance"] ** 2 <= track["centre_variance"] * track["velocity_variance"]
        assert np.hypot(*track["velocity"]) < 0.2 * track["stature"]
