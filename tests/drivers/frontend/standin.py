"""A `pyneat` that refuses any call the real bindings would, and computes in software.

Like the bindings' classes, these take no arguments and no attribute that they do not define.
"""

import enum
import sys
from types import SimpleNamespace

import numpy as np

from kinesight_drivers.frontend import options as contract
from kinesight_drivers.frontend.software.driver import SoftwareDriver

COMMON = {
    "width": 0,
    "height": 0,
    "batch_size": 1,
    "debug": 0,
    "num_buffers": 0,
    "element_name": "",
}
GRID = {**COMMON, "max_features": 500, "grid_x": 8, "grid_y": 6, "min_px_dist": 10}
FAST = {**GRID, "threshold": 30, "input_name": "input_image"}
KLT_PORTS = ["prev_image", "cur_image", "input_points"]
KLT_PORTS += ["output_points", "output_status", "output_features"]
KLT = {
    **GRID,
    "num_points": 0,
    "win_half": 10,
    "max_iters": 30,
    "max_level": 3,
    "detect_new_features": 0,
    "fast_threshold": 30,
    **{f"{port}_name": port for port in KLT_PORTS},
}
QUALITY = {
    "publish_error": False,
    "error_threshold": -1.0,
    "min_eig_threshold": 0.0,
    "require_convergence": False,
    "output_error_name": "output_error",
}
TENSOR_SET = (
    "application/vnd.simaai.tensor, representation=(string)tensor-set, storage=(string)tensorbuffer"
)

PayloadType = enum.Enum("PayloadType", "Auto Tensor")
Format = enum.Enum("Format", "Auto UINT8")
InputMemoryPolicy = enum.Enum("InputMemoryPolicy", "Auto Ev74")
OutputMemory = enum.Enum("OutputMemory", "Auto Owned")
TensorLayout = enum.Enum("TensorLayout", "CHW HW")
TensorAxisSemantic = enum.Enum("TensorAxisSemantic", "N H W")


class NeatError(Exception):
    pass


def struct(class_name, /, **defaults):
    def assign(self, key, value):
        if key not in defaults:
            raise AttributeError(key)
        if type(value) is not type(defaults[key]):
            raise TypeError(f"incompatible function arguments: {key} = {value!r}")
        vars(self)[key] = value

    methods = {"__init__": lambda self: vars(self).update(defaults), "__setattr__": assign}
    return type(class_name, (), methods)


InputOptions = struct(
    "InputOptions",
    payload_type=PayloadType.Auto,
    format=Format.Auto,
    memory_policy=InputMemoryPolicy.Auto,
    **dict.fromkeys(["width", "height", "depth", "max_width", "max_height", "max_depth"], -1),
    buffer_name="",
    caps_override="",
)
RunOptions = struct("RunOptions", output_memory=OutputMemory.Auto)
ROUTE_NAMES = ["name", "backend_name", "segment_name"]
ROUTE_SLOTS = ["logical_index", "physical_index", "route_slot", "backend_output_index"]
Route = struct(
    "Route", **dict.fromkeys(ROUTE_NAMES, ""), **dict.fromkeys(ROUTE_SLOTS, -1), memory_index=-1
)


class Tensor:
    __slots__ = ("_array", "_memory", "axis_semantics", "layout", "route")

    @classmethod
    def from_numpy(cls, array, copy=False, layout=None, image_format=None, memory=None):
        if not array.flags.writeable:
            raise BufferError("NumPy 1 cannot export a read-only array by DLPack")
        tensor = cls()
        tensor._array, tensor._memory = array.copy(), memory
        tensor.layout, tensor.axis_semantics, tensor.route = layout or TensorLayout.CHW, [], Route()
        return tensor

    def to_numpy(self, copy=False):
        assert copy, "a view would outlive the run's buffer"
        return self._array.copy()


class Run:
    def __init__(self, device, options):
        self.device, self.options, self.closed = device, options, False

    def run(self, input, timeout_ms=-1):
        assert not self.closed
        assert timeout_ms > 0, "a hung device would hang the caller"
        arrays = self.check(input)
        self.device.calls += 1
        if self.device.failure:
            raise self.device.failure
        outputs = self.device.tamper(SoftwareDriver().run(self.options, arrays))
        return [Tensor.from_numpy(array) for array in outputs]

    def check(self, tensors):
        assert type(tensors) is list
        for slot, (tensor, port) in enumerate(zip(tensors, self.options.inputs, strict=True)):
            assert (tensor._memory, tensor.layout) == ("ev74", TensorLayout.HW)
            assert tensor.axis_semantics == list(TensorAxisSemantic)
            assert (tensor._array.dtype, tensor._array.shape) == (np.dtype(port.dtype), port.shape)
            assert vars(tensor.route) == {
                **dict.fromkeys(ROUTE_NAMES, port.name),
                **dict.fromkeys(ROUTE_SLOTS, slot),
                "memory_index": 0,
            }
        return [tensor._array for tensor in tensors]

    def close(self):
        self.closed = True


class Graph:
    def __init__(self, device):
        self.device, self.nodes = device, []

    def add(self, node):
        self.nodes.append(node)

    def build(self, input, options):
        source, node, sink = self.nodes
        assert sink == "output"
        assert options.output_memory is OutputMemory.Owned
        assert source == {
            "payload_type": PayloadType.Tensor,
            "format": Format.UINT8,
            "memory_policy": InputMemoryPolicy.Ev74,
            "width": node.width,
            "height": node.height,
            "depth": 1,
            "max_width": node.width,
            "max_height": node.height * node.batch_size,
            "max_depth": 1,
            "buffer_name": node.inputs[0].name,
            "caps_override": TENSOR_SET if len(node.inputs) > 1 else "",
        }
        run = Run(self.device, node)
        run.check(input)
        if self.device.missing:
            raise NeatError("no element neatprocesscvu")
        self.device.runs.append(run)
        return run


def install(monkeypatch, *, old=False):
    """Put the stand-in in place of `pyneat`, and return the state of its device."""
    device = SimpleNamespace(runs=[], calls=0, failure=None, missing=False, tamper=lambda x: x)
    classes = [
        struct(
            "FeatureHistogramOptions", **COMMON, input_name="input_image", output_name="output_hist"
        ),
        struct("GriderFastOptions", **FAST, output_name="output_features"),
        struct(
            "TrackDescriptorOptions",
            **FAST,
            descriptor_words=8,
            features_output_name="output_features",
            descriptors_output_name="output_descriptors",
        ),
        struct("TrackKLTOptions", **KLT, **({} if old else QUALITY)),
    ]

    def factory(native):
        def make(options):
            assert type(options) is native
            assert vars(options).get("detect_new_features", 0) in (0, 1)
            return getattr(contract, native.__name__)(**vars(options))

        return make

    factories = ["feature_histogram", "grider_fast", "track_descriptor", "track_klt"]
    nodes = SimpleNamespace(
        input=lambda options: dict(vars(options)),
        output=lambda: "output",
        **dict(zip(factories, map(factory, classes), strict=True)),
    )
    shared = [PayloadType, Format, InputMemoryPolicy, OutputMemory, TensorLayout, NeatError]
    shared += [TensorAxisSemantic, InputOptions, RunOptions, Tensor]
    exported = {each.__name__: each for each in classes + shared}
    module = SimpleNamespace(nodes=nodes, Graph=lambda: Graph(device), **exported)
    monkeypatch.setitem(sys.modules, "pyneat", module)
    return device
