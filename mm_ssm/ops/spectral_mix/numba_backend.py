"""The transforms and the gates on a CPU. The kernels see the channels padded to whole cache lines."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..cpu.gemm import LINE, SECONDS_PER_MAC
from ..cpu.jit import as_array, empty
from ..cpu.threads import count_parts, run_parts
from . import numba_fft
from . import numba_kernels as kernels

_SECONDS_PER_NUMBER = 1e-9  # of a transform


def _padded(width: int) -> int:
    return width + -width % LINE


def _matrix(x: Tensor, planes: int = 1) -> np.ndarray:
    return as_array(x.contiguous(), LINE).reshape(-1, planes * _padded(x.shape[-1]))


def _square(w: Tensor) -> np.ndarray:
    matrix = _matrix(w)
    return np.pad(matrix, ((0, -len(matrix) % LINE), (0, 0))) if len(matrix) % LINE else matrix


def _tensor(array: np.ndarray, *shape: int) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array.reshape(*shape[:-1], -1)[..., : shape[-1]]))


def _run_transform(inverse: bool, tokens: np.ndarray, spectrum: np.ndarray, length: int, *scales: float) -> None:
    parts = count_parts(tokens.size // (length * LINE), tokens.size * _SECONDS_PER_NUMBER)
    run_parts(numba_fft.real_transform, parts, inverse, tokens, spectrum, length, *scales, *numba_fft.plan(length))


# Each direction is the other's adjoint, except that the inverse counts the inner frequencies twice.
def _to_spectrum(tokens: np.ndarray, length: int, scale: float, adjoint: bool = False) -> np.ndarray:
    spectrum = empty(len(tokens) // length * (length // 2 + 1), 2 * tokens.shape[1])
    _run_transform(False, tokens, spectrum, length, scale, 2 * scale if adjoint else scale)
    return spectrum


def _to_tokens(spectrum: np.ndarray, length: int, scale: float, adjoint: bool = False) -> np.ndarray:
    tokens = empty(len(spectrum) // (length // 2 + 1) * length, spectrum.shape[1] // 2)
    _run_transform(True, tokens, spectrum, length, scale, scale / 2 if adjoint else scale)
    return tokens


class _KernelSpectrum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, psi: Tensor) -> Tensor:
        _, length, width = ctx.shape = psi.shape
        return _tensor(_to_spectrum(_matrix(psi), length, 1.0), 2, length // 2 + 1, 2, width)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dK: Tensor) -> Tensor:
        return _tensor(_to_tokens(_matrix(dK, 2), ctx.shape[1], 1.0, adjoint=True), *ctx.shape)


kernel_spectrum = _KernelSpectrum.apply


def saved_shapes(u: Tensor) -> list[tuple[int, int]]:
    """Of what the backward pass needs: U, the first gate, Y w_1 and the second gate."""
    cells, width = u.shape[0] * (u.shape[1] // 2 + 1), _padded(u.shape[2])
    return [(cells, 2 * width), *((rows * cells, width) for rows in (1, 4, 2))]


def _seconds(U: np.ndarray) -> float:
    return 7 * len(U) * (U.shape[1] // 2) ** 2 * SECONDS_PER_MAC


def forward(u: Tensor, K: Tensor, w_g: Tensor, b_g: Tensor, w_1: Tensor, w_2: Tensor, save: bool) -> tuple[Tensor, ...]:
    _, length, width = u.shape
    shapes = K.shape, b_g.shape, w_g.shape, w_1.shape, w_2.shape
    if shapes != ((2, length // 2 + 1, 2, width), (width,), *[(width, width)] * 3):  # the kernels check no bounds
        raise ValueError(f'the weights do not fit tokens of shape {tuple(u.shape)}: w_1 has shape {tuple(w_1.shape)}')
    U = _to_spectrum(_matrix(u), length, length**-0.5)
    Z = empty(*U.shape) if save else U
    saved = [empty(*shape) for shape in saved_shapes(u)[1:]] if save else [U[:0]] * 3
    weights = _square(w_g), _matrix(b_g), _square(w_1), _square(w_2)
    run_parts(kernels.forward, count_parts(len(U) // 6, _seconds(U)), U, _matrix(K, 2), *weights, Z, *saved)
    out = _tensor(_to_tokens(Z, length, length**-0.5), *u.shape)
    return (out, *map(torch.from_numpy, (U, *saved))) if save else (out,)


def backward(
    dout: Tensor, K: Tensor, w_g: Tensor, b_g: Tensor, w_1: Tensor, w_2: Tensor, *saved: Tensor
) -> tuple[Tensor, ...]:
    (_, length, width), (U, *gates) = dout.shape, map(_matrix, saved)
    dZ, padded = _to_spectrum(_matrix(dout), length, length**-0.5, adjoint=True), _padded(width)
    # Each part has its own sums for the weights, which only a dozen cells repay.
    parts = count_parts(min(K.shape[1], len(U) // 12), 2 * _seconds(U))
    dK, dws = empty(2 * K.shape[1], 2 * padded), [empty(padded, padded) for _ in range(3)]
    apart, dbs = empty(parts - 1, 3, padded, padded), np.zeros((parts, padded), np.float32)
    weights = map(_square, (w_g, w_1, w_2))
    run_parts(kernels.backward, parts, dZ, U, _matrix(K, 2), *weights, *gates, dK, *dws, apart, dbs)
    for sums in apart:
        for dw, share in zip(dws, sums, strict=True):
            dw += share
    du = _tensor(_to_tokens(dZ, length, length**-0.5, adjoint=True), *dout.shape)
    dw_g, dw_1, dw_2 = (_tensor(dw[:width], width, width) for dw in dws)
    return du, _tensor(dK, *K.shape), dw_g, torch.from_numpy(dbs[:, :width].sum(0)), dw_1, dw_2
