"""`depthwise` on a CPU. torch's forward pass is fast; the backward one here takes both gradients from the same rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..cpu.jit import as_array, empty, kernel
from ..cpu.simd import load, splat, store
from ..cpu.threads import count_parts, run_parts, share_of
from .dispatch import LANES, depthwise_reference

_SECONDS_PER_PRODUCT = 1e-10  # on a Zen 3 core

Array = np.ndarray


@kernel
def _backward(part: int, parts: int, dout: Array, x: Array, taps: Array, dx: Array, dtaps: Array) -> None:
    """`taps` is (size, size, channels), and `dtaps` has such an entry for each part."""
    (batch, height, width, channels), half = x.shape, len(taps) // 2
    for unit in range(*share_of(part, parts, batch * height)):
        b, y = divmod(unit, height)
        x_row, dx_row = x[b, y], dx[b, y]
        dx_row.fill(0)
        for row in range(max(y - half, 0), min(y + half + 1, height)):
            grads, weights, sums = dout[b, row], taps[y - row + half], dtaps[part, y - row + half]
            for k in range(len(taps)):
                for c in range(0, channels, LANES):
                    weight, total = load(weights, k, c, LANES), splat(0.0, LANES)
                    for i in range(max(k - half, 0), min(width + k - half, width)):
                        grad = load(grads, i - k + half, c, LANES)
                        store(dx_row, i, c, load(dx_row, i, c, LANES) + grad * weight)
                        total += grad * load(x_row, i, c, LANES)
                    store(sums, k, c, load(sums, k, c, LANES) + total)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return depthwise_reference(x, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        grads, cells, taps = (as_array(tensor.contiguous()) for tensor in (dout, x, weight[:, 0].permute(1, 2, 0)))
        parts = count_parts(len(x) * x.shape[1], x.numel() * len(taps) ** 2 * _SECONDS_PER_PRODUCT)
        dx, dtaps = empty(*x.shape), np.zeros((parts, *taps.shape), np.float32)
        run_parts(_backward, parts, grads, cells, taps, dx, dtaps)
        dweight = np.ascontiguousarray(dtaps.sum(0).transpose(2, 0, 1)).reshape(weight.shape)
        return torch.from_numpy(dx), torch.from_numpy(dweight), dout.sum((0, 1, 2))


depthwise = _Depthwise.apply
