import logging
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import islice, pairwise

import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.core.stats import Stats
from kinesight.settings import Settings, SettingsError
from kinesight.sources.live import is_camera, open_cameras
from tests.fakes.genx320 import buffer_of
from tests.fakes.scene import QUADRANTS, corner_colours, repeating
from tests.fakes.video4linux import Node
from tests.media import wait_until

pytest_plugins = ["tests.fakes.fixtures"]


def packets_of(*specs, stats=None, **settings):
    settings = Settings.of(**{"camera_fps": 100, "camera_timeout_s": 20, **settings})
    return closing(open_cameras(specs, settings, stats or Stats()).packets())


def webcam(width=64):
    return Node({"GREY": [(width, 48, 30)]})


def event_sensor(node):
    """Sends one event a buffer, whose x counts the buffers."""
    sent, origin_ns = [], time.monotonic_ns()

    def send():
        now_us = (time.monotonic_ns() - origin_ns) // 1000
        if node.capture(buffer_of("EVT21", [(len(sent) % 320, 5, 1, now_us)], now_us)):
            sent.append(now_us)

    return repeating(send, 0.004)


@pytest.mark.parametrize(
    "spec",
    ["camera", "PiCamera", "picamera:1", "genx320", "/dev/video0", "/dev/v4l/by-id/x", "rtsp://a"],
)
def test_camera_names(spec):
    assert is_camera(spec)


@pytest.mark.parametrize("spec", ["./camera", "camera.mp4", "picamera2.jpg", "genx320.raw", "rtsp"])
def test_other_names(spec):
    assert not is_camera(spec)


def test_asking_about_a_name_imports_nothing_heavy():
    code = "import sys, kinesight.sources.live; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        (["picamera:x"], "picamera:N"),
        (["rtsp://me:hunter2@/live"], "rtsp:///live names no host"),
        (["picamera", "rtsp://a:hunter2@b"], "picamera, rtsp://b: one"),
    ],
)
def test_what_cannot_be_opened_is_a_settings_error(specs, message):
    with pytest.raises(SettingsError, match=message):
        packets_of(*specs)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_are_turned_and_timed_by_the_sensor(board, degrees):
    with packets_of("picamera", camera_rotation=degrees, camera_size="64 X 48") as packets:
        first, second = islice(packets, 2)
    assert (first.width, first.height) == ((48, 64) if degrees % 180 else (64, 48))
    assert (corner_colours(first.frame.rgb) == np.rot90(QUADRANTS, -degrees // 90)).all()
    assert second.captured_ns == board.stamps_ns[second.index]
    assert second.t_us - first.t_us == second.captured_ns // 1000 - first.captured_ns // 1000
    wait_until(lambda: not board.cameras[0].is_open)


def test_camera_prefers_a_module_then_usb_then_events(board, kernel):
    def first_size():
        with packets_of("camera", camera_size="40x40") as packets:
            return next(packets).width

    usb = kernel.plug("video0", webcam())
    with repeating(lambda: usb.capture(bytes(64 * 48))), event_sensor(kernel.plug_genx320()):
        assert first_size() == 40
        board.attached = []
        assert first_size() == 64
        usb.unplug()
        assert first_size() == 320


def test_a_camera_that_never_worked_is_an_error_unless_waited_for(kernel):
    with pytest.raises(OSError, match="no camera found"), packets_of("camera") as packets:
        next(packets)
    stats = Stats()
    source = open_cameras(["camera"], Settings.of(wait_for_camera=True), stats)
    reader = threading.Thread(target=lambda: list(source.packets()))
    reader.start()
    wait_until(lambda: stats.waiting_for == "camera")
    source.interrupt()
    reader.join()
    assert stats.waiting_for is None


def test_a_replugged_camera_is_found_under_its_new_number_and_logged_once(kernel, caplog):
    caplog.set_level(logging.INFO, "kinesight")
    stats, old, new = Stats(), kernel.plug("video0", webcam()), webcam(32)
    with (
        repeating(lambda: old.capture(bytes(64 * 48)) or new.capture(bytes(32 * 48))),
        packets_of("camera", stats=stats) as packets,
    ):
        before = next(packets)
        old.unplug()
        wait_until(lambda: len(caplog.messages) == 2)
        assert stats.waiting_for == "camera"
        time.sleep(0.3)
        kernel.plug("video1", new)
        after = next(packet for packet in packets if packet.width == 32)
        assert stats.waiting_for is None
    assert after.index > before.index
    assert after.t_us > before.t_us + 300_000
    assert stats.snapshot().errors == {"camera": 1}
    assert [text.split(":")[0] for text in caplog.messages] == [
        "/dev/video0",
        "no camera found",
        "camera is back",
    ]
    assert old.released


@pytest.mark.parametrize("specs", [["genx320"], ["genx320", "picamera"]])
def test_a_slow_reader_gets_every_event_on_the_packets_clock(board, kernel, specs):
    taken = []
    with event_sensor(kernel.plug_genx320()), packets_of(*specs, camera_size="64x48") as packets:
        for packet in islice((each for each in packets if each.events is not None), 6):
            taken.append(packet)
            time.sleep(0.07)
    assert all((packet.frame is None) == (len(specs) == 1) for packet in taken)
    for before, after in pairwise(taken):
        assert after.events_start_us == before.t_us or not len(after.events)
    for packet in taken:
        assert packet.events_size == (320, 320)
        assert all(packet.events_start_us <= t < packet.t_us for t in packet.events["t"])
    counts = np.concatenate([packet.events["x"] for packet in taken]).tolist()
    assert len(counts) > 3
    assert counts == [number % 320 for number in range(len(counts))]


@pytest.mark.parametrize("specs", [["genx320"], ["genx320", "picamera"]])
def test_the_stages_take_an_event_camera_through_an_outage(board, kernel, specs):
    def with_events():
        return (packet for packet in results if packet.events is not None and len(packet.events))

    node = kernel.plug_genx320()
    pipeline = Pipeline(*specs, poses=False, tensor="histo", camera_timeout_s=20)
    with event_sensor(node), pipeline:
        results = iter(pipeline)
        taken = list(islice(with_events(), 2))
        node.unplug()
        wait_until(lambda: pipeline.stats.snapshot().errors)
        kernel.plug("video28", node)
        taken += islice(with_events(), 3)
    assert all(packet.tensor.sum() == len(packet.events) for packet in taken)
    assert pipeline.stats.snapshot().errors == {"camera": 1}
