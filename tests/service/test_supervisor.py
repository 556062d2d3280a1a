import signal
import socket

import pytest

from kinesight.service.notify import Notifier
from tests.media import numbered, write_video
from tests.service.harness import Service


def test_a_life_from_ready_to_stopping(tmp_path):
    (tmp_path / "out.jsonl").write_text('{"frame": "from before the restart"}\n')
    with Service(tmp_path, {}) as service:
        service.wait_for_more("WATCHDOG", 2)
        service.process.terminate()
        assert service.process.wait() == 0
        service.wait_until(lambda: service.told("STOPPING"))
    names = [name for _, name, _ in service.heard]
    assert names.index("READY") < names.index("WATCHDOG") < names.index("STOPPING")
    assert any(" fps, " in status and "ms latency" in status for status in service.told("STATUS"))
    earlier, first, *_ = service.results()
    assert (earlier["frame"], first["source"]) == ("from before the restart", "camera")


def test_it_is_ready_and_fed_while_it_waits_for_a_camera(tmp_path):
    (tmp_path / "unplugged").touch()
    with Service(tmp_path, {"sources": ["/dev/video0"]}) as service:
        service.wait_for_more("WATCHDOG", 3)
        assert service.told("READY") == ["1"]
        assert service.told("STATUS")[-1].startswith("waiting for /dev/video0")
        service.switch("unplugged", False)
        service.wait_for_results()


def test_a_hung_pipeline_starves_the_watchdog_and_still_stops(tmp_path):
    with Service(tmp_path, {"camera_timeout_s": 20}) as service:
        service.wait_for_more("WATCHDOG")
        service.switch("hanging", True)
        service.wait_until(lambda: service.told("STATUS")[-1] == "no result for 1 s")
        fed = len(service.told("WATCHDOG"))
        service.wait_for_more("STATUS", 3)
        assert len(service.told("WATCHDOG")) == fed
        service.process.terminate()
        assert service.process.wait(30) == 1
    assert "did not stop" in service.log


def test_reloading(tmp_path):
    def reload(logged, **changes):
        if changes:
            service.configure(**changes)
        service.process.send_signal(signal.SIGHUP)
        service.wait_until(lambda: logged in service.log)

    with Service(tmp_path, {}) as service, socket.create_server(("127.0.0.1", 0)) as taken:
        service.wait_for_more("WATCHDOG")
        reload("keeping the old settings: unknown setting 'flipp'", flipp=True)
        reload("keeping the old settings: gone.mp4", sources=["gone.mp4"])
        service.wait_until(lambda: "reload refused: gone.mp4" in service.told("STATUS")[-1])
        service.config.write_text("flip = ")
        reload("is not TOML")
        service.wait_until(lambda: "is not TOML" in service.told("STATUS")[-1])
        reload("changed: max_poses", max_poses=3)
        service.wait_until(lambda: "refused" not in service.told("STATUS")[-1])
        service.wait_for_results()
        assert service.told("RELOADING") == []

        reload("old settings: cannot serve", view=True, view_port=taken.getsockname()[1])
        (tmp_path / "bad.tflite").write_bytes(b"not a model")
        reload("going back to the old settings", poses=True, model="bad.tflite")
        service.wait_until(lambda: len(service.told("READY")) == 2)
        service.wait_for_results()

        reload("changed: out", max_poses=3, out=["new.jsonl"])
        service.wait_for_results("new.jsonl")
        service.wait_until(lambda: len(service.told("READY")) == 3)
        assert service.told("WATCHDOG_USEC")[-2:] == ["300000000", "400000"]


@pytest.mark.parametrize(
    ("settings", "status", "logged"),
    [
        ({"camera_fps": 0}, 2, "camera_fps = 0"),
        ({"out": ["a.doc"]}, 2, "a.doc"),
        ({"sources": ["gone.mp4"]}, 1, "gone.mp4"),
    ],
)
def test_only_a_settings_error_has_the_status_that_prevents_restarts(
    tmp_path, settings, status, logged
):
    with Service(tmp_path, settings) as service:
        assert service.process.wait() == status
    assert logged in service.log
    assert service.told("READY") == []


def test_a_file_ends_the_service(tmp_path):
    write_video(tmp_path / "a.mp4", [numbered(number) for number in range(5)])
    with Service(tmp_path, {"sources": ["a.mp4"]}) as service:
        assert service.process.wait() == 0
        service.wait_until(lambda: service.told("READY"))
    assert len(service.results()) == 5


def test_the_notifier_keeps_a_status_on_one_line_and_survives_a_lost_socket(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    monkeypatch.setenv("WATCHDOG_USEC", "5")
    monkeypatch.setenv("WATCHDOG_PID", "1")
    notifier = Notifier()
    assert notifier.watchdog_us == 0
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("notify")
        notifier.send(STATUS="a\nMAINPID=1", WATCHDOG=1)
        assert listener.recv(100) == b"STATUS=a MAINPID=1\nWATCHDOG=1"
    notifier.send(WATCHDOG=1)
    assert "cannot reach systemd" in caplog.text
