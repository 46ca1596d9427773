"""The FFN, a slab of hidden channels at a time, so that the wide map is never stored."""

from typing import Any

import numpy as np

from ..cpu.functions import normal
from ..cpu.gemm import LINE, ROWS, affine, even_step, gemm, new_panel
from ..cpu.jit import inlined, kernel, scratch, subroutine
from ..cpu.simd import load, store
from ..cpu.threads import columns_of, rows_of
from .numba_kernels import normalise, start_sums

SLAB = 128  # of the FFN's hidden channels
_LANES = 8  # of the convolution, whose nine taps then fit AVX2's registers


@inlined
def _three(x: np.ndarray, first: int, second: int, third: int, c: int) -> Any:
    return load(x, first, c, _LANES), load(x, second, c, _LANES), load(x, third, c, _LANES)


@inlined
def _add_dot(total: Any, cells: Any, taps: Any) -> Any:
    return total + cells[0] * taps[0] + cells[1] * taps[1] + cells[2] * taps[2]


@subroutine
def _activate_row(
    out: np.ndarray, wide: np.ndarray, up: int, own: int, down: int, table: np.ndarray, slab: int
) -> None:
    """GELU of the convolution along one row of the map, given where it and its two neighbours start in `wide`."""
    for c in range(0, slab, _LANES):
        left, middle, right = _three(table, 0, 3, 6, c), _three(table, 1, 4, 7, c), _three(table, 2, 5, 8, c)
        bias, cells = load(table, 9, c, _LANES), _three(wide, up, own, down, c)
        this, following = _add_dot(bias, cells, middle), _add_dot(bias, cells, left)
        for i in range(1, len(out)):
            cells = _three(wide, up + i, own + i, down + i, c)
            store(out, i - 1, c, _add_dot(this, cells, right))
            this, following = _add_dot(following, cells, middle), _add_dot(bias, cells, left)
        store(out, len(out) - 1, c, this)
    for i in range(len(out)):
        for c in range(0, slab, LINE):
            z = load(out, i, c, LINE)
            store(out, i, c, z * normal(z)[0])


@kernel
def ffn(
    part: int,
    parts: int,
    x: np.ndarray,
    height: int,
    width: int,
    eps: float,
    scale: np.ndarray,
    shift: np.ndarray,
    w_expand: np.ndarray,
    b_expand: np.ndarray,
    taps: np.ndarray,
    b_taps: np.ndarray,
    w_reduce: np.ndarray,
    b_reduce: np.ndarray,
    out: np.ndarray,
    apart: np.ndarray,
) -> None:
    """The grid is bands of rows × slabs of hidden channels. A part that starts in mid-band sums it in `apart`."""
    band, hidden, area = apart.shape[1], len(w_expand), height * width
    bands, slabs, blank = -(-len(x) // band), -(-hidden // SLAB), band + 2 * width
    step, panel, table = even_step(band, ROWS, width), new_panel(), scratch(10, SLAB)
    # A line more than a slab, or a column's cells would share a few sets of the cache.
    z, wide, active = scratch(blank, x.shape[1]), scratch(blank + width, SLAB + LINE), scratch(step, SLAB + LINE)
    wide[blank:] = 0
    first_band, last_band = rows_of(part, parts, bands, slabs)
    for index in range(first_band, last_band):
        start, stop = index * band, min((index + 1) * band, len(x))
        above, below = start - width * (start % area > 0), stop + width * (stop % area > 0)
        first_slab, last_slab = columns_of(part, parts, bands, slabs, index)
        sums = apart[part - 1] if first_slab else out[start:stop]
        normalise(z, x[above:below], eps, scale, shift)
        if not first_slab:
            start_sums(sums, x[start:stop], b_reduce)
        for slab in range(first_slab, last_slab):
            left, right, done = slab * SLAB, min((slab + 1) * SLAB, hidden), 0
            for c in range(left, right):
                for tap in range(9):
                    table[tap, c - left] = taps[c, tap]
                table[9, c - left] = b_taps[0, c]
            for top in range(start, stop, step):
                bottom = min(top + step, stop)
                needed = min(bottom + width, below) - above
                affine(wide[done:], z[done:needed], w_expand[left:right].T, b_expand[:, left:], panel)
                done = needed
                for cell in range(top, bottom, width):
                    own = cell - above
                    up, down = own - width if cell % area else blank, own + width if (cell + width) % area else blank
                    _activate_row(active[cell - top : cell - top + width], wide, up, own, down, table, right - left)
                block, begun = active[: bottom - top, : right - left], slab == 0 or slab > first_slab
                gemm(sums[top - start :], block, w_reduce[:, left:right].T, begun, panel)
