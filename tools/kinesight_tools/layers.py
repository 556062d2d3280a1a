"""One view of a TensorFlow Lite or an ONNX graph, for the searches that suit both."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from kinesight_tools.graph import Graph, Tensor


class Layer(NamedTuple):
    kind: str
    """TensorFlow Lite's name for the operator, where both formats have it."""
    inputs: Sequence[Any]
    """Tensors go by their index in TensorFlow Lite, and by their name in ONNX."""
    outputs: Sequence[Any]
    node: Any
    """The operator in its own format."""


class Convolution(NamedTuple):
    weights: NDArray[np.float32]
    """`[out, height, width, in]`."""
    bias: NDArray[np.float32]


class Layers(ABC):
    """The layers in the order in which they run."""

    def __init__(
        self, layers: list[Layer], picture: Any, outputs: Sequence[Any], metadata: dict[str, Any]
    ) -> None:
        self.layers = layers
        self.picture = picture
        self.outputs = outputs
        self.metadata = metadata
        """What Ultralytics' exporter noted about the model, if anything."""
        self.makers = {name: layer for layer in layers for name in layer.outputs}

    def picture_axes(self) -> tuple[int, int]:
        """Which axes of the input are its rows and its columns."""
        shape = self.shape(self.picture) or ()
        if len(shape) != 4 or 3 not in (shape[1], shape[3]):
            raise ValueError("the model's input is not an RGB picture")
        return (1, 2) if shape[3] == 3 else (2, 3)

    @abstractmethod
    def shape(self, name: Any) -> tuple[int, ...] | None:
        """A length of 0 is not known until the model runs."""

    @abstractmethod
    def channels(self, convolution: Layer) -> int:
        """How many channels it puts out."""

    @abstractmethod
    def plain_convolution(self, layer: Layer) -> Convolution | None:
        """Its real weights, if it keeps the grid and has no groups, gaps or activation."""

    @abstractmethod
    def axis_order(self, layer: Layer) -> Sequence[int]:
        """The permutation of a TRANSPOSE."""

    def swaps_last_axes(self, product: Layer) -> tuple[bool, bool]:
        """Whether a BATCH_MATMUL transposes each of its two inputs first."""
        return False, False


class LiteLayers(Layers):
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        layers = [
            Layer(graph.kind(each), [*map(int, each.inputs)], [*map(int, each.outputs)], each)
            for each in graph.operators
        ]
        metadata = {}
        with suppress(ValueError, TypeError):
            metadata = dict(json.loads(graph.attachments.get("metadata.json", b"{}")))
        outputs = [int(index) for index in graph.main.outputs]
        super().__init__(layers, int(graph.main.inputs[0]), outputs, metadata)

    def shape(self, name: int) -> tuple[int, ...]:
        shape = self.graph.tensors[name].shape
        return () if shape is None else tuple(map(int, shape))

    def channels(self, convolution: Layer) -> int:
        return self.shape(convolution.outputs[0])[-1]

    def plain_convolution(self, layer: Layer) -> Convolution | None:
        options = layer.node.builtinOptions
        if layer.kind != "CONV_2D" or len(layer.inputs) < 3 or layer.inputs[2] < 0:
            return None
        weights, bias = (self._real_values(self.graph.tensors[i]) for i in layer.inputs[1:])
        steps = options.strideH, options.strideW, options.dilationHFactor, options.dilationWFactor
        source, target = self.shape(layer.inputs[0]), self.shape(layer.outputs[0])
        if (
            weights is None
            or bias is None
            or set(steps) != {1}
            or options.fusedActivationFunction != schema.ActivationFunctionType.NONE
            or source != (*target[:3], weights.shape[3])
        ):
            return None
        return Convolution(weights, bias)

    def axis_order(self, layer: Layer) -> Sequence[int]:
        order = self.graph.constant(self.graph.tensors[layer.inputs[1]])
        return [] if order is None else order.tolist()

    def swaps_last_axes(self, product: Layer) -> tuple[bool, bool]:
        options = product.node.builtinOptions
        return (options.adjX, options.adjY) if options else (False, False)

    def _real_values(self, tensor: Tensor) -> NDArray[np.float32] | None:
        values, rule = self.graph.constant(tensor), tensor.quantization
        if values is None or rule is None or rule.scale is None or not len(rule.scale):
            return None if values is None else values.astype(np.float32)
        per_channel = (-1, *[1] * (values.ndim - 1))
        steps = values - np.reshape(rule.zeroPoint, per_channel)
        return np.asarray(steps * np.reshape(rule.scale, per_channel), np.float32)
