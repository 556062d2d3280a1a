"""Sixteen floats as one value inside a numba kernel.

numba vectorises loops but keeps their sums in memory, and a matrix product needs them in
registers. These are LLVM's generic vectors, which become four NEON registers, two of AVX2 or one of
AVX-512: nothing here names an instruction set.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_MATRIX = types.Array(types.float32, 2, "C")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(_MATRIX)(context, builder, matrix)

    def element(at: Any) -> Any:
        return cgutils.get_item_pointer(
            context, builder, _MATRIX, array, [row, at], boundscheck=context.enable_boundscheck
        )

    element(builder.add(column, column.type(LANES - 1)))  # only for its bounds check
    return builder.bitcast(element(column), _VECTOR.as_pointer())


def _load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, *arguments), typ=_VECTOR, align=4)

    return _LANES(_MATRIX, types.intp, types.intp), generate


def _store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, *arguments[:3]), align=4)

    return types.void(_MATRIX, types.intp, types.intp, _LANES), generate


def _add_product(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, factor, lanes = arguments
        first = builder.insert_element(_VECTOR(None), factor, ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        fusable = ("contract",)
        return builder.fadd(total, builder.fmul(spread, lanes, flags=fusable), flags=fusable)

    return _LANES(_LANES, types.float32, _LANES), generate


load: Any = intrinsic(_load)
"""`load(matrix, row, column)` is `matrix[row, column : column + LANES]`."""
store: Any = intrinsic(_store)
"""`store(matrix, row, column, lanes)` writes them back."""
add_product: Any = intrinsic(_add_product)
"""`add_product(total, factor, lanes)` is `total + factor * lanes`."""
