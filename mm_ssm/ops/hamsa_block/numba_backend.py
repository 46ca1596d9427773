"""The halves of a block, and the step between two stages. It trusts the shapes, and LINE divides every width.

`weights` are each layer's weight and bias, in the order of the equation.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..cpu.gemm import LINE, SECONDS_PER_MAC
from ..cpu.jit import empty
from ..cpu.threads import count_parts, run_parts, shared_rows
from . import numba_ffn
from . import numba_kernels as kernels

__all__ = ['LINE', 'add_ffn', 'add_hss', 'strided_conv']

_MIN_ROWS = 12  # of a part, which packs every weight for itself
# The FFN's bands. The rows above and below one are expanded twice, so it has a least height.
_BAND_CELLS, _BAND_ROWS = 800, 14


def _matrix(x: Tensor) -> np.ndarray:
    return np.ascontiguousarray(x.numpy(), np.float32).reshape(-1, x.shape[-1])


def add_hss(x: Tensor, eps: float, weights: list[Tensor], sass: Callable[[Tensor], Tensor]) -> Tensor:
    """x + HSS(LayerNorm(x)), for the weights of the norm, w_u, w_y, w_v and w_o."""
    tokens, arrays = _matrix(x), tuple(map(_matrix, weights))
    parts = count_parts(len(tokens) // _MIN_ROWS, tokens.size * tokens.shape[1] * SECONDS_PER_MAC)
    u, out = empty(*tokens.shape), empty(*tokens.shape)
    run_parts(kernels.before_sass, parts, tokens, eps, *arrays[:4], u)
    y = _matrix(sass(torch.from_numpy(u.reshape(x.shape)))).reshape(tokens.shape)
    run_parts(kernels.after_sass, parts, tokens, y, eps, *arrays[:2], *arrays[4:], out)
    return torch.from_numpy(out.reshape(x.shape))


def add_ffn(x: Tensor, eps: float, weights: list[Tensor]) -> Tensor:
    """x + FFN(LayerNorm(x)), for the weights of the norm and of the FFN's three layers."""
    (batch, height, width, channels), tokens, arrays = x.shape, _matrix(x), list(map(_matrix, weights))
    arrays[4], hidden = arrays[4].reshape(-1, 9), len(arrays[2])
    rows = max(_BAND_CELLS // width, _BAND_ROWS)
    rows = rows // height * height or -(-height // -(-height // rows))  # whole images, or equal shares of one
    band = min(rows, batch * height) * width
    bands, slabs = -(-len(tokens) // band), -(-hidden // numba_ffn.SLAB)
    parts = count_parts(bands * slabs, 2 * tokens.size * hidden * SECONDS_PER_MAC)
    out, apart = empty(*tokens.shape), empty(parts - 1, band, channels)
    run_parts(numba_ffn.ffn, parts, tokens, height, width, eps, *arrays, out, apart)
    for part, index in shared_rows(parts, bands, slabs):
        shared = out[index * band : (index + 1) * band]
        shared += apart[part - 1, : len(shared)]
    return torch.from_numpy(out.reshape(x.shape))


def strided_conv(
    x: Tensor, stride: tuple[int, int], padding: tuple[int, int], eps: float, weights: list[Tensor]
) -> Tensor:
    """LayerNorm of a square convolution. oneDNN reorders the weights at each call, which outlasts one image's work."""
    width, _, size, _ = weights[0].shape
    sides = [(side + 2 * pad - size) // step + 1 for side, pad, step in zip(x.shape[1:3], padding, stride, strict=True)]
    out, arrays = empty(len(x), *sides, width), [_matrix(weights[0].flatten(1)), *map(_matrix, weights[1:])]
    parts = count_parts(out.size // width // _MIN_ROWS, out.size * arrays[0].shape[1] * SECONDS_PER_MAC)
    run_parts(kernels.strided_conv, parts, x.contiguous().numpy(), size, stride, padding, eps, *arrays, out)
    return torch.from_numpy(out)
