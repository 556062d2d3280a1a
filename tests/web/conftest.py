import logging
import threading

import httpx
import pytest

from kinesight import Pipeline
from tests.media import wait_until


class Served:
    """A pipeline that runs on a thread, with its view on a free loopback port."""

    def __init__(self, caplog, *sources, **options):
        def announcements():
            return [r.args[0] for r in caplog.records if r.name == "kinesight.web.output"]

        known = len(announcements())
        self.pipeline = Pipeline(
            *sources, **{"view": True, "view_port": 0, "poses": False, **options}
        )
        self.errors = []
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        wait_until(lambda: len(announcements()) > known or not self._thread.is_alive(), 200)
        self.announced = announcements()[known]
        self.port = httpx.URL(self.announced).port
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60, verify=False)

    def _run(self):
        try:
            self.pipeline.run()
        except Exception as error:
            self.errors.append(error)

    def first_result(self):
        wait_until(lambda: self.http.get("/api/latest").status_code == 200, 200)
        return self

    def stop(self):
        self.pipeline.stop()
        self._thread.join(60)
        self.http.close()
        assert not self._thread.is_alive()


@pytest.fixture
def serve(caplog):
    caplog.set_level(logging.INFO, "kinesight")
    running = []

    def start(*sources, **options):
        running.append(Served(caplog, *sources, **options))
        return running[-1]

    yield start
    for served in running:
        served.stop()
    assert not [error for served in running for error in served.errors]
    assert not [r.getMessage() for r in caplog.get_records("call") if r.levelno >= logging.ERROR]
