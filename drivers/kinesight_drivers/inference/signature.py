"""What a TensorFlow Lite or ONNX file takes and gives."""

from typing import Any, NamedTuple

import numpy as np

from kinesight_drivers.inference.runtimes.onnx import missing_extra


class Port(NamedTuple):
    name: str
    shape: tuple[int | None, ...]
    """With the batch axis. A side that the file leaves open is None."""
    dtype: np.dtype[Any]
    scale: float = 0.0
    """0 unless it is quantised."""
    zero_point: int = 0


class Signature(NamedTuple):
    format: str
    inputs: list[Port]
    outputs: list[Port]


def read_signature(content: bytes) -> Signature:
    if content[4:8] == b"TFL3":
        return _of_tflite(content)
    if content[:1] == b"\x08":  # An ONNX file opens with its version, which is field 1.
        return _of_onnx(content)
    if content[:2] in (b"PK", b"\x80\x02"):
        raise ValueError("a PyTorch or Keras file: export it to .onnx or .tflite")
    raise ValueError("not a TensorFlow Lite or ONNX file")


def _of_tflite(content: bytes) -> Signature:
    from ai_edge_litert.interpreter import Interpreter

    def port(details: dict[str, Any]) -> Port:
        shape = tuple(None if side < 0 else int(side) for side in details["shape_signature"])
        name = names.get(details["index"], details["name"])
        return Port(name, shape, np.dtype(details["dtype"]), *details["quantization"])

    if b"edgetpu-custom-op" in content:
        return Signature("edgetpu", [], [])
    interpreter = Interpreter(model_content=content)
    # Converters give tensors names such as StatefulPartitionedCall:0; the signature has the user's.
    names = {
        index: name
        for each in interpreter._get_full_signature_list().values()
        for name, index in each["outputs"].items()
    }
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    return Signature("tflite", list(map(port, inputs)), list(map(port, outputs)))


def _of_onnx(content: bytes) -> Signature:
    if problem := missing_extra():
        raise ValueError(problem)
    import onnx
    from google.protobuf.message import DecodeError

    def port(value: Any) -> Port:
        kind = value.type.tensor_type
        shape = tuple(side.dim_value if side.dim_value > 0 else None for side in kind.shape.dim)
        return Port(value.name, shape, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))

    try:
        graph = onnx.load_model_from_string(content).graph
        if any(each.external_data for each in graph.initializer):
            raise ValueError("its weights are in another file: export it with external_data=False")
        weights = {each.name for each in graph.initializer}
        inputs = [port(each) for each in graph.input if each.name not in weights]
        return Signature("onnx", inputs, list(map(port, graph.output)))
    except DecodeError:
        raise ValueError("damaged, or not an ONNX file") from None
    except KeyError:
        raise ValueError("one of its inputs or outputs is not a tensor") from None
