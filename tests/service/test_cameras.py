"""Several cameras in one service."""

import shutil
import threading
import time
import weakref
from contextlib import contextmanager

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from kinesight.assembly import sharing
from kinesight.core.detector import FunctionDetector
from kinesight.core.poses import Poses
from kinesight.outputs.lines import JsonlOutput
from kinesight.runtime import detection
from kinesight.service import camera, supervisor
from kinesight.settings import SettingsError
from tests.media import read_jsonl, wait_until
from tests.outputs.mosquitto import free_port
from tests.service.running import Running

A = {"sources": "a.mp4"}
EVERYWHERE = "0,0 1,0 1,1 0,1"
NOBODY = Poses(np.zeros((0, 17, 2)), np.zeros((0, 17)), np.zeros(0))
TOKEN = "correct-horse-battery"


def gives_more(run):
    seen = run.stats.packets
    wait_until(lambda: run.stats.packets > seen + 1)


def test_each_camera_has_its_page_results_and_label(folder):
    cameras = {
        "door": {**A, "zones": {"mat": EVERYWHERE}},
        "Küche 2": A,
        "safe": {**A, "view": False},
    }
    with Running(folder, out="out.jsonl", cameras=cameras) as service:
        wait_until(lambda: all(c["people"] == 0 for c in service.get("/api/cameras").json()))
        listed = service.get("/api/cameras").json()
        assert [(c["name"], c["url"], c["status"]) for c in listed] == [
            ("door", "cameras/door/", "ok"),
            ("Küche 2", "cameras/K%C3%BCche%202/", "ok"),
        ]
        for each in listed:
            for path in ("", "main.js", "api/page", "api/latest", "api/cameras", "healthz"):
                assert service.get(f"/{each['url']}{path}").status_code == 200, path
        assert service.get("/cameras/door").headers["location"] == "./door/"
        for path in ("/cameras/safe/api/latest", "/cameras/nobody/", "/api/latest"):
            assert service.get(path).status_code == 404

        service.post("/cameras/door/api/settings", max_poses=3)
        assert [service.run(name).settings.max_poses for name in cameras] == [3, 100, 100]
        assert [service.run(name).settings.camera_name for name in cameras] == list(cameras)
        health = service.get("/healthz")
        assert (health.status_code, list(health.json()["cameras"])) == (200, list(cameras))
        text = service.get("/metrics").text
        assert text.count("# TYPE kinesight_frames_total") == 1
        labels = {
            f.name: [s.labels for s in f.samples] for f in text_string_to_metric_families(text)
        }
        assert labels["kinesight_frames"] == [{"camera": name} for name in cameras]
        assert labels["kinesight_zone_people"] == [{"camera": "door", "zone": "mat"}]
    assert ["zones" in read_jsonl(folder / name / "out.jsonl")[0] for name in cameras] == [1, 0, 0]
    assert (folder / "history.db").exists()


def test_one_token_opens_every_camera_and_nothing_opens_without_it(folder):
    with Running(folder, view_token=TOKEN, cameras={"door": A, "aisle": A}) as service:
        for path in ("/", "/healthz", "/metrics", "/api/cameras", "/cameras/nobody/"):
            assert service.get(path).status_code == 401
        for path in ("", "api/latest", "api/x/style.css", "metrics"):
            assert service.get(f"/cameras/door/{path}").status_code == 401
        assert "<form" in service.get("/cameras/door/").text
        assert service.get("/cameras/door/style.css").status_code == 200
        assert service.get("/cameras/door/", params={"token": TOKEN}).status_code == 303
        assert service.get("/cameras/aisle/api/status").status_code == 200


def test_a_reload_restarts_only_the_cameras_that_need_it(folder):
    with Running(folder, cameras={"door": A, "aisle": A, "old": A}) as service:
        door, aisle, old = map(service.supervisor.cameras.get, ("door", "aisle", "old"))
        runs = door.run, aisle.run
        with connect(f"ws{service.url[4:]}/cameras/aisle/api/view", proxy=None) as watching:
            cameras = {"door": {**A, "zone_leave_s": 3}, "aisle": {**A, "flip": True}, "new": A}
            service.reload(cameras=cameras)
            with pytest.raises(ConnectionClosed):
                watching.recv(60)
        assert door.run is runs[0] and door.run.settings.zone_leave_s == 3
        assert aisle.run is not runs[1] and aisle.run.settings.flip
        assert old.attempt is None
        assert [each["name"] for each in service.get("/api/cameras").json()] == list(cameras)

        port = free_port()
        service.reload(cameras=cameras, view_port=port)
        assert door.run is runs[0] and service.url.endswith(str(port))
        assert service.get("/cameras/door/api/latest").status_code == 200


@pytest.mark.usefixtures("no_automatic_collection")
def test_a_restarted_camera_frees_its_old_pipeline(folder):
    with Running(folder, **A) as service:
        old = weakref.ref(service.run())
        service.reload(**A, flip=True)
        wait_until(lambda: old() is None)


