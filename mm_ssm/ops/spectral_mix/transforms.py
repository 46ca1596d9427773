"""The real transforms around the gates, by torch.

u is real, so its spectrum at -k is the conjugate of that at k, and k = 0 … L // 2 is enough. The kernel is complex and
has no such symmetry, so each k has two sides. With a and b the spectra of psi[0] and psi[1], side 0 is filtered by
K̂[k] = a + jb, and side 1 by conj(K̂[-k]) = a - jb, which makes it the conjugate of frequency -k. The real part of
the inverse transform is then the real inverse transform of the two sides' mean.

A spectrum is real, (batch, L // 2 + 1, real or imaginary, D).
"""

from typing import Any

import torch
from torch import Tensor

from ..backends import is_recording


def _forward(x: Tensor, norm: str) -> Tensor:
    return torch.view_as_real(torch.fft.rfft(x.mT, norm=norm)).permute(0, 2, 3, 1)


def inverse_transform(spectrum: Tensor, length: int, norm: str = 'ortho') -> Tensor:
    pairs = spectrum.permute(0, 3, 1, 2)
    pairs = pairs.flatten().view(pairs.shape)  # `contiguous` would leave an odd stride on an axis of size 1
    return torch.fft.irfft(torch.view_as_complex(pairs), n=length, norm=norm).mT


class _Transform(torch.autograd.Function):
    """torch's own backward pads the half spectrum and runs a complex transform, which takes three times as long."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, norm: str) -> Tensor:
        ctx.length, ctx.norm = x.shape[1], norm
        return _forward(x, norm)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        grad = grad.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format).permute(0, 2, 3, 1)
        grad[:, 1 : (ctx.length + 1) // 2] *= 0.5  # the inverse transform counts these frequencies twice
        return inverse_transform(grad, ctx.length, 'ortho' if ctx.norm == 'ortho' else 'forward'), None


def transform(x: Tensor, norm: str = 'ortho') -> Tensor:
    """The spectrum of (batch, L, D) along L."""
    return _Transform.apply(x, norm) if x.requires_grad and not is_recording(x) else _forward(x, norm)
