"""Cutting a model short, and changing the size of its input."""

import json
from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from kinesight_tools.graph import DECODER, EDGETPU, Graph, refusing_damage
from kinesight_tools.layers import LiteLayers
from kinesight_tools.loading import checked, inferred_shapes
from kinesight_tools.picture_axes import follow_extents, powers
from kinesight_tools.yolo_head import head_convolutions

# For each operator that names lengths: which input holds them, and the axis of the first.
_LENGTHS = {
    "RESHAPE": (1, 0),
    "SLICE": (2, 0),
    "STRIDED_SLICE": (2, 0),
    "RESIZE_NEAREST_NEIGHBOR": (1, 1),
    "RESIZE_BILINEAR": (1, 1),
}


class Length(NamedTuple):
    """One number in a constant, which follows the size of the input."""

    tensor: int
    place: int
    powers: list[int]
    """The powers of the input's batch, rows and columns to which it is proportional."""


@refusing_damage()
def strip(model: bytes) -> bytes:
    """Remove Coral's or YOLO's decoder, and all that it alone used.

    The inputs of Coral's become the first outputs, and BodyPix's further outputs follow them. YOLO
    gets the outputs of its head, from the finest grid to the coarsest.
    """
    graph = Graph(model)
    layers = LiteLayers(graph)
    if head := [layer.outputs[0] for layer in head_convolutions(layers)]:
        graph.main.outputs = sorted(head, key=lambda index: -layers.shape(index)[1])
    for decoder in graph.find(DECODER):
        others = [index for index in graph.main.outputs if index not in decoder.outputs]
        graph.main.outputs = list(dict.fromkeys([*decoder.inputs, *others]))
    graph.prune()
    return checked(graph)


@refusing_damage()
def cut(model: bytes, outputs: Sequence[int], inputs: Sequence[int] | None = None) -> bytes:
    """Keep only the part between some tensors, numbered as `inspect` lists them."""
    graph = Graph(model)
    if wrong := [i for i in (*outputs, *(inputs or ())) if not 0 <= i < len(graph.tensors)]:
        raise ValueError(f"the model has no tensor {wrong[0]}")
    before = [graph.tensors[index] for index in graph.main.inputs]
    graph.main.outputs = list(outputs)
    if inputs is not None:
        graph.main.inputs = list(inputs)
        graph.operators[:] = [op for op in graph.operators if set(inputs).isdisjoint(op.outputs)]
    graph.prune()
    fed = [graph.tensors[index] for index in graph.main.inputs]
    if any(tensor in graph.tensors and tensor not in fed for tensor in before):
        raise ValueError("those outputs need more than those inputs")
    return checked(graph)


@refusing_damage()
def resize(model: bytes, width: int, height: int) -> bytes:
    """Give a CPU model another input size. Coral's decoder stays in place."""
    graph = Graph(model)
    if graph.find(EDGETPU):
        raise ValueError("an Edge TPU model is compiled for one size: resize the CPU model")
    layers = LiteLayers(graph)
    if any(layer.outputs[0] not in layers.outputs for layer in head_convolutions(layers)):
        raise ValueError("YOLO's decoder is made for one size: strip the model first")
    stride, spare = graph.grid()
    near = [max(1, round((side - spare) / stride)) * stride + spare for side in (width, height)]
    if near != [width, height]:
        raise ValueError(f"each side must be {stride}k + {spare} px, as in {near[0]}x{near[1]}")
    set_size(graph, width, height)
    if "imgsz" in layers.metadata:
        noted = layers.metadata | {"imgsz": [height, width], "batch": 1}
        graph.attachments["metadata.json"] = json.dumps(noted).encode()
    graph.prune()
    return checked(graph)


def set_size(graph: Graph, width: int, height: int) -> None:
    """Make the graph take one picture of this size."""
    layers = LiteLayers(graph)
    shape, (rows, columns) = list(layers.shape(layers.picture)), layers.picture_axes()
    ratios = np.array([1 / shape[0], height / shape[rows], width / shape[columns]])
    for length in list(separate_lengths(graph)):
        tensor = graph.tensors[length.tensor]
        values = np.array(graph.constant(tensor))
        values[length.place] = round(values[length.place] * np.prod(ratios**length.powers))
        graph.set_constant(tensor, values)
    shape[0], shape[rows], shape[columns] = 1, height, width
    try:
        shapes = inferred_shapes(graph, shape)
    except ValueError as error:
        raise ValueError(f"the model cannot run at that size: {error}") from None
    computed = (layer.outputs for layer in layers.layers if layer.kind != DECODER)
    for index in (layers.picture, *(index for outputs in computed for index in outputs)):
        graph.tensors[index].shape = shapes[index]
        graph.tensors[index].shapeSignature = None


def separate_lengths(graph: Graph) -> Iterator[Length]:
    """The lengths that follow the input's size, each in a constant that only its layer uses."""
    layers = LiteLayers(graph)
    extents = follow_extents(layers)
    for layer in layers.layers:
        slot, first_axis = _LENGTHS.get(layer.kind, (len(layer.inputs), 0))
        if slot >= len(layer.inputs):
            continue
        own = copy(graph.tensors[layer.inputs[slot]])
        if (values := graph.constant(own)) is None:
            continue
        graph.set_constant(own, values)
        index = graph.add_tensor(own)
        layer.node.inputs = [*layer.inputs[:slot], index, *layer.inputs[slot + 1 :]]
        if layer.kind == "SLICE":  # The runtime would insist on the shape that the file gives.
            result = graph.tensors[layer.outputs[0]]
            result.shapeSignature = [-1] * len(result.shape)
        for place, value in enumerate(values):
            found = powers(extents[layer.outputs[0]], first_axis + place)
            if value > 0 and any(found):
                yield Length(index, place, found)
