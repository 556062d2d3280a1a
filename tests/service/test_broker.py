"""The service's state on a broker, through restarts and beside other runs."""

import json
import socket
import threading
import time
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.assembly import sharing
from kinesight.core.detector import FunctionDetector
from kinesight.core.poses import Poses
from kinesight.outputs.topics import slug
from tests.media import person, wait_until, write_video
from tests.service.running import Running

EVERYWHERE = "0,0 1,0 1,1 0,1"
HOST = slug(socket.gethostname())


def somebody(packet):
    packet.people = [person()]


@pytest.fixture
def heard(broker):
    broker.start()
    return broker.listen()


@pytest.fixture
def common(folder, broker):
    return {"sources": "a.mp4", "mqtt": f"127.0.0.1:{broker.port}", "poses": False}


def online(heard, name):
    wait_until(lambda: heard.last.get(f"kinesight/{name}/status") == "online")


def under(heard, name):
    return {k: v for k, v in heard.last.copy().items() if v and f"{name}/" in k}


@contextmanager
def on_a_thread(pipeline):
    thread = threading.Thread(target=pipeline.run)
    thread.start()
    try:
        yield
    finally:
        pipeline.stop()
        thread.join()


def test_each_camera_is_a_device(folder, heard, common):
    cameras = {"door": {}, "aisle": {"mqtt_name": "aisle"}}
    with Running(folder, **common, cameras=cameras):
        online(heard, f"{HOST}-door")
        online(heard, "aisle")
    configs = [json.loads(text) for topic, text in heard.all if topic.endswith("/config")]
    devices = {config["device"]["identifiers"][0] for config in configs}
    assert devices == {f"kinesight_{HOST}-door", "kinesight_aisle"}


@pytest.mark.parametrize(
    ("named", "live", "other"),
    [({}, {}, f"{HOST}-replay"), ({"mqtt_name": "hall"}, {}, "hall-replay"),
     ({}, {"realtime": True, "end": 1}, f"{HOST}-run")],
)  # fmt: skip
def test_a_run_beside_the_service_keeps_off_its_topics(folder, heard, common, named, live, other):
    own = named.get("mqtt_name", HOST)
    with Running(folder, **common, **named, zones={"door": EVERYWHERE}):
        online(heard, own)
        wait_until(lambda: f"kinesight/{own}/zones/door/today" in heard.last)
        before = under(heard, own)
        Pipeline(**common, **named, **live, stages=[somebody]).run()
        wait_until(lambda: heard.last.get(f"kinesight/{other}/people") == "1")
        wait_until(lambda: heard.last[f"kinesight/{other}/status"] == "offline")
        assert under(heard, own) == before


def test_a_camera_alone_has_the_machines_name_until_the_service_starts(folder, heard, common):
    with on_a_thread(Pipeline(**common, loop=True, stages=[somebody])):
        wait_until(lambda: heard.last.get(f"kinesight/{HOST}/people") == "1")
        with Running(folder, **common):
            online(heard, f"{HOST}-run")
            wait_until(lambda: heard.last[f"kinesight/{HOST}/people"] == "0")
            online(heard, HOST)


def test_a_run_never_removes_the_entities_of_a_service_that_is_stopped(folder, heard, common):
    def entities(zone):
        return [topic for topic in under(heard, HOST) if f"zone_{zone}_" in topic]

    with Running(folder, **common, zones={"door": EVERYWHERE}):
        online(heard, HOST)
    kept = entities("door")
    for zone in ("old", "new"):
        with on_a_thread(Pipeline(**common, loop=True, zones={zone: EVERYWHERE})):
            wait_until(lambda zone=zone: entities(zone) and (zone == "old" or not entities("old")))
    assert kept and entities("door") == kept


@pytest.mark.parametrize("privacy", [False, True])
def test_a_start_publishes_no_zero_before_the_count(folder, heard, common, monkeypatch, privacy):
    def slow_network(_rgb):
        time.sleep(0.15)
        keypoints = person().keypoints[None]
        return Poses(keypoints[..., :2], keypoints[..., 2], np.float32([0.9]))

    detector = nullcontext(FunctionDetector(slow_network))
    monkeypatch.setattr(sharing, "open_detector", lambda *_: detector)
    write_video(folder / "a.mp4", [np.zeros((64, 96, 3), np.uint8)] * 100, rate=10)
    with Running(folder, **{**common, "poses": True}, privacy=privacy, zones={"door": EVERYWHERE}):
        online(heard, HOST)
    first = dict(reversed(heard.all))
    assert first[f"kinesight/{HOST}/people"] == "1"
    assert json.loads(first[f"kinesight/{HOST}/zones/door"])["count"] == 1
