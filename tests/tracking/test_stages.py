import numpy as np
import pytest

from kinesight import Stream
from kinesight.core.packet import Detection, Packet
from kinesight.core.stats import Stats
from kinesight.runtime.chain import Chain
from kinesight.settings import Settings
from kinesight.stages.gate import GateStage
from kinesight.stages.people import PeopleStage
from kinesight.tracking import ChangeDetector
from kinesight_drivers.frames.frame import ArrayFrame
from tests.media import Staged
from tests.tracking.scene import BLUE, HEIGHT, WIDTH, Figure, paint, poses_of, times

pytestmark = pytest.mark.kernels


def play(figures_at, seconds, found_at=None, prepare=None, **options):
    """Packets at 10 fps, with a network that finds `found_at(t)`: by default, everyone."""
    settings, packets = Settings.of(**options), []
    schedule, people = Staged(GateStage(settings)), Chain([PeopleStage(settings, Stats())], Stats())
    for index, t_us, t in times(seconds, 10):
        packet = Packet("scene", index, t_us, WIDTH, HEIGHT, ArrayFrame(paint(figures_at(t))))
        if prepare:
            prepare(packet)
        schedule(packet)
        if packet.wants_detection:
            poses = poses_of((found_at or figures_at)(t))
            packet.detection = Detection(poses, packet.frame, index, t_us)
        people(packet)
        packets.append(packet)
    return packets


def runs(packets):
    return [packet.index for packet in packets if packet.detection]


def walking(t):
    return [Figure(100 + 40 * t)]


@pytest.mark.parametrize("score", [0.35, 0.85])
def test_the_network_rests_and_a_still_person_is_kept_even_when_missed(score):
    figures = [Figure(200, score=score)]
    packets = play(lambda t: figures, 20, lambda t: [] if 4 < t < 10 else figures)
    assert runs(packets) == [*range(11), *range(30, 200, 20)]
    assert all([person.id for person in packet.people] == [1] for packet in packets)
    assert not packets[25].people[0].detected


def test_a_false_person_does_not_stay_in_a_still_scene():
    assert play(lambda t: [], 12, lambda t: [Figure(200)] if t < 1.5 else [])[-1].people == []


def test_someone_who_vanishes_is_not_kept_by_the_gate():
    packets = play(lambda t: walking(t) if t < 4 else [], 7)
    assert not any(packet.people for packet in packets[47:])


@pytest.mark.parametrize("every", [1, 4])
def test_whoever_enters_is_found_in_that_frame(every):
    packets = play(lambda t: walking(t) if t >= 2.5 else [], 3, detect_every=every)
    assert [len(packet.people) for packet in packets[24:27]] == [0, 1, 1]


def test_the_gate_changes_nothing_while_something_moves():
    for gated, free in zip(play(walking, 4), play(walking, 4, gate=False), strict=True):
        assert np.array_equal(gated.people[0].keypoints, free.people[0].keypoints)


@pytest.mark.parametrize(
    "figure_at", [lambda t: Figure(200 + t), lambda t: Figure(200 + 5 * t, stature=20)]
)
def test_slow_or_small_movement_keeps_it_awake(figure_at):
    packets = play(lambda t: [figure_at(t)], 6)
    assert all(packet.active for packet in packets)
    assert max(np.diff(runs(packets))) <= 2


@pytest.mark.parametrize("shape", [(480, 640), (1080, 1920), (2, 3)])
def test_sensor_noise_is_no_movement(shape):
    rng, changed = np.random.default_rng(0), ChangeDetector()
    frames = (rng.normal(100, min(8, shape[0] / 2), shape).astype(np.uint8) for _ in range(5))
    assert [changed(frame) for frame in frames] == [True, False, False, False, False]


def test_movement_is_seen_through_noise():
    rng, changed = np.random.default_rng(0), ChangeDetector()
    for x in range(100, 120, 3):
        gray = paint([Figure(x, BLUE, stature=60)])[..., 1]
        assert changed(np.clip(rng.normal(gray, 8), 0, 255).astype(np.uint8))


def test_events_decide_when_they_have_judged():
    def judge(packet):
        packet.active = packet.index == 15

    assert runs(play(lambda t: [], 3, prepare=judge)) == [*range(10), *range(15, 26, 2)]
    assert len(runs(play(lambda t: [], 3, prepare=judge, gate=False))) == 30


@pytest.mark.parametrize(("track", "expected_id"), [(True, 1), (False, None)])
def test_detect_every(track, expected_id):
    packets = play(walking, 1, detect_every=4, track=track)
    assert runs(packets) == [0, 4, 8]
    found = [[(person.id, person.detected) for person in packet.people] for packet in packets]
    assert found == [[(expected_id, index % 4 == 0)] for index in range(10)]


def test_stills_are_all_seen_and_have_no_ids():
    packets = play(
        lambda t: [Figure(200)], 2, prepare=lambda p: setattr(p, "still", True), detect_every=3
    )
    assert len(runs(packets)) == 20
    assert {person.id for packet in packets for person in packet.people} == {None}


def test_carried_people_keep_within_max_poses():
    def both(t):
        return [Figure(100 + 20 * t), Figure(300 + 20 * t, BLUE)]

    packets = play(both, 3, lambda t: [both(t)[t > 2]], max_poses=1)
    assert [person.id for packet in packets for person in packet.people] == [1] * 21 + [2] * 9


def test_a_clock_that_stumbles_stops_nothing():
    def stumble(packet):
        packet.t_us -= 250_000 * (packet.index == 5)

    assert {p.id for packet in play(walking, 1, prepare=stumble) for p in packet.people} == {1}


@pytest.mark.parametrize("x", [100, 400])
def test_a_new_lap_leaves_no_ghost_and_no_gap_even_in_a_still_scene(x):
    def loop(packet):
        packet.lap = packet.index // 25

    packets = play(lambda t: [Figure(100 if t < 2.45 else x)], 4, prepare=loop, detect_every=4)
    assert [[person.id for person in packet.people] for packet in packets] == (
        [[1]] * 25 + [[2]] * 15
    )


def reported(timed_figures, **options):
    """Ids by frame, through the whole pipeline, with a network that finds everyone."""
    now = []
    with Stream(detector=lambda rgb: poses_of(now), **options) as stream:
        for t_us, now[:] in timed_figures:
            yield [person.id for person in stream.process(paint(now), t_us).people]


def test_max_poses_stays_with_one_of_two_who_score_alike():
    def both(index, t):
        lead = 0.05 * (-1) ** (index // 2)
        return [Figure(100 + 30 * t, score=0.8 + lead), Figure(300 + 30 * t, BLUE, score=0.8)]

    timed = ((t_us, both(index, t)) for index, t_us, t in times(2, 10))
    assert list(reported(timed, max_poses=1)) == [[1]] * 20


@pytest.mark.parametrize(("track", "expected_id"), [(True, 1), (False, None)])
def test_a_poster_does_not_use_up_max_poses(track, expected_id):
    timed = [(0, [Figure(100, score=0.9), Figure(350, BLUE, score=0.7)])]
    poster = {"poster": "0,0 0.5,0 0.5,1 0,1"}
    assert list(reported(timed, max_poses=1, ignore=poster, track=track)) == [[expected_id]]


def test_whoever_enters_is_found_although_the_clock_is_stuck():
    timed = [(0, [])] + [(0, walking(t)) for _, _, t in times(0.5, 10)]
    assert list(reported(timed))[-1] == [1]
