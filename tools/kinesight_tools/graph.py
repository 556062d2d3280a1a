"""A TensorFlow Lite file as objects that can be edited and written back without loss."""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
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
_MAX_ATTACHED_BYTES = 64 << 20
DAMAGED = "the model is damaged or cut short"


def _names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if name.isupper()}


_OPERATOR_NAMES = _names(schema.BuiltinOperator)
TYPE_NAMES = _names(schema.TensorType)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Damage can leave any field of a file missing, or out of range. Also a decorator."""
    try:
        yield
    except (struct.error, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(DAMAGED) from error


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """The schema asks for aligned weights, which the generated Python code forgets."""

    def CreateNumpyVector(self, x: NDArray[Any]) -> int:
        if x.dtype == np.uint8:
            self.Prep(_ALIGNMENT, x.nbytes)
        return int(super().CreateNumpyVector(x))


class Graph:
    """A model with one subgraph, and the files that are attached to it.

    Weights that were stored after the flatbuffer are written back inside it.
    """

    def __init__(self, content: bytes) -> None:
        if content[4:8] != _IDENTIFIER:
            raise ValueError("not a TensorFlow Lite model" if content else "the file is empty")
        try:
            with refusing_damage():
                self.model = schema.ModelT.InitFromPackedBuf(content, 0)
                self.main = self.model.subgraphs[0]
                self.tensors: list[Tensor] = self.main.tensors
                self.operators: list[Operator] = self.main.operators
                self._take_in_appended_data(content)
                self._check_references()
        except ValueError:
            raise ValueError(DAMAGED) from None
        self.attachments = _attachments(content)
        """The zip at the end of the file, in which exporters keep labels and other metadata."""

    def to_bytes(self) -> bytes:
        builder = _AligningBuilder(1 << 20)
        builder.Finish(self.model.Pack(builder), file_identifier=_IDENTIFIER)
        file = io.BytesIO(builder.Output())
        if self.attachments:
            with zipfile.ZipFile(file, "a") as archive:
                for name, data in self.attachments.items():
                    archive.writestr(zipfile.ZipInfo(name), data)
        return file.getvalue()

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
        """The stride of the coarsest output, and by how much the input exceeds a multiple."""
        ends = [index for decoder in self.find(DECODER) for index in decoder.inputs]
        shapes = [self.tensors[index].shape for index in ends or self.main.outputs]
        columns = min((shape[2] for shape in shapes if np.size(shape) == 4), default=0)
        picture = self.tensors[self.main.inputs[0]].shape
        if np.size(picture) != 4 or 3 not in (picture[1], picture[3]) or columns < 2:
            raise ValueError("the model does not turn a picture into a grid")
        width = int(picture[2] if picture[3] == 3 else picture[3])
        stride = 1 << round(math.log2(width / columns))
        return stride, width % stride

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
        known = [vars(each) for each in self.model.operatorCodes]
        if vars(code) in known:
            return known.index(vars(code))
        self.model.operatorCodes.append(code)
        return len(known)

    def conversion(self, source: int, target: int) -> Operator:
        """An operator that stores one tensor's real values in another, of another type."""
        to_float = self.tensors[target].type == schema.TensorType.FLOAT32
        code = self.add_code("DEQUANTIZE", 2) if to_float else self.add_code("QUANTIZE", 1)
        return schema.OperatorT(code, [source], [target])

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

        self._drop_outdated_signatures()
        places = _keep(self.tensors, self._used_tensors()) | {_ABSENT: _ABSENT}
        for user in (self.main, *self.operators):
            user.inputs = [places[index] for index in user.inputs]
            user.outputs = [places[index] for index in user.outputs]
        for operator in self.operators:
            if operator.intermediates is not None:
                operator.intermediates = [places[index] for index in operator.intermediates]
        for signature in self.model.signatureDefs or ():
            for end in (*signature.inputs, *signature.outputs):
                end.tensorIndex = places[end.tensorIndex]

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
        lists = [self.main.inputs, self.main.outputs]
        for operator in self.operators:
            lists += [operator.inputs, operator.outputs]
            lists += [] if operator.intermediates is None else [operator.intermediates]
        return {int(index) for indices in lists for index in indices} - {_ABSENT}

    def _drop_outdated_signatures(self) -> None:
        def indices(ends: Any) -> set[int]:
            return {end.tensorIndex for end in ends or ()}

        ends = set(self.main.inputs), set(self.main.outputs)
        signatures = self.model.signatureDefs or ()
        self.model.signatureDefs = [
            each for each in signatures if (indices(each.inputs), indices(each.outputs)) == ends
        ] or None

    def _take_in_appended_data(self, content: bytes) -> None:
        """By the schema, an offset counts from the start of the file, and 0 and 1 mean none."""
        for buffer in self.model.buffers:
            if buffer.offset > 1:
                buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
        for subgraph in self.model.subgraphs:
            for operator in subgraph.operators or ():
                offset, size = operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize
                if offset > 1:
                    operator.customOptions = np.frombuffer(content, np.uint8, size, offset)
                operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0

    def _check_references(self) -> None:
        """Follow every index once, so that a bad one raises a LookupError now."""
        for operator in self.operators:
            self.kind(operator)
            operator.outputs[0]
        self.decoder_options()
        ends = [*self.main.inputs, *self.main.outputs]
        if min(self._used_tensors()) < 0 or min(ends) < 0:
            raise IndexError
        holders = [self.tensors[index] for index in self._used_tensors()]
        for holder in (*holders, *(self.model.metadata or ())):
            self.model.buffers[holder.buffer]


def _attachments(content: bytes) -> dict[str, bytes]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return {}
    if sum(entry.file_size for entry in archive.infolist()) > _MAX_ATTACHED_BYTES:
        raise ValueError(f"the attached files exceed {_MAX_ATTACHED_BYTES >> 20} MB, the limit")
    try:
        return {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError):
        raise ValueError("the metadata at the end of the model is damaged") from None


def _keep(items: list[Any], indices: set[int]) -> dict[int, int]:
    """Keep only some indices of a list, and return the mapping from old to new indices."""
    kept = sorted(indices)
    items[:] = [items[index] for index in kept]
    return {old: new for new, old in enumerate(kept)}
