import errno
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from linuxpy.video import raw

from kinesight_drivers.camera import Request, Timeouts
from kinesight_drivers.frames import v4l2
from tests.fakes.scene import QUADRANTS, corner_colours, repeating
from tests.fakes.video4linux import CAMERA, Node

pytest_plugins = ["tests.fakes.fixtures"]

REQUEST = Request((64, 48), 30, Timeouts(30, 30))
PICTURE = cv2.resize(QUADRANTS, (64, 48), interpolation=cv2.INTER_NEAREST)


def encode(name, padding=0):
    """The picture as the V4L2 documentation lays each format out."""
    if name == "MJPG":
        return cv2.imencode(".jpg", PICTURE[..., ::-1])[1].tobytes()
    r, g, b = np.moveaxis(PICTURE / 255, -1, 0)
    y = 16 + 65.481 * r + 128.553 * g + 24.966 * b
    u = (128 - 37.797 * r - 74.203 * g + 112 * b)[:, ::2]
    v = (128 + 112 * r - 93.786 * g - 18.214 * b)[:, ::2]
    planes = {
        "RGB3": [PICTURE],
        "BGR3": [PICTURE[..., ::-1]],
        "GREY": [PICTURE[..., 1]],
        "YUYV": [np.dstack([y[:, ::2], u, y[:, 1::2], v])],
        "UYVY": [np.dstack([u, y[:, ::2], v, y[:, 1::2]])],
        "NV12": [y, np.dstack([u[::2], v[::2]])],
        "YU12": [y, u[::2], v[::2]],
    }[name]
    rows = [plane.reshape(len(plane), -1).round().astype(np.uint8) for plane in planes]
    pads = [padding * row.shape[1] // rows[0].shape[1] for row in rows]
    return b"".join(np.pad(r, [(0, 0), (0, p)]).tobytes() for r, p in zip(rows, pads, strict=True))


def first_shot(node, send, request=REQUEST):
    with repeating(send), closing(v4l2.shots("/dev/video0", request)) as shots:
        shot = next(shots)
    assert node.released
    return shot


@pytest.mark.parametrize("padding", [0, 32])
@pytest.mark.parametrize("name", ["RGB3", "BGR3", "YUYV", "UYVY", "NV12", "YU12", "MJPG", "GREY"])
def test_each_format_gives_true_colours(kernel, name, padding):
    node = kernel.plug("video0", Node({name: [(64, 48, 30)]}, padding=padding))
    frame, *_ = first_shot(node, lambda: node.capture(encode(name, padding)))
    expected = QUADRANTS[..., [1, 1, 1]] if name == "GREY" else QUADRANTS
    assert frame.rgb.shape == (48, 64, 3)
    assert frame.gray.shape == (48, 64)
    assert np.abs(corner_colours(frame.rgb) - expected).max() <= 4


@pytest.mark.parametrize(
    ("size", "chosen"), [((64, 48), "YUYV"), ((128, 96), "MJPG"), ((256, 192), "MJPG")]
)
def test_jpeg_is_taken_only_when_raw_falls_short(kernel, size, chosen):
    modes = {
        "MJPG": [(64, 48, 30), (128, 96, 30), (256, 192, 30)],
        "YUYV": [(64, 48, 30), (128, 96, 10)],
    }
    node = kernel.plug("video0", Node(modes))
    first_shot(node, lambda: node.capture(encode(chosen)), Request(size, 30, Timeouts(30, 30)))
    assert (node.format, node.mode[:2], node.rate) == (chosen, size, 30)


@pytest.mark.parametrize("name", ["YUYV", "MJPG"])
def test_damaged_buffers_are_passed_over(kernel, name, capfd):
    node = kernel.plug("video0", Node({name: [(64, 48, 30)]}))
    good = encode(name)
    script = [(bytes(len(good)), raw.BufferFlag.ERROR), (b"", 0), (good[:20], 0), (good, 0)]
    frame, *_ = first_shot(node, lambda: script and node.capture(*script[0]) and script.pop(0))
    assert np.abs(corner_colours(frame.rgb) - QUADRANTS).max() <= 4
    assert capfd.readouterr().err == ""


def test_frames_that_the_driver_lost_are_counted(kernel):
    node = kernel.plug("video0", Node({"GREY": [(64, 48, 30)]}))
    script = [encode("GREY")]
    with closing(v4l2.shots("/dev/video0", REQUEST)) as shots:
        with repeating(lambda: script and node.capture(script[0]) and script.pop()):
            assert next(shots).lost_frames == 0
        node.sequence += 2
        node.capture(b"cut short")
        node.capture(encode("GREY"))
        assert next(shots).lost_frames == 3


def test_the_drivers_timestamp_is_used_unless_it_is_of_another_clock(kernel):
    node = kernel.plug("video0", Node({"GREY": [(64, 48, 30)]}))
    stamps = []

    def send_early():
        stamps.append(time.monotonic_ns() // 1000 * 1000 - 30_000_000)
        node.capture(encode("GREY"), stamp_ns=stamps[-1])

    assert first_shot(node, send_early).captured_ns in stamps
    before = time.monotonic_ns()
    shot = first_shot(node, lambda: node.capture(encode("GREY"), stamp_ns=time.time_ns()))
    assert before <= shot.captured_ns <= time.monotonic_ns()


@pytest.mark.parametrize("fault", ["unplugged", "sent nothing"])
def test_a_fault_is_named_and_everything_is_released(kernel, fault):
    node = kernel.plug("video0", Node({"GREY": [(64, 48, 30)]}))
    shots = v4l2.shots("/dev/video0", Request((64, 48), 30, Timeouts(30, 0.1)))
    with repeating(lambda: node.capture(encode("GREY"))):
        next(shots)
    if fault == "unplugged":
        node.unplug()
    with pytest.raises(OSError, match=fault) as caught:
        list(shots)
    assert "/dev/video0" in str(caught.value)
    assert node.released


@pytest.mark.parametrize(
    ("number", "advice"),
    [(errno.ENOENT, "no such camera"), (errno.EACCES, "adduser"), (errno.EBUSY, "another program")],
)
def test_a_camera_that_will_not_open_says_what_to_do(kernel, number, advice):
    kernel.plug("video0", Node({})).open_error = number
    with pytest.raises(OSError, match=advice):
        next(v4l2.shots("/dev/video0", REQUEST))


def test_only_real_cameras_are_listed(kernel):
    kernel.plug("video0", Node({}, "unicam-image", CAMERA | raw.Capability.IO_MC))
    kernel.plug("video14", Node({}, "bcm2835-isp-capture0", driver="bcm2835-isp"))
    kernel.plug("video10", Node({}, "Second"))
    kernel.plug("video2", Node({}, "First"))
    kernel.plug("video3", Node({}, "First", raw.Capability.META_CAPTURE))
    assert list(v4l2.list_cameras().items()) == [
        ("/dev/video2", "First"),
        ("/dev/video10", "Second"),
    ]
    with pytest.raises(OSError, match="use `picamera`"):
        next(v4l2.shots("/dev/video0", REQUEST))
    kernel.plug("video2", Node({"H264": [(64, 48, 30)]}))
    with pytest.raises(OSError, match=r"offers .*H264"):
        next(v4l2.shots("/dev/video2", REQUEST))
