"""Running a token-wise program. A unit of work is one tile, and one vector is one channel of it."""

from typing import Any

import numpy as np

from ..cpu.copies import copy
from ..cpu.functions import exp, normal, softplus, tanh
from ..cpu.jit import inlined, kernel, scratch, subroutine
from ..cpu.matmul import matmul
from ..cpu.simd import load, splat, sqrt, store, where
from ..cpu.threads import share_of
from . import steps
from .numba_tiles import TILE, from_lanes, matrix_at, to_lanes, tokens_at

Array = np.ndarray


@inlined
def get(values: Array, row: int) -> Any:
    return load(values, row, 0, TILE)


@inlined
def _activate(step: Any, x: Any) -> Any:
    """The value and the slope."""
    if step.kind == steps.GELU:
        below, density = normal(x)
        return x * below, below + x * density
    if step.kind == steps.TANH:
        value = tanh(x)
        return value, 1.0 - value * value
    if step.kind == steps.SOFTPLUS:
        return softplus(x)
    low = splat(step.low, TILE)
    if step.kind == steps.SCALE:
        return x * low, low
    high = splat(step.high, TILE)
    slope = where((x >= low) & (high >= x), splat(1.0, TILE), splat(0.0, TILE))
    return where(x < low, low, where(x > high, high, x)), slope


@subroutine
def compute(step: Any, values: Array, addresses: Array, tile: int, tokens: int) -> None:
    row, width, a = step.row, step.width, step.a
    total = splat(0.0, TILE)
    if step.kind == steps.READ:
        to_lanes(values[row:], tokens_at(addresses[step.tensor], tile, tokens, width))
    elif step.kind == steps.WRITE:
        from_lanes(tokens_at(addresses[step.tensor], tile, tokens, width), values[a:])
    elif step.kind == steps.LINEAR or step.kind == steps.AFFINE:
        weight = matrix_at(addresses[step.tensor], width, step.a_width if step.kind == steps.LINEAR else 1)
        bias = matrix_at(addresses[step.bias], width, 1)
        for c in range(width):
            start = splat(bias[c, 0], TILE) if step.bias >= 0 else total
            store(values, row + c, 0, start if step.kind == steps.LINEAR else start + get(values, a + c) * weight[c, 0])
        if step.kind == steps.LINEAR:
            matmul(values[row:], weight, values[a:], TILE, True)
    elif step.kind == steps.ADD or step.kind == steps.MULTIPLY:
        for c in range(width):
            x, y = get(values, a + c), get(values, step.b + min(c, step.b_width - 1))
            store(values, row + c, 0, x + y if step.kind == steps.ADD else x * y)
    elif step.kind == steps.NORMALISE:
        for c in range(width):
            total += get(values, a + c)
        mean, total = total / width, splat(0.0, TILE)
        for c in range(width):
            centred = get(values, a + c) - mean
            total += centred * centred
        scale = 1.0 / sqrt(total / width + step.low)
        store(values, row + width, 0, scale)
        for c in range(width):
            store(values, row + c, 0, (get(values, a + c) - mean) * scale)
    elif step.kind == steps.SOFTMAX:
        top = get(values, a)
        for c in range(width):
            top = where(get(values, a + c) > top, get(values, a + c), top)
        for c in range(width):
            power = exp(get(values, a + c) - top)
            store(values, row + c, 0, power)
            total += power
        share = 1.0 / total
        for c in range(width):
            store(values, row + c, 0, get(values, row + c) * share)
    else:
        for c in range(width):
            value, slope = _activate(step, get(values, a + c))
            store(values, row + c, 0, value)
            store(values, row + width + c, 0, slope)


@kernel
def forward(part: int, parts: int, table: Array, rows: int, tokens: int, addresses: Array, saved: Array) -> None:
    """`saved` is empty if no backward pass will follow."""
    values = scratch(rows, TILE)
    for tile in range(*share_of(part, parts, (tokens + TILE - 1) // TILE)):
        for step in table:
            compute(step, values, addresses, tile, tokens)
            if step.again == steps.RESTORE and len(saved):
                copy(saved[tile, step.saved :], values[step.row : step.row + step.width])