def test_a_file_that_is_slow_to_finish_is_waited_for(folder, monkeypatch):
    finished = []
    monkeypatch.setattr(supervisor, "_STOP_S", 1)
    monkeypatch.setattr(supervisor, "_FINISH_S", 60)
    monkeypatch.setattr(JsonlOutput, "close", lambda _: finished.append(time.sleep(1.5)))
    with Running(folder, **A, out="a.jsonl") as service:
        pass
    assert finished and service.error is None


def test_a_network_that_is_slow_to_stop_does_not_cost_the_files(folder, monkeypatch):
    in_hand = threading.Event()
    monkeypatch.setattr(supervisor, "_STOP_S", 1)
    monkeypatch.setattr(supervisor, "_FINISH_S", 60)
    monkeypatch.setattr(detection._Background, "close", lambda _: time.sleep(1.5))
    with Running(folder, **A) as service:
        run = service.run()

        def until_stopped(_packet):
            in_hand.set()
            wait_until(lambda: run.playback.stopped)

        monkeypatch.setattr(run, "_late_stages", until_stopped)
        assert in_hand.wait(60)
    assert service.error is None


def test_a_camera_that_fails_is_reported_and_tried_again(folder):
    with Running(folder, cameras={"door": A, "aisle": {"sources": "late.mp4"}}) as service:
        door, health = service.run("door"), service.get("/healthz")
        assert (health.status_code, health.json()["status"]) == (503, "aisle: failed")
        assert service.get("/cameras/door/healthz").status_code == 200
        assert service.get("/cameras/aisle/").status_code == 200
        refusal = service.get("/cameras/aisle/api/status")
        assert refusal.status_code == 503 and "late.mp4: No such file" in refusal.text
        shutil.copy("a.mp4", "late.mp4")
        wait_until(lambda: service.get("/healthz").status_code == 200)
        assert service.run("door") is door


def test_a_wrong_setting_of_one_camera_stops_the_start(folder):
    with Running(folder, cameras={"door": A, "aisle": {**A, "out": "a.doc"}}) as service:
        service.thread.join(60)
    assert isinstance(service.error, SettingsError) and str(service.error).startswith("aisle: ")


@contextmanager
def hanging(run, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(run.stats, "finished_packet", lambda _: released.wait())
    try:
        yield
    finally:
        released.set()


def test_a_hung_camera_is_restarted_alone_and_at_last_with_the_process(folder, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "200000")
    monkeypatch.setattr(supervisor, "_STALL_S", 2)
    monkeypatch.setattr(camera, "_STOP_S", 0.2)
    with Running(folder, cameras={"door": A, "aisle": A}) as service:
        aisle, hung = service.supervisor.cameras["aisle"], service.run("aisle")
        with hanging(hung, monkeypatch):
            wait_until(lambda: aisle.needs_new_process)
            gives_more(service.run("door"))
        wait_until(lambda: aisle.run not in (None, hung) and aisle.health().is_good)
        with hanging(aisle.run, monkeypatch):
            monkeypatch.setattr(supervisor, "_RESTART_S", 0.2)
            service.thread.join(60)
        assert isinstance(service.error, supervisor.StuckError)


@pytest.mark.parametrize("at_boot", [False, True])
def test_a_sensor_that_never_starts_interrupts_the_others_only_at_boot(
    folder, monkeypatch, at_boot
):
    monkeypatch.setenv("WATCHDOG_USEC", "200000")
    monkeypatch.setattr(supervisor, "_RESTART_S", 0)
    monkeypatch.setattr(supervisor, "_BOOT_S", float("inf") if at_boot else 0)
    with Running(folder, cameras={"door": A, "aisle": A}) as service:
        silent = service.run("aisle").source
        reason = property(lambda source: "it is silent" if source is silent else None)
        monkeypatch.setattr(type(silent), "never_started", reason)
        if at_boot:
            service.thread.join(60)
        else:
            service.reload()
            gives_more(service.run("door"))
    assert isinstance(service.error, supervisor.StuckError) == at_boot


def test_cameras_with_the_same_model_settings_share_one_detector(folder, monkeypatch):
    opened = []

    @contextmanager
    def open_detector(settings, _throughput):
        opened.append(settings.size)
        yield FunctionDetector(lambda rgb: NOBODY)
        opened.remove(settings.size)

    monkeypatch.setattr(sharing, "open_detector", open_detector)
    cameras = {"door": A, "aisle": {**A, "score_threshold": 0.6}, "far": {**A, "size": "97x65"}}
    with Running(folder, poses=True, track=False, cameras=cameras) as service:
        assert sorted(opened, key=str) == ["97x65", None]
        service.reload(poses=True, track=False, cameras={"aisle": cameras["aisle"]})
        wait_until(lambda: opened == [None])
        gives_more(service.run("aisle"))
    assert opened == []
