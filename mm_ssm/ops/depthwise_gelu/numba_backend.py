"""`depthwise_gelu` on a CPU. Only the input is saved: the backward pass convolves it again."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..cpu.jit import as_array, empty
from ..cpu.threads import count_parts, run_parts
from . import numba_kernels as kernels

_SECONDS_PER_NUMBER = 1e-9


def _matrix(x: Tensor) -> np.ndarray:
    return as_array(x.contiguous().flatten(0, 2), kernels.LANES)


def _zero_tables(count: int, channels: int) -> np.ndarray:
    """A row is an odd number of cache lines, or one channel's taps would evict each other."""
    tables = empty(count * kernels.TABLE_ROWS, (-(-channels // kernels.LANES) | 1) * kernels.LANES)
    tables.fill(0)
    return tables


def _table(weight: Tensor, bias: Tensor | None = None) -> np.ndarray:
    table = _zero_tables(1, len(weight))
    table[:9, : len(weight)] = weight.detach().numpy().reshape(-1, 9).T
    if bias is not None:
        table[kernels.BIAS, : len(weight)] = bias.detach().numpy()
    return table


def _parts(x: np.ndarray) -> int:
    return count_parts(len(x), x.size * _SECONDS_PER_NUMBER)


def _convolve(x: np.ndarray, table: np.ndarray, shape: torch.Size, gelu: bool) -> Tensor:
    out = torch.empty(*shape[:3], x.shape[1], dtype=torch.float32, device='cpu')
    run_parts(kernels.convolve, _parts(x), x, table, shape[1], shape[2], gelu, out.numpy().reshape(x.shape))
    return out if x.shape[1] == shape[3] else out[..., : shape[3]].contiguous()


class _DepthwiseGELU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight, bias)
        return _convolve(_matrix(x), _table(weight, bias), x.shape, gelu=True)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight, bias = ctx.saved_tensors
        cells = _matrix(x)
        parts, dz = _parts(cells), empty(*cells.shape)
        dtables = _zero_tables(parts, len(weight))
        run_parts(kernels.backward, parts, cells, _table(weight, bias), *x.shape[1:3], _matrix(dout), dz, dtables)
        dtable = torch.from_numpy(dtables).unflatten(0, (parts, -1)).sum(0)[:, : len(weight)]
        dx = _convolve(dz, _table(weight.flip(2, 3)), x.shape, gelu=False)
        return dx, dtable[:9].T.contiguous().view(weight.shape), dtable[kernels.BIAS]


depthwise_gelu = _DepthwiseGELU.apply
