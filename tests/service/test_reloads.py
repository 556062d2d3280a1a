"""Reloads that leave the stages running, and those that are refused but ask for privacy."""

import errno
import json
import socket
import threading
import time
import weakref

import numpy as np
import pytest
from paho.mqtt.client import Client

from kinesight.core.fields import Fields
from kinesight.core.stats import Stats
from kinesight.history import History
from kinesight.history.writer import HistoryWriter
from kinesight.outputs.history import journal
from kinesight.outputs.mqtt import MqttOutput
from kinesight.runtime.delivery import Delivery
from kinesight.settings import Settings
from kinesight.settings.privacy import cameras_asking_for_privacy
from kinesight.stages.people import PeopleStage
from kinesight.stages.zones import ZoneStage
from tests.history.test_store import limits
from tests.media import Collected, packet, person, read_jsonl, wait_until, write_video
from tests.service.running import Running

A = {"sources": "a.mp4"}
ROOM = {"zones": {"room": "0,0 1,0 1,1 0,1"}}
UNOPENABLE = {"mqtt": "mqtts://127.0.0.1:1", "mqtt_ca": "gone.pem"}


@pytest.fixture(autouse=True)
def _quick_commits(monkeypatch):
    monkeypatch.setattr(journal, "COMMIT_EVERY_S", 0.02)
    monkeypatch.setattr(journal, "URGENT_COMMIT_EVERY_S", 0.01)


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
    connect = Client.reconnect  # A real broker is further away than this one.
    monkeypatch.setattr(Client, "reconnect", lambda it: (time.sleep(0.05), connect(it))[1])
    settings = {**A, **ROOM, "mqtt": f"127.0.0.1:{broker.port}"}

    def entered(name):
        return json.loads(heard.last.get(f"kinesight/{name}/zones/room/event", "{}")).get("id")

    with Running(folder, **settings, mqtt_name="old") as service:
        wait_until(lambda: entered("old"))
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
    assert (entered("old"), entered("new")) == (7, 8)
    assert json.loads(heard.last["kinesight/new/zones/room"])["ids"] == [7, 8]


@pytest.mark.usefixtures("long_video", "people")
def test_a_visit_goes_on_through_outputs_that_fail_to_open(folder):
    with Running(folder, **A, **ROOM) as service:
        wait_until(lambda: service.get("/api/history").json()["events"])
        service.reload(**A, **ROOM, **UNOPENABLE, clip_dir="clips")
        assert [event.event for event in History("history.db").events()] == ["enter"]
    assert [event.event for event in History("history.db").events()] == ["enter", "leave"]


@pytest.mark.usefixtures("people", "long_video")
@pytest.mark.parametrize(
    ("change", "visits"), [({"privacy": True}, 1), ({"gate": False}, 2)], ids=["output", "restart"]
)
def test_events_that_wait_for_room_outlast_a_reload(folder, monkeypatch, change, visits):
    refused, is_full, commit = [], True, HistoryWriter.commit

    def commit_or_refuse(writer, changes):
        if is_full:
            refused.extend(each for each in changes if getattr(each, "person", None))
            raise OSError(errno.ENOSPC, "No space left on device")
        commit(writer, changes)

    monkeypatch.setattr(HistoryWriter, "commit", commit_or_refuse)
    with Running(folder, **A, **ROOM) as service:
        wait_until(lambda: refused)
        service.reload(**A, **ROOM, **change)
        is_full = False
        wait_until(lambda: len(service.get("/api/history").json()["events"]) >= 2 * visits - 1)
    events = [event.event for event in History("history.db").events() if event.event != "dwell"]
    assert events == ["enter", "leave"] * visits


def test_an_output_misses_only_what_came_after_its_own_removal():
    """A second reload can come while the outputs of a first one have failed to open."""
    fields = ZoneStage(Settings.of(**ROOM)).fields
    first, second, late = Collected(), Collected(), Collected()
    with Delivery(Stats(), lossy=True, is_private=lambda: False, stopped=lambda: False) as delivery:
        delivery.add({"mqtt": [], "history": [first]}, private=False)
        for index, kind in enumerate(["mqtt", "history"]):
            delivery.remove([kind])
            each = packet(index)
            each.fields, each.extras["zone_events"] = Fields(fields), [{"event": "enter"}]
            delivery.send(each)
        delivery.add({"mqtt": [late], "history": [second]}, private=False)
    got = [[each.index for each in output.packets] for output in (first, second, late)]
    assert got == [[0], [1], [0, 1]]


@pytest.mark.usefixtures("no_automatic_collection")
def test_replaced_outputs_are_let_go(folder, broker):
    """An MQTT client keeps two sockets until it is collected, which a quiet process seldom does."""
    broker.start()
    settings = {**A, "mqtt": f"127.0.0.1:{broker.port}", "history_days": 0}
    with Running(folder, **settings) as service:
        (old,) = service.run()._delivery._threads["mqtt"]
        old = weakref.ref(old.output._client)
        service.reload(**settings, mqtt_name="new")
        wait_until(lambda: old() is None)


def test_a_file_that_does_not_load_says_that_the_old_token_stays(folder, caplog):
    with Running(folder, **A, view_token="the-first-token") as service:
        service.reload(**A, view_token="the-second-token", flipp=True)
        assert "keeps its old address and view_token" in caplog.text
        assert service.get("/api/status?token=the-first-token").is_success


def test_an_output_that_cannot_open_brings_the_old_ones_back(folder, caplog):
    with Running(folder, **A, out="a.jsonl") as service:
        run = service.run()
        service.reload(**A, **UNOPENABLE, out="b.jsonl")
        assert "going back to the old settings" in caplog.text
        assert service.run() is run
        assert (run.settings.mqtt, run.settings.out) == (None, ("a.jsonl",))
        written = len(read_jsonl(folder / "a.jsonl"))
        wait_until(lambda: len(read_jsonl(folder / "a.jsonl")) > written)


@pytest.mark.parametrize(
    "mistake",
    [
        {"flipp": True},
        {"sources": "gone.mp4"},
        {"view_port": "taken"},
        {"poses": True, "model": "bad.tflite"},
        UNOPENABLE,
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
        (TABLES.format("privacy = \u201cfalse\u201d", "privacy = \u201ctrue\u201d"), BED),
        (TABLES.format("", "privacy == true"), BED),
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


def test_only_the_owner_shortens_the_history_s_limit(folder, monkeypatch):
    asked, prune = [], HistoryWriter.prune

    def noting(writer, today, days):
        result = prune(writer, today, days)
        asked.append(days)
        return result

    def limit_after(days):
        wait_until(lambda: asked[-1:] == [days])
        return limits(folder / "history.db")["camera"]

    monkeypatch.setattr(HistoryWriter, "prune", noting)
    with Running(folder, **A, history_days=365):
        assert limit_after(365) == 365
    with Running(folder, **A) as service:
        assert limit_after(None) == 365
        asked.clear()
        service.reload(**A, clip_dir="clips")
        assert limit_after(None) == 365
        service.reload(**A, history_days=90)
        assert limit_after(90) == 90
        service.reload(**A)
        assert limit_after(None) == 90
