"""Cameras and the service: latency, recovery from faults, stopping, and a long run."""

import ctypes
import inspect
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import cv2
import numpy as np
import psutil
import pytest

from kinesight import Pipeline
from kinesight.core.parts import Output
from kinesight.core.record import to_json
from kinesight_drivers.frames.video import VideoFile
from kinesight_drivers.inference.network import LiteRtNetwork
from kinesight_models import fetch
from tests.benchmarks.harness import table
from tests.drivers.inference.stand_in import stand_in
from tests.fakes import rtsp
from tests.fakes.scene import repeating
from tests.fakes.video4linux import Kernel, Node
from tests.service import faults
from tests.service.harness import Service

SAMPLE = "one-by-one-person-detection.mp4"
HOLDS_S = (2, 2.7, 3.4)


@contextmanager
def slowed(whole_s):
    """Every network takes as long for each pixel as one that needs `whole_s` for 641x481.

    The follower's 256x256 count half, as its model is that much lighter.
    """
    run = LiteRtNetwork.run

    def slowly(network, picture):
        share = picture.size / (3 * 641 * 481) / (2 if picture.dtype.kind == "f" else 1)
        due = time.perf_counter() + whole_s * share
        outputs = run(network, picture)
        time.sleep(max(0, due - time.perf_counter()))
        return outputs

    with mock.patch.object(LiteRtNetwork, "run", slowly):
        yield


class Stopwatch(Output):
    """Takes the time when a packet's JSON is ready, on an output's thread."""

    name = "stopwatch"

    def __init__(self):
        self.rows = []

    def write(self, packet):
        to_json(packet)
        self.rows.append((time.monotonic_ns(), packet.captured_ns, len(packet.people)))


def jpegs(count):
    """People who come and go, as a webcam's JPEGs of 640x480."""
    frames = islice(VideoFile(fetch(SAMPLE)).frames(7_000_000), count)
    return [cv2.imencode(".jpg", f.resized(640, 480)[..., ::-1])[1].tobytes() for *_, f in frames]


@contextmanager
def webcam():
    with tempfile.TemporaryDirectory() as folder:
        kernel = Kernel(Path(folder), SimpleNamespace(setattr=setattr))
        yield kernel, kernel.plug("video0", Node({"MJPG": [(640, 480, 30)]})), Path(folder)


def _latency(label, whole_s, pictures, **settings):
    watch, count = Stopwatch(), 300
    with slowed(whole_s), webcam() as (_, node, _):
        pipeline = Pipeline("/dev/video0", outputs=[watch], gate=False, **settings)
        with (
            repeating(lambda: node.capture(pictures[node.sequence % len(pictures)]), 1 / 30),
            pipeline,
        ):
            for _ in islice(pipeline, 15 + count):
                pass
    done_ns, captured_ns, people = np.array(watch.rows[15:]).T
    median_ms, p99_ms = np.percentile(done_ns - captured_ns, [50, 99]) / 1e6
    return {
        "Network": label,
        "Results a second": (len(done_ns) - 1) * 1e9 / (done_ns[-1] - done_ns[0]),
        "With people": f"{np.mean(people > 0):.0%}",
        "Median, ms": median_ms,
        "p99, ms": p99_ms,
    }


@table
def live_latency():
    pictures = jpegs(150)
    return [
        _latency("slowed to 100 ms", 0.1, pictures),
        _latency("slowed, and corners tracked", 0.1, pictures, features=True),
        _latency("at its own speed", 0, pictures),
    ]


