"""The gates on a CPU: torch's matrix products with one fused kernel between each two, and their gradients by hand."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cpu.threads import count_parts, run_parts
from . import numba_kernels as kernels

_SECONDS_PER_NUMBER = 3e-10


def _run(kernel: Any, width: int, inputs: tuple[Tensor, ...], *shapes: tuple[int, ...]) -> list[Tensor]:
    """The kernel's outputs, which have these shapes. It sees a spectrum as a matrix."""
    outputs = [inputs[0].new_empty(shape) for shape in shapes]
    arrays = [(x.flatten(0, 1).flatten(1) if x.ndim == 4 else x).detach().numpy() for x in (*inputs, *outputs)]
    run_parts(kernel, count_parts(width, sum(array.size for array in arrays) * _SECONDS_PER_NUMBER), *arrays)
    return outputs


def _whole_vector(spectrum: Tensor) -> Tensor:
    short = kernels.LANES - spectrum.shape[2]
    return F.pad(spectrum, (0, 0, 0, short)) if short > 0 else spectrum


def plane_size(U: Tensor) -> int:
    return U.shape[0] * max(U.shape[2], kernels.LANES)


def forward(U: Tensor, K: Tensor, w_g: Tensor, b_g: Tensor, w_1: Tensor, w_2: Tensor) -> tuple[Tensor, ...]:
    """Z, then what the backward pass needs: both gates and Y w_1."""
    width, count, plane = *U.shape[1:3], plane_size(U)
    U, K = _whole_vector(U), _whole_vector(K)
    (M,) = _run(kernels.magnitudes, width, (U,), (width, plane))
    g = torch.addmm(b_g[:, None], w_g.T, M).sigmoid_()
    Y, N = _run(kernels.modulate, width, (U, K, g), (width, 4 * plane), (width, 2 * plane))
    P, s = w_1.T @ Y, (w_2.T @ N).sigmoid_()
    del M, Y, N
    (Z,) = _run(kernels.combine, width, (P, s), U.shape)
    return Z[:, :, :count].contiguous(), g, P, s


def backward(
    dZ: Tensor,
    U: Tensor,
    K: Tensor,
    w_g: Tensor,
    b_g: Tensor,
    w_1: Tensor,
    w_2: Tensor,
    g: Tensor,
    P: Tensor,
    s: Tensor,
) -> tuple[Tensor, ...]:
    width, count = U.shape[1:3]
    dZ, U, K = map(_whole_vector, (dZ, U, K))
    dP, dQ = _run(kernels.combine_backward, width, (dZ, P, s), P.shape, s.shape)
    Y, N = _run(kernels.modulate, width, (U, K, g), P.shape, s.shape)
    dw_1, dw_2 = Y @ dP.T, N @ dQ.T
    dY, dN = torch.mm(w_1, dP, out=Y), torch.mm(w_2, dQ, out=N)
    del dP, dQ
    dV, dK, dG = _run(kernels.modulate_backward, width, (dY, dN, U, K, g), U.shape, K.shape, g.shape)
    (M,) = _run(kernels.magnitudes, width, (U,), g.shape)
    dw_g = M @ dG.T
    (dU,) = _run(kernels.magnitudes_backward, width, (torch.mm(w_g, dG, out=M), dV, U), U.shape)
    return dU[:, :, :count], dK[:, :, :count], dw_g, dG.sum(1), dw_1, dw_2
