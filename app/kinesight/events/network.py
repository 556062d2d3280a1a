"""A user's own network, run on the tensor of each window of events."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight.core.files import reading_model
from kinesight.core.plugins import load_plugins
from kinesight.events.grid import Tensor
from kinesight.events.registry import TensorMaker
from kinesight.settings import Settings
from kinesight_drivers.cores import usable_cores
from kinesight_drivers.events.layout import Events
from kinesight_drivers.inference.runtime import ModelFile, Runtime, Workload
from kinesight_drivers.inference.runtimes import RUNTIMES
from kinesight_drivers.inference.signature import Port, Signature, read_signature

# The axes after the batch, in the order in which they are tried. `s` is the bins and the channels
# stacked into one axis, bin after bin.
_LAYOUTS = {4: ("shw", "hws"), 5: ("nchw", "nhwc", "cnhw")}
_MAX_DOWNSAMPLING = 6
_MAX_BINS = 1024


class _Fit(NamedTuple):
    layout: str
    maker: TensorMaker


class EventNetwork:
    """A `.tflite` or `.onnx` network for a sensor's events. Keywords are settings.

    Unless they are set, `tensor_bins` and `downsampling` follow from the network's input.
    """

    def __init__(
        self, path: str | os.PathLike[str], settings: Settings | None = None, **options: Any
    ) -> None:
        self._path = path = Path(path).expanduser()
        self._settings = settings = Settings.of(settings, **options)
        load_plugins(settings.plugins)
        with reading_model(path) as content:
            signature = read_signature(content)
            self._input = _checked_input(signature)
            runtime = _runtime_for(signature.format, settings)
            file = ModelFile(content, signature.format, 0, 0)
            threads = min(settings.threads or usable_cores(), usable_cores())
            self._network = runtime(Workload(lambda: [file], threads)).load(file)
        self.runtime = runtime.name
        self._is_tflite = signature.format == "tflite"
        self.outputs = signature.outputs
        self._fits: dict[tuple[int, int], _Fit] = {}
        self._check_tensor()

    def __call__(
        self, events: Events, window_us: int, size: tuple[int, int]
    ) -> dict[str, NDArray[Any]]:
        """Each output by name, without its batch axis. Times count from the window's start."""
        layout, maker = self.fit(size)
        outputs = self._network.run(self._as_input(_arranged(maker(events, window_us), layout)))
        return {
            port.name: np.array(each.values if _is_whole(port) else each.dequantised())
            for port, each in zip(self.outputs, outputs, strict=True)
        }

    def skip(self, duration_us: int) -> None:
        """Let time pass with no window."""
        for fit in self._fits.values():
            fit.maker.skip(duration_us)

    def forget(self) -> None:
        """Forget earlier windows, which the exponential surface remembers."""
        self._fits = {}

    @property
    def input_size(self) -> tuple[int, int]:
        """The width and height of a sensor that suits it."""
        for layout in _LAYOUTS[len(self._input.shape)]:
            sides = dict(zip(layout, self._input.shape[1:], strict=True))
            width, height = ((sides[axis] or 64) << self._settings.downsampling for axis in "wh")
            if next(self._candidates(width, height), None):
                return width, height
        raise self._misfit(None)

    def fit(self, size: tuple[int, int]) -> _Fit:
        """The tensor for a sensor of this width and height."""
        if size not in self._fits:
            if (found := next(self._candidates(*size), None)) is None:
                raise self._misfit(size)
            self._fits[size] = found
        return self._fits[size]

    def _check_tensor(self) -> None:
        """Refuse now a tensor that would suit no sensor."""
        self.fit(self.input_size)
        self.forget()

    def _candidates(self, width: int, height: int) -> Iterator[_Fit]:
        settings, name = self._settings, self._settings.tensor or "histo"
        given = settings.model_fields_set
        channels = TensorMaker(name, 1, 1, settings).shape[1]
        shifts = (
            [settings.downsampling] if "downsampling" in given else range(_MAX_DOWNSAMPLING + 1)
        )
        for layout in _LAYOUTS[len(self._input.shape)]:
            wanted = dict(zip(layout, self._input.shape[1:], strict=True))
            stacked, bins = wanted.get("s"), settings.tensor_bins
            # Ten channels could be five histograms or a voxel grid, so that takes a `tensor`.
            if "tensor_bins" not in given and (settings.tensor or "n" in layout):
                bins = wanted.get("n") or (stacked and stacked // channels) or bins
            for shift in shifts:
                sides = {"n": bins, "c": channels, "s": bins * channels}
                sides |= {"h": -(-height >> shift), "w": -(-width >> shift)}
                if bins <= _MAX_BINS and all(
                    wanted[axis] in (None, sides[axis]) for axis in layout
                ):
                    fitted = Settings.of(settings, tensor_bins=bins, downsampling=shift)
                    yield _Fit(layout, TensorMaker(name, width, height, fitted))

    def _misfit(self, size: tuple[int, int] | None) -> ValueError:
        settings = self._settings
        name = settings.tensor or "histo"
        bins, channels, height, width = TensorMaker(name, *(size or (1, 1)), settings).shape
        takes = f"{self._path} takes {[side or 'any' for side in self._input.shape]}"
        if size:
            return ValueError(
                f"{takes}, and the tensor of a {size[0]}x{size[1]} sensor is {width}x{height}: "
                "the network must take that size, or one halved by --downsampling. If the "
                "sensor is larger than its events show, give its --sensor-size"
            )
        return ValueError(
            f"{takes}, and {name} gives {bins} bin(s) of {channels} channel(s): "
            "name the tensor that it was trained on with --tensor"
        )

    def _as_input(self, tensor: Tensor) -> Tensor:
        port = self._input
        if port.dtype.kind == "f":
            return np.ascontiguousarray(tensor, port.dtype)
        values = np.multiply(tensor, 1 / (port.scale or 1), dtype=np.float32)
        limits = np.iinfo(port.dtype)
        values = np.rint(values, out=values) + port.zero_point
        whole = np.clip(values, limits.min, limits.max, out=values).astype(port.dtype, order="C")
        # Runtimes take an int8 TensorFlow Lite input as uint8, shifted by 128.
        is_shifted = port.dtype == np.int8 and self._is_tflite
        return whole.view(np.uint8) ^ np.uint8(128) if is_shifted else whole


def _arranged(tensor: Tensor, layout: str) -> Tensor:
    if "s" in layout:
        return tensor.reshape(-1, *tensor.shape[2:]).transpose(*map("shw".index, layout))
    return tensor.transpose(*map("nchw".index, layout))


def _is_whole(port: Port) -> bool:
    return port.dtype.kind in "iub" and not port.scale


def _checked_input(signature: Signature) -> Port:
    if signature.format == "edgetpu":
        raise ValueError("compiled for the Edge TPU, and event networks run on the CPU")
    if len(signature.inputs) != 1:
        names = ", ".join(each.name for each in signature.inputs) or "none"
        raise ValueError(f"it must have the events as its only input, and has {names}")
    (port,) = signature.inputs
    if len(port.shape) not in _LAYOUTS or port.shape[0] not in (1, None) or port.dtype.kind == "b":
        raise ValueError(
            f"it takes {port.dtype} {list(port.shape)}, and events come as numbers in "
            "[1, channels, h, w], [1, h, w, channels] or [1, bins, channels, h, w]"
        )
    for output in signature.outputs:
        if output.shape[:1] not in ((1,), port.shape[:1]):
            raise ValueError(f"its output {output.name} must begin with the batch axis, of size 1")
    return port


def _runtime_for(file_format: str, settings: Settings) -> type[Runtime]:
    """The one that `inference` names, if that is software for this format; else the built-in."""
    named = [] if settings.inference == "auto" else [settings.inference]
    runtimes = (RUNTIMES[name] for name in (*named, "cpu", "onnx"))
    return next(each for each in runtimes if file_format in each.formats and not each.accelerator)
