"""The steps between the gates' matrix products, each one pass over memory, vectorised along the frequencies.

A spectrum (U, K, Z) has a row for each image and channel, with real and imaginary parts in turn. Every other array has
a row for each channel, made of planes of batch × frequencies: Y and P have four (each side's real and imaginary part),
their magnitudes and SAGU's gate two. A row's last vector overlaps the one before, so no kernel works in place.
"""

from typing import Any

import numpy as np

from ..cpu.jit import inlined, kernel
from ..cpu.simd import interleave, load, separate, splat, sqrt, store, where

LANES = 8
_PAIRS = 2 * LANES


@inlined
def _grid(part: int, parts: int, planes: np.ndarray, spectrum: np.ndarray) -> tuple[Any, int, int, int]:
    """This part's channels, and the numbers of channels, images and frequencies."""
    width = len(planes)
    channels = range(part * width // parts, (part + 1) * width // parts)
    return channels, width, len(spectrum) // width, spectrum.shape[1] // 2


@inlined
def _load_complex(spectrum: np.ndarray, row: int, k: int) -> Any:
    return separate(load(spectrum, row, 2 * k, _PAIRS))


@inlined
def _side(K: np.ndarray, d: int, k: int, sign: float) -> Any:
    """a + sign · jb."""
    (a_re, a_im), (b_re, b_im) = _load_complex(K, d, k), _load_complex(K, len(K) // 2 + d, k)
    return a_re - b_im * sign, a_im + b_re * sign


@inlined
def _over_magnitude(x: Any, re: Any, im: Any) -> Any:
    """x / |z|, or 0 where z is 0."""
    power = re * re + im * im
    return where(power > 0, x / sqrt(power), splat(0.0, LANES))


@kernel
def magnitudes(part: int, parts: int, U: np.ndarray, M: np.ndarray) -> None:
    channels, width, batch, count = _grid(part, parts, M, U)
    for d in channels:
        for image in range(batch):
            for start in range(0, count, LANES):
                k = min(start, count - LANES)
                re, im = _load_complex(U, image * width + d, k)
                store(M, d, image * count + k, sqrt(re * re + im * im))


@kernel
def modulate(part: int, parts: int, U: np.ndarray, K: np.ndarray, g: np.ndarray, Y: np.ndarray, N: np.ndarray) -> None:
    """Y = K̂ g U on both sides, and N = |Y|."""
    channels, width, batch, count = _grid(part, parts, g, U)
    plane = batch * count
    for d in channels:
        for image in range(batch):
            for start in range(0, count, LANES):
                k = min(start, count - LANES)
                j = image * count + k
                re, im = _load_complex(U, image * width + d, k)
                gate = load(g, d, j, LANES)
                re, im = re * gate, im * gate
                for side in range(2):
                    k_re, k_im = _side(K, d, k, 1.0 - 2 * side)
                    y_re, y_im = k_re * re - k_im * im, k_re * im + k_im * re
                    store(Y, d, 2 * side * plane + j, y_re)
                    store(Y, d, (2 * side + 1) * plane + j, y_im)
                    store(N, d, side * plane + j, sqrt(y_re * y_re + y_im * y_im))


@kernel
def combine(part: int, parts: int, P: np.ndarray, s: np.ndarray, Z: np.ndarray) -> None:
    """Z = the mean over the sides of P s."""
    channels, width, batch, count = _grid(part, parts, P, Z)
    plane = batch * count
    for d in channels:
        for image in range(batch):
            for start in range(0, count, LANES):
                k = min(start, count - LANES)
                j = image * count + k
                s_0, s_1 = load(s, d, j, LANES) * 0.5, load(s, d, plane + j, LANES) * 0.5
                re = load(P, d, j, LANES) * s_0 + load(P, d, 2 * plane + j, LANES) * s_1
                im = load(P, d, plane + j, LANES) * s_0 + load(P, d, 3 * plane + j, LANES) * s_1
                store(Z, image * width + d, 2 * k, interleave(re, im))


@kernel
def combine_backward(
    part: int, parts: int, dZ: np.ndarray, P: np.ndarray, s: np.ndarray, dP: np.ndarray, dQ: np.ndarray
) -> None:
    """dQ is the gradient before the sigmoid that gave s."""
    channels, width, batch, count = _grid(part, parts, P, dZ)
    plane = batch * count
    for d in channels:
        for image in range(batch):
            for start in range(0, count, LANES):
                k = min(start, count - LANES)
                re, im = _load_complex(dZ, image * width + d, k)
                for side in range(2):
                    j = side * plane + image * count + k
                    i = side * plane + j
                    gate = load(s, d, j, LANES)
                    dp_re, dp_im = re * gate * 0.5, im * gate * 0.5
                    store(dP, d, i, dp_re)
                    store(dP, d, plane + i, dp_im)
                    total = dp_re * load(P, d, i, LANES) + dp_im * load(P, d, plane + i, LANES)
                    store(dQ, d, j, total - total * gate)


@kernel
def modulate_backward(
    part: int,
    parts: int,
    dY: np.ndarray,
    dN: np.ndarray,
    U: np.ndarray,
    K: np.ndarray,
    g: np.ndarray,
    dV: np.ndarray,
    dK: np.ndarray,
    dG: np.ndarray,
) -> None:
    """dV, a spectrum, is U's gradient at a fixed gate, and dG the gradient before the sigmoid that gave g."""
    channels, width, batch, count = _grid(part, parts, g, U)
    plane, zero = batch * count, splat(0.0, LANES)
    for d in channels:
        for start in range(0, count, LANES):
            k = min(start, count - LANES)
            da_re = da_im = db_re = db_im = zero
            for image in range(batch):
                j = image * count + k
                re, im = _load_complex(U, image * width + d, k)
                gate = load(g, d, j, LANES)
                re, im = re * gate, im * gate
                dv_re = dv_im = zero
                for side in range(2):
                    sign = 1.0 - 2 * side
                    k_re, k_im = _side(K, d, k, sign)
                    y_re, y_im = k_re * re - k_im * im, k_re * im + k_im * re
                    pull = _over_magnitude(load(dN, d, side * plane + j, LANES), y_re, y_im)
                    dy_re = load(dY, d, 2 * side * plane + j, LANES) + pull * y_re
                    dy_im = load(dY, d, (2 * side + 1) * plane + j, LANES) + pull * y_im
                    dv_re, dv_im = dv_re + k_re * dy_re + k_im * dy_im, dv_im + k_re * dy_im - k_im * dy_re
                    dk_re, dk_im = re * dy_re + im * dy_im, re * dy_im - im * dy_re
                    da_re, da_im = da_re + dk_re, da_im + dk_im
                    db_re, db_im = db_re + dk_im * sign, db_im - dk_re * sign
                store(dV, image * width + d, 2 * k, interleave(dv_re * gate, dv_im * gate))
                total = dv_re * re + dv_im * im
                store(dG, d, j, total - total * gate)
            store(dK, d, 2 * k, interleave(da_re, da_im))
            store(dK, width + d, 2 * k, interleave(db_re, db_im))


@kernel
def magnitudes_backward(part: int, parts: int, dM: np.ndarray, dV: np.ndarray, U: np.ndarray, dU: np.ndarray) -> None:
    """dU = dV + dM U / |U|."""
    channels, width, batch, count = _grid(part, parts, dM, U)
    for d in channels:
        for image in range(batch):
            row = image * width + d
            for start in range(0, count, LANES):
                k = min(start, count - LANES)
                (re, im), (dv_re, dv_im) = _load_complex(U, row, k), _load_complex(dV, row, k)
                pull = _over_magnitude(load(dM, d, image * count + k, LANES), re, im)
                store(dU, row, 2 * k, interleave(dv_re + pull * re, dv_im + pull * im))
