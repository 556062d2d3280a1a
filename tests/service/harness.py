"""The real `kinesight service run`, under a stand-in for systemd that owns a real notify socket."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import tomli_w

from tests.media import wait_until


class Service:
    def __init__(self, folder, settings, *, watchdog_s=0.4, environment=None):
        self.folder = folder
        self.config, self.log_path = folder / "kinesight.toml", folder / "log.txt"
        self.settings = {"poses": False, "out": ["out.jsonl"], **settings}
        self.configure()
        self.heard = []
        """(time, name, value) of every field that was sent."""
        address = f"@kinesight-test-{uuid.uuid4().hex}"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind("\0" + address[1:])
        self._listener = threading.Thread(target=self._listen)
        self._listener.start()
        systemd = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": str(round(watchdog_s * 1e6))}
        systemd["PYTHONPATH"] = str(Path(__file__).parents[2])
        rig = [sys.executable, "-m", "tests.service.rig"]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*rig, "service", "run", "--config", self.config],
                cwd=folder,
                env={**os.environ, **systemd, **(environment or {})},
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, _kind, error, _traceback):
        self.process.kill()
        self.process.wait()
        self._socket.shutdown(socket.SHUT_RDWR)
        self._listener.join()
        self._socket.close()
        if error:
            print(self.log)

    @property
    def log(self):
        return self.log_path.read_text()

    def configure(self, **changes):
        self.config.write_text(tomli_w.dumps({**self.settings, **changes}))

    def switch(self, fault, on):
        """Begin or end one of the rig's faults."""
        (self.folder / fault).touch() if on else (self.folder / fault).unlink()

    def told(self, name):
        return [value for _, key, value in self.heard if key == name]

    def results(self, name="out.jsonl"):
        path = self.folder / name
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def wait_until(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None, 200)
        assert condition(), self.log

    def wait_for_more(self, name, count=1):
        wanted = len(self.told(name)) + count
        self.wait_until(lambda: len(self.told(name)) >= wanted)

    def wait_for_results(self, name="out.jsonl", count=3):
        wanted = len(self.results(name)) + count
        self.wait_until(lambda: len(self.results(name)) >= wanted)

    def _listen(self):
        while message := self._socket.recv(4096):
            for line in message.decode().split("\n"):
                self.heard.append((time.monotonic(), *line.split("=", 1)))
