"""USB and other Video4Linux cameras."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple, cast

import av
import cv2
import numpy as np
from linuxpy.video import device as v4l2

from kinesight_drivers import video_nodes
from kinesight_drivers.camera import CapturedFrame, Request
from kinesight_drivers.frames.decoded import DecodedFrame
from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels
from kinesight_drivers.video_nodes import CAPTURE

_BUFFERS = 4
_MAX_DAMAGED_IN_A_ROW = 100


class _Layout(NamedTuple):
    channels: int
    rows_per_line: float
    conversion: int | None


_LAYOUTS = {
    "RGB3": _Layout(3, 1, None),
    "BGR3": _Layout(3, 1, cv2.COLOR_BGR2RGB),
    "YUYV": _Layout(2, 1, cv2.COLOR_YUV2RGB_YUYV),
    "UYVY": _Layout(2, 1, cv2.COLOR_YUV2RGB_UYVY),
    "NV12": _Layout(1, 1.5, cv2.COLOR_YUV2RGB_NV12),
    "YU12": _Layout(1, 1.5, cv2.COLOR_YUV2RGB_I420),
    "GREY": _Layout(1, 1, None),
}
# Of the formats that come equally near to the request, the earliest is taken.
_FORMATS = ["RGB3", "BGR3", "YUYV", "UYVY", "NV12", "YU12", "MJPG", "JPEG", "GREY"]


def list_cameras() -> dict[str, str]:
    """The names of the cameras that we may open, by node."""
    cameras = {}
    for path, name in video_nodes.nodes("video").items():
        with suppress(OSError), video_nodes.opened(path) as device:
            if _is_camera(device):
                cameras[path] = name
    return cameras


def shots(path: str, request: Request) -> Generator[CapturedFrame, None, None]:
    with video_nodes.opened(path) as device:
        if not _is_camera(device):
            raise OSError(
                f"{path} ({device.info.card}) gives no finished pictures: "
                "use `picamera` for a camera module, or `camera` for the first one found"
            )
        to_frame = _converter(_negotiate(device, request))
        damaged = lost = 0
        with closing(video_nodes.buffers(device, _BUFFERS, request.timeouts)) as buffers:
            for buffer in buffers:
                lost += buffer.lost_before
                if frame := to_frame(buffer.memory[: buffer.used_bytes]):
                    yield CapturedFrame(frame, buffer.captured_ns, damaged + lost)
                    damaged = lost = 0
                elif (damaged := damaged + 1) == _MAX_DAMAGED_IN_A_ROW:
                    raise OSError(f"{path} sends only damaged pictures: try a smaller camera_size")


def _is_camera(device: v4l2.Device) -> bool:
    """Whether a node is a camera.

    A Pi has dozens of others, for codecs, the ISP and raw sensors.
    """
    abilities = device.info.device_capabilities
    return (
        v4l2.Capability.VIDEO_CAPTURE in abilities
        and v4l2.Capability.IO_MC not in abilities
        and device.info.driver != "bcm2835-isp"
    )


def _negotiate(device: v4l2.Device, request: Request) -> v4l2.Format:
    """Set the format that comes nearest: over USB 2, large sizes reach full rate only as JPEG."""
    offered = [each.pixel_format.human_str() for each in device.info.buffer_formats(CAPTURE)]
    usable = [name for name in _FORMATS if name in offered]
    if not usable:
        raise OSError(f"{device.filename} offers {offered}, and none of {_FORMATS}")

    def miss(name: str) -> tuple[int, int]:
        device.set_format(CAPTURE, *request.size, name)
        granted, rate_hz = device.get_format(CAPTURE), request.rate_hz
        with suppress(OSError, ZeroDivisionError):  # Not every driver has a rate to set.
            device.set_fps(CAPTURE, request.rate_hz)
            rate_hz = device.get_fps(CAPTURE)
        size_miss = abs(granted.width - request.size[0]) + abs(granted.height - request.size[1])
        return size_miss, round(max(request.rate_hz - rate_hz, 0))

    miss(min(usable, key=miss))
    return device.get_format(CAPTURE)


def _converter(form: v4l2.Format) -> Callable[[bytes], Frame | None]:
    if layout := _LAYOUTS.get(form.pixel_format.human_str()):
        return partial(_from_raw, form, layout)
    # FFmpeg, because libjpeg prints a warning for each frame of many common webcams.
    return partial(_from_jpeg, av.CodecContext.create("mjpeg", "r"))


def _from_raw(form: v4l2.Format, layout: _Layout, data: bytes) -> Frame | None:
    rows = int(form.height * layout.rows_per_line)
    stride = form.bytes_per_line or form.width * layout.channels
    if len(data) < rows * stride:
        return None
    lines: Pixels = np.frombuffer(data, np.uint8, rows * stride).reshape(rows, stride)
    if layout.channels > 1:
        lines = lines[:, : form.width * layout.channels].reshape(rows, form.width, -1)
    if layout.conversion is None:
        return ArrayFrame(lines[:, : form.width].copy())
    return ArrayFrame(cast(Pixels, cv2.cvtColor(lines, layout.conversion))[:, : form.width])


def _from_jpeg(decoder: av.VideoCodecContext, data: bytes) -> Frame | None:
    try:
        decoded = decoder.decode(av.Packet(data))
    except av.FFmpegError:
        return None
    return DecodedFrame(decoded[0]) if decoded else None
