import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight import draw
from kinesight.core.packet import Packet
from kinesight.settings import Settings
from kinesight.stages.lines import LineStage
from tests.media import Staged
from tests.stages.crossing_truth import by_frame, our_crossings, scores, tally, true_crossings
from tests.stages.test_zones import standing
from tests.tracking.scoring import labelled_rows

DOOR = {"door": "320,100 320,470"}


def play(frames, rate_hz=25, changes=(), laps=(), **options):
    """`frames` holds, for each frame, each id's feet: x, or x and y. People are 200 px tall."""
    settings = Settings.of(**{"lines": DOOR, **options})
    stage, packets = Staged(LineStage(settings), settings=settings), []
    for index, places in enumerate(frames):
        if index in changes:
            stage.settings = Settings.of(stage.settings, **changes[index])
        people = [standing(id_, *np.atleast_1d(feet)) for id_, feet in places.items()]
        t_us, lap = round(index * 1e6 / rate_hz), sum(index >= start for start in laps)
        packets.append(stage(Packet("a", index, t_us, 640, 480, people=people, lap=lap)))
    return packets


def walk(id_, start, end, steps=25):
    return [{id_: feet} for feet in np.linspace(start, end, steps)]


def events(packets):
    return [(e["event"], e["id"]) for packet in packets for e in packet.extras["line_events"]]


@pytest.mark.parametrize("rate_hz", [2, 7, 25, 60])
def test_each_direction_is_counted_at_any_frame_rate(rate_hz):
    packets = play(walk(1, 200, 450, 2 * rate_hz) + walk(1, 450, 200, 2 * rate_hz), rate_hz)
    assert events(packets) == [("in", 1), ("out", 1)]
    assert packets[0].extras == {"lines": {"door": {"in": 0, "out": 0}}, "line_events": []}
    assert packets[-1].extras["lines"] == {"door": {"in": 1, "out": 1}}


def test_in_is_upwards_on_a_line_drawn_from_left_to_right():
    up = walk(1, (300, 450), (300, 250))
    assert events(play(up, lines="a=0,.75 1,.75")) == [("in", 1)]
    assert events(play(up, lines="a=1,.75 0,.75")) == [("out", 1)]


def test_walking_around_the_end_of_a_line_is_no_crossing():
    around = walk(1, (200, 90), (450, 90)) + walk(1, (450, 90), (450, 300))
    assert events(play(around + walk(1, (450, 300), (200, 300)))) == [("out", 1)]


@given(st.lists(st.tuples(st.floats(-29, 29), st.integers(1, 60), st.booleans()), max_size=15))
def test_loitering_on_the_line_counts_once_however_the_id_changes(sways):
    frames, id_ = walk(1, 200, 320) + [{1: 320}] * 25, 1
    for dx, length, renamed in sways:
        id_ += renamed
        frames += [{id_: 320 + dx}] * length
    assert [kind for kind, _ in events(play(frames + walk(id_, 320, 450)))] == ["in"]


def test_turning_back_on_the_line_counts_nothing():
    assert events(play(walk(1, 200, 326) + walk(1, 326, 200))) == []


@pytest.mark.parametrize("hidden", [0, 5, 25])
def test_someone_whose_id_changes_on_the_line_is_counted(hidden):
    before, after = walk(1, 150, 310, 40), walk(2, 330 + 4 * hidden, 490 + 4 * hidden, 40)
    assert events(play(before + [{}] * hidden + after + [{}] * 100)) == [("in", 2)]


def test_a_stranger_beyond_the_line_is_not_taken_for_someone_lost():
    assert events(play(walk(1, 150, 300) + walk(2, 600, 500))) == []
    assert events(play(walk(1, 150, 300) + [{}] * 100 + walk(2, 340, 500))) == []


def test_someone_who_vanishes_just_beyond_the_line_has_crossed():
    assert events(play(walk(1, 200, 326) + [{}] * 300)) == [("in", 1)]


def test_two_people_who_pass_each_other_on_the_line_both_count():
    frames = [one | other for one, other in zip(walk(1, 200, 440), walk(2, 440, 200), strict=True)]
    assert sorted(events(play(frames))) == [("in", 1), ("out", 2)]


def test_a_change_of_the_settings_keeps_totals_and_is_no_crossing():
    changes = {
        30: {"lines": {"gate": DOOR["door"]}},
        35: {"lines": {"gate": "0,350 640,350"}},
        40: {"zone_anchor": "center"},
    }
    packets = play(walk(1, 200, 450) + [{1: 450}] * 25, changes=changes)
    assert packets[-1].extras["lines"] == {"gate": {"in": 1, "out": 0}}


def test_undoing_a_deletion_brings_the_totals_back():
    changes = {30: {"lines": {}}, 55: {"lines": DOOR}}
    packets = play(walk(1, 200, 450) + walk(1, 450, 200) + [{1: 200}] * 10, changes=changes)
    assert packets[-1].extras["lines"] == {"door": {"in": 1, "out": 0}}


def test_totals_outlast_the_lap_of_a_looped_file_and_its_jump_is_no_crossing():
    packets = play(walk(1, 280, 340) + walk(2, 280, 340), laps=[25])
    assert events(packets) == [("in", 1), ("in", 2)]
    assert packets[-1].extras["lines"] == {"door": {"in": 2, "out": 0}}


def test_real_paths_are_counted_right_over_a_grid_of_lines(data):
    folder, about = data / "mot/PETS09-S2L1", ((768, 576), 10)
    found = our_crossings(by_frame(labelled_rows(folder)), *about)
    result = scores(tally(true_crossings(folder, *about), found))
    assert min(result["Totals right"], result["Precision"], result["Recall"]) > 0.95


def test_people_who_are_gone_are_forgotten():
    stage = LineStage(Settings.of(lines=DOOR))
    for index in range(500):
        stage(Packet("a", index, 3_000_000 * index, 640, 480, people=[standing(index, 500)]))
    assert len(stage._walkers.by_id) == len(stage._lines.states[0]._progress) == 4


def test_a_line_outside_the_picture_is_reported(caplog):
    play([{}] * 3, lines={"far": "700,0 700,480", "through": "-50,200 900,200"})
    assert [message[:27] for message in caplog.messages] == ["the line 'far' lies outside"]


def test_a_line_is_drawn_with_an_arrow_that_points_in():
    rgb = draw(play([{}])[0])
    assert rgb[200, 320].any() and rgb[285, 335].any() and not rgb[:, :310].any()
