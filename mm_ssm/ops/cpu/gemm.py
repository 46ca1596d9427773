"""Matrix products of any size, from `matmul`'s blocks on panels that are packed as they are needed.

No packed copy outlives a call, so none can go stale. Callers pass one `new_panel()` for all their products.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .copies import _transpose_square
from .jit import inlined, kernel_for, scratch, subroutine
from .matmul import _WIDE, _product
from .simd import Lowering, emit_addresses, load, store

SECONDS_PER_MAC = 2.5e-11
LINE = 16  # numbers in a cache line. It divides every width here.
ROWS = 216  # that meet one panel. They stay in the second cache,
_DEPTH = 5120 // _WIDE  # and the panel in the first.


@intrinsic
def _prefetch(_: Any, array: Any, i: Any, j: Any) -> Lowering:
    """Start to read array[i, j], which need not exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (address,), word = emit_addresses(context, builder, signature.args, args, 1, 1), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, 'llvm.prefetch.p0')
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), word(0), word(2), word(1)])

    return types.none(array, i, j), emit


@subroutine
def new_panel() -> np.ndarray:
    return scratch(_DEPTH, _WIDE)


@inlined
def even_step(size: int, limit: int, multiple: int) -> int:
    """The step that cuts `size` into the fewest pieces of about `limit`, all nearly equal."""
    pieces = max(-(-size // limit), 1)
    return max(-(-size // (pieces * multiple)), 1) * multiple


@kernel_for('void(f4[:, :], f4[:, :], f4[:, :], boolean, f4[:, ::1])')
def gemm(out: np.ndarray, a: np.ndarray, b: np.ndarray, accumulate: bool, panel: np.ndarray) -> None:
    """out[:m, :n] = (or +=) a @ b, for `a` of shape (m, k) and any strides, and `b` of shape (k, n).

    The rows of `b` are contiguous, or else its columns are and LINE divides k too.
    """
    row_step, depth_step = even_step(len(a), ROWS, 6), even_step(len(b), _DEPTH, LINE)
    columns, by_rows, flipped = b.shape[1], b.strides[1] == b.itemsize, b.T
    for i in range(0, len(a), row_step):
        for k in range(0, len(b), depth_step):
            rows, depth = min(row_step, len(a) - i), min(depth_step, len(b) - k)
            share = -(-depth // max(rows // 6, 1))
            for j in range(0, columns, _WIDE):
                width = min(_WIDE, columns - j)
                if by_rows:
                    for n in range(0, width, LINE):
                        for row in range(depth):
                            store(panel, row, n, load(b, k + row, j + n, LINE))
                else:
                    for n in range(0, width, 8):
                        for row in range(0, depth, 8):
                            _transpose_square(panel, row, n, flipped, j + n, k + row)
                # Weights come from main memory. Asking for the next panel between the blocks gains 10 to 20%.
                next_k, next_j = (k, j + _WIDE) if j + _WIDE < columns else (k + depth_step, 0)
                for top in range(i, i + rows, 6):
                    first = (top - i) // 6 * share
                    for line in range(first, min(first + share, depth)):
                        for n in range(next_j, next_j + _WIDE, LINE):
                            if by_rows:
                                _prefetch(b, next_k + line, n)
                            else:
                                _prefetch(flipped, n + line % LINE, next_k + line - line % LINE)
                    _product(out[top:, j:], a[top : top + 6, k : k + depth], panel, width, accumulate or k > 0)


@inlined
def affine(out: np.ndarray, a: np.ndarray, b: np.ndarray, bias: np.ndarray, panel: np.ndarray) -> None:
    """out[:m, :n] = a @ b + bias, for `bias` of shape (1, n)."""
    for i in range(len(a)):
        for j in range(0, b.shape[1], LINE):
            store(out, i, j, load(bias, 0, j, LINE))
    gemm(out, a, b, True, panel)
