"""A stand-in for picamera2, with the habits of the real one that a driver can get wrong.

tests/drivers/frames/test_picamera.py checks its signatures against the real package.
"""

import os
import sys
import threading
import time
from types import SimpleNamespace

import cv2
import numpy as np


def _modes(*rows):
    return [
        {"format": "SRGGB10_CSI2P", "bit_depth": 10, "size": size, "fps": fps, "crop_limits": crop}
        for size, fps, crop in rows
    ]


SENSORS = {
    "imx708": _modes(
        ((1536, 864), 120.13, (768, 432, 3072, 1728)),
        ((2304, 1296), 56.03, (0, 0, 4608, 2592)),
        ((4608, 2592), 14.35, (0, 0, 4608, 2592)),
    ),
    "imx219": _modes(
        ((640, 480), 206.65, (1000, 752, 1280, 960)),
        ((1640, 1232), 41.85, (0, 0, 3280, 2464)),
        ((1920, 1080), 47.57, (680, 692, 1920, 1080)),
        ((3280, 2464), 21.19, (0, 0, 3280, 2464)),
    ),
    "imx500": _modes(
        ((2028, 1520), 30.02, (0, 0, 4056, 3040)), ((4056, 3040), 10.0, (0, 0, 4056, 3040))
    ),
    "ov64a40": _modes(
        ((1920, 1080), 45.65, (784, 1312, 7712, 4352)),
        ((2312, 1736), 26.75, (0, 0, 9248, 6944)),
        ((4624, 3472), 10.0, (0, 0, 9248, 6944)),
        ((9248, 6944), 2.6, (0, 0, 9248, 6944)),
    ),
}


class Board:
    """The hardware: what is attached, and what it sees."""

    def __init__(self, monkeypatch):
        self.attached = [{"Id": "/base/soc/i2c0mux/imx708@1a", "Num": 0, "Model": "imx708"}]
        self.controls = {"FrameDurationLimits": (1, 1_000_000, None), "AfMode": (0, 2, 0)}
        self.scene = np.zeros((4, 4, 3), np.uint8)
        self.busy = self.heap_closed = False
        self.most_pixels = self.start_s = self.mode_listings = 0
        monkeypatch.setattr("kinesight_drivers.frames.picamera._known_modes", {})
        self.more_metadata = lambda camera_config: {}
        self.cable_in = threading.Event()
        self.cable_in.set()
        self.cameras, self.held, self.stamps_ns = [], 0, []
        monkeypatch.setattr(Picamera2, "board", self)
        monkeypatch.setitem(sys.modules, "picamera2", sys.modules[__name__])
        libcamera = SimpleNamespace(ColorSpace=SimpleNamespace(Smpte170m=lambda: "SMPTE170M"))
        monkeypatch.setitem(sys.modules, "libcamera", libcamera)


class Picamera2:
    board = None

    @staticmethod
    def global_camera_info():
        return Picamera2.board.attached

    def __init__(self, camera_num=0):
        read_end, self.notifyme_w = os.pipe()
        os.close(read_end)
        self.is_open = False
        self._model = self.board.attached[camera_num]["Model"]
        if self.board.busy or any(camera.is_open for camera in self.board.cameras):
            cause = RuntimeError("Failed to acquire camera: Device or resource busy")
            raise RuntimeError("Camera __init__ sequence did not complete.") from cause
        self.is_open, self.started, self._job_list = True, False, []
        self.sensor_modes_ = None
        self.board.cameras.append(self)
        self._open_heap()

    def _open_heap(self):
        if self.board.heap_closed:
            raise RuntimeError("Could not open any dmaHeap device")

    @property
    def camera_properties(self):
        return {"Model": self._model}

    @property
    def sensor_modes(self):
        self.board.mode_listings += 1
        self.sensor_modes_ = []
        for mode in SENSORS[self._model]:
            if 0 < self.board.most_pixels < mode["size"][0] * mode["size"][1]:
                raise OSError(12, "Cannot allocate memory")
            self.sensor_modes_.append(mode)
        return self.sensor_modes_

    @property
    def camera_controls(self):
        return self.board.controls

    def create_video_configuration(
        self, main=None, lores=None, raw=None, colour_space=None, buffer_count=6, controls=None
    ):
        def even(stream):
            return {**stream, "size": tuple(side - side % 2 for side in stream["size"])}

        return {
            "main": even({"format": "XBGR8888", **main}),
            "lores": lores and even({"format": "YUV420", **lores}),
            "raw": raw,
            "colour_space": colour_space,
            "controls": controls,
        }

    def configure(self, camera_config=None):
        main, lores = camera_config["main"], camera_config["lores"]
        if lores and (lores["size"][0] > main["size"][0] or lores["size"][1] > main["size"][1]):
            raise RuntimeError("lores stream dimensions may not exceed main stream")
        for name in camera_config["controls"].keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {name} is not advertised by libcamera")
        self.camera_config = camera_config

    def start(self):
        self.started = True

    def capture_request(self, wait=None):
        assert self.started
        if wait < self.board.start_s or not self.board.cable_in.wait(wait):
            self._job_list.append("expired")
            raise TimeoutError
        frame_us = self.camera_config["controls"].get("FrameDurationLimits", [33_333])[0]
        time.sleep(frame_us / 1e6)
        return CompletedRequest(self)

    def cancel_all_and_flush(self):
        self._job_list = []

    def close(self):
        assert not self._job_list, "the real one would wait for ever"
        os.close(self.notifyme_w)
        self.is_open = self.started = False
        self._open_heap()


class CompletedRequest:
    def __init__(self, camera):
        self._board, self.config = camera.board, camera.camera_config
        self._stamp_ns = time.monotonic_ns()
        self._board.stamps_ns.append(self._stamp_ns)
        self._board.held += 1
        self._more_metadata = self._board.more_metadata(self.config)

    def make_array(self, name):
        stream = self.config[name]
        rgb = cv2.resize(self._board.scene, stream["size"], interpolation=cv2.INTER_NEAREST)
        if stream["format"] == "YUV420":
            assert self.config["colour_space"] == "SMPTE170M"
            padded = np.pad(rgb, [(0, 0), (0, -stream["size"][0] % 128), (0, 0)])
            return cv2.cvtColor(padded, cv2.COLOR_RGB2YUV_I420)
        return {"BGR888": rgb, "RGB888": rgb[..., ::-1]}[stream["format"]]

    def get_metadata(self):
        assert self.config, "released"
        return {"SensorTimestamp": self._stamp_ns} | self._more_metadata

    def release(self):
        assert self.config, "released twice"
        self._board.held -= 1
        self.config = {}
