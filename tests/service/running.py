"""The supervisor on a thread of the test's own process, which is quick to start."""

import queue
import signal
import threading

import httpx
import tomli_w

from kinesight.service.signals import Signals
from kinesight.service.supervisor import Supervisor
from tests.media import wait_until

TOP = {"poses": False, "loop": True, "view": True, "view_port": 0}


class _Sent(Signals):
    def __init__(self):
        self._received = queue.SimpleQueue()


class Running:
    def __init__(self, folder, **settings):
        self.config = folder / "kinesight.toml"
        self.configure(**settings)
        self.error, self._loads, self._signals = None, 0, _Sent()
        self.supervisor = Supervisor(self.config, folder / "kinesight.saved.json", self._signals)
        self._read, self.supervisor._read_settings = self.supervisor._read_settings, self._load
        self.thread = threading.Thread(target=self._run)
        self._http = httpx.Client(trust_env=False, timeout=60, verify=False)

    def __enter__(self):
        self.thread.start()
        self._settle(1)
        return self

    def __exit__(self, *_):
        attempts = [each.attempt for each in self.supervisor.cameras.values() if each.attempt]
        self._signals._received.put(signal.SIGTERM)
        self.thread.join()
        self._http.close()
        assert all(attempt.ended.wait(60) for attempt in attempts)

    def configure(self, **settings):
        self.config.write_text(tomli_w.dumps({**TOP, **settings}))

    def reload(self, **settings):
        if settings:
            self.configure(**settings)
        wanted = self._loads + 2  # The second is read only when the first has been applied.
        self._signals._received.put(signal.SIGHUP)
        self._signals._received.put(signal.SIGHUP)
        self._settle(wanted)

    def run(self, name=""):
        return self.supervisor.cameras[name].run

    @property
    def url(self):
        return f"http://127.0.0.1:{self.supervisor.serving.server.port}"

    def get(self, path, **options):
        return self._http.get(self.url + path, **options)

    def post(self, path, **body):
        return self._http.post(self.url + path, json=body).raise_for_status()

    def _settle(self, loads):
        def settled():
            cameras = self.supervisor.cameras.values()
            return self._loads >= loads and cameras and not any(c.is_starting for c in cameras)

        wait_until(lambda: settled() or not self.thread.is_alive(), 200)

    def _load(self):
        self._loads += 1
        return self._read()

    def _run(self):
        try:
            self.supervisor.run()
        except Exception as error:
            self.error = error
