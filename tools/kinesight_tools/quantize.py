"""From the old uint8 scheme to per-channel int8, for which the runtime has its fastest kernels."""

from copy import deepcopy

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from kinesight_tools.graph import DECODER, EDGETPU, Graph, Operator, Tensor, refusing_damage
from kinesight_tools.loading import check_loads, checked

_UINT8, _INT8 = schema.TensorType.UINT8, schema.TensorType.INT8
_CHANNEL_AXIS = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3}
_INT8_VERSION = {
    "CONV_2D": 3,
    "DEPTHWISE_CONV_2D": 3,
    "ADD": 2,
    "AVERAGE_POOL_2D": 2,
    "CONCATENATION": 2,
    "LOGISTIC": 2,
    "MAX_POOL_2D": 2,
    "PAD": 2,
    "RESHAPE": 1,
}


@refusing_damage()
def to_int8(model: bytes, *, signed_input: bool = False) -> bytes:
    """Rewrite the layers as int8. Inputs and outputs stay uint8, so the result is a drop-in.

    With `signed_input` the caller subtracts 128 from the pixels instead, which is quicker.
    A model with no uint8 convolution is returned as it is.
    """
    graph = Graph(model)
    if graph.find(EDGETPU):
        raise ValueError("an Edge TPU model is already compiled: convert the CPU model")
    if not _has_uint8_layers(graph):
        check_loads(graph, model)
        return model
    layers = [operator for operator in graph.operators if graph.kind(operator) != DECODER]
    if unknown := {graph.kind(layer) for layer in layers} - _INT8_VERSION.keys():
        raise ValueError(f"cannot convert {', '.join(sorted(unknown))} to int8")

    used = (graph.tensors[index] for layer in layers for index in (*layer.inputs, *layer.outputs))
    if not all(_is_quantised(tensor) for tensor in used if tensor.type == _UINT8):
        raise ValueError("cannot convert uint8 tensors that have no scale and zero point")

    twins: dict[int, int] = {}
    codes = {kind: graph.add_code(kind, version) for kind, version in _INT8_VERSION.items()}
    for layer in layers:
        kind = graph.kind(layer)
        layer.opcodeIndex = codes[kind]
        layer.inputs = list(layer.inputs)
        if kind in _CHANNEL_AXIS:
            _requantize_weights(graph, layer, _CHANNEL_AXIS[kind])
        for index in (*layer.inputs, *layer.outputs):
            if index not in twins and graph.tensors[index].type == _UINT8:
                twins[index] = graph.add_tensor(_shifted(graph, graph.tensors[index]))
        layer.inputs = [twins.get(index, index) for index in layer.inputs]
        layer.outputs = [twins.get(index, index) for index in layer.outputs]

    # Insert a conversion around every layer. Pruning then removes those that nothing reads.
    inputs = set(graph.main.inputs)
    computed = [index for index in twins if graph.constant(graph.tensors[index]) is None]
    if signed_input:
        graph.main.inputs = [twins.get(index, index) for index in graph.main.inputs]
    graph.operators[:] = [
        *(
            graph.conversion(index, twins[index])
            for index in computed
            if index in graph.main.inputs
        ),
        *layers,
        *(graph.conversion(twins[index], index) for index in computed if index not in inputs),
        *graph.find(DECODER),
    ]
    graph.prune()
    return checked(graph)


def _has_uint8_layers(graph: Graph) -> bool:
    return any(graph.tensors[layer.inputs[1]].type == _UINT8 for layer in graph.find("CONV_2D"))


def _is_quantised(tensor: Tensor) -> bool:
    rule = tensor.quantization
    return bool(rule and rule.zeroPoint is not None and rule.scale is not None and all(rule.scale))


def _shifted(graph: Graph, tensor: Tensor) -> Tensor:
    """The int8 tensor that stands for exactly the same real numbers."""
    twin = deepcopy(tensor)
    twin.name = (tensor.name or b"") + b"/int8"
    twin.type = _INT8
    twin.quantization.zeroPoint = np.asarray(tensor.quantization.zeroPoint) - 128
    if (values := graph.constant(tensor)) is not None:
        graph.set_constant(twin, (values.astype(np.int16) - 128).astype(np.int8))
    return twin


def _requantize_weights(graph: Graph, layer: Operator, axis: int) -> None:
    source, weights, bias = (graph.tensors[index] for index in layer.inputs)
    stored, stored_bias = graph.constant(weights), graph.constant(bias)
    if stored is None or stored_bias is None:
        raise ValueError("cannot convert a convolution whose weights are computed")
    steps = stored.astype(np.float64) - weights.quantization.zeroPoint[0]
    others = tuple(each for each in range(steps.ndim) if each != axis)
    # A channel that already fits in -127..127 keeps its scale, and so its exact weights.
    stretch = np.maximum(np.abs(steps).max(axis=others, keepdims=True) / 127, 1)
    scales = weights.quantization.scale[0] * stretch.ravel()
    bias_scales = source.quantization.scale[0] * scales
    biases = stored_bias * np.float64(bias.quantization.scale[0]) / bias_scales

    for place, tensor, values, tensor_scales, dimension in (
        (1, weights, np.rint(steps / stretch).astype(np.int8), scales, axis),
        (2, bias, np.rint(biases).astype(np.int32), bias_scales, 0),
    ):
        twin = deepcopy(tensor)
        graph.set_constant(twin, values)
        twin.quantization = schema.QuantizationParametersT()
        twin.quantization.scale = tensor_scales.astype(np.float32)
        twin.quantization.zeroPoint = np.zeros(len(scales), np.int64)
        twin.quantization.quantizedDimension = dimension
        layer.inputs[place] = graph.add_tensor(twin)
