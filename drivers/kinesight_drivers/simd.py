"""Fixed-width vectors for numba kernels.

numba widens scalar integers to 64 bits, which keeps LLVM from packing pixels tightly. These
vectors keep their type and wrap on overflow. They are generic LLVM IR, so they become NEON on Arm
and SSE or AVX on x86. `+ - *` work lane by lane, and take a scalar on the right.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.core.datamodel.models import PrimitiveModel

Lanes: TypeAlias = Any
"""A vector in a kernel's annotations. It exists only in compiled code."""

_I32 = ir.IntType(32)
_intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic(prefer_literal=True)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {lanes})")


class _VectorModel(PrimitiveModel):
    def __init__(self, models: Any, vector: Vector) -> None:
        element = models.lookup(vector.dtype).get_value_type()
        lowered = ir.VectorType(element, vector.lanes)
        super().__init__(models, vector, lowered)  # type: ignore[no-untyped-call]


extending.register_model(Vector)(_VectorModel)


def _pick(builder: Any, value: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _splat(context: Any, builder: Any, value: Any, scalar: Any, vector: Vector) -> Any:
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    value = context.cast(builder, value, scalar, vector.dtype)
    return _pick(builder, builder.insert_element(empty, value, _I32(0)), [0] * vector.lanes)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call the LLVM intrinsic `name`, in its form for the last argument's vector type."""
    vector = arguments[-1].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in (first, builder.add(first, first.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    pointer = builder.gep(array.data, [first], inbounds=True)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


@_intrinsic
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array.ravel()[index : index + lanes]` of a C-contiguous array; `lanes` is a constant."""
    if array.layout != "C" or not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=1)

    return vector(array, index, lanes), build


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    if array.layout != "C" or not array.mutable or array.dtype != vector.dtype:
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(arguments[2], address, align=1)

    return types.void(array, index, vector), build


@_intrinsic
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`lanes` copies of a scalar, of the scalar's type."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _splat(context, builder, arguments[0], value, vector)

    return vector(value, lanes), build


@_intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Unsigned lanes as floats or as wider integers."""
    if vector.is_float or vector.dtype.signed:
        return None
    result = Vector(dtype.instance_type, vector.lanes)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cast = builder.uitofp if result.is_float else builder.zext
        return cast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), build


def _lanewise(emit: Callable[[Any, Vector, Any, Any], Any]) -> Any:
    def operation(_: Any, left: Any, right: Any) -> Any:
        if isinstance(right, Vector) and right != left:
            return None

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            a, b = arguments
            b = b if right == left else _splat(context, builder, b, right, left)
            return emit(builder, left, a, b)

        return left(left, right), build

    return _intrinsic(operation)


def _operator(symbol: Any, on_integers: str, on_floats: str) -> None:
    operation = _lanewise(
        lambda builder, vector, a, b: getattr(
            builder, on_floats if vector.is_float else on_integers
        )(a, b)
    )
    extending.overload(symbol)(
        lambda a, b: (lambda a, b: operation(a, b)) if isinstance(a, Vector) else None
    )


_operator(operator.add, "add", "fadd")
_operator(operator.sub, "sub", "fsub")
_operator(operator.mul, "mul", "fmul")

# These three are for unsigned lanes.
minimum = _lanewise(lambda builder, _, a, b: _call(builder, "umin", a.type, a, b))
maximum = _lanewise(lambda builder, _, a, b: _call(builder, "umax", a.type, a, b))
saturating_subtract = _lanewise(lambda builder, _, a, b: _call(builder, "usub.sat", a.type, a, b))
distance = _lanewise(lambda builder, _, a, b: _call(builder, "fabs", a.type, builder.fsub(a, b)))
"""`abs(a - b)` of float lanes."""


@_intrinsic
def add_products(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """Add the products `a * b` of int16 lanes to int32 `sums`, which has half as many lanes.

    Which lane receives which product depends on the processor.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, *factors = arguments
        product = builder.mul(*(builder.sext(x, ir.VectorType(_I32, a.lanes)) for x in factors))
        lanes = range(a.lanes)
        # x86 has one instruction for neighbouring pairs; Arm has one for each half.
        if builder.module.triple.startswith("x86"):
            pairs = _pick(builder, product, lanes[::2]), _pick(builder, product, lanes[1::2])
            return builder.add(total, builder.add(*pairs))
        total = builder.add(total, _pick(builder, product, lanes[: sums.lanes]))
        return builder.add(total, _pick(builder, product, lanes[sums.lanes :]))

    return sums(sums, a, b), build


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, whose number is a power of two."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        if not vector.is_float:
            return _call(builder, "vector.reduce.add", value.type.element, value)
        while (half := value.type.count // 2) > 0:
            low, high = range(half), range(half, 2 * half)
            value = builder.fadd(_pick(builder, value, low), _pick(builder, value, high))
        return builder.extract_element(value, _I32(0))

    return vector.dtype(vector), build


@_intrinsic
def above(_: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i is set where `a > b` in unsigned lane i, of fewer than 64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.icmp_unsigned(">", *arguments), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, b), build


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of an integer's lowest set bit, or its width if none is set."""
    return bits(bits), lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)


@_intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    """The number of set bits in an integer."""
    return bits(bits), lambda _, builder, __, values: builder.ctpop(values[0])


@_intrinsic
def multiply_add(_: Any, sums: Any, factor: Any, vector: Any) -> Any:
    """`sums + factor * vector` of float lanes, fused if possible. `factor` may be a scalar."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        spread = arguments[1]
        if factor != vector:
            spread = _splat(context, builder, spread, factor, vector)
        return _call(builder, "fmuladd", spread.type, spread, arguments[2], arguments[0])

    return sums(sums, factor, vector), build
