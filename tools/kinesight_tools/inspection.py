"""What is in a model."""

from typing import Any

from kinesight_tools.graph import EDGETPU, TYPE_NAMES, Graph, refusing_damage
from kinesight_tools.layers import LiteLayers


@refusing_damage()
def inspect(model: bytes) -> dict[str, Any]:
    """Tensors, operators and the decoder's hidden options, in a form that JSON can hold."""
    graph = Graph(model)
    return {
        "bytes": len(model),
        "runs_on": "edgetpu" if graph.find(EDGETPU) else "cpu",
        "decoder": graph.decoder_options(),
        "metadata": LiteLayers(graph).metadata,
        "inputs": _numbers(graph.main.inputs, int),
        "outputs": _numbers(graph.main.outputs, int),
        "operators": [
            {
                "kind": graph.kind(operator),
                "inputs": _numbers(operator.inputs, int),
                "outputs": _numbers(operator.outputs, int),
            }
            for operator in graph.operators
        ],
        "tensors": [
            {
                "name": (tensor.name or b"").decode(errors="replace"),
                "type": TYPE_NAMES.get(tensor.type, "unknown").lower(),
                "shape": _numbers(tensor.shape, int),
                "scales": _numbers(getattr(tensor.quantization, "scale", None), float),
                "zero_points": _numbers(getattr(tensor.quantization, "zeroPoint", None), int),
            }
            for tensor in graph.tensors
        ],
    }


def _numbers(vector: Any, kind: type) -> list[Any]:
    return [] if vector is None else [kind(number) for number in vector]
