"""SASS as written, on the whole complex spectrum: the oracle for the other back ends."""

import torch
from torch import Tensor

from ..backends import without_autocast, working_dtype


def spectral_mix_reference(
    u: Tensor, psi: Tensor | None, w_g: Tensor | None, b_g: Tensor | None, w_1: Tensor, w_2: Tensor | None
) -> Tensor:
    dtype = working_dtype(*(tensor for tensor in (u, psi, w_g, b_g, w_1, w_2) if tensor is not None))
    with without_autocast(u):
        Y = torch.fft.fft(u.to(dtype), dim=1, norm='ortho')
        if w_g is not None and b_g is not None:
            Y = torch.sigmoid(Y.abs() @ w_g.to(dtype) + b_g.to(dtype)) * Y  # SpectralPulseNet
        if psi is not None:
            Y = torch.fft.fft(torch.complex(*psi.to(dtype)), dim=0) * Y
        Z = Y @ w_1.to(Y.dtype)
        if w_2 is not None:
            Z = Z * torch.sigmoid(Y.abs() @ w_2.to(dtype))  # SAGU
        return torch.fft.ifft(Z, dim=1, norm='ortho').real.to(u.dtype)
