"""Several cameras in one service: what a second one costs, and a soak with everything on.

For a soak of any length: `python -m tests.benchmarks.bench_service SECONDS`
"""

import json
import os
import signal
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import tomli_w
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.benchmarks.harness import markdown, table
from tests.media import wait_until
from tests.outputs.mosquitto import Mosquitto, free_port
from tests.reference import DATA
from tests.web.viewer import next_scene

DOOR = {
    "sources": str(DATA / "clips/one_person_enter_leave.mp4"),
    "lines": {"door": "0.5,0 0.5,1"},
}
AISLE = {
    "sources": str(DATA / "clips/store_aisle_three_people.mp4"),
    "zones": {"shelves": "0,0 1,0 1,1 0,1"},
}
SQUARER = {**AISLE, "sources": str(DATA / "mot/PETS09-S2L1/vtest.avi")}
EVERYTHING = {
    "falls": True,
    "features": True,
    "simulate_events": True,
    "out": ["results.jsonl", "people.csv", "drawn.mp4", "latest.jpg"],
    "out_max_gb": 0.002,
    "record_dir": "recordings",
    "record_max_gb": 0.02,
    "clip_dir": "clips",
    "clip_max_gb": 0.005,
}


class Measured:
    """The real program, with the environment that its unit gives it."""

    def __init__(self, folder, settings):
        self.folder, self.port = folder, free_port()
        self.settings = {"loop": True, "view": True, "view_port": self.port, **settings}
        self.write_settings()
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False)
        command = [sys.executable, "-m", "kinesight", "service", "run", "--config", "a.toml"]
        environment = {**os.environ, "MALLOC_ARENA_MAX": "2", "STATE_DIRECTORY": str(folder)}
        self.process = psutil.Popen(command, cwd=folder, env=environment)

    def write_settings(self):
        (self.folder / "a.toml").write_text(tomli_w.dumps(self.settings))

    def is_healthy(self):
        assert self.process.poll() is None
        time.sleep(0.2)
        with suppress(httpx.TransportError):
            health = self.http.get("/healthz")
            assert ": failed" not in health.json()["status"], health.text
            return health.status_code == 200

    def megabytes(self):
        return round(self.process.memory_info().rss / 1e6)

    def watch(self, camera):
        """Look at a camera's page for a moment."""
        address = f"ws://127.0.0.1:{self.port}/cameras/{camera}/api/view"
        with suppress(WebSocketException), connect(address, proxy=None, max_size=None) as viewer:
            next_scene(viewer)


@contextmanager
def service(**settings):
    with tempfile.TemporaryDirectory() as folder:
        measured = Measured(Path(folder), settings)
        try:
            wait_until(measured.is_healthy, 600)
            yield measured
            measured.process.terminate()
            if status := measured.process.wait():
                print(f"the service exited with status {status}", file=sys.stderr)
        finally:
            with suppress(psutil.NoSuchProcess):
                measured.process.kill()


def resident(cameras):
    """The most over ten seconds."""
    with service(cameras=cameras) as running:
        readings = []
        for _ in range(20):
            time.sleep(0.5)
            readings.append(running.megabytes())
        return max(readings)


@table(slow=True)
def second_camera():
    with service(cameras={"door": DOOR}):  # Compiling would count towards the first figure.
        pass
    alone = resident({"door": DOOR})
    rows = [{"Second camera": "none", "Resident, MB": alone, "More, MB": None}]
    for title, camera in {
        "480x270, the same shape as the first": AISLE,
        "768x576, another shape": SQUARER,
        "480x270, with a network of its own (`size` differs)": {**AISLE, "size": "625x481"},
    }.items():
        both = resident({"door": DOOR, "aisle": camera})
        rows.append({"Second camera": title, "Resident, MB": both, "More, MB": both - alone})
    return rows


@table(slow=True)
def service_soak(seconds=150, count=6):
    """Between two rows, pages are opened, a slider is moved, and one camera is restarted."""
    cameras = {"door": dict(DOOR), "aisle": dict(AISLE)}
    with tempfile.TemporaryDirectory() as scratch:
        broker = Mosquitto(Path(scratch))
        broker.start()
        try:
            with service(**EVERYTHING, mqtt=f"127.0.0.1:{broker.port}", cameras=cameras) as running:
                began = time.monotonic()
                return [
                    _soak_round(running, began, began + seconds * number / count)
                    for number in range(1, count + 1)
                ]
        finally:
            broker.stop()


def _soak_round(running, began, until):
    aisle = running.settings["cameras"]["aisle"]
    aisle["flip"] = not aisle.get("flip")
    running.write_settings()
    running.process.send_signal(signal.SIGHUP)
    while (now := time.monotonic()) < until:
        running.http.post("/cameras/door/api/settings", json={"max_poses": 50 + int(now) % 10})
        running.http.get("/metrics").raise_for_status()
        for camera in running.settings["cameras"]:
            running.watch(camera)
        time.sleep(1)
    wait_until(running.is_healthy, 120)
    health = running.http.get("/healthz").json()
    disk_bytes = 0
    for path in running.folder.rglob("*"):
        with suppress(FileNotFoundError):
            disk_bytes += path.stat().st_size
    row = {
        "Seconds": round(time.monotonic() - began),
        "Frames of the door": health["cameras"]["door"]["frames"],
        "Resident, MB": running.megabytes(),
        "Descriptors": running.process.num_fds(),
        "Threads": running.process.num_threads(),
        "Disk, MB": round(disk_bytes / 1e6),
    }
    print(json.dumps(row), file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    print(markdown(service_soak(*map(float, sys.argv[1:2]))))
