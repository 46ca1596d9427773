"""Runs of layers on blocks of tokens that stay in the cache. Matrices are (out, in), and a vector is one row."""

from typing import Any

import numpy as np

from ..cpu.functions import sigmoid
from ..cpu.gemm import LINE, ROWS, affine, even_step, gemm, new_panel
from ..cpu.jit import inlined, kernel, scratch, subroutine
from ..cpu.simd import load, row_sums, splat, sqrt, store, tile
from ..cpu.threads import share_of


@subroutine
def normalise(z: np.ndarray, x: np.ndarray, eps: float, scale: np.ndarray, shift: np.ndarray) -> None:
    width = x.shape[1]
    for i in range(len(x)):
        total = squares = splat(0.0, LINE)
        for j in range(0, width, LINE):
            total += load(x, i, j, LINE)
        mean = tile(row_sums(total, 1) / width, LINE)
        for j in range(0, width, LINE):
            centred = load(x, i, j, LINE) - mean
            squares += centred * centred
        factor = tile(1.0 / sqrt(row_sums(squares, 1) / width + eps), LINE)
        for j in range(0, width, LINE):
            store(z, i, j, (load(x, i, j, LINE) - mean) * factor * load(scale, 0, j, LINE) + load(shift, 0, j, LINE))


@inlined
def _silu(x: np.ndarray, i: int, j: int) -> Any:
    value = load(x, i, j, LINE)
    return value * sigmoid(value)


@subroutine
def start_sums(out: np.ndarray, x: np.ndarray, bias: np.ndarray) -> None:
    for i in range(len(x)):
        for j in range(0, x.shape[1], LINE):
            store(out, i, j, load(x, i, j, LINE) + load(bias, 0, j, LINE))


@kernel
def before_sass(
    part: int,
    parts: int,
    x: np.ndarray,
    eps: float,
    scale: np.ndarray,
    shift: np.ndarray,
    w_u: np.ndarray,
    b_u: np.ndarray,
    u: np.ndarray,
) -> None:
    start, stop = share_of(part, parts, len(x))
    step = even_step(stop - start, ROWS, 6)
    z, panel = scratch(step, x.shape[1]), new_panel()
    for top in range(start, stop, step):
        rows = min(step, stop - top)
        normalise(z, x[top : top + rows], eps, scale, shift)
        affine(u[top:], z[:rows], w_u.T, b_u, panel)
        for i in range(top, top + rows):
            for j in range(0, x.shape[1], LINE):
                store(u, i, j, _silu(u, i, j))


@kernel
def after_sass(
    part: int,
    parts: int,
    x: np.ndarray,
    y: np.ndarray,
    eps: float,
    scale: np.ndarray,
    shift: np.ndarray,
    w_y: np.ndarray,
    b_y: np.ndarray,
    w_v: np.ndarray,
    b_v: np.ndarray,
    w_o: np.ndarray,
    b_o: np.ndarray,
    out: np.ndarray,
) -> None:
    start, stop = share_of(part, parts, len(x))
    step = even_step(stop - start, ROWS, 6)
    z, panel = scratch(step, x.shape[1]), new_panel()
    for top in range(start, stop, step):
        rows = min(step, stop - top)
        normalise(z, x[top : top + rows], eps, scale, shift)
        affine(out[top:], z[:rows], w_v.T, b_v, panel)
        affine(z, y[top : top + rows], w_y.T, b_y, panel)
        for i in range(rows):
            for j in range(0, x.shape[1], LINE):
                store(z, i, j, load(z, i, j, LINE) * _silu(out, top + i, j))
        start_sums(out[top:], x[top : top + rows], b_o)
        gemm(out[top:], z[:rows], w_o.T, True, panel)


@kernel
def strided_conv(
    part: int,
    parts: int,
    x: np.ndarray,
    size: int,
    stride: tuple[int, int],
    padding: tuple[int, int],
    eps: float,
    weight: np.ndarray,
    bias: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    out: np.ndarray,
) -> None:
    """`x` and `out` are whole maps. Patches are gathered in the order of the weights, which then need no reordering."""
    cells, (height, width) = out.reshape(-1, out.shape[3]), out.shape[1:3]
    start, stop = share_of(part, parts, len(cells))
    step = even_step(stop - start, ROWS, 6)
    patches, panel, blank = scratch(step, weight.shape[1]), new_panel(), np.zeros(x.shape[3], np.float32)
    for top in range(start, stop, step):
        block = cells[top : min(top + step, stop)]
        for i in range(len(block)):
            image, cell = divmod(top + i, height * width)
            first_row, first_column = cell // width * stride[0] - padding[0], cell % width * stride[1] - padding[1]
            patch, tap = patches[i], 0
            for row in range(first_row, first_row + size):
                for column in range(first_column, first_column + size):
                    source = x[image, row, column] if 0 <= row < x.shape[1] and 0 <= column < x.shape[2] else blank
                    for c in range(len(source)):
                        patch[np.uintp(c * size * size + tap)] = source[c]
                    tap += 1
        affine(block, patches[: len(block)], weight.T, bias, panel)
        normalise(block, block, eps, scale, shift)
