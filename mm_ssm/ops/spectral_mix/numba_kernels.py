"""The gates and their gradients, a tile of cells at a time, so that nothing between the products leaves the cache.

A cell is one frequency of one image, and cells are numbered frequency by frequency. Spectra (U, K, Z) are those of
`numba_fft`. Other arrays have a column a channel. For each cell, Y and P have four rows (each side's real and imaginary
part), their magnitudes N and SAGU's gate s two, and M = |U| and its gate g one.
"""

from typing import Any

import numpy as np

from ..cpu.functions import sigmoid
from ..cpu.gemm import LINE, affine, even_step, gemm, new_panel
from ..cpu.jit import inlined, kernel, scratch, subroutine
from ..cpu.simd import load, splat, sqrt, store, where
from ..cpu.threads import share_of

_TILE = 108


@inlined
def _locate(cell: int, U: np.ndarray, K: np.ndarray) -> Any:
    """A cell's frequency, and its row in U."""
    count = len(K) // 2
    k, image = divmod(np.uint64(cell), np.uint64(len(U) // count))
    return np.intp(k), np.intp(image) * count + np.intp(k)


@inlined
def _get(spectrum: np.ndarray, row: int, d: int) -> Any:
    return load(spectrum, row, d, LINE), load(spectrum, row, (spectrum.shape[1] >> 1) + d, LINE)


@inlined
def _put(spectrum: np.ndarray, row: int, d: int, re: Any, im: Any) -> None:
    store(spectrum, row, d, re)
    store(spectrum, row, (spectrum.shape[1] >> 1) + d, im)


@inlined
def _side(K: np.ndarray, k: int, d: int, sign: float) -> Any:
    """a + sign · jb."""
    (a_re, a_im), (b_re, b_im) = _get(K, k, d), _get(K, (len(K) >> 1) + k, d)
    return a_re - b_im * sign, a_im + b_re * sign


@inlined
def _over(x: Any, magnitude: Any) -> Any:
    """x / |z|, or 0 where z is 0."""
    return where(magnitude > 0, x / magnitude, splat(0.0, LINE))


@subroutine
def _magnitudes(first: int, U: np.ndarray, K: np.ndarray, M: np.ndarray) -> None:
    for i in range(len(M)):
        row = _locate(first + i, U, K)[1]
        for d in range(0, M.shape[1], LINE):
            re, im = _get(U, row, d)
            store(M, i, d, sqrt(re * re + im * im))


@subroutine
def _modulate(first: int, U: np.ndarray, K: np.ndarray, g: np.ndarray, Y: np.ndarray, N: np.ndarray) -> None:
    """Y = K̂ g U on both sides, and N = |Y|."""
    for i in range(len(g)):
        k, row = _locate(first + i, U, K)
        for d in range(0, g.shape[1], LINE):
            (re, im), gate = _get(U, row, d), load(g, i, d, LINE)
            re, im = re * gate, im * gate
            for side in range(2):
                k_re, k_im = _side(K, k, d, 1.0 - 2 * side)
                y_re, y_im = k_re * re - k_im * im, k_re * im + k_im * re
                store(Y, 4 * i + 2 * side, d, y_re)
                store(Y, 4 * i + 2 * side + 1, d, y_im)
                store(N, 2 * i + side, d, sqrt(y_re * y_re + y_im * y_im))


@subroutine
def _squash(x: np.ndarray) -> None:
    for i in range(len(x)):
        for d in range(0, x.shape[1], LINE):
            store(x, i, d, sigmoid(load(x, i, d, LINE)))


@inlined
def _tile(planes: np.ndarray, rows: int, first: int, cells: int) -> np.ndarray:
    return planes[rows * first : rows * (first + cells)]


@kernel
def forward(
    part: int,
    parts: int,
    U: np.ndarray,
    K: np.ndarray,
    w_g: np.ndarray,
    b_g: np.ndarray,
    w_1: np.ndarray,
    w_2: np.ndarray,
    Z: np.ndarray,
    all_g: np.ndarray,
    all_P: np.ndarray,
    all_s: np.ndarray,
) -> None:
    """Z = the mean over the sides of P s. The last three arrays are for `backward`; if empty, Z may be U."""
    (start, stop), width = share_of(part, parts, len(U)), len(w_1)
    step, panel, save = even_step(stop - start, _TILE, 1), new_panel(), len(all_g) > 0
    Y, N = scratch(4 * step, width), scratch(2 * step, width)
    if not save:
        all_g, all_P, all_s = scratch(step, width), scratch(4 * step, width), scratch(2 * step, width)
    for first in range(start, stop, step):
        cells, at = min(step, stop - first), first * save
        g, P, s, M = _tile(all_g, 1, at, cells), _tile(all_P, 4, at, cells), _tile(all_s, 2, at, cells), N[:cells]
        _magnitudes(first, U, K, M)
        affine(g, M, w_g, b_g, panel)
        _squash(g)
        _modulate(first, U, K, g, Y, N)
        gemm(s, N[: 2 * cells], w_2, False, panel)
        _squash(s)
        gemm(P, Y[: 4 * cells], w_1, False, panel)
        for i in range(cells):
            row = _locate(first + i, U, K)[1]
            for d in range(0, width, LINE):
                s_0, s_1 = load(s, 2 * i, d, LINE) * 0.5, load(s, 2 * i + 1, d, LINE) * 0.5
                re = load(P, 4 * i, d, LINE) * s_0 + load(P, 4 * i + 2, d, LINE) * s_1
                im = load(P, 4 * i + 1, d, LINE) * s_0 + load(P, 4 * i + 3, d, LINE) * s_1
                _put(Z, row, d, re, im)


@kernel
def backward(
    part: int,
    parts: int,
    dZ: np.ndarray,
    U: np.ndarray,
    K: np.ndarray,
    w_g: np.ndarray,
    w_1: np.ndarray,
    w_2: np.ndarray,
    all_g: np.ndarray,
    all_P: np.ndarray,
    all_s: np.ndarray,
    dK: np.ndarray,
    dw_g: np.ndarray,
    dw_1: np.ndarray,
    dw_2: np.ndarray,
    apart: np.ndarray,
    dbs: np.ndarray,
) -> None:
    """dU overwrites dZ. A part has whole frequencies, at least one, and so its own rows of dK.

    It sums b_g's gradient in its row of `dbs`, and unless it is the first, the matrices' gradients in `apart`.
    """
    if part:
        dw_g, dw_1, dw_2 = apart[part - 1, 0], apart[part - 1, 1], apart[part - 1, 2]
    count, width, zero = len(K) // 2, len(w_1), splat(0.0, LINE)
    batch, dU = len(U) // count, dZ
    start, stop = part * count // parts * batch, (part + 1) * count // parts * batch
    step, panel = even_step(stop - start, _TILE, 1), new_panel()
    Y, dP, N, dQ = (
        scratch(4 * step, width),
        scratch(4 * step, width),
        scratch(2 * step, width),
        scratch(2 * step, width),
    )
    for first in range(start, stop, step):
        cells, later = min(step, stop - first), first > start
        g, P, s = _tile(all_g, 1, first, cells), _tile(all_P, 4, first, cells), _tile(all_s, 2, first, cells)
        for i in range(cells):  # dQ is the gradient before the sigmoid that gave s
            row = _locate(first + i, U, K)[1]
            for j in range(2 * i, 2 * i + 2):
                for d in range(0, width, LINE):
                    (re, im), gate = _get(dZ, row, d), load(s, j, d, LINE)
                    re, im = re * gate * 0.5, im * gate * 0.5
                    store(dP, 2 * j, d, re)
                    store(dP, 2 * j + 1, d, im)
                    total = re * load(P, 2 * j, d, LINE) + im * load(P, 2 * j + 1, d, LINE)
                    store(dQ, j, d, total - total * gate)
        _modulate(first, U, K, g, Y, N)
        gemm(dw_1, Y[: 4 * cells].T, dP[: 4 * cells], later, panel)
        dY = Y
        gemm(dY, dP[: 4 * cells], w_1.T, False, panel)
        gemm(dw_2, N[: 2 * cells].T, dQ[: 2 * cells], later, panel)
        dN = dP
        gemm(dN, dQ[: 2 * cells], w_2.T, False, panel)

        dG, M = dQ[:cells], dQ[cells : 2 * cells]  # dG is the gradient before the sigmoid that gave g
        for i in range(cells):
            k, row = _locate(first + i, U, K)
            for d in range(0, width, LINE):
                (re, im), gate = _get(U, row, d), load(g, i, d, LINE)
                re, im = re * gate, im * gate
                dv_re = dv_im = da_re = da_im = db_re = db_im = zero
                if row >= count:  # not the first image
                    (da_re, da_im), (db_re, db_im) = _get(dK, k, d), _get(dK, count + k, d)
                for side in range(2):
                    j, sign = 2 * i + side, 1.0 - 2 * side
                    k_re, k_im = _side(K, k, d, sign)
                    pull = _over(load(dN, j, d, LINE), load(N, j, d, LINE))
                    dy_re = load(dY, 2 * j, d, LINE) + pull * (k_re * re - k_im * im)
                    dy_im = load(dY, 2 * j + 1, d, LINE) + pull * (k_re * im + k_im * re)
                    dv_re, dv_im = dv_re + k_re * dy_re + k_im * dy_im, dv_im + k_re * dy_im - k_im * dy_re
                    dk_re, dk_im = re * dy_re + im * dy_im, re * dy_im - im * dy_re
                    da_re, da_im = da_re + dk_re, da_im + dk_im
                    db_re, db_im = db_re + dk_im * sign, db_im - dk_re * sign
                _put(dK, k, d, da_re, da_im)
                _put(dK, count + k, d, db_re, db_im)
                _put(dU, row, d, dv_re * gate, dv_im * gate)
                total = dv_re * re + dv_im * im
                total -= total * gate
                store(dG, i, d, total)
                store(dbs, part, d, load(dbs, part, d, LINE) + total)

        _magnitudes(first, U, K, M)
        gemm(dw_g, M.T, dG, later, panel)
        dM = N
        gemm(dM, dG, w_g.T, False, panel)
        for i in range(cells):
            row = _locate(first + i, U, K)[1]
            for d in range(0, width, LINE):
                (re, im), (dv_re, dv_im) = _get(U, row, d), _get(dU, row, d)
                pull = _over(load(dM, i, d, LINE), load(M, i, d, LINE))
                _put(dU, row, d, dv_re + pull * re, dv_im + pull * im)
