"""Preparing a YOLO pose export in TensorFlow Lite's format."""

from copy import copy

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from kinesight_tools.graph import Graph, Tensor, refusing_damage
from kinesight_tools.layers import LiteLayers
from kinesight_tools.loading import checked
from kinesight_tools.surgery import separate_lengths, set_size
from kinesight_tools.yolo import YoloCut, choose_outputs
from kinesight_tools.yolo_head import pose_head

_INT8, _FLOAT = schema.TensorType.INT8, schema.TensorType.FLOAT32
_SCORE_LOGITS = (-10.0, 5.0)
_BETWEEN_PRODUCTS = ("RESHAPE", "TRANSPOSE", "SOFTMAX")


@refusing_damage()
def cut_lite(model: bytes) -> YoloCut:
    graph = Graph(model)
    layers = LiteLayers(graph)
    head = pose_head(layers)
    shape, (rows, columns) = layers.shape(layers.picture), layers.picture_axes()
    for layer in head.scores:
        _widen_scores(graph.tensors[layer.outputs[0]])
    graph.main.outputs, branches = choose_outputs(layers, head)
    _take_bytes(layers)
    graph.prune()
    _attend_in_float(graph)
    if shape[0] > 1:
        set_size(graph, shape[columns], shape[rows])
    lengths = [(graph.tensors[each.tensor], each) for each in separate_lengths(graph)]
    graph.prune()
    content = checked(graph)
    offsets = tuple(
        (_offset(content, tensor) + 4 * length.place, length.powers[1], length.powers[2])
        for tensor, length in lengths
    )
    return YoloCut(content, shape[columns], shape[rows], branches, layers.metadata, offsets)


def _widen_scores(logits: Tensor) -> None:
    """Calibration sees few people, and its range often ends at a score of 0.5 or less."""
    if logits.type == _INT8:
        low, high = _SCORE_LOGITS
        scale = (high - low) / 255
        logits.quantization = _quantisation(scale, round(-128 - low / scale))


def _take_bytes(layers: LiteLayers) -> None:
    """Replace the layers that quantise and transpose a float picture by an input of bytes."""
    graph, start = layers.graph, layers.picture
    for layer in layers.layers:
        if layer.inputs[:1] == [start] and layer.kind in ("QUANTIZE", "DEQUANTIZE", "TRANSPOSE"):
            graph.operators.remove(layer.node)
            start = layer.outputs[0]
    first = graph.tensors[start]
    if layers.shape(start)[3] != 3:
        raise ValueError("the model does not begin as Ultralytics' exports do")
    rule = first.quantization
    if first.type == _INT8 and rule.zeroPoint[0] == -128 and abs(255 * rule.scale[0] - 1) < 1e-4:
        graph.main.inputs = [start]
        return
    picture = _twin(graph, start, _INT8)
    graph.tensors[picture].quantization = _quantisation(1 / 255, -128)
    graph.main.inputs = [picture]
    graph.operators.insert(0, graph.conversion(picture, start))


def _attend_in_float(graph: Graph) -> None:
    """Run attention's two products, and the softmax between them, in float.

    In int8 the softmax rounds most weights to zero, since each is one of hundreds. XNNPACK does not
    take those layers either, so float is the quicker too.
    """
    floats: dict[int, int] = {}
    inside: set[int] = set()
    operators = []
    for layer in LiteLayers(graph).layers:
        operator, (output, *_) = layer.node, layer.outputs
        is_product = layer.kind == "BATCH_MATMUL" and graph.tensors[output].type != _FLOAT
        if not (is_product or (layer.kind in _BETWEEN_PRODUCTS and layer.inputs[0] in inside)):
            operators.append(operator)
            continue
        for index in layer.inputs[: 1 + is_product]:
            if index not in floats:
                floats[index] = _twin(graph, index, _FLOAT)
                operators.append(graph.conversion(index, floats[index]))
        floats[output] = _twin(graph, output, _FLOAT)
        if not is_product or inside.isdisjoint(layer.inputs):
            inside.add(output)
        operator.inputs = [floats.get(index, index) for index in layer.inputs]
        operator.outputs = [floats[output]]
        # Pruning removes the conversions that nothing reads.
        operators += [operator, graph.conversion(floats[output], output)]
    graph.operators[:] = operators
    graph.prune()


def _twin(graph: Graph, index: int, tensor_type: int) -> int:
    twin = copy(graph.tensors[index])
    twin.type, twin.quantization, twin.buffer = tensor_type, None, 0
    return graph.add_tensor(twin)


def _quantisation(scale: float, zero_point: int) -> object:
    return schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])


def _offset(content: bytes, constant: Tensor) -> int:
    """Where in the file a constant's values begin."""
    data = schema.Model.GetRootAs(content).Buffers(constant.buffer).DataAsNumpy()
    return int(data.ctypes.data - np.frombuffer(content, np.uint8).ctypes.data)
