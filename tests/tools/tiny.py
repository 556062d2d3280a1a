"""Small models in the form of Coral's, with random weights."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

DECODER_OPTIONS = {"max_detections": 10, "nms_radius": 10.0, "score_threshold": 0.25, "stride": 16}
BLOB = bytes(range(256)) * 3


def tiny_posenet(edgetpu=False, channels=(17, 34, 64), width=65, height=49):
    """Two uint8 convolutions and three heads, or a compiled blob in their place; then a decoder."""
    random = np.random.default_rng(0)
    graph = schema.SubGraphT(tensors=[], operators=[])
    model = schema.ModelT(
        version=3, subgraphs=[graph], buffers=[schema.BufferT()], operatorCodes=[]
    )

    def tensor(shape, scale=None, zero=0, kind="UINT8", values=None):
        made = schema.TensorT(shape=shape, type=getattr(schema.TensorType, kind), name=b"t")
        if scale:
            made.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        if values is not None:
            made.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        graph.tensors.append(made)
        return len(graph.tensors) - 1

    def operator(kind, inputs, outputs, custom=None, **fields):
        number = getattr(schema.BuiltinOperator, kind)
        code = schema.OperatorCodeT(
            deprecatedBuiltinCode=number, builtinCode=number, customCode=custom
        )
        model.operatorCodes.append(code)
        graph.operators.append(schema.OperatorT(len(graph.operators), inputs, outputs, **fields))

    def convolve(source, target, side, stride, depthwise=False):
        depth, count = graph.tensors[source].shape[3], graph.tensors[target].shape[3]
        shape = [1, side, side, count] if depthwise else [count, side, side, depth]
        weights = tensor(shape, 1 / 317, 121, values=random.integers(0, 256, shape, np.uint8))
        scale = graph.tensors[source].quantization.scale[0] / 317
        bias = tensor([count], scale, 0, "INT32", random.integers(-999, 999, count, np.int32))
        name = "DepthwiseConv2DOptions" if depthwise else "Conv2DOptions"
        options = getattr(schema, name + "T")(strideW=stride, strideH=stride)
        options.depthMultiplier = 1
        operator(
            "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D",
            [source, weights, bias],
            [target],
            builtinOptionsType=getattr(schema.BuiltinOptions, name),
            builtinOptions=options,
        )

    poses = tensor([1, 10, 17, 2], kind="FLOAT32")
    picture = tensor([1, height, width, 3], 1 / 128, 128)
    grid = [1, height // 16 + 1, width // 16 + 1]
    heads = [tensor([*grid, count], 1 / 61, 117) for count in channels[::-1]][::-1]
    if edgetpu:
        operator("CUSTOM", [picture], heads, "edgetpu-custom-op", customOptions=list(BLOB))
    else:
        early = tensor([1, height // 4 + 1, width // 4 + 1, 8], 1 / 43, 130)
        late = tensor([*grid, 8], 1 / 43, 125)
        convolve(picture, early, 3, 4)
        convolve(early, late, 3, 4, depthwise=True)
        for head in heads:
            convolve(late, head, 1, 1)
    options = list(flexbuffers.Dumps(DECODER_OPTIONS))
    operator("CUSTOM", heads, [poses], "PosenetDecoderOp", customOptions=options)
    graph.inputs, graph.outputs = [picture], [poses]
    return _packed(model)


def _packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def as_exported_today(content, attachments):
    """The same model with its weights and compiled bytes after the flatbuffer, and then a zip."""
    model, start, tail = schema.ModelT.InitFromPackedBuf(content, 0), 1 << 13, b""
    for buffer in model.buffers[1:]:
        data, buffer.data = buffer.data.tobytes(), None
        buffer.offset, buffer.size = start + len(tail), len(data)
        tail += data + bytes(-len(data) % 16)
    for operator in model.subgraphs[0].operators:
        if operator.customOptions is not None and bytes(operator.customOptions) == BLOB:
            operator.largeCustomOptionsOffset = start + len(tail)
            operator.largeCustomOptionsSize, operator.customOptions = len(BLOB), None
            tail += BLOB
    model.metadata = [schema.MetadataT(b"note", len(model.buffers))]
    model.buffers.append(schema.BufferT(offset=start + len(tail), size=4))
    file = io.BytesIO(_packed(model).ljust(start, b"\0") + tail + b"kept")
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, data in attachments.items():
            archive.writestr(name, data)
    return file.getvalue()


def noise(width=65, height=49, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
