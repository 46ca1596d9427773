"""The multiply-accumulates of each operator, from its shapes. docs/flops.md gives the conventions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from ..layers import SASS


def fft_macs(length: int, real: bool) -> int:
    """A radix-2 transform's real multiplications, for any length. A real signal needs half of them."""
    return round((1 if real else 2) * length * math.log2(length))


def sass_macs(sass: SASS, x: Tensor) -> dict[str, int]:
    """By kind. K̂ depends on the weights alone, so its transform is no part of a pass."""
    batch, height, width, channels = x.shape
    length = height * width
    transforms = 2 * fft_macs(length, real=True) + (4 * length if sass.psi is not None else 0)
    rows = 2 * length  # w_1 multiplies the real and the imaginary part
    rows += length // 2 + 1 if sass.w_g is not None else 0  # the input is real, so half its spectrum is enough
    rows += length if sass.w_2 is not None else 0
    return {'fft': batch * channels * transforms, 'spectral gates': batch * rows * channels**2}


def attention_macs(query: Tensor, key: Tensor, value: Tensor) -> int:
    return query.shape[:-1].numel() * key.shape[-2] * (query.shape[-1] + value.shape[-1])


def _convolution(out: Tensor, x: Tensor, weight: Tensor, *options: Any) -> int:
    transposed = options[4]
    return (x if transposed else out).numel() * weight.shape[1:].numel()


def _product(out: Tensor, left: Tensor, *_: Any) -> int:
    return out.numel() * left.shape[-1] * (4 if out.is_complex() else 1)


def _product_with_bias(out: Tensor, bias: Tensor, left: Tensor, *_: Any) -> int:
    return _product(out, left)


def _fft(out: Tensor, x: Tensor, axes: Sequence[int], *_: Any) -> int:
    signal = x if out.is_complex() else out  # the real side, if there is one, has the whole length
    length = math.prod(signal.shape[axis] for axis in axes)
    return signal.numel() // length * fft_macs(length, real=not signal.is_complex())


def _scan(out: Any, u: Tensor, delta: Tensor, A: Tensor, *_: Any) -> int:
    return 4 * u.numel() * A.shape[1]  # Δ·A, decay·h, (Δu)·B and C·h


def _affinity(out: Any, query: Tensor, key: Tensor, remap: Tensor, *_: Any) -> int:
    support, keys = remap.shape
    return query.shape[:-1].numel() * (query.shape[-1] * (keys + support) + keys * support)


# Operator: its kind, and its formula of (output, *arguments).
FORMULAS: dict[str, tuple[str, Callable[..., int]]] = {
    'convolution': ('convolution', _convolution),
    **dict.fromkeys(('mm', 'bmm', 'mv', 'dot'), ('matrix product', _product)),
    **dict.fromkeys(('addmm', 'baddbmm', 'addmv'), ('matrix product', _product_with_bias)),
    **dict.fromkeys(('_fft_r2c', '_fft_c2r', '_fft_c2c'), ('fft', _fft)),
    'selective_scan': ('scan', _scan),
    'affinity_aggregate': ('affinity', _affinity),
}

# These copy, convert or allocate. Like views, they do no arithmetic, so they are not listed as uncounted.
MOVES = frozenset(
    {
        *('_to_copy', '_unsafe_view', 'cat', 'clone', 'constant_pad_nd', 'copy_', 'flip', 'im2col', 'index', 'repeat'),
        *('roll', 'split', 'split_with_sizes', 'squeeze_', 'stack', 'transpose_', 'unbind', 'unsqueeze_'),
        *('arange', 'empty', 'empty_like', 'fill_', 'full', 'new_empty', 'new_full', 'new_ones', 'new_zeros', 'ones'),
        *('ones_like', 'promote_types', 'scalar_tensor', 'zeros', 'zeros_like'),
    }
)
