"""Reloads that leave the stages running, and those that are refused but ask for privacy."""

import json
import socket
import threading

import numpy as np
import pytest

from kinesight.history import History
from kinesight.outputs.mqtt import MqttOutput
from kinesight.settings.privacy import cameras_asking_for_privacy
from kinesight.stages.people import PeopleStage
from tests.media import person, read_jsonl, wait_until, write_video
from tests.service.running import Running

A = {"sources": "a.mp4"}
ROOM = {"zones": {"room": "0,0 1,0 1,1 0,1"}}


@pytest.fixture
def people(monkeypatch):
    """Who is in view."""
    present = [7]
    monkeypatch.setattr(PeopleStage, "wants", lambda *_: True)
    monkeypatch.setattr(
        PeopleStage, "__call__", lambda _, packet: packet.people.extend(map(person, present))
    )
    return present


@pytest.fixture
def long_video(folder):
    """So that no lap ends a visit."""
    write_video(folder / "a.mp4", [np.zeros((64, 96, 3), np.uint8)] * 600, rate=10)


def is_filming(service, name=""):
    """Whether the page gets pictures."""
    pages = service.supervisor.serving.server.site.pages
    wait_until(lambda: name in pages and pages[name].feed.latest)
    first = pages[name].feed.latest
    wait_until(lambda: pages[name].feed.latest is not first)
    return pages[name].feed.latest[0].frame is not None


@pytest.mark.usefixtures("long_video")
def test_changing_the_outputs_keeps_ids_totals_and_open_visits(folder, broker, people):
    broker.start()
    heard = broker.listen()
    with Running(folder, **A, **ROOM, out="a.jsonl") as service:
        run = service.run()
        wait_until(lambda: service.get("/api/history").json()["events"])
        mqtt = {"mqtt": f"127.0.0.1:{broker.port}", "mqtt_name": "hall"}
        service.reload(**A, **ROOM, **mqtt, out="a.jsonl")
        wait_until(lambda: heard.last.get("kinesight/hall/people") == "1")
        service.reload(**A, **ROOM, **mqtt, out="b.jsonl", clip_dir="clips", privacy=True)
        assert service.run() is run and not is_filming(service)
        people.clear()
        wait_until(lambda: '"leave":1' in heard.last.get("kinesight/hall/zones/room/today", ""))
    enter, leave = History("history.db").events()
    assert (enter.event, leave.event, leave.id) == ("enter", "leave", 7)
    assert "skeletons" in leave.clip.name
    frames = [each["frame"] for name in "ab" for each in read_jsonl(folder / f"{name}.jsonl")]
    assert frames == sorted(set(frames))


@pytest.mark.usefixtures("long_video")
def test_an_event_during_the_change_reaches_the_new_output(folder, broker, people, monkeypatch):
    broker.start()
    heard, closing, may_close = broker.listen(), threading.Event(), threading.Event()
    close = MqttOutput.close
    monkeypatch.setattr(
        MqttOutput, "close", lambda it: (closing.set(), may_close.wait(), close(it))
    )
    settings = {**A, **ROOM, "mqtt": f"127.0.0.1:{broker.port}"}
    written, write = [], MqttOutput.write

    def noting(output, packet):
        written.extend((output, event["id"]) for _, event in packet.published_events())
        write(output, packet)

    monkeypatch.setattr(MqttOutput, "write", noting)
    with Running(folder, **settings, mqtt_name="old") as service:
        wait_until(lambda: written)
        reloading = threading.Thread(target=lambda: service.reload(**settings, mqtt_name="new"))
        reloading.start()
        try:
            assert closing.wait(60)
            people.append(8)
            wait_until(lambda: service.get("/api/latest").json()["zones"]["room"]["count"] == 2)
        finally:
            may_close.set()
        reloading.join()
        wait_until(lambda: heard.last.get("kinesight/new/people") == "2")
    (old, first), (new, second) = written
    assert (first, second) == (7, 8) and old is not new
    assert json.loads(heard.last["kinesight/new/zones/room"])["ids"] == [7, 8]


def test_an_output_that_cannot_open_brings_the_old_ones_back(folder, caplog):
    with Running(folder, **A, out="a.jsonl") as service:
        run = service.run()
        service.reload(**A, out="b.jsonl", mqtt="mqtts://127.0.0.1:1", mqtt_ca="gone.pem")
        assert "going back to the old settings" in caplog.text
        assert service.run() is run and (run.settings.mqtt, run.settings.out) == (
            None,
            ("a.jsonl",),
        )
        written = len(read_jsonl(folder / "a.jsonl"))
        wait_until(lambda: len(read_jsonl(folder / "a.jsonl")) > written)


@pytest.mark.parametrize(
    "mistake",
    [
        {"flipp": True},
        {"sources": "gone.mp4"},
        {"view_port": "taken"},
        {"poses": True, "model": "bad.tflite"},
        {"mqtt": "mqtts://127.0.0.1:1", "mqtt_ca": "gone.pem"},
        {"out": "cloud.ply"},
    ],
    ids=lambda mistake: next(iter(mistake)),
)
def test_a_refused_reload_still_turns_privacy_on(folder, mistake):
    (folder / "bad.tflite").write_bytes(b"not a model")
    settings = {**A, "out": "cloud.ply" if "out" in mistake else []}
    with Running(folder, **settings) as service, socket.create_server(("127.0.0.1", 0)) as taken:
        assert is_filming(service)
        if "view_port" in mistake:
            mistake = {"view_port": taken.getsockname()[1]}
        service.reload(**{**settings, **mistake}, privacy=True)
        assert not is_filming(service) and service.run().settings.out == ()
        service.reload(**{**A, "flipp": True})  # Only settings that work turn it off again.
        assert not is_filming(service)


def test_a_broken_file_turns_privacy_on_for_the_camera_that_it_names(folder):
    with Running(folder, cameras={"door": A, "bed": A}) as service:
        service.config.write_text(service.config.read_text() + "privacy = True\n")
        service.reload()
        assert [is_filming(service, name) for name in ("door", "bed")] == [True, False]


TABLES = '[cameras.door]\n{}\n[cameras."the bed"]\n{}\n'
BED, BOTH = {"the bed"}, {"door", "the bed"}


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("\ufeffprivacy = true\r\n" + TABLES.format("", ""), BOTH),
        ("privacy = true\n" + TABLES.format("privacy = false", ""), BED),
        ("# privacy = true\nprivacy = false # true\n" + TABLES.format("", ""), set()),
        (TABLES.format("", "Privacy: yes"), BED),
        (TABLES.format("", "privcy = 1"), BED),
        (TABLES.format('zones.private = "1,0 1,1 0,1"', ""), set()),
        (TABLES.format("", '[cameras."the bed".zones]\nprivacy = true'), BED),
        ("[cameras]\ndoor = {}\n'the bed' = {flip = true, privacy = true}", BED),
        ("[cameras.door]\n[cameras.renamed]\nprivacy = true", BED),
        ("[zones]\nprivacy = true", BOTH),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_wish_for_privacy_is_found_however_it_is_written(tmp_path, text, private, encoding):
    if encoding == "utf-16":
        text = text.removeprefix("\ufeff")
    (tmp_path / "a.toml").write_text(text, encoding)
    assert cameras_asking_for_privacy(tmp_path / "a.toml", BOTH) == private
