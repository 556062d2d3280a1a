"""`/healthz` tells the truth."""

import os
import threading
from contextlib import closing

import httpx
import pytest

from kinesight import Pipeline
from kinesight.core import stats
from kinesight.core.health import health_of
from kinesight.runtime import delivery
from kinesight.settings import Settings
from kinesight.web.output import Server
from tests.media import Counting, wait_until
from tests.outputs.mosquitto import free_port
from tests.service.running import Running
from tests.service.test_cameras import NOBODY


def test_it_fails_with_each_output_and_names_the_cause(folder, monkeypatch):
    monkeypatch.setattr(delivery, "_BLOCKED_S", 0.5)
    os.mkfifo("pipe.jsonl")
    outputs = {"out": ["out.jsonl", "pipe.jsonl"], "record_dir": "recorded", "reserve_gb": 1e6}
    with Running(folder, sources="a.mp4", mqtt=f"127.0.0.1:{free_port()}", **outputs) as service:
        wait_until(lambda: len(service.get("/healthz").json()["failing"]) == 4)
        health = service.get("/healthz")
        assert (health.status_code, health.json()["status"]) == (503, "failing")
        failing = health.json()["failing"]
        assert "left to the system" in failing["out.jsonl"] and "left to" in failing["recorded"]
        assert "blocked" in failing["pipe.jsonl"] and "refused" in failing["mqtt"]
        metrics = service.get("/metrics").text
        assert "kinesight_healthy 0" in metrics and 'kinesight_failing{where="mqtt"} 1' in metrics
        assert "out.jsonl fails: " in service.supervisor.cameras[""].status_line()
        reader = os.open("pipe.jsonl", os.O_RDONLY | os.O_NONBLOCK)
    os.close(reader)
    assert not (folder / "out.jsonl").exists() and not list(folder.glob("recorded/*.mcap"))


def test_a_server_that_has_no_cameras_yet_is_not_healthy():
    with closing(Server(dict)) as server:
        server.listen(Settings.of(view_port=0))
        health = httpx.get(f"http://127.0.0.1:{server.port}/healthz", trust_env=False, timeout=60)
    assert (health.status_code, health.json()["status"]) == (503, "starting")


@pytest.mark.parametrize("part", ["stage", "network"])
def test_it_follows_a_part_that_fails_and_recovers(part, monkeypatch):
    monkeypatch.setattr(stats, "_RECOVERY_S", 0.1)
    broken = threading.Event()

    def stage(_):
        if broken.is_set():
            raise ValueError("out of order")
        return NOBODY

    parts = {"stages": [stage], "poses": False} if part == "stage" else {"detector": stage}
    run = Pipeline(Counting(10**6, pause_s=0.02), track=False, gate=False, **parts)
    for _ in run:
        if not run.stats.snapshot().errors:
            broken.set()
        elif broken.is_set():
            health = health_of(run)
            assert (health.status, health.failing) == ("failing", {part: "out of order"})
            broken.clear()
        elif health_of(run).is_good:
            break
