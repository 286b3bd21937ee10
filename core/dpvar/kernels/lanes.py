"""Four float64 lanes as one value in compiled code, so that four children are updated at once.

LLVM's own vectoriser needs fast-math to vectorise a sum, and then orders it by the processor's width.
These vectors have one width and one order of addition everywhere, so every machine gets the same bits.
`+`, `-`, `*` and `/` work lane by lane. The functions here exist only inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WIDTH = 4

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_numba: Any = extending
_utilities: Any = cgutils
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _numba.intrinsic


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
_numba.register_model(_LanesType)(lambda manager, kind: _numba.models.PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return _LANES if left == right == _LANES else None

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return getattr(builder, instruction)(*operands)

    _numba.type_callable(operation)(lambda context: result_type)
    _numba.lower_builtin(operation, _LanesType, _LanesType)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _lane(index: int) -> Any:
    return ir.Constant(ir.IntType(32), index)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = builder.add(builder.mul(arguments[1], builder.extract_value(table.shape, 1)), arguments[2])
    return builder.bitcast(builder.gep(table.data, [start]), _VECTOR.as_pointer())


_TABLE = types.Array(types.float64, 2, "C")


@_intrinsic
def load(typing: Any, table: Any, row: Any, column: Any) -> Any:
    """`table[row, column : column + WIDTH]`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _LANES(_TABLE, types.int64, types.int64), emit


@_intrinsic
def store(typing: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    """`table[row, column : column + WIDTH] = lanes`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(_TABLE, types.int64, types.int64, _LANES), emit


@_intrinsic
def splat(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_VECTOR, ir.Undefined)
        for index in range(WIDTH):
            vector = builder.insert_element(vector, arguments[0], _lane(index))
        return vector

    return _LANES(types.float64), emit


@_intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, c, d = (builder.extract_element(arguments[0], _lane(index)) for index in range(WIDTH))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(_LANES), emit


@_intrinsic
def root(typing: Any, lanes: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(
            _utilities.get_or_insert_function(builder.module, kind, "llvm.sqrt.v4f64"), arguments
        )

    return _LANES(_LANES), emit


@_intrinsic
def if_above(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `left > right`, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


@_intrinsic
def count_above(typing: Any, left: Any, right: Any) -> Any:
    """The number of lanes where `left > right`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(WIDTH))
        return builder.ctpop(builder.zext(mask, cgutils.intp_t))

    return types.intp(_LANES, _LANES), emit


@_intrinsic
def pick(typing: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """One of two integers, with no branch: for a condition that the processor could not predict."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit
