"""The Raspberry Pi AI Camera, whose sensor runs PoseNet and sends its outputs with the frames."""

import logging
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from kinesight_drivers.camera import CapturedFrame, Request
from kinesight_drivers.frames import picamera
from kinesight_drivers.frames.frame import Frame, SensorOutputs
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.pi_devices import pi_device

NETWORK = Path("/usr/share/imx500-models/imx500_network_posenet.rpk")
INSTALL = "sudo apt install imx500-all"
LOAD_S = 600.0
"""How long the sensor may take to load its network, which it does when the stream starts."""

_SENSOR_PX = (4056, 3040)  # The network sees all of it, whatever the stream shows.
_INPUT_PX = (481, 353)
_GRID, _CHANNELS = (23, 31), (17, 34, 64)
_SILENCE_NS = 2_000_000_000
_log = logging.getLogger(__name__)


def shots(number: int, request: Request) -> Generator[CapturedFrame, None, None]:
    """`number` counts the AI Cameras alone."""
    cameras = [each for each in picamera.describe_cameras() if each.get("Model") == "imx500"]
    if number >= len(cameras):
        raise OSError(
            f"imx500:{number} not found among {len(cameras)} AI Cameras: "
            "check the ribbon cable, and what `rpicam-hello --list-cameras` says"
        )
    if not NETWORK.is_file():
        raise OSError(f"the AI Camera's network, {NETWORK}, is missing: {INSTALL}")
    # The network must be named before the camera is opened.
    sensor = pi_device("IMX500", "imx500-all")(str(NETWORK), cameras[number]["Id"])
    _log.info("the AI Camera is loading its network, which can take minutes the first time")
    patient = request._replace(timeouts=request.timeouts._replace(first_s=LOAD_S))
    yield from picamera.shots(sensor.camera_num, patient, _Reader(sensor).attach)


class _Reader:
    def __init__(self, sensor: Any) -> None:
        self._sensor = sensor
        self._heard_ns: int | None = None
        self._silent = False

    def attach(self, frame: Frame, metadata: dict[str, Any]) -> None:
        """Frames get no `sensed` at all once the network has been silent for too long."""
        tensors, now_ns = self._tensors(metadata), metadata["SensorTimestamp"]
        if tensors or self._heard_ns is None:
            self._heard_ns, self._silent = now_ns, False
        if now_ns - self._heard_ns > _SILENCE_NS:
            if not self._silent:
                _log.warning("the AI Camera sends no poses; using the Pi until it does")
            self._silent = True
            return
        left, top, width, height = metadata["ScalerCrop"]
        zoom = np.array([frame.width / width, frame.height / height], np.float32)
        scale = zoom * np.divide(_SENSOR_PX, _INPUT_PX, dtype=np.float32)
        frame.sensed = SensorOutputs(tensors, scale, -zoom * np.array([left, top], np.float32))

    def _tensors(self, metadata: dict[str, Any]) -> list[Tensor]:
        """PoseNet's three outputs, or none if this frame has not brought them whole."""
        try:
            outputs = sorted(self._sensor.get_outputs(metadata) or (), key=np.size)
            # The sensor sends each with its row index fastest, and then its column index.
            grids = [
                values.reshape((*_GRID, channels), order="F")
                for values, channels in zip(outputs, _CHANNELS, strict=True)
            ]
        except ValueError:
            return []
        if not all(np.isfinite(grid).all() for grid in grids):
            return []
        return [Tensor(np.ascontiguousarray(grid, np.float32)) for grid in grids]
