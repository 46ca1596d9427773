"""`norm_relu` on a CPU. A unit of work is one image, which is still in the cache for the second of its two passes.

Sums are in float32 over a tile of cells and in float64 beyond it. torch's own channels-last sums are all in float32,
and lose three digits on a large, flat image.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..cpu.jit import as_array, empty, inlined, kernel, scratch, subroutine
from ..cpu.simd import load, splat, store, where
from ..cpu.threads import count_parts, run_parts, share_of
from .dispatch import LANES

_TILE = 128
_SECONDS_PER_NUMBER = 5e-10  # forward, on a Zen 3 core
# The rows of an image's table, which has a column for each channel: z = (x - mean) · scale + bias.
MEAN, SCALE, BIAS, RECIPROCAL = range(4)

Array = np.ndarray


@inlined
def _terms(table: Array, c: int) -> Any:
    return load(table, MEAN, c, LANES), load(table, SCALE, c, LANES), load(table, BIAS, c, LANES)


@subroutine
def _pool(sums: Array, groups: int, cells: int) -> None:
    """Replace each channel's sums by their means over its group and all cells."""
    size = sums.shape[1] // groups
    for row in range(len(sums)):
        for first in range(0, sums.shape[1], size):
            total = 0.0
            for c in range(first, first + size):
                total += sums[row, c]
            for c in range(first, first + size):
                sums[row, c] = total / (size * cells)


@kernel
def _forward(
    part: int, parts: int, x: Array, groups: int, weight: Array, bias: Array, eps: float, out: Array, tables: Array
) -> None:
    batch, cells, width = x.shape
    near, sums = scratch(2, width), np.empty((2, width))
    for b in range(*share_of(part, parts, batch)):
        x_b, out_b, table = x[b], out[b], tables[b]
        sums.fill(0)
        for start in range(0, cells, _TILE):
            count = min(_TILE, cells - start)
            for c in range(0, width, LANES):
                origin = load(x_b, start, c, LANES)  # so that a large mean does not swamp the variance
                total = squares = splat(0.0, LANES)
                for i in range(start, start + count):
                    offset = load(x_b, i, c, LANES) - origin
                    total, squares = total + offset, squares + offset * offset
                store(near, 0, c, total)
                store(near, 1, c, squares)
            for c in range(width):
                shift = np.float64(x_b[start, c])
                sums[0, c] += near[0, c] + count * shift
                sums[1, c] += near[1, c] + (2 * near[0, c] + count * shift) * shift
        _pool(sums, groups, cells)
        for c in range(width):
            reciprocal = 1 / np.sqrt(abs(sums[1, c] - sums[0, c] * sums[0, c]) + eps)
            table[MEAN, c], table[SCALE, c] = sums[0, c], weight[c] * reciprocal
            table[BIAS, c], table[RECIPROCAL, c] = bias[c], reciprocal
        for i in range(cells):
            for c in range(0, width, LANES):
                mean, scale, added = _terms(table, c)
                z = (load(x_b, i, c, LANES) - mean) * scale + added
                store(out_b, i, c, where(z < 0, splat(0.0, LANES), z))


@kernel
def _backward(
    part: int, parts: int, dout: Array, x: Array, groups: int, tables: Array, dx: Array, shares: Array
) -> None:
    """`shares` gets each image's gradients of the bias and the weight."""
    batch, cells, width = x.shape
    near, sums, zeros = scratch(2, width), np.empty((2, width)), splat(0.0, LANES)
    for b in range(*share_of(part, parts, batch)):
        dout_b, x_b, dx_b, table = dout[b], x[b], dx[b], tables[b]
        sums.fill(0)
        for start in range(0, cells, _TILE):
            for c in range(0, width, LANES):
                mean, scale, added = _terms(table, c)
                plain = along = zeros
                for i in range(start, min(start + _TILE, cells)):
                    centred = load(x_b, i, c, LANES) - mean
                    dz = where(centred * scale + added > 0, load(dout_b, i, c, LANES), zeros)
                    store(dx_b, i, c, dz * scale)
                    plain, along = plain + dz, along + dz * centred
                store(near, 0, c, plain)
                store(near, 1, c, along)
            for c in range(width):
                sums[0, c] += near[0, c]
                sums[1, c] += near[1, c]
        for c in range(width):
            shares[b, 0, c], shares[b, 1, c] = sums[0, c], sums[1, c] * table[RECIPROCAL, c]
            sums[0, c] *= table[SCALE, c]
            sums[1, c] *= table[SCALE, c] * table[RECIPROCAL, c] * table[RECIPROCAL, c]
        _pool(sums, groups, cells)
        for c in range(width):
            near[0, c], near[1, c] = sums[0, c], sums[1, c]
        for i in range(cells):
            for c in range(0, width, LANES):
                centred = load(x_b, i, c, LANES) - load(table, MEAN, c, LANES)
                explained = load(near, 0, c, LANES) + centred * load(near, 1, c, LANES)
                store(dx_b, i, c, load(dx_b, i, c, LANES) - explained)


def _by_image(x: Tensor) -> Array:
    return as_array(x.contiguous()).reshape(len(x), -1, x.shape[3])


class _NormReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
        out, tables = x.new_empty(x.shape), x.new_empty(len(x), 4, len(weight))
        parts, affine = count_parts(len(x), x.numel() * _SECONDS_PER_NUMBER), map(Tensor.contiguous, (weight, bias))
        run_parts(_forward, parts, _by_image(x), groups, *map(as_array, affine), eps, _by_image(out), tables.numpy())
        ctx.save_for_backward(x, tables)
        ctx.groups = groups
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        x, tables = ctx.saved_tensors
        dx, shares = x.new_empty(x.shape), empty(len(x), 2, x.shape[3])
        parts, saved = count_parts(len(x), 2 * x.numel() * _SECONDS_PER_NUMBER), tables.contiguous().numpy()
        run_parts(_backward, parts, _by_image(dout), _by_image(x), ctx.groups, saved, _by_image(dx), shares)
        dbias, dweight = map(torch.from_numpy, shares.sum(0))
        return dx, None, dweight, dbias, None


norm_relu = _NormReLU.apply
