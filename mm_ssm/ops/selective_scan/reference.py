"""The recurrence as written, one token a step: the oracle for the other back ends."""

import torch
from torch import Tensor

from ..backends import working_dtype


def selective_scan_reference(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
    dtype, result_dtype = working_dtype(u, delta, A, B, C), u.dtype
    u, delta, A, B, C = (tensor.to(dtype) for tensor in (u, delta, A, B, C))
    h = u.new_zeros(u.shape[0], *A.shape)  # (batch, width, N)
    y = []
    # unbind, because the backward of indexing would fill a whole (batch, L, width) tensor for each token.
    for u_i, delta_i, B_i, C_i in zip(u.unbind(1), delta.unbind(1), B.unbind(1), C.unbind(1), strict=True):
        h = torch.exp(delta_i[..., None] * A) * h + (delta_i * u_i)[..., None] * B_i[:, None]
        y.append((h * C_i[:, None]).sum(-1))
    return torch.stack(y, dim=1).to(result_dtype)
