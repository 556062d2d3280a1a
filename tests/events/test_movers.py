from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kinesight.events import MoverTracker, make_events, read_events
from kinesight.events.windows import shifted
from tests.events import scenes
from tests.events.scenes import SIZE, boxes, followed, hot_pixels, lamp, mixed, noise

pytestmark = pytest.mark.kernels


def walker(t_s):
    return 20 + 100 * t_s, 60 + 20 * t_s, 30, 80


def follow(events, **options):
    return followed(MoverTracker(*SIZE), events, **options)


def ids(results):
    return {mover.id for movers in results.values() for mover in movers}


def check_follows(results, path, velocity, from_us=400_000, within_px=8):
    for t_us, movers in results.items():
        if t_us >= from_us:
            (mover,) = movers
            assert mover.id == 1
            assert_allclose(mover.box, path(t_us / 1e6), atol=within_px)
            assert_allclose(mover.velocity, velocity, atol=10 + 0.2 * np.hypot(*velocity))


@pytest.fixture(scope="module")
def walking():
    return boxes([walker], 2)


def test_a_mover_has_its_box_velocity_and_one_id(walking):
    results = follow(walking)
    assert results[100_000]
    check_follows(results, walker, (100, 20))


@pytest.mark.parametrize("speed", [30, 120, 500])
def test_the_two_edges_of_a_plain_thing_are_one_mover(speed):
    def path(t_s):
        return 10 + speed * t_s, 100, 50, 50

    events = boxes([path], min(1, 240 / speed), textured=False, rate_hz=max(speed, 100))
    check_follows(follow(events), path, (speed, 0), 300_000, within_px=6 + speed / 25)


