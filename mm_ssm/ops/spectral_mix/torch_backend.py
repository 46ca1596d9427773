"""The half spectrum in real arithmetic, for any device. Autograd and torch.compile see through it."""

import torch
from torch import Tensor


def _magnitude(z: Tensor) -> Tensor:
    """|z| for (..., 2, D), with gradient 0 at 0: a blank image has no spectrum outside DC."""
    power = z.square().sum(-2)
    zero = power == 0
    return power.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def gates(
    U: Tensor, spectrum: Tensor | None, w_g: Tensor | None, b_g: Tensor | None, w_1: Tensor, w_2: Tensor | None
) -> Tensor:
    """Everything between the two transforms. U and the result are (batch, L // 2 + 1, real or imaginary, D)."""
    if w_g is not None and b_g is not None:
        U = torch.sigmoid(_magnitude(U) @ w_g + b_g)[:, :, None] * U
    Y = U[:, :, None]  # (batch, frequency, side, real or imaginary, D)
    if spectrum is not None:
        (u_re, u_im), (k_re, k_im) = Y.unbind(-2), spectrum.unbind(-2)
        Y = torch.stack([k_re * u_re - k_im * u_im, k_re * u_im + k_im * u_re], dim=-2)
    Z = Y @ w_1
    if w_2 is not None:
        Z = Z * torch.sigmoid(_magnitude(Y) @ w_2)[..., None, :]
    return Z.mean(2)


def mix(u: Tensor, *parameters: Tensor | None) -> Tensor:
    U = torch.view_as_real(torch.fft.rfft(u, dim=1, norm='ortho')).mT
    Z = gates(U, *parameters)  # type: ignore[arg-type]
    return torch.fft.irfft(torch.complex(*Z.unbind(-2)), n=u.shape[1], dim=1, norm='ortho')
