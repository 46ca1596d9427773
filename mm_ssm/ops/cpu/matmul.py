"""A matrix product for operands that fit the cache: blocks of the result stay in registers, and nothing is packed."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from .jit import kernel_for
from .simd import FUSE, Lowering, emit_splat

COLUMN_MULTIPLE = 8

# Six rows of two registers take 12 of AVX2's 16 registers and reach 47 GMAC/s on a Zen 3 core. On NEON the same
# 16 lanes take 24 of 32. Without AVX-512 the first two entries are one.
_WIDE = 32 if '+avx512f' in (numba.config.CPU_FEATURES or codegen.get_host_cpu_features()) else 16
_BLOCK_HEIGHTS = {_WIDE: (6, 4, 2, 1), 16: (6, 4, 2, 1), COLUMN_MULTIPLE: (8, 1)}  # by the block's width


def _emit_block(builder: Any, operands: list[Any], i: Any, j: Any, height: int, lanes: int, accumulate: Any) -> None:
    out, a, b = operands
    vector = ir.VectorType(ir.FloatType(), lanes)

    def address(array: Any, row: Any, column: Any, pointee: Any) -> Any:
        row_stride, column_stride = cgutils.unpack_tuple(builder, array.strides)
        offset = builder.add(builder.mul(row, row_stride), builder.mul(column, column_stride))
        return cgutils.pointer_add(builder, array.data, offset, pointee.as_pointer())

    rows = [builder.add(i, i.type(n)) for n in range(height)]
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(a.shape, 1)) as loop:
        b_row = builder.load(address(b, loop.index, j, vector), align=4)
        for row, total in zip(rows, sums, strict=True):
            factor = emit_splat(builder, builder.load(address(a, row, loop.index, vector.element)), lanes)
            builder.store(builder.fadd(builder.fmul(factor, b_row, flags=FUSE), builder.load(total), flags=FUSE), total)
    targets = [address(out, row, j, vector) for row in rows]
    with builder.if_then(accumulate):
        for target, total in zip(targets, sums, strict=True):
            builder.store(builder.fadd(builder.load(target, align=4), builder.load(total)), total)
    for target, total in zip(targets, sums, strict=True):
        builder.store(builder.load(total), target, align=4)


@intrinsic
def _product(_: Any, out: Any, a: Any, b: Any, columns: Any, accumulate: Any) -> Lowering:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        operands = [context.make_array(signature.args[n])(context, builder, args[n]) for n in range(3)]
        rows = builder.extract_value(operands[1].shape, 0)
        index = rows.type

        def whole_steps(start: Any, stop: Any, step: int) -> Any:
            return builder.sub(stop, builder.urem(builder.sub(stop, start), index(step)))

        left = index(0)
        for lanes, heights in _BLOCK_HEIGHTS.items():
            right = whole_steps(left, args[3], lanes)
            with cgutils.for_range_slice(builder, left, right, index(lanes)) as (j, _):
                top = index(0)
                for height in heights:
                    bottom = whole_steps(top, rows, height)
                    with cgutils.for_range_slice(builder, top, bottom, index(height)) as (i, _):
                        _emit_block(builder, operands, i, j, height, lanes, args[4])
                    top = bottom
            left = right

    return types.none(out, a, b, columns, accumulate), emit


@kernel_for('void(f4[:, :], f4[:, :], f4[:, :], intp, boolean)')
def matmul(out: np.ndarray, a: np.ndarray, b: np.ndarray, columns: int, accumulate: bool) -> None:
    """out[:m, :columns] = (or +=) a @ b[:k, :columns], for `a` of shape (m, k).

    `a` has any strides. The rows of `b` and `out` are contiguous, and `columns` is a multiple of COLUMN_MULTIPLE.
    """
    _product(out, a, b, columns, accumulate)
