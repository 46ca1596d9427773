"""Vectors of float32 or int32 for Numba kernels, as plain LLVM vector types.

A vector may be wider than a register: LLVM splits it for AVX2, AVX-512 or NEON, and the pieces hide each other's
latency. Operators take a number on either side, and comparisons give int32 lanes of -1 or 0. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# An intrinsic is given the types of its arguments, and returns its signature and the function that emits its code.
Lowering = tuple[Any, Callable[..., Any]]

FUSE = ('contract',)  # a * b + c may become one instruction; every other rule of IEEE 754 holds


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f'Vector({dtype}, {lanes})')


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def emit_shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


def emit_splat(builder: Any, number: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(number.type, 1)(ir.Undefined), number, ir.IntType(32)(0))
    return emit_shuffle(builder, single, single, [0] * lanes)


def _emit_join(builder: Any, pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    low, high = _emit_join(builder, pieces[: len(pieces) // 2]), _emit_join(builder, pieces[len(pieces) // 2 :])
    return emit_shuffle(builder, low, high, list(range(2 * low.type.count)))


def _emit_split(builder: Any, vector: Any, lanes: int) -> list[Any]:
    return [
        emit_shuffle(builder, vector, vector, list(range(i, i + lanes))) for i in range(0, vector.type.count, lanes)
    ]


def emit_addresses(context: Any, builder: Any, arg_types: Any, args: Any, rows: int, lanes: int) -> list[Any]:
    """Vector pointers to `array[i, j]` and the rows below it, for arguments that start with `array, i, j`."""
    array = context.make_array(arg_types[0])(context, builder, args[0])
    i, j = (context.cast(builder, args[n], arg_types[n], types.intp) for n in (1, 2))
    stride = builder.extract_value(array.strides, 0)
    first = cgutils.pointer_add(builder, builder.gep(array.data, [j]), builder.mul(i, stride))
    pointer = ir.VectorType(context.get_value_type(arg_types[0].dtype), lanes).as_pointer()
    return [cgutils.pointer_add(builder, first, builder.mul(stride, stride.type(n)), pointer) for n in range(rows)]


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, i: Any, j: Any, lanes: Any) -> Lowering:
    """array[i, j : j + lanes]. Here and below, arrays have two axes and the second is contiguous."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(emit_addresses(context, builder, signature.args, args, 1, lanes.literal_value)[0], align=4)

    return Vector(array.dtype, lanes.literal_value)(array, i, j, lanes), emit


@intrinsic
def store(_: Any, array: Any, i: Any, j: Any, vector: Any) -> Lowering:
    """array[i, j : j + lanes] = vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], emit_addresses(context, builder, signature.args, args, 1, vector.lanes)[0], align=4)

    return types.none(array, i, j, vector), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, array: Any, i: Any, j: Any, count: Any, lanes: Any) -> Lowering:
    """np.repeat(array[i, j : j + count], lanes)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = emit_addresses(context, builder, signature.args, args, 1, 1)[0]
        first = builder.bitcast(first, context.get_value_type(array.dtype).as_pointer())
        numbers = [builder.load(cgutils.gep(builder, first, n)) for n in range(count.literal_value)]
        return _emit_join(builder, [emit_splat(builder, number, lanes.literal_value) for number in numbers])

    return Vector(array.dtype, count.literal_value * lanes.literal_value)(array, i, j, count, lanes), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, number: Any, lanes: Any) -> Lowering:
    """np.full(lanes, number), as float32 or int32."""
    dtype = types.float32 if isinstance(number, types.Float) else types.int32

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_splat(builder, context.cast(builder, args[0], number, dtype), lanes.literal_value)

    return Vector(dtype, lanes.literal_value)(number, lanes), emit


@intrinsic(prefer_literal=True)
def tile(_: Any, vector: Any, times: Any) -> Lowering:
    """np.tile(vector, times). Here and in `spread` the count is a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_join(builder, [args[0]] * times.literal_value)

    return Vector(vector.dtype, vector.lanes * times.literal_value)(vector, times), emit


@intrinsic(prefer_literal=True)
def fold(_: Any, vector: Any, lanes: Any) -> Lowering:
    """vector.reshape(-1, lanes).sum(0)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, *others = _emit_split(builder, args[0], lanes.literal_value)
        for other in others:
            total = builder.fadd(total, other, flags=FUSE)
        return total

    return Vector(vector.dtype, lanes.literal_value)(vector, lanes), emit


