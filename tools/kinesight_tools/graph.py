"""A TensorFlow Lite file as objects that can be edited and written back without loss."""

import math
import struct
from typing import Any, TypeAlias

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.typing import NDArray

# LiteRT's generated classes carry no annotations.
Tensor: TypeAlias = Any
Operator: TypeAlias = Any

DECODER = "PosenetDecoderOp"
EDGETPU = "edgetpu-custom-op"

_IDENTIFIER = b"TFL3"
_ALIGNMENT = 16
_ABSENT = -1  # An optional input that is left out.


def _names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if name.isupper()}


_OPERATOR_NAMES = _names(schema.BuiltinOperator)
TYPE_NAMES = _names(schema.TensorType)


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """The schema asks for aligned weights, which the generated Python code forgets."""

    def CreateNumpyVector(self, x: NDArray[Any]) -> int:
        if x.dtype == np.uint8:
            self.Prep(_ALIGNMENT, x.nbytes)
        return int(super().CreateNumpyVector(x))


class Graph:
    """A model with one subgraph."""

    def __init__(self, content: bytes) -> None:
        if content[4:8] != _IDENTIFIER:
            raise ValueError("not a TensorFlow Lite model" if content else "the file is empty")
        try:
            self.model = schema.ModelT.InitFromPackedBuf(content, 0)
            self.main = self.model.subgraphs[0]
            self.tensors: list[Tensor] = self.main.tensors
            self.operators: list[Operator] = self.main.operators
            for operator in self.operators:
                self.kind(operator)
            self.decoder_options()
            for index in self._used_tensors():
                self.model.buffers[self.tensors[index].buffer]
        except (struct.error, LookupError, TypeError, ValueError):
            raise ValueError("the model is damaged or cut short") from None

    def to_bytes(self) -> bytes:
        builder = _AligningBuilder(1 << 20)
        builder.Finish(self.model.Pack(builder), file_identifier=_IDENTIFIER)
        return bytes(builder.Output())

    def kind(self, operator: Operator) -> str:
        """`CONV_2D` and the like, or a custom operator's own name."""
        code = self.model.operatorCodes[operator.opcodeIndex]
        if code.customCode:
            return str(code.customCode.decode())
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        return _OPERATOR_NAMES.get(number, f"operator {number}")

    def find(self, kind: str) -> list[Operator]:
        return [operator for operator in self.operators if self.kind(operator) == kind]

    def decoder_options(self) -> dict[str, float] | None:
        """The parameters baked into Coral's decoder, if the model has one."""
        for decoder in self.find(DECODER):
            return dict(flexbuffers.Loads(bytes(decoder.customOptions)))
        return None

    def grid(self) -> tuple[int, int]:
        """The stride of the first output, and by how much the input's sides exceed a multiple."""
        picture, cells = (
            self.tensors[each[0]].shape for each in (self.main.inputs, self.main.outputs)
        )
        if np.size(picture) != 4 or np.size(cells) != 4 or picture[3] != 3 or cells[2] < 2:
            raise ValueError("the model does not turn a picture into a grid")
        stride = 1 << round(math.log2(picture[2] / cells[2]))
        return stride, int(picture[2] % stride)

    def constant(self, tensor: Tensor) -> NDArray[Any] | None:
        """A tensor's stored values, or None if it is computed."""
        data = self.model.buffers[tensor.buffer].data
        if data is None or not len(data):
            return None
        return np.frombuffer(data, TYPE_NAMES[tensor.type].lower()).reshape(tensor.shape)

    def set_constant(self, tensor: Tensor, values: NDArray[Any]) -> None:
        """Give a tensor values, and their type and shape, in a buffer that it shares with none."""
        tensor.buffer = len(self.model.buffers)
        tensor.type = getattr(schema.TensorType, values.dtype.name.upper())
        tensor.shape = list(values.shape)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))

    def add_tensor(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def add_code(self, kind: str, version: int) -> int:
        """The index of a built-in operator's code, for `Operator.opcodeIndex`."""
        number = getattr(schema.BuiltinOperator, kind)
        code = schema.OperatorCodeT()
        code.builtinCode, code.deprecatedBuiltinCode, code.version = (
            number,
            min(number, 127),
            version,
        )
        self.model.operatorCodes.append(code)
        return len(self.model.operatorCodes) - 1

    def prune(self) -> None:
        """Drop every operator, tensor, buffer and operator code that no output depends on."""
        if len(self.model.subgraphs) > 1:
            raise ValueError("models with several subgraphs cannot be rewritten")
        needed = set(self.main.outputs)
        for operator in self.operators[::-1]:
            if needed.isdisjoint(operator.outputs):
                self.operators.remove(operator)
            else:
                needed.update(operator.inputs)

        places = _keep(self.tensors, self._used_tensors()) | {_ABSENT: _ABSENT}
        for user in (self.main, *self.operators):
            user.inputs = [places[index] for index in user.inputs]
            user.outputs = [places[index] for index in user.outputs]
        self.model.signatureDefs = None  # Signatures refer to the old tensor indices.

        holders = [*self.tensors, *(self.model.metadata or ())]
        # By convention the first buffer is an empty one.
        places = _keep(self.model.buffers, {0, *(holder.buffer for holder in holders)})
        for holder in holders:
            holder.buffer = places[holder.buffer]
        self.model.metadataBuffer = None

        codes = {operator.opcodeIndex for operator in self.operators}
        places = _keep(self.model.operatorCodes, codes)
        for operator in self.operators:
            operator.opcodeIndex = places[operator.opcodeIndex]

    def _used_tensors(self) -> set[int]:
        users = (self.main, *self.operators)
        return {int(index) for user in users for index in (*user.inputs, *user.outputs)} - {_ABSENT}


def _keep(items: list[Any], indices: set[int]) -> dict[int, int]:
    """Keep only some indices of a list, and return the mapping from old to new indices."""
    kept = sorted(indices)
    items[:] = [items[index] for index in kept]
    return {old: new for new, old in enumerate(kept)}
