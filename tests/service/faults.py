"""Faults to put a running service through. Tests check the outcome; a benchmark times the return.

Each is a generator: it begins the fault and waits until the service has met it, yields, ends it,
yields again, and waits for results.
"""

import os
import resource
import signal
import time

import psutil

SETTINGS = {"sources": ["/dev/video0"], "camera_timeout_s": 0.5}
TPU_SETTINGS = {"sources": ["/dev/video0"], "poses": True, "gate": False}
PIPE = "pipe.jsonl"


def _status_says(service, words):
    since = len(service.heard)
    service.wait_until(lambda: any(words in value for _, _, value in service.heard[since:]))


def _camera(service, fault):
    service.switch(fault, True)
    _status_says(service, "waiting for /dev/video0")
    yield
    service.switch(fault, False)
    yield
    service.wait_for_results(count=1)


def camera_unplugged(service):
    return _camera(service, "unplugged")


def camera_stalled(service):
    return _camera(service, "stalled")


def stage_raises(service):
    service.switch("raising", True)
    service.wait_until(lambda: "staged" not in service.results()[-1])
    yield
    service.switch("raising", False)
    yield
    service.wait_until(lambda: "staged" in service.results()[-1])


def disk_full(service):
    """A limit on the size of files, which like a full disk cuts a write short and then fails."""
    process = psutil.Process(service.process.pid)
    unlimited = process.rlimit(resource.RLIMIT_FSIZE)
    size = (service.folder / "out.jsonl").stat().st_size
    process.rlimit(resource.RLIMIT_FSIZE, (size + 1000, unlimited[1]))
    _status_says(service, "failures in out.jsonl")
    yield
    process.rlimit(resource.RLIMIT_FSIZE, unlimited)
    yield
    service.wait_for_results(count=1)


def output_blocked(service):
    """The service's second output is a pipe that nobody has opened."""
    _status_says(service, f"dropped at {PIPE}")
    service.wait_for_results()
    yield
    newest = service.results()[-1]["frame"]
    yield
    with (service.folder / PIPE).open() as pipe:
        while int(pipe.readline().split(",")[0].split(":")[1]) <= newest:
            pass


def wall_clock_jumps(service):
    for jump in ("clock_ahead", "clock_behind"):
        service.switch(jump, True)
        service.wait_for_results()
        service.switch(jump, False)
    yield
    yield
    service.wait_for_results(count=1)


def _next_tpu_run(service, tpu):
    count = len(tpu.runs())
    service.wait_until(lambda: len(tpu.runs()) > count)


def tpu_child_killed(service, tpu):
    _status_says(service, "inference on edgetpu")
    yield
    _, child = tpu.runs()[-1]
    os.kill(child, signal.SIGKILL)
    yield
    service.wait_until(lambda: tpu.runs()[-1][1] != child)


def tpu_child_hung(service, tpu):
    """Results go on throughout, from the CPU. The wait at the end is for the Edge TPU's."""
    _status_says(service, "inference on edgetpu")
    path, _ = tpu.runs()[-1]
    tpu.spoil(path, "hang")
    _status_says(service, "inference on cpu")
    service.wait_for_results()
    yield
    tpu.mend(path, "hang")
    yield
    _next_tpu_run(service, tpu)


def _rtsp(service, stop, restart):
    stop()
    _status_says(service, "waiting for rtsp://")
    yield
    restart()
    yield
    service.wait_for_results(count=1)


def rtsp_server_killed(service, server):
    return _rtsp(service, server.kill, server.start)


def rtsp_server_frozen(service, server):
    send = server.process.send_signal
    return _rtsp(service, lambda: send(signal.SIGSTOP), lambda: send(signal.SIGCONT))


def with_pipe(folder):
    os.mkfifo(folder / PIPE)
    return {**SETTINGS, "out": ["out.jsonl", PIPE]}


def endure(fault, hold_s=0.0):
    """Run a fault's steps, and return the seconds from its end to the next result."""
    next(fault)
    time.sleep(hold_s)
    next(fault)
    ended = time.monotonic()
    next(fault, None)
    return time.monotonic() - ended