@table(slow=True)
def fault_recovery():
    seconds = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Service(folder, {**faults.with_pipe(folder), "camera_timeout_s": 2}) as service:
            service.wait_for_results()
            for fault in (
                faults.camera_unplugged,
                faults.camera_stalled,
                faults.stage_raises,
                faults.disk_full,
                faults.wall_clock_jumps,
            ):
                seconds[fault] = max(faults.endure(fault(service), hold) for hold in HOLDS_S)
            seconds[faults.output_blocked] = faults.endure(faults.output_blocked(service))
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        tpu = inspect.unwrap(stand_in)(Path(name), patch)
        tpu.plug("stick")
        with Service(Path(name), faults.TPU_SETTINGS) as service:
            for fault in (faults.tpu_child_killed, faults.tpu_child_hung):
                seconds[fault] = max(faults.endure(fault(service, tpu), hold) for hold in HOLDS_S)
    server = rtsp.Server()
    assert server.start(), "needs GStreamer's RTSP server"
    with (
        tempfile.TemporaryDirectory() as name,
        Service(Path(name), {"sources": [server.url]}) as service,
    ):
        try:
            service.wait_for_results()
            for fault in (faults.rtsp_server_killed, faults.rtsp_server_frozen):
                seconds[fault] = max(
                    faults.endure(fault(service, server), hold) for hold in HOLDS_S
                )
        finally:
            server.kill()
    return [
        {"Fault": fault.__name__.replace("_", " "), "Results resume after, s": f"{taken:.2f}"}
        for fault, taken in seconds.items()
    ]


@table
def stopping():
    def stop_s(settings, before=lambda service: None, prepare=lambda folder: {}):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with Service(folder, {"poses": True, **prepare(folder), **settings}) as service:
                service.wait_for_results(count=30)
                before(service)
                time.sleep(0.2)
                started = time.monotonic()
                service.process.terminate()
                service.process.wait()
                return f"{time.monotonic() - started:.2f}"

    outputs = {"out": ["out.jsonl", "out.mp4", "out.mcap"], "view": True, "view_port": 0}
    rows = {
        "JSONL, video, a recording and the page": stop_s(outputs),
        "a stalled camera": stop_s({}, lambda service: service.switch("stalled", True)),
        "a blocked output": stop_s({}, prepare=faults.with_pipe),
        "a stage that hangs": stop_s({}, lambda service: service.switch("hanging", True)),
    }
    return [
        {"Running with": name, "From SIGTERM to exit, s": taken} for name, taken in rows.items()
    ]


@table(slow=True)
def soak():
    """In a process of its own, so that the peak is of this run alone."""
    return json.loads(subprocess.check_output([sys.executable, "-m", __name__]))


class _Mallinfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def heap_in_use():
    """The bytes that glibc has handed out, without those that it keeps for later."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _Mallinfo
    counts = mallinfo().counts
    return counts[4] + counts[7]  # hblkhd and uordblks


def _soak(frames=100_000, marks=(5000, 25_000, 50_000, 75_000, 100_000)):
    pictures, process, rows, highest_id = jpegs(600), psutil.Process(), [], 0
    with webcam() as (kernel, node, folder):
        pipeline = Pipeline(
            "/dev/video0",
            out=[str(folder / "out.jsonl")],
            zones="left=0,0 320,0 320,480 0,480",
            detect_every=60,
            track_memory_s=0.1,
            threads=1,
        )

        def expose():
            node.capture(pictures[pipeline.stats.packets % len(pictures)])

        def restart():
            kernel.plug("video0", node)
            expose()

        with repeating(restart, 0.25), pipeline:
            for count, packet in enumerate(islice(pipeline, frames), 1):
                highest_id = max([highest_id, *(person.id for person in packet.people)])
                if count % 2000 == 1000 and count not in marks:
                    node.unplug()
                expose()
                if count in marks:
                    status = Path("/proc/self/status").read_text()
                    rows.append(
                        {
                            "Frames": f"{count:,}",
                            "Ids given": highest_id,
                            "Resident, MB": f"{process.memory_info().rss / 1e6:.1f}",
                            "Heap in use, MB": f"{heap_in_use() / 1e6:.1f}",
                            "Peak, MB": round(int(status.split("VmHWM:")[1].split()[0]) * 1.024e-3),
                            "Descriptors": process.num_fds(),
                            "Threads": process.num_threads(),
                        }
                    )
    return rows


if __name__ == "__main__":
    print(json.dumps(_soak()))
