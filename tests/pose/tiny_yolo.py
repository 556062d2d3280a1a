"""Small ONNX models in the form of Ultralytics' exports, with random weights."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def tiny_yolo(size=(64, 64), bins=16, classes=1, keypoints=17, batch=1, silu=True, **metadata):
    """A stem, attention on 2 x 2 cells and 4 channels a head, and a YOLO head at three strides."""
    random, nodes, constants = np.random.default_rng(0), [], []
    width, height = size

    def node(kind, *inputs, **attributes):
        names = [each if isinstance(each, str) else constant(each) for each in inputs]
        nodes.append(helper.make_node(kind, names, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(values):
        constants.append(numpy_helper.from_array(np.asarray(values), f"c{len(constants)}"))
        return constants[-1].name

    def convolve(x, inputs, outputs, side, stride=1, bias=0.0):
        weights = random.normal(0, 2 / np.sqrt(inputs) / side, (outputs, inputs, side, side))
        biases = random.normal(bias, 0.1, outputs).astype("f4")
        options = {"strides": [stride] * 2, "pads": [side // 2] * 4}
        return node("Conv", x, weights.astype("f4"), biases, **options)

    def block(x, inputs, stride=1):
        x = convolve(x, inputs, 8, 3, stride)
        return node("Mul", x, node("Sigmoid", x)) if silu else node("Relu", x)

    def attend(x, rows, columns):
        heads = node("Reshape", x, [batch, 2, 4, rows * columns])
        weights = node("MatMul", node("Transpose", heads, perm=[0, 1, 3, 2]), heads)
        mixed = node("MatMul", heads, node("Softmax", weights, axis=2))
        return node("Add", x, node("Reshape", mixed, [batch, 8, rows, columns]))

    features = [block(block(block("images", 3, 2), 8, 2), 8, 2)]
    features.append(block(features[0], 8, 2))
    features.append(attend(block(features[1], 8, 2), height // 32, width // 32))
    parts = []
    for channels in filter(None, (4 * bins, classes, 3 * keypoints)):
        bias = 2.0 if channels == 4 else 0.0
        ends = [convolve(block(block(x, 8), 8), 8, channels, 1, bias=bias) for x in features]
        flat = [node("Reshape", end, [batch, channels, -1]) for end in ends]
        parts.append(node("Concat", *flat, axis=2))
    result = node("Concat", *parts, axis=1)
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [batch, 3, height, width])],
        [helper.make_tensor_value_info(result, TensorProto.FLOAT, [batch, "values", "cells"])],
        constants,
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return model.SerializeToString()