def test_a_cloud_of_events_with_no_edges_is_found_by_its_travel():
    events = noise(40, 1.5, (20, 60, 30, 80))
    events["x"] += (events["t"] // 10_000).astype(np.uint16)
    check_follows(follow(events), lambda t_s: (20 + 100 * t_s, 60, 30, 80), (100, 0))


LAMP = 200, 20, 40, 30
DISTURBANCES = {
    "faint noise": partial(noise, 0.2, 2),
    "noise": partial(noise, 3, 2),
    "noise of one polarity": partial(noise, 2, 2, on_share=0.95),
    "a noisy patch": partial(noise, 8, 2, (180, 0, 140, 50)),
    "a very noisy patch": partial(noise, 40, 2, LAMP),
    "hot pixels": partial(hot_pixels, 60, 2),
    "hot clusters": partial(hot_pixels, 8, 2, side=3),
    "a mains lamp": partial(lamp, 100, 2, LAMP),
    "a faint mains lamp": partial(lamp, 120, 2, LAMP, chance=0.15),
    "a room lit by mains lamps": partial(lamp, 100, 2, (0, 0, *SIZE), chance=0.01),
    "a screen": partial(lamp, 30, 2, LAMP, chance=0.7, jitter_us=10_000),
    "a blinking light": partial(lamp, 9, 2, LAMP, jitter_us=15_000),
    "a slow blinking light": partial(lamp, 0.8, 2, LAMP, jitter_us=80_000),
}
ALONE = {
    "a blinking light in noise": lambda: mixed(lamp(5, 2, LAMP, 0.6, 1000), noise(0.3, 2)),
    "heavy noise": partial(noise, 20, 1),
    "a light switched on": partial(lamp, 0.5, 2, (0, 0, *SIZE), chance=0.8, jitter_us=200_000),
}


@pytest.mark.parametrize("name", DISTURBANCES | ALONE)
def test_noise_and_flicker_are_no_movers(name):
    assert not ids(follow((DISTURBANCES | ALONE)[name]()))


@pytest.mark.parametrize("name", DISTURBANCES)
def test_noise_and_flicker_hide_no_mover(name, walking):
    results = follow(mixed(walking, DISTURBANCES[name]()))
    # A hot pixel is muted after 0.6 s, and until then widens a box that it touches.
    check_follows(results, walker, (100, 20), 1_000_000 if "hot" in name else 400_000, 10)


def test_two_that_pass_each_other_keep_their_ids():
    paths = [lambda t: (20 + 90 * t, 60, 30, 80), lambda t: (270 - 90 * t, 80, 30, 80)]
    results = follow(boxes(paths, 2.6))
    assert len(ids(results)) == 2
    rightward = {m.id for movers in results.values() for m in movers if m.velocity[0] > 45}
    assert {m.id for m in results[2_500_000] if m.box[0] > 200} == rightward
    assert len(rightward) == 1


def test_two_that_part_become_two():
    paths = [lambda t: (130 - 60 * t, 60, 30, 80), lambda t: (160 + 60 * t, 60, 30, 80)]
    lefts = sorted(mover.box[0] for mover in follow(boxes(paths, 1.5))[1_500_000])
    assert_allclose(lefts, [40, 250], atol=8)


@pytest.mark.parametrize(("pause_s", "later_id"), [(0.6, 1), (2, 2)])
def test_a_mover_that_stops_is_gone_and_keeps_its_id_for_a_second(pause_s, later_id):
    def path(t_s):
        return 20 + 40 * (min(t_s, 1) + max(t_s - 1 - pause_s, 0)), 60, 30, 80

    results = follow(boxes([path], 1.5 + pause_s))
    assert results[1_550_000] == []
    assert [mover.id for mover in results[max(results)]] == [later_id]


def test_the_result_does_not_depend_on_the_cuts_or_the_clock(walking):
    events = mixed(walking, noise(1, 2))
    fine, coarse = follow(events, step_us=4000), follow(events, step_us=500_000)
    assert all(fine[t_us] == coarse[t_us] != [] for t_us in (500_000, 1_000_000, 2_000_000))
    for zero_us in (1_800_000_000_000_000, -5_000_000):
        late = shifted(events[events["t"] < 1_000_000], zero_us)
        assert MoverTracker(*SIZE)(late, zero_us + 1_000_000) == fine[1_000_000]


def test_years_of_silence_take_no_time_and_a_reset_gives_new_ids(walking):
    tracker, years_us = MoverTracker(*SIZE), 10**15
    assert [mover.id for mover in tracker(walking, 2_000_000)] == [1]
    assert [mover.id for mover in tracker(shifted(walking, years_us), years_us + 2_000_000)] == [2]
    tracker.reset()
    assert [mover.id for mover in tracker(walking, 2_000_000)] == [3]


def test_events_outside_the_sensor_are_refused():
    for x, y in ((320, 0), (0, 240)):
        with pytest.raises(ValueError, match="outside the 320x240 sensor"):
            MoverTracker(*SIZE)(make_events([1, x], [1, y], 1, [0, 90_000]), 100_000)


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (333, 129)])
def test_any_sensor_and_any_clutter_give_boxes_inside_it(size):
    rng, tracker = np.random.default_rng(0), MoverTracker(*size)
    for step in range(60):
        centres = rng.integers(0, size, (20 * step + 1, 2))
        places = (centres[:, None] + rng.integers(0, 4, (len(centres), 30, 2))).reshape(
            -1, 2
        ) % size
        events = make_events(*places.T, places[:, 0] // 3 % 2, 25_000 * step)
        for mover in tracker(events, 25_000 * (step + 1)):
            x, y, width, height = mover.box
            assert 0 <= x < x + width <= size[0] - 1 + 1e-6
            assert 0 <= y < y + height <= size[1] - 1 + 1e-6


def test_the_man_in_a_real_recording_is_one_mover(data):
    events = read_events(data / "events/dvs320x240.aedat4")
    results = follow(shifted(events, -int(events["t"][0])))
    (man,) = results[300_000]
    assert_allclose(man.box, (85, 20, 165, 220), atol=25)
    assert all(movers for t_us, movers in results.items() if t_us > 150_000)


def test_a_real_sensors_noise_is_no_mover_and_what_follows_is(data):
    events = read_events(data / "events/ros_vga_triggers_evt3.raw")
    results = scenes.followed(MoverTracker(640, 480), shifted(events, -int(events["t"][0])))
    assert not any(movers for t_us, movers in results.items() if t_us < 650_000)
    assert results[1_000_000]
    assert all(280 < mover.box[0] < 400 for movers in results.values() for mover in movers)
