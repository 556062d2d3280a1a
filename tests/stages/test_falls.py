"""On a jointed figure, from several directions and camera heights."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from kinesight import Pipeline, draw
from kinesight.core.packet import Packet
from kinesight.core.reset import Reset
from kinesight.core.stats import Stats
from kinesight.outputs.mqtt import MqttOutput
from kinesight.runtime.privacy import PrivacyFilter
from kinesight.settings import Settings
from kinesight.stages.falls import AlertStore, FallStage, store
from tests.media import Staged, room_for, wait_until
from tests.stages.puppet import (
    ALL_FOURS,
    BED_SIT,
    BEND,
    CHAIR,
    CHAIR_REACH,
    FLOOR_SIT,
    HEIGHT,
    KNEES_UP,
    ON_BACK,
    ON_BED,
    ON_FRONT,
    PLANK,
    PLANK_LOW,
    SQUAT,
    STAND,
    WIDTH,
    act,
    seen,
)

FALL = (STAND, 1, STAND, 1, ON_FRONT, 2, ON_FRONT)
GET_UP = (ON_FRONT, 1, ALL_FOURS, 1, STAND, 2, STAND)
BESIDE_BED = ON_BED - [0, 0.52, 0, 0, 0, 0, 0]
FALLS = {
    "forwards": FALL,
    "backwards": (STAND, 1, STAND, 1, ON_BACK, 2, ON_BACK),
    "collapse": (STAND, 1, STAND, 0.5, SQUAT, 0.6, KNEES_UP, 2, KNEES_UP),
    "out of bed": (ON_BED, 1, ON_BED, 0.7, BESIDE_BED, 2, BESIDE_BED),
}
NO_FALLS = {
    "bend": (STAND, 1, STAND, 0.7, BEND, 4, BEND),
    "squat": (STAND, 1, STAND, 0.7, SQUAT, 4, SQUAT),
    "sit": (STAND, 1, STAND, 0.6, CHAIR, 1, CHAIR, 0.7, CHAIR_REACH, 4, CHAIR_REACH),
    "sit on the floor": (STAND, 1, STAND, 1, FLOOR_SIT, 4, FLOOR_SIT),
    "crawl": (STAND, 1, STAND, 1, ALL_FOURS, 4, ALL_FOURS),
    "push-ups": (STAND, 1, STAND, 0.6, SQUAT, 0.6, PLANK, *(0.8, PLANK_LOW, 0.8, PLANK) * 4),
    "lie on a bed": (STAND, 1, STAND, 1, BED_SIT, 0.5, BED_SIT, 1, ON_BED, 2, ON_BED),
    "lie down": (STAND, 1, SQUAT, 1, FLOOR_SIT, 1, FLOOR_SIT, 1.5, ON_BACK, 2, ON_BACK),
}
VIEWS = [{"camera_m": m, "facing": turn} for m in (0.6, 1.3) for turn in range(0, 181, 45)]
FLOOR = {"zones": {"mat": "0,.55 1,.55 1,1 0,1"}, "rest_zones": "mat"}


def film(script, rate_hz=15, **view):
    noise = np.random.default_rng(0)
    return [[seen(pose, noise=noise, **view)] for pose in act(*script, rate_hz=rate_hz)]


def nobody(seconds):
    return [[]] * (15 * seconds)


def play(frames, rate_hz=15, resets=None, acknowledged=None, **options):
    settings = Settings.of(falls=True, **options)
    falls, packets = FallStage(settings), []
    stage = Staged(falls, settings=settings)
    for index, people in enumerate(frames):
        packet = Packet("a", index, round(index * 1e6 / rate_hz), WIDTH, HEIGHT, people=people)
        packet.reset = (resets or {}).get(index)
        if index in (acknowledged or {}):
            falls.acknowledge(acknowledged[index])
        packets.append(stage(packet))
    return packets


def alerts(packets):
    return [(each["event"], each["id"]) for packet in packets for each in packet.extras["alerts"]]


def seconds_of(packets):
    return {each["event"]: p.t_us / 1e6 for p in packets for each in p.extras["alerts"]}


@pytest.mark.parametrize("name", FALLS)
def test_a_fall_in_any_direction_is_told_once(name):
    for view in VIEWS:
        assert alerts(play(film(FALLS[name], **view))) == [("fall", 1)], view


@pytest.mark.parametrize("name", NO_FALLS)
def test_everyday_movements_are_no_falls(name):
    for view in VIEWS:
        assert alerts(play(film(NO_FALLS[name], **view), down_s=5)) == [], view


@pytest.mark.parametrize(
    ("pose", "posture"),
    [(STAND, "standing"), (CHAIR, "sitting"), (ON_BACK, "lying"), (PLANK, None)],
)
def test_a_still_gets_a_posture_and_no_alert(pose, posture):
    (packet,) = play([[seen(pose, id_=None)]])
    assert packet.people[0].extras == {"posture": posture}
    assert packet.extras == {"alerts": [], "open_alerts": [], "down": False}


@pytest.mark.parametrize("rate_hz", [3, 10, 60])
def test_fall_down_and_up_come_in_time_at_any_frame_rate(rate_hz):
    packets = play(film((*FALL, 4, *GET_UP), rate_hz), rate_hz, down_s=4)
    assert alerts(packets) == [("fall", 1), ("down", 1), ("up", 1)]
    at = seconds_of(packets)
    assert at["fall"] < 3.4 and 5.4 < at["down"] < 6.4 and 9 < at["up"] < 11.4
    for packet in packets:
        assert packet.extras["down"] == (at["fall"] <= packet.t_us / 1e6 < at["up"])
    assert packets[7 * rate_hz].extras["open_alerts"] == [
        {"event": "fall", "id": 1, "for_s": pytest.approx(7 - at["fall"], abs=0.001)}
    ]


@pytest.mark.parametrize("script", [(STAND, 5, ON_FRONT, 5, ON_FRONT), (ON_BACK, 5, ON_BACK)])
def test_lying_however_it_came_about_is_down_except_in_a_rest_zone(script):
    for view in VIEWS[5:]:
        assert alerts(play(film(script, **view), down_s=4)) == [("down", 1)], view
    assert alerts(play(film(script), down_s=4, **FLOOR)) == []


def test_dropping_onto_a_rest_zone_is_no_fall_but_rolling_out_of_one_is():
    assert alerts(play(film(FALL), **FLOOR)) == []
    bed = {"zones": {"bed": "0,0 1,0 1,.6 0,.6"}, "rest_zones": "bed"}
    assert alerts(play(film(FALLS["out of bed"]), **bed)) == [("fall", 1)]


def test_a_rest_zone_that_is_no_zone_is_reported_once(caplog):
    play(nobody(1), rest_zones="bad")
    assert caplog.messages == ["rest_zones names 'bad', but no zone is called that"]


@pytest.mark.parametrize("shift_px", [(-335, 0), (130, 0), (0, 150)])
def test_a_fall_that_ends_partly_out_of_the_picture(shift_px):
    frames = film(FALL, shift_px=shift_px)
    assert (frames[-1][0].keypoints[:, 2] < 0.1).any()
    assert alerts(play(frames)) == [("fall", 1)]


def test_someone_found_lying_with_their_legs_out_of_the_picture_is_down():
    frames = film((ON_FRONT, 3, ON_FRONT), shift_px=(-400, 0))
    assert (frames[0][0].keypoints[13:, 2] < 0.1).all()
    assert alerts(play(frames, down_s=2)) == [("down", 1)]


def test_a_wrong_pose_now_and_then_does_not_put_off_the_alert():
    frames = film((ON_BACK, 12, ON_BACK))
    for start in (50, 100, 140):
        frames[start : start + 6] = film((CHAIR, 0.4, CHAIR))
    assert seconds_of(play(frames)) == {"down": 10}


def test_bending_with_the_legs_hidden_is_not_lying():
    frames = film((STAND, 1, STAND, 0.7, BEND, 5, BEND))
    for (person,) in frames:
        person.keypoints[13:, 2] = 0
    assert alerts(play(frames, down_s=2)) == []


def test_a_fall_at_the_end_of_a_walk_towards_a_high_camera():
    away, near = np.array([-3, *[0] * 6]), {"facing": 180, "camera_m": 2.2, "distance_m": 4}
    walk = (STAND + away, 3, STAND)
    assert alerts(play(film((*walk, 1, ON_FRONT, 2, ON_FRONT), **near))) == [("fall", 1)]
    assert alerts(play(film((*walk, 4, STAND), **near), down_s=1)) == []


def test_someone_who_comes_back_into_view_further_away_is_not_lying():
    for pose, posture in [(STAND, "standing"), (CHAIR, "sitting")]:
        far = film((pose, 4, pose), distance_m=8, shift_px=(-280, 0))
        packets = play(film((STAND, 2, STAND), distance_m=2.6) + nobody(1) + far, down_s=1)
        assert (alerts(packets), packets[-1].people[0].extras["posture"]) == ([], posture)


def test_a_tracker_that_stays_on_the_shadow_of_someone_who_left_raises_nothing():
    leaving = [[seen(STAND, shift_px=(x, 0))] for x in range(0, 300, 15)]
    shadow = film((ON_BACK, 4, ON_BACK), distance_m=9, shift_px=(270, 60))
    assert alerts(play(leaving + shadow)) == []


@pytest.mark.parametrize("side", [1, -1])
def test_a_large_pose_that_is_left_at_the_side_is_a_fall_only_if_they_stood_there(side):
    def at_side(script):
        return film(script, facing=0, shift_px=(side * 270, 0))

    leaving = [[seen(STAND, shift_px=(side * x, 0))] for x in range(0, 271, 15)]
    assert alerts(play(leaving + at_side((ON_FRONT, 1.2, ON_FRONT)) + nobody(15))) == []
    assert alerts(play(leaving + at_side((STAND, 3, *FALL)))) == [("fall", 1)]
    assert alerts(play(leaving + at_side((ON_FRONT, 14, ON_FRONT)))) == [("down", 1)]


@pytest.mark.parametrize("name", ["s3_Fall_16.mp4", "s3_Fall_15.mp4"])
def test_a_real_fall_is_told_once_and_in_time(data, mirror, name):
    results = Pipeline(data / "home" / name, end=4.9, falls=True)
    assert [kind for kind, _ in alerts(results)] == ["fall"]


def test_sitting_up_on_the_floor_is_not_yet_up():
    script = (*FALLS["backwards"], 1, FLOOR_SIT, 4, FLOOR_SIT)
    assert alerts(play(film(script))) == [("fall", 1)]
    assert alerts(play(film((*script, 1, CHAIR, 2, CHAIR)))) == [("fall", 1), ("up", 1)]


@pytest.mark.parametrize("frame", range(14, 60, 5))
@pytest.mark.parametrize("hidden", [0, 6])
def test_a_change_of_id_at_any_moment_loses_and_repeats_nothing(frame, hidden):
    script = (*FALL, 3, *GET_UP)
    frames = film(script)[:frame] + [[]] * hidden + film(script, id_=2)[frame + hidden :]
    told = alerts(play(frames, down_s=4))
    assert [kind for kind, _ in told] == ["fall", "down", "up"]
    assert told[-1] == ("up", 2)


def test_two_ids_on_one_body_are_one_alert():
    script = (*FALL, 8, *GET_UP)
    first, second = film(script), film(script, id_=2)
    frames = [
        a * (n < 160) + b * (n > 50) for n, (a, b) in enumerate(zip(first, second, strict=True))
    ]
    assert alerts(play(frames, down_s=4)) == [("fall", 1), ("down", 1), ("up", 2)]


def test_someone_who_is_lost_from_view_stays_down_until_seen_to_get_up():
    packets = play(film(FALL)[:35] + nobody(120) + film(GET_UP, id_=7))
    assert alerts(packets) == [("fall", 1), ("down", 1), ("up", 7)]
    assert all(packet.extras["down"] for packet in packets[60 : 15 * 123])


def test_the_wrong_last_pose_of_someone_who_vanishes_is_no_fall():
    carried = [[seen(ON_FRONT)]] * 8
    assert alerts(play(film((STAND, 2, STAND)) + carried + nobody(15))) == []


def test_a_fall_is_told_although_the_skeleton_then_becomes_too_poor_to_measure():
    poor = seen(ON_FRONT)
    poor.keypoints[5:, 2] = 0.1
    frames = film((STAND, 2, STAND)) + [[seen(ON_FRONT)]] * 8 + [[poor]] * 20
    assert alerts(play(frames)) == [("fall", 1)]


@pytest.mark.parametrize("mistake", ["too large", "feet up"])
def test_one_wrong_pose_does_not_lay_down_someone_who_sits(mistake):
    frames = film((CHAIR, 12, CHAIR))
    points = frames[0][0].keypoints[:, :2]
    points += (points - points[5:7].mean(axis=0)) * (1.0 if mistake == "too large" else 0.6)
    if mistake == "feet up":
        frames[5][0].keypoints[15:, 1] = frames[5][0].keypoints[5:7, 1].mean() + 25
    packets = play(frames)
    assert alerts(packets) == []
    assert packets[-1].people[0].extras["posture"] == "sitting"


def test_a_passer_by_ends_the_alert_of_someone_unseen_only_long_afterwards():
    def passing(id_):
        return [[seen(STAND, id_=id_, shift_px=(x, 0))] for x in range(-250, 250, 5)]

    assert alerts(play(film(FALL) + passing(2), down_s=100)) == [("fall", 1)]
    frames = film(FALL) + nobody(70) + passing(2)
    assert alerts(play(frames, down_s=100)) == [("fall", 1), ("up", 1)]


def test_a_glimpse_of_something_that_lies_raises_nothing_and_is_forgotten():
    stage = FallStage(Settings.of(falls=True))
    for index, people in enumerate(film((ON_BACK, 2, ON_BACK)) + nobody(20)):
        stage(packet := Packet("a", index, 66_667 * index, WIDTH, HEIGHT, people=people))
        assert not packet.extras["down"]
    assert not stage._room.watches


def test_an_alert_outlasts_a_cut_and_ends_with_a_lap():
    frames = film(FALL) + film((STAND, 2, STAND), id_=2, shift_px=(-250, 0))
    for reason, told in [(Reset.CUT, ("up", 2)), (Reset.LAP, ("up", 1))]:
        assert alerts(play(frames, resets={60: reason})) == [("fall", 1), told]
    assert play(film(FALL) + nobody(5), resets={60: Reset.CUT})[-1].extras["down"]


def test_home_assistant_gets_a_safety_sensor_and_an_event_under_privacy(broker):
    broker.start()
    heard, packets = broker.listen(), list(map(PrivacyFilter(), play(film((*FALL, 1, *GET_UP)))))
    settings = Settings.of(mqtt=f"127.0.0.1:{broker.port}", mqtt_name="hall")
    output = MqttOutput(settings, Stats(), packets[0].fields)
    try:
        for part, state, event in [(packets[:60], "true", "fall"), (packets[60:], "false", "up")]:
            for packet in part:
                output.write(packet)
            wait_until(lambda state=state: heard.last.get("kinesight/hall/down") == state)
            wait_until(lambda kind=event: kind in heard.last.get("kinesight/hall/alerts/event", ""))
    finally:
        output.close()
    sensor = json.loads(heard.last["homeassistant/binary_sensor/kinesight_hall/frame_down/config"])
    assert (sensor["device_class"], sensor["state_topic"]) == ("safety", "kinesight/hall/down")
    event = json.loads(heard.last["homeassistant/event/kinesight_hall/frame_alert/config"])
    assert event["event_types"] == ["fall", "down", "up", "acknowledged"]


def lying(seconds, id_=1):
    return [[seen(ON_FRONT, id_=id_)] for _ in range(15 * seconds)]


ENDED = [("fall", 1), ("acknowledged", 1)]


@pytest.mark.parametrize(
    ("then", "later"),
    [
        (lambda: lying(8), []),
        (lambda: nobody(8), []),
        (lambda: nobody(1) + lying(8, id_=2), []),
        (lambda: [a + b for a, b in zip(lying(8), lying(8, id_=2), strict=True)], []),
        (lambda: film(GET_UP) + film(FALL), [("fall", 1)]),
        (lambda: nobody(8) + lying(5, id_=2), [("down", 2)]),
    ],
    ids=["lies on", "is hidden", "new id", "second id", "falls again", "somebody else"],
)
def test_an_acknowledged_alert_stays_ended_until_something_new_happens(then, later):
    fall = film(FALL)
    packets = play(fall + then(), acknowledged={len(fall): 1}, down_s=4)
    assert alerts(packets) == ENDED + later
    assert packets[len(fall) - 1].extras["down"] and not packets[len(fall)].extras["down"]


def test_acknowledging_somebody_else_or_too_early_silences_nothing():
    packets = play(film(FALL) + lying(4), acknowledged={5: 1, 58: 2, 59: None}, down_s=4)
    assert alerts(packets) == [("fall", 1), ("down", 1)]


def test_an_open_alert_is_drawn_even_with_nobody_in_view():
    assert draw(play(film(FALL) + nobody(1))[-1]).any()
    assert not draw(play(nobody(1))[-1]).any()


def test_without_falls_or_ids_there_is_no_sensor_to_say_that_all_is_well():
    assert not FallStage(Settings.of()).fields
    assert not any(
        field.publish for field in FallStage(Settings.of(falls=True, track=False)).fields
    )


NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)
LYING = (ON_FRONT, 6, ON_FRONT)


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "kinesight.alerts.json"


def serve(path, frames, at_s=0, size=(WIDTH, HEIGHT), replays=False, **options):
    """One run of a camera in the service, which begins `at_s` after noon and is cut off."""
    settings = Settings.of(**{"falls": True, "down_s": 4, **options})
    stage = Staged(FallStage(settings, AlertStore(path, replays=replays)), settings=settings)
    packets = [Packet("a", n, n * 66_667, *size, people=each) for n, each in enumerate(frames)]
    for packet in packets:
        packet.time = NOON + timedelta(seconds=at_s, microseconds=packet.t_us)
    return list(map(stage, packets))


def test_a_hidden_person_stays_down_through_restarts_until_seen_to_get_up(kept):
    fell_s = seconds_of(serve(kept, film(FALL)))["fall"]
    packets = serve(kept, nobody(2), at_s=100)
    assert alerts(packets) == [("down", None)]
    assert packets[0].extras["open_alerts"] == [
        {"event": "fall", "id": None, "for_s": pytest.approx(100 - fell_s, abs=0.01)}
    ]
    packets = serve(kept, nobody(5) + film(GET_UP, id_=7), at_s=200)
    assert alerts(packets) == [("up", 7)]
    assert all(packet.extras["down"] for packet in packets[:90])
    assert not serve(kept, nobody(1), at_s=300)[0].extras["down"]


@pytest.mark.parametrize("script", [(*FALL, 4, ON_FRONT), LYING])
def test_someone_who_still_lies_after_a_restart_raises_nothing_new(kept, script):
    first, _ = alerts(serve(kept, film(script)))[0]
    packets = serve(kept, nobody(1) + film(LYING, id_=2), at_s=-500)  # The clock is behind.
    assert alerts(packets) == []
    assert packets[-1].extras["open_alerts"] == [
        {"event": first, "id": 2, "for_s": pytest.approx(7, abs=0.1)}
    ]


@pytest.mark.parametrize(("shift_px", "told"), [(-280, []), (60, [("up", None)])])
def test_a_bystander_with_the_old_id_ends_it_only_on_the_spot_after_a_minute(kept, shift_px, told):
    serve(kept, film(LYING))
    packets = serve(kept, [[seen(STAND, shift_px=(shift_px, 0))]] * 15 * 62, at_s=3600)
    assert all(packet.extras["down"] for packet in packets[: 15 * 60 - 1])
    assert alerts(packets) == told


def test_places_follow_a_picture_of_another_size(kept):
    serve(kept, film(LYING))
    frames = nobody(3) + film((STAND, 2, STAND), shift_px=(-280, 0)) + film(LYING, id_=2)
    for person in (person for people in frames for person in people):
        person.keypoints[:, :2] *= 3
    packets = serve(kept, frames, size=(3 * WIDTH, 3 * HEIGHT))
    assert (alerts(packets), packets[-1].extras["open_alerts"][0]["id"]) == ([], 2)


@pytest.mark.parametrize("change", [{"size": (2 * WIDTH, HEIGHT)}, {"flip": True}])
def test_in_another_view_whoever_lies_anywhere_takes_the_alert_over(kept, change):
    serve(kept, film(LYING, shift_px=(-250, 0)))
    assert serve(kept, nobody(1), **change)[-1].extras["down"]
    assert alerts(serve(kept, film((*LYING, 1, *GET_UP), id_=2), **change)) == [("up", 2)]


@pytest.mark.parametrize(
    ("change", "told"),
    [({"falls": False}, []), ({"track": False}, []), ({"replays": True}, [("up", None)])],
)
def test_switching_off_or_playing_a_file_again_ends_the_alerts(kept, change, told):
    serve(kept, film(FALL))
    extras = serve(kept, nobody(1), **change)[0].extras
    assert [(each["event"], each["id"]) for each in extras.get("alerts", ())] == told
    assert not extras.get("down") and not serve(kept, nobody(1))[0].extras["down"]


def test_alerts_are_written_only_when_they_change(kept, monkeypatch):
    written = []
    monkeypatch.setattr(store, "write_durably", lambda _, data: written.append(json.loads(data)))
    serve(kept, film((STAND, 6, *FALL, 20, ON_FRONT)) + film(LYING, shift_px=(-70, 0)))
    raised = [list(person["raised"]) for each in written for person in each["people"]]
    assert raised == [["fall"], ["fall", "down"], ["fall", "down"]]


@pytest.mark.parametrize(
    ("old", "new"),
    [('"format":1', '"format":2'), ("}]}", ""), ('"stature":', '"stature":-'), ("fall", "x")],
)
def test_a_damaged_or_newer_file_is_ignored_with_one_line(kept, caplog, old, new):
    serve(kept, film(FALL))
    kept.write_text(kept.read_text().replace(old, new))
    assert alerts(serve(kept, film(FALL))) == [("fall", 1)]
    assert len(caplog.text.splitlines()) == 1 and "ignoring the open alerts" in caplog.text


def test_a_full_disk_costs_no_alert_and_is_reported_once(kept, caplog):
    with room_for(0):
        packets = serve(kept, film((*FALL, 12, ON_FRONT)))
    assert alerts(packets) == [("fall", 1), ("down", 1)]
    assert len(caplog.messages) == 1
