import os
import signal
import socket
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import psutil

from tests.drivers.inference.stand_in import stand_in
from tests.fakes.rtsp import PASSWORD
from tests.media import wait_until
from tests.service import faults
from tests.service.harness import Service

pytest_plugins = ["tests.fakes.fixtures"]
__all__ = ["stand_in"]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_one_clean_run(service):
    service.process.terminate()
    assert service.process.wait() == 0
    results = service.results()
    assert all(a["frame"] < b["frame"] and a["t_us"] < b["t_us"] for a, b in pairwise(results))
    assert results[-1]["t_us"] < 600e6
    assert service.told("READY") == ["1"]
    assert "Traceback" not in service.log


def test_one_run_outlasts_each_fault_in_turn(tmp_path):
    with Service(tmp_path, faults.with_pipe(tmp_path)) as service:
        service.wait_for_results()
        for fault, logged in [
            (faults.camera_unplugged, "/dev/video0: unplugged"),
            (faults.camera_stalled, "/dev/video0 sent nothing"),
            (faults.stage_raises, "the user's bug"),
            (faults.disk_full, "out.jsonl: File too large"),
        ]:
            steps = fault(service)
            next(steps)
            service.wait_for_more("WATCHDOG", 2)
            list(steps)
            assert logged in service.log
        faults.endure(faults.output_blocked(service))
        assert_one_clean_run(service)
    assert service.log.count("the user's bug") <= 4


def test_a_blocked_output_does_not_keep_the_service_from_stopping(tmp_path):
    with Service(tmp_path, faults.with_pipe(tmp_path)) as service:
        service.wait_for_results()
        service.process.terminate()
        service.process.wait(30)
    assert (tmp_path / "out.jsonl").read_text().endswith("}\n")


def test_the_wall_clock_jumps_under_a_recording(tmp_path):
    with Service(tmp_path, {**faults.SETTINGS, "record_dir": "recorded"}) as service:
        service.wait_for_results()
        faults.endure(faults.wall_clock_jumps(service))
        assert_one_clean_run(service)
    assert len(list((tmp_path / "recorded").rglob("*.mcap"))) == 1
    assert "failures" not in service.told("STATUS")[-1]


def test_a_home_that_cannot_be_written(tmp_path, mirror):
    (tmp_path / "file").touch()  # Not even root can make a folder below a file.
    home = str(tmp_path / "file" / "home")
    environment = {"HOME": home, "XDG_CACHE_HOME": home, "KINESIGHT_CACHE": ""}
    environment["KINESIGHT_MIRROR"] = str(mirror)
    settings = {**faults.SETTINGS, "poses": True, "size": "161x129", "camera_timeout_s": 20}
    with Service(tmp_path, settings, environment=environment) as service:
        service.wait_until(lambda: any("inference on" in s for s in service.told("STATUS")))
        service.wait_for_results()
        assert_one_clean_run(service)


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()
    program = tmp_path / "program.py"
    program.write_text("from kinesight_drivers.jit import kernel\nprint(kernel(lambda: 7)())")
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(program / "home"))
    assert subprocess.check_output([sys.executable, program], env=os.environ | homeless) == b"7\n"


def test_an_edge_tpu_returns_and_nothing_outlives_kill_9(tmp_path, mirror, stand_in):
    stand_in.plug("stick")
    with Service(tmp_path, faults.TPU_SETTINGS) as service:
        for fault in (faults.tpu_child_killed, faults.tpu_child_hung):
            service.wait_for_results()
            faults.endure(fault(service, stand_in))
        process = psutil.Process(service.process.pid)
        family = [process, *process.children(recursive=True)]
        assert len(family) > 1
        mapped = {region.path for member in family for region in member.memory_maps()}
        os.kill(process.pid, signal.SIGKILL)
        service.process.wait()
        wait_until(lambda: all(map(is_gone, family)))
    assert not [path for path in mapped if path.startswith("/dev/shm") and Path(path).exists()]
    assert len(service.results()) >= 3


def test_an_rtsp_camera_comes_back_and_its_password_gets_nowhere(tmp_path, rtsp_server):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    outputs = ["out.jsonl", "out.csv", "out.mcap", "out.mp4", "out.jpg"]
    settings = {"sources": [rtsp_server.url], "out": outputs, "record_dir": "recorded"}
    with Service(tmp_path, {**settings, "view": True, "view_port": port}) as service:
        service.wait_for_results()
        faults.endure(faults.rtsp_server_killed(service, rtsp_server))
        service.configure(sources=[rtsp_server.url, rtsp_server.url.replace("rtsp:", "http:")])
        service.process.send_signal(signal.SIGHUP)
        service.wait_until(lambda: "keeping the old settings" in service.log)
        assert_one_clean_run(service)
    assert {result["source"] for result in service.results()} == {rtsp_server.name}
    assert f"{rtsp_server.name} is back" in service.log
    service.config.unlink()
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) > len(outputs)
    for content in [*written, repr(service.heard).encode()]:
        assert PASSWORD[:4].encode() + b"/" not in content
        assert b"admin:" not in content