@intrinsic(prefer_literal=True)
def row_sums(_: Any, vector: Any, rows: Any) -> Lowering:
    """vector.reshape(rows, -1).sum(1)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        while (lanes := sums.type.count) > rows.literal_value:
            sums = builder.fadd(*(emit_shuffle(builder, sums, sums, list(range(odd, lanes, 2))) for odd in (0, 1)))
        return sums

    return Vector(vector.dtype, rows.literal_value)(vector, rows), emit


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Lowering:
    """`chosen` in the lanes where `mask` is not 0, and `other` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed('!=', args[0], args[0].type(None)), args[1], args[2])

    return chosen(mask, chosen, other), emit


def _llvm_function(name: str) -> Any:
    def lower(_: Any, vector: Any) -> Lowering:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind, symbol = ir.FunctionType(args[0].type, [args[0].type]), f'llvm.{name}.v{vector.lanes}f32'
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), args)

        return vector(vector), emit

    return intrinsic(lower)


sqrt, fabs = _llvm_function('sqrt'), _llvm_function('fabs')


# 2^f on [-0.5, 0.5], to a relative error of 1.6e-7 in float32. It is exact at 0, because a bias in a decay near 1
# compounds over thousands of tokens.
_EXP2_COEFFICIENTS = (1.326472e-3, 9.671512e-3, 5.550734e-2, 2.4022242e-1, 6.9314698e-1, 1.0)
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves round(x) + 127, a float32 exponent, in the low bits


@intrinsic
def exp2(_: Any, vector: Any) -> Lowering:
    """2^x; 0 below -126.5, inf above 127.5, and NaN for NaN. LLVM's own exp2 makes one call a lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, floats, integers = args[0], args[0].type, ir.VectorType(ir.IntType(32), vector.lanes)
        for beyond, bound in ('<', floats(-127.0)), ('>', floats(128.0)):
            x = builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x)
        rounded = builder.fadd(x, floats(_ROUNDER))
        fraction = builder.fsub(x, builder.fsub(rounded, floats(_ROUNDER)))
        power, *coefficients = map(floats, _EXP2_COEFFICIENTS)
        for coefficient in coefficients:
            power = builder.fadd(builder.fmul(power, fraction, flags=FUSE), coefficient, flags=FUSE)
        return builder.fmul(
            power, builder.bitcast(builder.shl(builder.bitcast(rounded, integers), integers(23)), floats)
        )

    return vector(vector), emit


def _define_operator(functions: tuple[Any, ...], on_floats: str | None, on_integers: str) -> None:
    """Give vectors an operator, from the names of LLVM's instructions or from a comparison's sign."""
    compares = not on_integers[0].isalpha()

    def infer(_: Any) -> Callable[..., Any]:
        def result(left: Any, right: Any) -> Vector | None:
            for vector, other in (left, right), (right, left):
                if isinstance(vector, Vector) and (other == vector or isinstance(other, types.Number)):
                    return Vector(types.int32, vector.lanes) if compares else vector
            return None

        return result

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        left, right = (
            arg if kind == vector else emit_splat(builder, context.cast(builder, arg, kind, vector.dtype), vector.lanes)
            for kind, arg in zip(signature.args, args, strict=True)
        )
        floats = vector.dtype == types.float32
        if compares:
            mask = (builder.fcmp_ordered if floats else builder.icmp_signed)(on_integers, left, right)
            return builder.sext(mask, context.get_value_type(signature.return_type))
        if floats:
            return getattr(builder, str(on_floats))(left, right, flags=FUSE)
        return getattr(builder, on_integers)(left, right)

    for function in functions:
        type_callable(function)(infer)
        lower_builtin(function, Vector, types.Any)(emit)
        lower_builtin(function, types.Number, Vector)(emit)


_define_operator((operator.add, operator.iadd), 'fadd', 'add')
_define_operator((operator.sub, operator.isub), 'fsub', 'sub')
_define_operator((operator.mul, operator.imul), 'fmul', 'mul')
_define_operator((operator.truediv,), 'fdiv', 'sdiv')
_define_operator((operator.and_,), None, 'and_')
_define_operator((operator.or_,), None, 'or_')
_define_operator((operator.gt,), None, '>')
_define_operator((operator.ge,), None, '>=')
_define_operator((operator.lt,), None, '<')
