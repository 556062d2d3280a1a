"""Cutting a model short, and changing the size of its input."""

from collections.abc import Sequence

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from kinesight_tools.graph import DECODER, EDGETPU, Graph


def strip(model: bytes) -> bytes:
    """Remove Coral's decoder and all that it alone used.

    Its inputs become the first outputs, in its order, and BodyPix's further outputs follow them.
    """
    graph = Graph(model)
    for decoder in graph.find(DECODER):
        others = [index for index in graph.main.outputs if index not in decoder.outputs]
        graph.main.outputs = list(dict.fromkeys([*decoder.inputs, *others]))
    graph.prune()
    return graph.to_bytes()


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
    return graph.to_bytes()


def resize(model: bytes, width: int, height: int) -> bytes:
    """Give a fully convolutional CPU model another input size. A decoder stays in place."""
    graph = Graph(model)
    if graph.find(EDGETPU):
        raise ValueError("an Edge TPU model is compiled for one size: resize the CPU model")
    # The runtime knows how each operator changes shapes, but cannot load the decoder.
    network = Graph(model)
    for decoder in network.find(DECODER):
        network.operators.remove(decoder)
        network.main.outputs = decoder.inputs
    stride, spare = network.grid()
    near = [max(1, round((side - spare) / stride)) * stride + spare for side in (width, height)]
    if near != [width, height]:
        raise ValueError(f"each side must be {stride}k + {spare} px, as in {near[0]}x{near[1]}")
    try:
        interpreter = Interpreter(
            model_content=network.to_bytes(),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.resize_tensor_input(int(graph.main.inputs[0]), [1, height, width, 3])
        interpreter.allocate_tensors()
    except RuntimeError as error:
        raise ValueError(f"the model cannot run at that size: {error}") from None
    shapes = {each["index"]: each["shape"] for each in interpreter.get_tensor_details()}
    for index in (*network.main.inputs, *(i for op in network.operators for i in op.outputs)):
        graph.tensors[index].shape = shapes[index]
        graph.tensors[index].shapeSignature = None
    return graph.to_bytes()
