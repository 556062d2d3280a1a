import signal
import threading

from kinesight import Pipeline
from kinesight.sources.live import cameras
from tests.fakes.web_camera import web_camera
from tests.media import wait_until
from tests.service.harness import Service

pytest_plugins = ["tests.fakes.fixtures"]


def test_a_refused_login_is_tried_again_only_on_reload(tmp_path):
    with (
        web_camera(tmp_path, login="me:right") as server,
        Service(tmp_path, {"sources": [f"http://me:wrong@{server.place}/stream"]}) as service,
    ):
        service.wait_for_more("WATCHDOG", 15)
        assert server.wrong_logins == 1
        assert "trying again in 5 minutes" in service.log
        server.login = "me:wrong"
        service.process.send_signal(signal.SIGHUP)
        service.wait_for_results()


def test_a_camera_that_never_works_leads_to_a_fresh_start(tmp_path):
    (tmp_path / "unplugged").touch()
    (tmp_path / "impatient").touch()
    with Service(tmp_path, {}) as service:
        assert service.process.wait(100) == 1
    assert "camera has given nothing" in service.log and "no camera found" in service.log


def test_one_that_has_worked_or_is_on_the_network_does_not(board, tmp_path, monkeypatch):
    monkeypatch.setattr(cameras, "FRESH_START_S", 0)
    with Pipeline("picamera", poses=False, wait_for_camera=True, camera_timeout_s=0.1) as pipeline:
        next(results := iter(pipeline))
        board.cable_in.clear()
        wait_until(lambda: pipeline.stats.waiting_for)
        assert pipeline.source.never_started is None
        results.close()
    with web_camera(tmp_path) as server:
        pipeline = Pipeline(f"http://{server.place}/none", poses=False, wait_for_camera=True)
        (reader := threading.Thread(target=pipeline.run)).start()
        wait_until(lambda: pipeline.stats.waiting_for)
        assert pipeline.source.never_started is None
        pipeline.stop()
        reader.join()
