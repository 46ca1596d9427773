"""Moving tokens between a map, where each is a row, and a tile, where each is a lane."""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from ..cpu.copies import transpose
from ..cpu.jit import subroutine
from ..cpu.matmul import COLUMN_MULTIPLE
from ..cpu.simd import Lowering
from .steps import Step

TILE = 32  # tokens, and the lanes of every vector
# A step and its plan: how the backward pass gets its result, where that is saved, and where its gradients are added up.
STEP = np.dtype([*Step.__annotations__.items(), ('again', int), ('saved', int), ('dweight', int), ('dbias', int)])

Array = np.ndarray


@intrinsic
def _pointer(_: Any, address: Any) -> Lowering:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float32)(address), emit


@subroutine
def matrix_at(address: int, rows: int, columns: int) -> Array:
    return numba.carray(_pointer(address), (rows, columns))


@subroutine
def tokens_at(address: int, tile: int, tokens: int, width: int) -> Array:
    return matrix_at(address + 4 * tile * TILE * width, min(TILE, tokens - tile * TILE), width)


@subroutine
def to_lanes(rows: Array, tokens: Array) -> None:
    """Lanes past the last token are zero, so they add nothing to a weight's gradient."""
    count, width = tokens.shape
    if count == TILE and width % COLUMN_MULTIPLE == 0:
        transpose(rows, tokens, count, width)
    else:
        for c in range(width):
            for t in range(TILE):
                rows[c, t] = tokens[t, c] if t < count else 0


@subroutine
def from_lanes(tokens: Array, rows: Array) -> None:
    count, width = tokens.shape
    if count == TILE and width % COLUMN_MULTIPLE == 0:
        transpose(tokens, rows, width, count)
    else:
        for t in range(count):
            for c in range(width):
                tokens[t, c] = rows[c, t]
