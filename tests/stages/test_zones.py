import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight import Pipeline, draw
from kinesight.core.packet import Packet
from kinesight.settings import Settings
from kinesight.stages.zones import ZoneStage
from kinesight.tracking.counting import SteadyCount
from tests.media import Counting, Staged, person

RIGHT = {"right": [[320, 0], [640, 0], [640, 480], [320, 480]]}


def standing(id_, x, feet_y=400.0):
    someone = person(id_)
    someone.box = np.array([x - 40, feet_y - 200, 80, 200], np.float32)
    return someone


def zone_stage(**options):
    settings = Settings.of(**options)
    return Staged(ZoneStage(settings), settings=settings)


def play(frames, rate_hz=25, zones=RIGHT, **options):
    """`frames` holds, for each frame, the x of each id's feet."""
    stage, packets = zone_stage(zones=zones, **options), []
    for index, places in enumerate(frames):
        people = [standing(id_, x) for id_, x in places.items()]
        packets.append(Packet("a", index, round(index * 1e6 / rate_hz), 640, 480, people=people))
        stage(packets[-1])
    return packets


def events(packets):
    return [(e["event"], e["id"]) for packet in packets for e in packet.extras["zone_events"]]


def counts(packets):
    return [packet.extras["zones"]["right"]["count"] for packet in packets]


@pytest.mark.parametrize("rate_hz", [2, 7, 25, 60])
def test_a_visit_enters_dwells_and_leaves_at_any_frame_rate(rate_hz):
    frames = [{1: 100}] * rate_hz + [{1: 500}] * (3 * rate_hz + 1) + [{1: 100}] * 2 * rate_hz
    packets = play(frames, rate_hz, zone_dwell_s=2)
    assert events(packets) == [("enter", 1), ("dwell", 1), ("leave", 1)]
    at = {e["event"]: (p.t_us / 1e6, e) for p in packets for e in p.extras["zone_events"]}
    assert 1.25 <= at["enter"][0] <= 1.25 + 1 / rate_hz
    assert at["dwell"][0] == 3
    assert 5 < at["leave"][0] <= 5.001 + 1 / rate_hz
    assert at["leave"][1] == {"zone": "right", "event": "leave", "id": 1, "dwell_s": 3}
    assert packets[3 * rate_hz].extras["zones"] == {
        "right": {"count": 1, "ids": [1], "dwell_s": 2, "entries": 1}
    }
    assert packets[3 * rate_hz].people[0].extras == {"zones": ["right"]}
    assert packets[-1].people[0].extras == {"zones": []}


@given(st.lists(st.tuples(st.floats(-15, 15), st.integers(1, 60)), max_size=20))
def test_wavering_at_an_edge_enters_at_most_once_and_never_leaves(sways):
    frames = [{1: 320 + dx} for dx, length in sways for _ in range(length)]
    assert events(play(frames)) in ([], [("enter", 1)], [("enter", 1), ("dwell", 1)])


def test_a_glimpse_does_not_enter_and_a_short_occlusion_does_not_leave():
    assert events(play([{1: 500}] * 3 + [{}] * 50)) == []
    assert events(play(([{1: 500}] * 5 + [{1: 300}]) * 10)) == []
    packets = play([{1: 500}] * 10 + [{}] * 20 + [{1: 500}] * 10)
    assert events(packets) == [("enter", 1)]
    assert set(counts(packets)[7:]) == {1}


def test_a_renamed_person_never_counts_as_two_but_a_second_person_does():
    renamed = play([{1: 500}] * 20 + [{2: 505}] * 40)
    assert set(counts(renamed)[7:]) == {1}
    assert events(renamed) == [("enter", 1), ("leave", 1), ("enter", 2)]
    assert counts(play([{1: 500}] * 20 + [{1: 500, 2: 505}] * 20))[-1] == 2


def test_people_without_ids_are_counted_steadily_and_raise_no_events():
    packets = play([{None: 500}] * 10 + [{}] * 5 + [{None: 500}] * 5 + [{}] * 30)
    assert counts(packets) == [0] * 7 + [1] * 38 + [0] * 5
    assert events(packets) == []


@pytest.mark.parametrize(
    ("polygon", "anchor", "feet_y", "count"),
    [
        ("0,.9 1,.9 1,1 0,1", "feet", 600, 1),
        ("0,430 639,430 639,479 0,479", "feet", 600, 1),
        ("0,.9 1,.9 1,1 0,1", "feet", 400, 0),
        ("0,250 640,250 640,350 0,350", "center", 400, 1),
        ("0,250 640,250 640,350 0,350", "feet", 400, 0),
        ("0,0 640,0 640,480 400,480 400,100 200,100 200,480 0,480", "feet", 400, 0),
    ],
)
def test_a_still_is_counted_at_once_by_its_anchor(polygon, anchor, feet_y, count):
    still = Packet("a", 0, 0, 640, 480, still=True, people=[standing(None, 300, feet_y)])
    zone_stage(zones={"z": polygon}, zone_anchor=anchor)(still)
    assert still.extras["zones"]["z"]["count"] == count


