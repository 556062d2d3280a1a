"""Asking LiteRT whether it accepts a graph."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from kinesight_tools.graph import DECODER, TYPE_NAMES, Graph, Tensor


def checked(graph: Graph) -> bytes:
    """The graph's file, if that loads."""
    content = graph.to_bytes()
    check_loads(graph, content)
    return content


def check_loads(graph: Graph, content: bytes) -> None:
    if _lacks_values(graph):
        raise ValueError("the model is damaged: some of its weights are missing")
    if not all(map(_has_possible_quantisation, graph.tensors)):
        raise ValueError("the model is damaged: a scale or a zero point is out of range")
    try:
        _load(graph, _without_decoder(graph) if graph.find(DECODER) else content)
    except ValueError as error:
        raise ValueError(f"the model is damaged, and would not load: {error}") from None


def inferred_shapes(graph: Graph, input_shape: Sequence[int]) -> dict[int, Any]:
    """Every tensor's shape for another input. The runtime knows what each operator does to it."""
    interpreter = _load(graph, _without_decoder(graph), input_shape)
    return {each["index"]: each["shape"] for each in interpreter.get_tensor_details()}


def _load(graph: Graph, content: bytes, input_shape: Sequence[int] | None = None) -> Any:
    """Operators from a device's library are missing here, so a graph with one is only parsed."""
    codes = graph.model.operatorCodes
    custom = {graph.kind(each) for each in graph.operators if codes[each.opcodeIndex].customCode}
    try:
        interpreter = Interpreter(
            model_content=content,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        if input_shape is not None:
            interpreter.resize_tensor_input(int(graph.main.inputs[0]), input_shape)
        if input_shape is not None or custom <= {DECODER}:
            interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as error:
        raise ValueError(" ".join(str(error).split())) from None
    return interpreter


def _lacks_values(graph: Graph) -> bool:
    """Whether a layer reads a tensor that nothing fills. LiteRT notices only when it runs."""
    filled = {-1, *graph.main.inputs, *(i for each in graph.operators for i in each.outputs)}
    for index in {i for each in graph.operators for i in each.inputs} - filled:
        tensor = graph.tensors[index]
        data = graph.model.buffers[tensor.buffer].data
        is_empty = tensor.shape is not None and 0 in tensor.shape
        if (data is None or not len(data)) and not (tensor.isVariable or is_empty):
            return True
    return False


def _has_possible_quantisation(tensor: Tensor) -> bool:
    """XNNPACK crashes on any other."""
    rule, kind = tensor.quantization, TYPE_NAMES.get(tensor.type)
    if kind not in ("UINT8", "INT8") or not rule or rule.scale is None or rule.zeroPoint is None:
        return True
    limits, scales, zeros = np.iinfo(kind.lower()), *map(np.asarray, (rule.scale, rule.zeroPoint))
    in_range = (limits.min <= zeros) & (zeros <= limits.max)
    return bool(in_range.all() and np.isfinite(scales).all() and (scales > 0).all())


def _without_decoder(graph: Graph) -> bytes:
    """The runtime cannot load Coral's decoder. Tensors keep their indices."""
    part, main = copy(graph), copy(graph.main)
    part.model = copy(graph.model)
    part.model.subgraphs = [main, *graph.model.subgraphs[1:]]
    for decoder in graph.find(DECODER):
        main.operators = [each for each in main.operators if each is not decoder]
        main.outputs, part.model.signatureDefs = decoder.inputs, None
    return part.to_bytes()
