"""The Raspberry Pi AI HAT+ and AI Kit, through picamera2's `Hailo` class."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from kinesight_drivers.finding import Finding
from kinesight_drivers.inference.network import Picture, Tensor
from kinesight_drivers.inference.runtime import DeviceError, ModelFile, Runtime, Sample, Workload
from kinesight_drivers.inference.runtimes import register_runtime
from kinesight_drivers.pi_devices import pi_device

ROOT = Path("/")

_MODELS = "usr/share/hailo-models"
_HAILO_8_MODEL, _HAILO_10_MODEL = "yolov8s_pose_h8l_pi.hef", "yolov8s_pose_h10.hef"
_PACKAGE = "hailo-all"
_INSTALL = f"sudo apt install {_PACKAGE} (hailo-h10-all for an AI HAT+ 2), and reboot"
_PCI_VENDOR = "0x1e60"
_ANSWER_S = 2.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 2.0, 120.0


class _HailoNetwork:
    """One file on the device. After a failure it is loaded again, at growing intervals."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._lock = threading.Lock()
        self._device: Any = None
        self._problem: str | None = None
        self._retry_at_s, self._pause_s = 0.0, _FIRST_PAUSE_S
        self.input_size = (0, 0)

    def problem(self) -> str | None:
        return self._problem if time.monotonic() < self._retry_at_s else None

    def open(self) -> Any:
        with self._lock:
            if self._device is None:
                try:
                    with tempfile.NamedTemporaryFile(suffix=".hef") as file:  # It takes a path.
                        file.write(self._content)
                        file.flush()
                        self._device = pi_device("Hailo", _PACKAGE)(file.name)
                    height, width, _ = self._device.get_input_shape()
                except Exception as error:  # HailoRT's errors have no other base class.
                    raise self._failed("cannot load the model", error) from error
                self.input_size = width, height
            return self._device

    def run(self, picture: Picture) -> list[Tensor]:
        device = self.open()
        try:
            with self._lock:
                job = device.run_async(picture)
            outputs = job.result(_ANSWER_S)  # Its own `run` would wait for ever.
        except Exception as error:
            with self._lock:
                if self._device is device:
                    self._failed("stopped working", error)
                raise DeviceError(self._problem) from error
        self._pause_s = _FIRST_PAUSE_S
        if not isinstance(outputs, dict):
            raise ValueError("the Hailo model has a single output, so it is not a pose model")
        return [Tensor(values) for values in outputs.values()]

    def close(self) -> None:
        device, self._device = self._device, None
        if device is not None:
            with suppress(Exception):
                device.close()

    def _failed(self, what: str, error: Exception) -> DeviceError:
        self.close()
        self._problem = f"the Hailo {what}: {str(error) or type(error).__name__}"
        self._retry_at_s = time.monotonic() + self._pause_s
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)
        return DeviceError(self._problem)


@register_runtime
class Hailo(Runtime):
    name = "hailo"
    title = "Hailo"
    formats = ("hef",)
    accelerator = True
    thread_safe = True

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        self._networks: dict[bytes, _HailoNetwork] = {}
        self.installed = _has_node()
        self._problem = None if self.installed else "no Hailo device was found"
        if self.installed:
            # While the device works on one picture, the next is prepared and the last decoded.
            self.concurrency = 1 + workload.throughput
            try:
                workload.files()
            except OSError as error:
                self._problem = f"the Hailo has no model at {error.filename}: {_INSTALL}"
            except ValueError as error:
                self._problem = str(error)

    @classmethod
    def own_model(cls) -> Path:
        """Asking for the chip's name runs a program, so only a machine with a device is asked."""
        chip = None
        if _has_node():
            with suppress(OSError):
                chip = pi_device("hailo_architecture", _PACKAGE)()
        return ROOT / _MODELS / (_HAILO_10_MODEL if chip == "HAILO10H" else _HAILO_8_MODEL)

    def probe(self) -> str | None:
        problems = (network.problem() for network in list(self._networks.values()))
        return self._problem or next(filter(None, problems), None)

    def load(self, file: ModelFile) -> _HailoNetwork:
        network = self._networks.setdefault(file.content, _HailoNetwork(file.content))
        network.open()
        return network

    def close(self) -> None:
        for network in self._networks.values():
            network.close()

    @classmethod
    def diagnose(cls, sample: Sample | None) -> Iterator[Finding]:
        if not _has_node():
            vendors = (ROOT / "sys/bus/pci").glob("devices/*/vendor")
            if any(path.read_text().strip() == _PCI_VENDOR for path in vendors):
                yield Finding("FAIL", "a Hailo is attached, but has no driver", _INSTALL)
            else:
                yield Finding("none", "none attached")
            return
        model = cls.own_model()
        if not model.is_file():
            yield Finding("FAIL", f"{model} is missing", _INSTALL)
            return
        try:
            with closing(_HailoNetwork(model.read_bytes())) as network:
                network.run(np.zeros(network.open().get_input_shape(), np.uint8))
        except DeviceError as error:
            fix = "stop the service; or check it with `hailortcli fw-control identify`"
            yield Finding("FAIL", str(error), fix)
        else:
            yield Finding("ok", f"ran {model.name}")


def _has_node() -> bool:
    """The driver's name for a device changed with HailoRT 5.3."""
    return any(any((ROOT / "dev").glob(pattern)) for pattern in ("hailo[0-9]*", "h1x-*"))
