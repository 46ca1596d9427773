"""Copying and transposing small matrices a vector at a time. Rows are contiguous and COLUMN_MULTIPLE divides them."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .jit import kernel_for
from .matmul import COLUMN_MULTIPLE
from .simd import Lowering, emit_addresses, emit_shuffle, load, store

_SIDE = COLUMN_MULTIPLE


@kernel_for('void(f4[:, :], f4[:, :])')
def copy(target: np.ndarray, source: np.ndarray) -> None:
    """target[:m, :n] = source, for `source` of shape (m, n)."""
    for i in range(source.shape[0]):
        for j in range(0, source.shape[1], _SIDE):
            store(target, i, j, load(source, i, j, _SIDE))


@intrinsic
def _transpose_square(_: Any, target: Any, row: Any, column: Any, source: Any, i: Any, j: Any) -> Lowering:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        sources = emit_addresses(context, builder, signature.args[3:], args[3:], _SIDE, _SIDE)
        rows = [builder.load(address, align=4) for address in sources]
        for bit in 1, 2, 4:  # each round swaps one bit of the row's index with that bit of the lane's
            low = [_SIDE + lane - bit if lane & bit else lane for lane in range(_SIDE)]
            rows = [
                emit_shuffle(builder, rows[n & ~bit], rows[n | bit], [lane + (n & bit) for lane in low])
                for n in range(_SIDE)
            ]
        targets = emit_addresses(context, builder, signature.args, args, _SIDE, _SIDE)
        for vector, address in zip(rows, targets, strict=True):
            builder.store(vector, address, align=4)

    return types.none(target, row, column, source, i, j), emit


@kernel_for('void(f4[:, ::1], f4[:, ::1], intp, intp)')
def transpose(target: np.ndarray, source: np.ndarray, rows: int, columns: int) -> None:
    """target[:columns, :rows] = source[:rows, :columns].T. Both arrays have room to round the sizes up."""
    for i in range(0, rows, _SIDE):
        for j in range(0, columns, _SIDE):
            _transpose_square(target, j, i, source, i, j)
