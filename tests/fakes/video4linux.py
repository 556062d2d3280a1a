"""The kernel's side of Video4Linux. linuxpy and all of our code run above it unchanged.

A node is a FIFO that holds one byte for each finished buffer, so that polling it is real.
"""

import errno
import mmap
import os
import threading
import time
from collections import deque
from types import SimpleNamespace

import linuxpy.io
import linuxpy.ioctl
from linuxpy.video import device as v4l2
from linuxpy.video import raw

from kinesight_drivers import video_nodes

CAMERA = raw.Capability.VIDEO_CAPTURE | raw.Capability.STREAMING
_BYTES_PER_PIXEL = {"YUYV": 2, "UYVY": 2, "RGB3": 3, "BGR3": 3, "MJPG": 0}
_FORMAT_CONTROL = 0x00981900


def fail(number):
    raise OSError(number, os.strerror(number))


class Node:
    """`modes` maps a pixel format to its `(width, height, highest rate)` choices."""

    def __init__(self, modes, name="Webcam", abilities=CAMERA, driver="uvcvideo", padding=0):
        self.modes, self.name, self.abilities = modes, name, abilities
        self.driver, self.padding = driver, padding
        self.format = next(iter(modes), None)
        self.mode = modes[self.format][0] if modes else None
        self.rate = 30
        self.menu, self.chosen = [], 0
        self.open_error, self.sequence = None, 0
        self.unplugged = self.streaming = self.always_full = False
        self.maps, self.files = [], []
        self._queued, self._done = deque(), deque()
        self.dead_files, self._streamer = set(), None
        self._lock = threading.RLock()

    @property
    def stride(self):
        return self.mode[0] * _BYTES_PER_PIXEL.get(self.format, 1) + self.padding

    @property
    def released(self):
        return not self.streaming and all(each.closed for each in self.maps + self.files)

    def capture(self, data, flags=0, stamp_ns=None):
        """Finish one buffer, if streaming has queued one."""
        with self._lock:
            self.sequence += self.streaming
            if self.unplugged or not (self.streaming and self._queued):
                return False
            index = self._queued.popleft()
            self.maps[index][: len(data)] = data
            used = self.stride * self.mode[1] if self.always_full else len(data)
            self._done.append((index, used, flags, self.sequence, stamp_ns or time.monotonic_ns()))
            os.write(self._streamer, b".")
            return True

    def unplug(self):
        with self._lock:
            self.unplugged = True
            self.dead_files = {file for file in self.files if not file.closed}
            if self.streaming:
                self.streaming = False
                os.write(self._streamer, b".")

    def ioctl(self, file, request, argument):
        with self._lock:
            if self.unplugged or file in self.dead_files:
                fail(errno.ENODEV)
            if request == raw.IOC.STREAMON:
                self._streamer = file.fileno()
            getattr(self, f"_{raw.IOC(request).name.lower()}")(argument)

    def _querycap(self, caps):
        caps.driver, caps.card = self.driver.encode(), self.name.encode()
        caps.device_caps = self.abilities

    def _enum_fmt(self, description):
        if description.index >= len(self.modes):
            fail(errno.EINVAL)
        description.pixelformat = raw.v4l2_fourcc(*list(self.modes)[description.index])

    def _s_fmt(self, form):
        pix = form.fmt.pix
        self.format = v4l2.human_pixel_format(pix.pixelformat)
        self.mode = min(self.modes[self.format], key=lambda mode: abs(mode[0] - pix.width))

    def _g_fmt(self, form):
        pix = form.fmt.pix
        pix.width, pix.height, _ = self.mode
        pix.pixelformat, pix.bytesperline = raw.v4l2_fourcc(*self.format), self.stride

    def _s_parm(self, parameters):
        interval = parameters.parm.capture.timeperframe
        self.rate = min(self.mode[2], interval.denominator // interval.numerator)

    def _g_parm(self, parameters):
        interval = parameters.parm.capture.timeperframe
        interval.numerator, interval.denominator = 1, self.rate

    def _reqbufs(self, request):
        request.count -= 1  # A driver may grant another number.
        size = 4 * self.mode[1] * (self.mode[0] + self.padding)
        self.maps = [mmap.mmap(-1, size) for _ in range(request.count)]
        self._queued.clear()
        self._done.clear()

    def _querybuf(self, buffer):
        if buffer.index >= len(self.maps):
            fail(errno.EINVAL)
        buffer.length, buffer.m.offset = len(self.maps[buffer.index]), buffer.index

    def _qbuf(self, buffer):
        assert buffer.index not in self._queued
        self._queued.append(buffer.index)

    def _dqbuf(self, buffer):
        os.read(self._streamer, 1)
        buffer.index, buffer.bytesused, buffer.flags, buffer.sequence, stamp_ns = (
            self._done.popleft()
        )
        buffer.timestamp.set_ns(stamp_ns)

    def _streamon(self, _kind):
        self.streaming = True

    def _streamoff(self, _kind):
        self.streaming = False

    def _query_ext_ctrl(self, control):
        if control.id & 0x0FFFFFFF or not self.menu:
            fail(errno.EINVAL)
        control.id, control.name, control.type = _FORMAT_CONTROL, b"evt_format", raw.CtrlType.MENU
        control.minimum, control.maximum, control.step = 0, len(self.menu) - 1, 1

    def _querymenu(self, item):
        item.name = self.menu[item.index].encode()

    def _g_ext_ctrls(self, controls):
        controls.controls[0].value = self.chosen


class Kernel:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.nodes, self._by_descriptor = {}, {}
        (folder / "sys").mkdir(parents=True)
        monkeypatch.setattr(video_nodes, "SYSFS", folder / "sys")
        monkeypatch.setattr(linuxpy.io.IO, "open", self._open)
        monkeypatch.setattr(linuxpy.ioctl, "fcntl", SimpleNamespace(ioctl=self._ioctl))
        monkeypatch.setattr(v4l2, "mmap", SimpleNamespace(mmap=self._mmap))

    def plug(self, name, node):
        self.nodes[f"/dev/{name}"] = node
        node.unplugged = False
        (self.folder / "sys" / name).mkdir(exist_ok=True)
        (self.folder / "sys" / name / "name").write_text(node.name + "\n")
        if not (self.folder / name).exists():
            os.mkfifo(self.folder / name)
        return node

    def plug_genx320(self, encoding="EVT21"):
        """A Pi 5 with a camera module on one port and the event sensor on the other."""
        linked = CAMERA | raw.Capability.IO_MC
        self.plug("video20", Node({"RGB3": [(640, 480, 30)]}, "rp1-cfe-csi2_ch0", linked))
        self.plug("v4l-subdev2", Node({}, "imx708"))
        sensor = self.plug("v4l-subdev5", Node({}, "genx320 11-003c"))
        sensor.menu = ["EVT2", "EVT21", "EVT3", "EVT21ME"]
        sensor.chosen = sensor.menu.index(encoding)
        node = self.plug("video28", Node({"GREY": [(4096, 391, 0)]}, "rp1-cfe-csi2_ch0", linked))
        node.always_full = True
        return node

    def _open(self, path, *arguments, **options):
        node = self.nodes.get(str(path))
        if node is None or node.unplugged:
            fail(errno.ENOENT)
        if node.open_error:
            fail(node.open_error)
        file = linuxpy.io.fopen(self.folder / path.name, *arguments, **options)
        node.files = [each for each in node.files if not each.closed] + [file]
        self._by_descriptor[file.fileno()] = node, file
        return file

    def _ioctl(self, device, request, argument):
        node, file = self._by_descriptor[device.fileno()]
        node.ioctl(file, request, argument)

    def _mmap(self, descriptor, _length, offset):
        return self._by_descriptor[descriptor][0].maps[offset]
