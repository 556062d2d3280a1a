"""The nodes on SiMa's EV74, through `pyneat`. Written from its bindings; never run on a device."""

import importlib
import logging
import threading
from collections.abc import Sequence
from copy import copy
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frontend.contract import Array
from kinesight_drivers.frontend.options import (
    BatchOptions,
    Options,
    Port,
    TrackKLTOptions,
)
from kinesight_drivers.frontend.software.driver import SoftwareDriver
from kinesight_drivers.frontend.software.pyramid import Pyramid

log = logging.getLogger(__name__)

TIMEOUT_MS = 30_000
MAX_OPEN_RUNS = 8
_TENSOR_SET = (
    "application/vnd.simaai.tensor, representation=(string)tensor-set, storage=(string)tensorbuffer"
)


class Ev74Error(RuntimeError):
    """The device, or its library, is missing or has failed."""


class Ev74Driver(SoftwareDriver):
    """Caches a graph for each set of options. Operations with no EV74 node run in software."""

    name = "ev74"

    def __init__(self) -> None:
        try:
            self._neat: Any = importlib.import_module("pyneat")
        except (ImportError, OSError) as error:
            raise Ev74Error(f"the EV74 needs pyneat from SiMa's Neat SDK: {error}") from error
        nodes = getattr(self._neat, "nodes", None)
        if not (hasattr(self._neat, "GriderFastOptions") and hasattr(nodes, "grider_fast")):
            raise Ev74Error(
                "the installed pyneat has no EV74 nodes: install the one from SiMa's Neat SDK "
                "(the pyneat that pip finds is an unrelated library)"
            )
        self.keeps_contract = hasattr(self._neat.TrackKLTOptions(), "publish_error")
        """False for an older pyneat, which ignores the grid and loses points near the border."""
        self._runs: dict[Options, Any] = {}
        self._lock = threading.Lock()

    def execute(self, options: Options, arrays: Sequence[Array]) -> tuple[Array, ...]:
        if not isinstance(options, BatchOptions):  # MetoakDepth has no Python factory.
            return super().execute(options, arrays)
        with self._lock:
            run = self._runs.pop(options, None)
            node_options = self._node_options(options) if run is None else None
            try:
                tensors = [
                    self._tensor(slot, port, array)
                    for slot, (port, array) in enumerate(zip(options.inputs, arrays, strict=True))
                ]
                if run is None:
                    run = self._build(options, node_options, tensors)
                outputs = _read(options, run.run(tensors, timeout_ms=TIMEOUT_MS))
            except BaseException as error:
                if run is not None:
                    _close(run)
                if isinstance(error, Exception):
                    raise Ev74Error(f"{options.node} failed on the EV74: {error}") from error
                raise
            self._runs[copy(options)] = run  # The caller may change its own.
            return outputs

    def follow(
        self,
        previous: Pyramid,
        current: Pyramid,
        seeds: NDArray[np.float32],
        options: TrackKLTOptions,
        guess_px: NDArray[np.float32] | None = None,
        refine: bool = False,
    ) -> tuple[Array, Array]:
        # The node accepts neither an initial guess nor frames above its size limit.
        if guess_px is not None or not TrackKLTOptions.fits(previous.width, previous.height):
            return super().follow(previous, current, seeds, options, guess_px, refine)
        # A graph has a fixed number of points, so round up to one of a few sizes and mark the
        # unused slots invalid.
        count = len(seeds)
        slots = np.full((1, max(64, 1 << (count - 1).bit_length()), 2), -1, np.int32)
        # The node takes whole pixels: a point moves as its nearest pixel does.
        inside = ((seeds >= 0) & (seeds <= (previous.width - 1, previous.height - 1))).all(axis=1)
        slots[0, :count][inside] = np.rint(seeds[inside])
        sized = replace(
            options, width=previous.width, height=previous.height, num_points=slots.shape[1]
        )
        points, status, *_ = self.run(sized, [previous.image[None], current.image[None], slots])
        return seeds + (points - slots)[0, :count].astype(np.float32), status[0, :count]

    def close(self) -> None:
        with self._lock:
            while self._runs:
                _close(self._runs.popitem()[1])

    def _node_options(self, options: Options) -> Any:
        native = getattr(self._neat, type(options).__name__)()
        for each in fields(options):
            value = getattr(options, each.name)
            if hasattr(native, each.name):
                is_flag = each.name == "detect_new_features"
                setattr(native, each.name, int(value != 0) if is_flag else value)
            elif value != each.default:
                raise options.refuse(
                    f"this pyneat is too old for {each.name}: update it or use the software driver"
                )
        return native

    def _tensor(self, slot: int, port: Port, array: Array) -> Any:
        neat = self._neat
        # pyneat takes arrays by DLPack, which in NumPy 1 refuses read-only ones.
        array = np.require(array, requirements=["C", "W"])
        tensor = neat.Tensor.from_numpy(array, memory="ev74", layout=neat.TensorLayout.HW)
        axes = neat.TensorAxisSemantic
        tensor.axis_semantics = [axes.N, axes.H, axes.W]
        route = tensor.route
        route.name = route.backend_name = route.segment_name = port.name
        route.logical_index = route.physical_index = slot
        route.route_slot = route.backend_output_index = slot
        route.memory_index = 0
        return tensor

    def _build(self, options: BatchOptions, node_options: Any, tensors: list[Any]) -> Any:
        neat = self._neat
        if len(self._runs) >= MAX_OPEN_RUNS:
            _close(self._runs.pop(next(iter(self._runs))))
        source = neat.InputOptions()
        source.payload_type = neat.PayloadType.Tensor
        source.format = neat.Format.UINT8
        source.width = source.max_width = options.width
        source.height, source.max_height = options.height, options.height * options.batch_size
        source.depth = source.max_depth = 1
        source.memory_policy = neat.InputMemoryPolicy.Ev74
        source.buffer_name = options.inputs[0].name
        if len(tensors) > 1:
            source.caps_override = _TENSOR_SET
        graph = neat.Graph()
        graph.add(neat.nodes.input(source))
        graph.add(getattr(neat.nodes, options.node)(node_options))
        graph.add(neat.nodes.output())
        run_options = neat.RunOptions()
        run_options.output_memory = neat.OutputMemory.Owned
        return graph.build(tensors, run_options)


def _read(options: Options, tensors: Sequence[Any]) -> tuple[Array, ...]:
    arrays = tuple(tensor.to_numpy(copy=True) for tensor in tensors)
    found = [(str(array.dtype), array.shape) for array in arrays]
    wanted = [(str(np.dtype(port.dtype)), port.shape) for port in options.outputs]
    if found != wanted:
        raise ValueError(f"it returned {found} instead of {wanted}")
    return arrays


def _close(run: Any) -> None:
    """Close, ignoring errors, which would hide the original error and leave other runs open."""
    try:
        run.close()
    except Exception as error:
        log.warning("could not close an EV74 run: %s", error)