def test_visitors_who_are_gone_are_forgotten():
    stage = ZoneStage(Settings.of(zones=RIGHT))
    for index in range(2000):
        stage(Packet("a", index, 40_000 * index, 640, 480, people=[standing(index // 3, 500)]))
    assert len(stage._zones.states[0].visits) < 12


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60))
def test_a_steady_count_moves_only_to_what_has_held(raw):
    steady, before = SteadyCount(2, 4), 0
    for second, count in enumerate(raw):
        now = steady(count, second * 1_000_000)
        if now > before:
            assert second >= 2 and min(raw[second - 2 : second + 1]) >= now
        if now < before:
            assert max(raw[second - 4 : second + 1]) <= now
        before = now
    assert [steady(2, (len(raw) + n) * 1_000_000) for n in range(12)][-1] == 2


def test_zones_follow_a_change_during_the_run():
    pipeline = Pipeline(Counting(200), poses=False, zones="a=0,0 1,0 1,1")
    names = []
    for packet in pipeline:
        names.append(list(packet.extras["zones"]))
        pipeline.update(zones="b=0,0 1,0 1,1")
    assert (names[0], names[-1]) == (["a"], ["b"])


def test_an_occupied_zone_is_drawn_in_another_colour():
    packets = play([{1: 500}] * 10)
    edges = []
    for packet in (packets[0], packets[-1]):
        packet.people = []
        rgb = draw(packet)
        assert not rgb[:, :300].any()
        edges.append(rgb[240, 320].tolist())
    assert edges == [[148, 163, 184], [251, 191, 36]]


def test_visits_end_with_the_lap_of_a_looped_file():
    stage, packets = zone_stage(zones=RIGHT), []
    for index in range(60):
        lap = index // 20
        people = [standing(lap + 1, 400 + 150 * (lap % 2))]
        packets.append(Packet("a", index, 40_000 * index, 640, 480, people=people, lap=lap))
        stage(packets[-1])
    assert max(counts(packets)) == 1
    assert events(packets) == [("enter", 1), ("leave", 1), ("enter", 2), ("leave", 2), ("enter", 3)]


HALVES = {"left": "0,0 .5,0 .5,1 0,1", "right": ".5,0 1,0 1,1 .5,1"}


def totals(packets):
    return [sum(zone["count"] for zone in packet.extras["zones"].values()) for packet in packets]


@pytest.mark.parametrize("id_", [1, None])
@given(st.lists(st.tuples(st.floats(-60, 60), st.integers(1, 30)), max_size=12))
def test_neighbouring_zones_never_count_one_person_twice(id_, sways):
    frames = [{id_: 200}] * 10 + [{id_: 319.5 + dx} for dx, length in sways for _ in range(length)]
    packets = play(frames, zones=HALVES)
    assert max(totals(packets)) == 1
    assert all(len(packet.people[0].extras["zones"]) <= 1 for packet in packets)


@pytest.mark.parametrize(
    "left", ["0,0 .5,0 .5,1 0,1", "0,0 .505,0 .5,1 0,1", "0,0 .49,0 .49,1 0,1"]
)
def test_a_person_is_handed_from_zone_to_zone_in_one_frame(left):
    packets = play([{1: x} for x in range(200, 440, 2)], zones=HALVES | {"left": left})
    assert set(totals(packets)[7:]) == {1}
    happened = [[(e["event"], e["zone"]) for e in p.extras["zone_events"]] for p in packets]
    assert list(filter(None, happened)) == [
        [("enter", "left")],
        [("leave", "left"), ("enter", "right")],
    ]


def test_a_new_id_across_a_border_does_not_count_twice():
    assert set(totals(play([{1: 310}] * 20 + [{2: 330}] * 40, zones=HALVES))[7:]) == {1}


def test_zones_that_overlap_hold_a_person_together():
    zones = {"all": "0,0 1,0 1,1 0,1", "mat": "498,398 503,398 503,403 498,403", **HALVES}
    assert play([{1: 500}] * 10, zones=zones)[-1].people[0].extras == {
        "zones": ["all", "mat", "right"]
    }


def test_a_still_on_a_border_is_in_one_zone():
    still = Packet("a", 0, 0, 640, 480, still=True, people=[standing(None, 319.5)])
    assert totals([zone_stage(zones=HALVES)(still)]) == [1]


def test_each_frame_of_a_time_lapse_counts_by_itself():
    packets = play([{2 * n: 400, 2 * n + 1: 600} for n in range(5)], rate_hz=1 / 15)
    assert counts(packets)[1:] == [2] * 4
    assert counts(play([{}, {None: 500}, {}], rate_hz=1 / 15)) == [0, 1, 0]


def test_changes_of_the_settings_keep_totals_and_end_the_visits_of_a_removed_zone():
    stage = zone_stage(zones=RIGHT)
    changes = {
        10: {"zone_dwell_s": 0.5},
        20: {"zones": {"east": RIGHT["right"]}},
        30: {"zones": {}},
    }
    packets = []
    for index in range(32):
        stage.settings = Settings.of(stage.settings, **changes.get(index, {}))
        packets.append(
            stage(Packet("a", index, 40_000 * index, 640, 480, people=[standing(1, 500)]))
        )
    assert events(packets[:31]) == [("enter", 1), ("dwell", 1), ("leave", 1)]
    assert packets[29].extras["zones"] == {
        "east": {"count": 1, "ids": [1], "dwell_s": 1.16, "entries": 1}
    }
    assert packets[30].extras["zone_events"][0]["zone"] == "east"
    assert packets[31].extras == {}


def test_a_zone_outside_the_picture_is_reported_once(caplog):
    zones = {"far": "700,0 900,0 900,400", "around": "-9e5,-9e5 9e5,-9e5 0,9e5", **HALVES}
    packets = play([{1: 500}] * 10, zones=zones | {"over": "0,0 1.02,0 1.02,1.01 0,1"})
    assert caplog.messages == [
        "the zone 'far' lies outside the 640x480 picture, so it counts nobody"
    ]
    assert packets[-1].people[0].extras["zones"] == ["around", "right", "over"]
