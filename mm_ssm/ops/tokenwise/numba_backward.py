"""A token-wise program's gradients: each tile gets back the values that it needs, then takes the steps in reverse."""

from typing import Any

import numpy as np

from ..cpu.copies import copy, transpose
from ..cpu.jit import inlined, kernel, scratch, subroutine
from ..cpu.matmul import COLUMN_MULTIPLE, matmul
from ..cpu.simd import load, row_sums, splat, store
from ..cpu.threads import share_of
from . import steps
from .numba_forward import compute, get
from .numba_tiles import TILE, from_lanes, matrix_at, to_lanes, tokens_at

Array = np.ndarray


@inlined
def _add(grads: Array, row: int, vector: Any) -> None:
    store(grads, row, 0, get(grads, row) + vector)


@inlined
def _add_lanes(sums: Array, column: int, vector: Any) -> None:
    store(sums, 0, column, load(sums, 0, column, 1) + row_sums(vector, 1))


@subroutine
def _weighted(step: Any, values: Array, grads: Array, address: int, sums: Array, by_token: Array) -> None:
    row, width, a = step.row, step.width, step.a
    for c in range(width if step.bias >= 0 else 0):
        _add_lanes(sums, step.dbias + c, get(grads, row + c))
    if step.kind == steps.AFFINE:
        weight = matrix_at(address, width, 1)
        for c in range(width):
            _add_lanes(sums, step.dweight + c, get(grads, row + c) * get(values, a + c))
            _add(grads, a + c, get(grads, row + c) * weight[c, 0])
        return
    columns = step.a_width + -step.a_width % COLUMN_MULTIPLE
    inputs = matrix_at(np.intp(by_token.ctypes.data), TILE, columns)
    transpose(inputs, values[a:], step.a_width, TILE)
    dweight = matrix_at(np.intp(sums.ctypes.data) + 4 * step.dweight, width, columns)
    matmul(dweight, grads[row : row + width], inputs, columns, True)
    matmul(grads[a:], matrix_at(address, width, step.a_width).T, grads[row:], TILE, True)


@subroutine
def _unweighted(step: Any, values: Array, grads: Array) -> None:
    row, width, a = step.row, step.width, step.a
    if step.kind == steps.ADD or step.kind == steps.MULTIPLY:
        for c in range(width):
            grad, b = get(grads, row + c), step.b + min(c, step.b_width - 1)
            _add(grads, a + c, grad if step.kind == steps.ADD else grad * get(values, b))
            _add(grads, b, grad if step.kind == steps.ADD else grad * get(values, a + c))
    elif step.kind == steps.NORMALISE or step.kind == steps.SOFTMAX:
        plain = along = splat(0.0, TILE)
        for c in range(width):
            plain += get(grads, row + c)
            along += get(grads, row + c) * get(values, row + c)
        share = np.float32(1 / width)
        for c in range(width):
            grad, value = get(grads, row + c), get(values, row + c)
            if step.kind == steps.SOFTMAX:
                _add(grads, a + c, value * (grad - along))
            else:
                _add(grads, a + c, (grad - (plain + value * along) * share) * get(values, row + width))
    else:
        for c in range(width):
            _add(grads, a + c, get(grads, row + c) * get(values, row + width + c))


@kernel
def backward(
    part: int,
    parts: int,
    table: Array,
    rows: int,
    tokens: int,
    addresses: Array,
    saved: Array,
    grad_addresses: Array,
    shares: Array,
) -> None:
    """A gradient whose address is 0 is not wanted. A part adds the weights' gradients to its row of `shares`."""
    rows += COLUMN_MULTIPLE  # a transposition reads whole squares, so it may run past the last row
    values, grads, spare = scratch(rows, TILE), scratch(rows, TILE), scratch(rows, TILE)
    for tile in range(*share_of(part, parts, len(saved))):
        for step in table:
            if step.again == steps.RECOMPUTE:
                compute(step, values, addresses, tile, tokens)
            elif step.again == steps.RESTORE:
                copy(values[step.row :], saved[tile, step.saved : step.saved + step.width])
            for c in range(0 if step.kind == steps.WRITE else step.width):
                store(grads, step.row + c, 0, splat(0.0, TILE))
        for n in range(len(table) - 1, -1, -1):
            step = table[n]
            if step.kind == steps.WRITE:
                to_lanes(spare, tokens_at(grad_addresses[step.tensor], tile, tokens, step.width))
                for c in range(step.width):
                    _add(grads, step.a + c, get(spare, c))
            elif step.kind == steps.READ:
                if grad_addresses[step.tensor]:
                    from_lanes(tokens_at(grad_addresses[step.tensor], tile, tokens, step.width), grads[step.row :])
            elif step.kind == steps.LINEAR or step.kind == steps.AFFINE:
                _weighted(step, values, grads, addresses[step.tensor], shares[part : part + 1], spare)
            else:
                _unweighted(step, values, grads)
