"""A camera of events alone counts motion, and no output calls that people."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kinesight import Pipeline
from kinesight.core.packet import Packet
from kinesight.core.record import to_record
from kinesight.events import write_events
from kinesight.history import History
from kinesight.outputs.drawing import draw
from kinesight.settings import Settings
from kinesight.stages.movers import MoverStage
from kinesight.web.metrics import metrics_text
from kinesight_drivers.frames.frame import ArrayFrame
from tests.events import scenes
from tests.media import Staged, wait_until

SHAPES = {"zones": {"right": "0.6,0 1,0 1,1 0.6,1"}, "lines": {"door": "0.5,0 0.5,1"}}


@pytest.fixture(scope="module")
def events():
    return scenes.boxes([lambda t_s: (20 + 120 * t_s, 60, 30, 80)], 2)


@pytest.fixture(scope="module")
def walk(events, tmp_path_factory):
    path = tmp_path_factory.mktemp("movers") / "walk.h5"
    write_events(path, events, size=scenes.SIZE)
    return path


def records(source, **options):
    return [to_record(packet) for packet in Pipeline(source, **{"window_ms": 50, **options})]


def test_zones_lines_and_the_history_count_motion(walk, tmp_path):
    *_, last = records(walk, history=tmp_path / "history.db", **SHAPES)
    (mover,) = last["movers"]
    assert_allclose([*mover["box"], *mover["velocity"]], [260, 60, 30, 80, 120, 0], atol=10)
    assert (last["people"], last["zones"]["right"]["ids"]) == ([], [mover["id"]])
    assert last["lines"] == {"door": {"in": 1, "out": 0}}
    stored = {(each.kind, each.event) for each in History(tmp_path / "history.db").events()}
    ended_with_the_source = ("motion visit", "leave")
    assert stored == {("motion crossing", "in"), ("motion visit", "enter"), ended_with_the_source}


def test_mqtt_and_home_assistant_hear_of_motion_and_lose_an_earlier_count_of_people(walk, broker):
    broker.start()
    heard = broker.listen()
    stale = ["kinesight/hall/people", "homeassistant/sensor/kinesight_hall/all_people/config"]
    for topic in stale:
        heard.publish(topic, "0", retain=True)
    wait_until(lambda: len(heard.all) == 2)
    heard.all.clear()
    options = {"mqtt": f"127.0.0.1:{broker.port}", "mqtt_name": "hall", "window_ms": 50}
    for packet in Pipeline(walk, **options, **SHAPES):
        if packet.index == 38:
            wait_until(lambda: heard.last.get("kinesight/hall/motion") == "1")
            wait_until(lambda: {(topic, "") for topic in stale} <= set(heard.all))
    said = "\n".join(f"{topic} {text}" for topic, text in heard.all if text)
    assert not re.findall("people|person|occupancy|alert|posture", said)
    entities = [json.loads(text) for t, text in heard.last.items() if t.endswith("config") and text]
    sensors = {each["name"] for each in entities if each.get("device_class") == "motion"}
    assert sensors == {"Motion", "right motion"}


@pytest.mark.parametrize("movers", [None, False])
def test_the_metrics_have_no_count_of_people(walk, movers):
    *_, last = Pipeline(walk, window_ms=50, movers=movers, **SHAPES)
    camera = SimpleNamespace(run=None, health=lambda: SimpleNamespace(is_good=True, failing={}))
    text = metrics_text({"": camera}, {"": SimpleNamespace(viewers=0, latest=[last])}).decode()
    assert "people" not in text.lower()
    for line in ("movers 1", 'zone_movers{zone="right"} 1', 'line_motion_in_total{line="door"} 1'):
        assert (f"kinesight_{line}" in text) == (movers is None)


def test_a_private_recording_replays_as_motion_and_can_be_mirrored(walk, tmp_path):
    live = records(walk, privacy=True, out=tmp_path / "a.mcap")
    *_, last = Pipeline(tmp_path / "a.mcap", **SHAPES)
    assert last.extras["movers"] == live[-1]["movers"]
    assert (last.counts, last.extras["lines"]["door"]["in"]) == ({"movers": 1}, 1)
    (mirrored,), (seen,) = (
        records(source, flip=True)[-1]["movers"] for source in (tmp_path / "a.mcap", walk)
    )
    for key in ("box", "velocity"):
        assert_allclose(mirrored[key], seen[key], atol=2)


def test_an_ignored_area_has_no_movers(walk):
    found = records(walk, ignore={"screen": "0,0 0.5,0 0.5,1 0,1"})
    centres = [mover["box"][0] + mover["box"][2] / 2 for each in found for mover in each["movers"]]
    assert 159 < min(centres) < 170


def test_movers_are_drawn(walk):
    *_, last = Pipeline(walk, window_ms=50)
    x, y, width, height = map(round, last.extras["movers"][0]["box"])
    assert (draw(last)[y + height, x : x + width] == (0, 200, 255)).all()


@pytest.mark.parametrize(
    ("options", "has_movers", "counted"),
    [({}, False, "people"), ({"movers": True}, True, "people"), ({"poses": False}, True, "movers")],
)
def test_beside_frames_people_are_counted_unless_nobody_looks_for_them(
    events, options, has_movers, counted
):
    settings = Settings.of(**options)
    staged = Staged(MoverStage(settings), settings=settings)
    frame = ArrayFrame(np.zeros((480, 640, 3), np.uint8))
    parts = np.split(events, np.searchsorted(events["t"], [1_000_000]))
    # The events run on after the last frame.
    for index, picture in enumerate((frame, None)):
        packet = Packet("rig", index, 1_000_000 * (index + 1), 640, 480, picture, parts[index])
        packet.events_size = scenes.SIZE
        assert list(staged(packet).counts) == [counted]
    assert ("movers" in packet.extras) == has_movers
    if has_movers:
        assert_allclose(packet.extras["movers"][0]["box"], [520, 120, 60, 160], atol=16)
