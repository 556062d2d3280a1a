import ast
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from kinesight.core.stats import Stats
from kinesight.settings import Settings
from kinesight.sources.live import open_cameras
from kinesight_drivers.camera import Request, Timeouts
from kinesight_drivers.frames import picamera
from tests.fakes import picamera as stand_in
from tests.fakes.scene import QUADRANTS, corner_colours
from tests.fakes.signatures import check_signatures, real_definition

pytest_plugins = ["tests.fakes.fixtures"]

REQUEST = Request((640, 480), 100, Timeouts(30, 30))


def first_shot(request=REQUEST, number=0):
    with closing(picamera.shots(number, request)) as shots:
        return next(shots)


def test_colours_and_time_are_the_sensors_and_no_buffer_is_held(board):
    with closing(picamera.shots(0, REQUEST)) as shots:
        for _ in range(3):
            frame, captured_ns, _ = next(shots)
            assert board.held == 0
            assert captured_ns == board.stamps_ns[-1]
    assert (frame.width, frame.height) == (640, 480)
    assert (corner_colours(frame.rgb) == QUADRANTS).all()
    assert not board.cameras[0].is_open


def test_a_large_picture_reaches_the_network_through_the_padded_small_stream(board):
    frame, *_ = first_shot(Request((1920, 1080), 30, Timeouts(30, 30)))
    frame.rgb[:] = 0
    small = frame.resized(641, 481)
    assert small.shape == (481, 641, 3)
    assert np.abs(corner_colours(small) - QUADRANTS).max() <= 3
    assert np.abs(small[-1, -1].astype(int) - QUADRANTS[1, 1]).max() <= 3
    assert not frame.resized(1281, 721).any()


def test_it_asks_for_the_whole_view_and_only_for_controls_that_exist(board):
    first_shot(Request((641, 481), 25, Timeouts(30, 30)))
    configuration = board.cameras[-1].camera_config
    assert configuration["raw"] == {"size": (2304, 1296), "format": "SRGGB10_CSI2P"}
    assert configuration["controls"] == {"FrameDurationLimits": (40_000, 40_000), "AfMode": 2}
    board.controls = {}
    assert first_shot(Request((641, 481), 120, Timeouts(30, 30))).frame.width == 640


@pytest.mark.parametrize(
    ("sensor", "options", "mode", "picture"),
    [
        ("imx708", {}, (2304, 1296), (640, 360)),
        ("imx708", {"camera_fps": 100}, (1536, 864), (640, 360)),
        ("imx708", {"camera_fps": 500}, (1536, 864), (640, 360)),
        ("imx708", {"camera_size": "640x480"}, (2304, 1296), (640, 480)),
        ("imx708", {"camera_size": "2560x1440"}, (4608, 2592), (2560, 1440)),
        ("imx219", {}, (1640, 1232), (640, 480)),
        ("imx219", {"camera_size": "1920x1080"}, (1920, 1080), (1920, 1080)),
        ("ov64a40", {}, (1920, 1080), (640, 362)),
        ("ov64a40", {"camera_fps": 25}, (2312, 1736), (640, 480)),
    ],
)
def test_the_mode_is_the_widest_that_is_fast_enough(board, sensor, options, mode, picture):
    board.attached[0]["Model"] = sensor
    with closing(open_cameras(["picamera"], Settings.of(**options), Stats()).packets()) as packets:
        first = next(packets)
    assert (first.width, first.height) == picture
    assert board.cameras[0].camera_config["raw"]["size"] == mode


def test_modes_are_listed_once_and_one_too_large_for_memory_is_left_out(board):
    board.most_pixels = 4_000_000
    first_shot()
    assert board.cameras[0].camera_config["raw"]["size"] == (1536, 864)
    board.most_pixels = 0
    first_shot()
    first_shot()
    assert board.mode_listings == 2


def test_a_slow_rate_gets_time_for_the_frames_that_are_discarded(board, monkeypatch):
    monkeypatch.setattr(stand_in, "time", SimpleNamespace(sleep=abs, monotonic_ns=int))
    board.start_s = 8
    assert first_shot(Request((640, 480), 1, Timeouts(5, 2))).frame.width == 640


def test_a_closed_buffer_heap_does_not_leave_the_camera_held(board):
    board.heap_closed = True
    with pytest.raises(OSError, match="dma_heap"):
        first_shot()
    board.heap_closed = False
    assert first_shot().frame.width == 640


def test_a_loose_cable_is_an_error_and_not_a_hang(board):
    shots = picamera.shots(0, Request((64, 48), 100, Timeouts(30, 0.05)))
    next(shots)
    board.cable_in.clear()
    with pytest.raises(TimeoutError, match="picamera:0 sent nothing"):
        next(shots)
    assert not board.cameras[0].is_open


def test_a_buffer_is_released_when_copying_fails(board):
    board.scene = None
    with pytest.raises(Exception, match="resize"):
        first_shot()
    assert board.held == 0


def test_retrying_a_busy_or_missing_camera_leaks_no_descriptors(board):
    board.attached.append({"Id": "/base/usb@0,0-1.1", "Num": 1})
    board.busy = True
    before = psutil.Process().num_fds()
    for _ in range(20):
        with pytest.raises(OSError, match=r"busy.*another program"):
            first_shot()
        with pytest.raises(OSError, match="not found among 1 camera"):
            first_shot(number=1)
    assert psutil.Process().num_fds() < before + 10


@pytest.mark.parametrize(
    ("failure", "advice"),
    [("ImportError('libcamera')", "system-site-packages"), ("ValueError('dtype')", "numpy<2")],
)
def test_a_broken_installation_says_how_to_mend_it(tmp_path, monkeypatch, failure, advice):
    (tmp_path / "picamera2.py").write_text(f"raise {failure}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "picamera2", raising=False)
    with pytest.raises(ImportError, match=advice):
        first_shot()


@pytest.mark.parametrize(
    ("fake", "file"), [(stand_in.Picamera2, "picamera2"), (stand_in.CompletedRequest, "request")]
)
def test_the_stand_in_has_the_real_packages_signatures(fake, file):
    real = real_definition(file, fake.__name__)
    check_signatures(
        fake, real, skip=["_open_heap"] if fake is stand_in.Picamera2 else ["__init__"]
    )
    if fake is stand_in.Picamera2:
        stored = {node.attr for node in ast.walk(real) if isinstance(node, ast.Attribute)}
        assert {"notifyme_w", "camera_config", "sensor_modes_", "is_open"} <= stored
