"""Preparing a YOLO pose export in ONNX's format. This needs the extra `onnx`."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError

from kinesight_tools.graph import DAMAGED, refusing_damage
from kinesight_tools.layers import Convolution, Layer, Layers
from kinesight_tools.picture_axes import follow_extents, powers
from kinesight_tools.yolo import YoloCut, choose_outputs
from kinesight_tools.yolo_head import pose_head

_KINDS = {
    "Conv": "CONV_2D",
    "Sigmoid": "LOGISTIC",
    "MatMul": "BATCH_MATMUL",
    "QuantizeLinear": "QUANTIZE",
    "DequantizeLinear": "DEQUANTIZE",
}
_USUAL_SIDE_PX = 640
_PICTURE = "kinesight/picture"


class OnnxLayers(Layers):
    def __init__(self, model: Any) -> None:
        graph = model.graph
        self._values = {
            each.name: each for each in (*graph.input, *graph.value_info, *graph.output)
        }
        self._constants = {each.name: each for each in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._constants[node.output[0]] = node.attribute[0].t
        layers = [
            Layer(_KINDS.get(n.op_type, n.op_type.upper()), list(n.input), list(n.output), n)
            for n in graph.node
        ]
        metadata = {each.key: each.value for each in model.metadata_props}
        for key, text in metadata.items():
            with suppress(ValueError, SyntaxError):
                metadata[key] = ast.literal_eval(text)
        super().__init__(layers, graph.input[0].name, [o.name for o in graph.output], metadata)

    def shape(self, name: str) -> tuple[int, ...] | None:
        if name not in self._values:
            return None
        return tuple(each.dim_value for each in self._values[name].type.tensor_type.shape.dim)

    def constant(self, name: str) -> NDArray[Any] | None:
        stored = self._constants.get(name)
        return None if stored is None else numpy_helper.to_array(stored)

    def channels(self, convolution: Layer) -> int:
        weights = convolution.inputs[1]
        while weights not in self._constants:  # They are converted from another type.
            weights = self.makers[weights].inputs[0]
        return int(self._constants[weights].dims[0])

    def plain_convolution(self, layer: Layer) -> Convolution | None:
        if layer.kind != "CONV_2D" or len(layer.inputs) < 3:
            return None
        weights, bias = map(self.constant, layer.inputs[1:])
        options = _attributes(layer)
        steps = {
            *options.get("strides", ()),
            *options.get("dilations", ()),
            options.get("group", 1),
        }
        if weights is None or bias is None or steps != {1}:
            return None
        if set(options.get("pads", [0])) != {weights.shape[2] // 2}:
            return None
        return Convolution(weights.transpose(0, 2, 3, 1).astype("f4"), bias.astype("f4"))

    def axis_order(self, layer: Layer) -> Sequence[int]:
        return list(_attributes(layer).get("perm", ()))


@refusing_damage()
def cut_onnx(content: bytes) -> YoloCut:
    try:
        model = onnx.load_model_from_string(content)
        if any(each.data_location == TensorProto.EXTERNAL for each in model.graph.initializer):
            raise ValueError("its weights are in another file: export it as a single file")
        _sort_nodes(model.graph)
        onnx.checker.check_model(model)
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    except (DecodeError, CycleError, ValidationError, InferenceError):
        raise ValueError(DAMAGED) from None
    layers = OnnxLayers(model)
    head = pose_head(layers)
    if layers.picture_axes() != (2, 3):
        raise ValueError("the model does not begin as Ultralytics' exports do")
    outputs, branches = choose_outputs(layers, head)
    *_, height, width = layers.shape(layers.picture) or ()
    edit = _Edit(model.graph)
    edit.take_bytes(layers.picture)
    if height and width:
        edit.free_sizes(layers)
    else:
        height, width = layers.metadata.get("imgsz", [_USUAL_SIDE_PX] * 2)
    edit.finish(outputs)
    return YoloCut(model.SerializeToString(), width, height, branches, layers.metadata)


def _sort_nodes(graph: Any) -> None:
    """Half-precision exports list the cast of their input last."""
    nodes = list(graph.node)
    makers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    needs = {
        place: [makers[n] for n in node.input if n in makers] for place, node in enumerate(nodes)
    }
    graph.ClearField("node")
    graph.node.extend(nodes[place] for place in TopologicalSorter(needs).static_order())


class _Edit:
    """New nodes go before the graph's own, or after them once `finish` is called."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._nodes: list[Any] = []

    def take_bytes(self, old_input: str) -> None:
        real = self._graph.input[0].type.tensor_type.elem_type
        planes = self._add("Cast", self._add("Transpose", _PICTURE, perm=[0, 3, 1, 2]), to=real)
        self._add("Div", planes, np.array(255, helper.tensor_dtype_to_np_dtype(real)))
        self._nodes[-1].output[0] = old_input

    def free_sizes(self, layers: OnnxLayers) -> None:
        """Compute each reshape's lengths from the input's, in place of the exporter's constants."""
        extents = follow_extents(layers)
        exported = np.delete(np.array(layers.shape(layers.picture)), 1)
        given = self._add("Shape", _PICTURE)
        for layer in layers.layers:
            if layer.kind != "RESHAPE" or (lengths := layers.constant(layer.inputs[1])) is None:
                continue
            wanted = [powers(extents[layer.outputs[0]], axis) for axis in range(len(lengths))]
            exponents = np.array(wanted, np.int64).reshape(-1, 3) * (lengths > 0)[:, None]
            scaled: Any = lengths
            for axis, exponent in enumerate(exponents.T):
                side = self._add("Gather", given, np.array(axis))
                scaled = self._add("Mul", scaled, self._add("Pow", side, exponent))
            layer.node.input[1] = self._add("Div", scaled, np.prod(exported**exponents, axis=1))

    def finish(self, outputs: Sequence[str]) -> None:
        """End the graph at `outputs`, as float32 with the channels last, and drop the rest."""
        graph = self._graph
        self._nodes += graph.node
        ends = [
            self._add("Cast", self._add("Transpose", name, perm=[0, 2, 3, 1]), to=TensorProto.FLOAT)
            for name in outputs
        ]
        needed, kept = set(ends), []
        for node in reversed(self._nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                kept.append(node)
        picture = helper.make_tensor_value_info(_PICTURE, TensorProto.UINT8, [1, "h", "w", 3])
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ends]
        constants = [each for each in graph.initializer if each.name in needed]
        graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, [picture], results, constants))

    def _add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Each input is a tensor's name, or a constant. Returns the name of the output."""
        output, names = f"kinesight/{len(self._nodes)}", []
        for place, given in enumerate(inputs):
            names.append(given if isinstance(given, str) else f"{output}/{place}")
            if not isinstance(given, str):
                self._graph.initializer.append(numpy_helper.from_array(given, names[-1]))
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output


def _attributes(layer: Layer) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in layer.node.attribute}
