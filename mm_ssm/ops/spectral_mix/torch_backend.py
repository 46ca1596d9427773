"""The gates in real arithmetic, for any device and any ablation. Autograd and torch.compile see through it."""

import torch
from torch import Tensor


def _magnitude(z: Tensor) -> Tensor:
    """|z| for (..., real or imaginary, D), with gradient 0 at 0: a blank image has no spectrum outside DC."""
    power = z.square().sum(-2)
    zero = power == 0
    return power.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def _product(x: Tensor, w: Tensor) -> Tensor:
    return (x.to(w.dtype) @ w).to(x.dtype)


def gates(
    U: Tensor, K: Tensor | None, w_g: Tensor | None, b_g: Tensor | None, w_1: Tensor, w_2: Tensor | None
) -> Tensor:
    U = U.contiguous()
    if w_g is not None and b_g is not None:
        U = torch.sigmoid(_product(_magnitude(U), w_g) + b_g)[:, :, None] * U
    Y = U[:, :, None]  # a side follows the frequency
    if K is not None:
        (a_re, a_im), (b_re, b_im) = (part.unbind(1) for part in K.unbind())
        k_re, k_im = torch.stack([a_re - b_im, a_re + b_im], dim=1), torch.stack([a_im + b_re, a_im - b_re], dim=1)
        u_re, u_im = Y.unbind(-2)
        Y = torch.stack([k_re * u_re - k_im * u_im, k_re * u_im + k_im * u_re], dim=-2)
    Z = _product(Y, w_1)
    if w_2 is not None:
        Z = Z * torch.sigmoid(_product(_magnitude(Y), w_2))[..., None, :]
    return Z.mean(2)
