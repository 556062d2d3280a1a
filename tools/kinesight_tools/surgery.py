"""Cutting out Coral's decoder, and changing the size of the input."""

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from kinesight_tools.graph import DECODER, EDGETPU, Graph


def strip(model: bytes, *, poses_only: bool = False) -> bytes:
    """Remove the decoder, whose inputs become the first outputs, in its order.

    BodyPix has further outputs, which `poses_only` drops with the layers behind them.
    A model without a decoder keeps its outputs.
    """
    graph = Graph(model)
    for decoder in graph.find(DECODER):
        others = [index for index in graph.main.outputs if index not in decoder.outputs]
        graph.main.outputs = list(dict.fromkeys([*decoder.inputs, *others]))
    if poses_only:
        graph.main.outputs = graph.main.outputs[:3]
    graph.prune()
    return graph.to_bytes()


def resize(model: bytes, width: int, height: int) -> bytes:
    """Give a fully convolutional CPU model another input size. A decoder stays in place."""
    graph = Graph(model)
    if graph.find(EDGETPU):
        raise ValueError("an Edge TPU model is compiled for one size: resize the CPU model")
    stride = int((graph.decoder_options() or {}).get("stride", 16))
    if min(width, height) <= stride or (width - 1) % stride or (height - 1) % stride:
        near = "x".join(str(max(1, round(side / stride)) * stride + 1) for side in (width, height))
        raise ValueError(f"each side must be 1 more than a multiple of {stride}, such as {near}")

    # The runtime knows how each operator changes shapes, but cannot load the decoder.
    network = Graph(model)
    for decoder in network.find(DECODER):
        network.operators.remove(decoder)
        network.main.outputs = decoder.inputs
    try:
        interpreter = Interpreter(
            model_content=network.to_bytes(),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.resize_tensor_input(int(graph.main.inputs[0]), [1, height, width, 3])
        interpreter.allocate_tensors()
    except RuntimeError as error:
        raise ValueError(f"the model works at one size only: {error}") from None
    shapes = {each["index"]: each["shape"] for each in interpreter.get_tensor_details()}
    for index in (*network.main.inputs, *(i for op in network.operators for i in op.outputs)):
        graph.tensors[index].shape = shapes[index]
        graph.tensors[index].shapeSignature = None
    return graph.to_bytes()
