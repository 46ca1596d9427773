"""The kernel's spectrum, in the form that the half-spectrum back ends take.

u is real, so its spectrum at -k is the conjugate of that at k, and k = 0 … L // 2 is enough. The kernel is complex
and has no such symmetry. So each k has two sides: side 0 is filtered by K̂[k], and side 1 by conj(K̂[-k]), which makes
it the conjugate of frequency -k. The real part of the inverse transform is the real inverse transform of their mean.
"""

import torch
from torch import Tensor

from ..backends import working_dtype


def kernel_spectrum(psi: Tensor) -> Tensor:
    """From psi (2, L, D) to (L // 2 + 1, side, real or imaginary, D), in float32 or float64."""
    a, b = torch.fft.rfft(psi.to(working_dtype(psi)), dim=1)  # the sides are a + jb and a - jb
    parts = a.real - b.imag, a.imag + b.real, a.real + b.imag, a.imag - b.real
    return torch.stack(parts, dim=1).unflatten(1, (2, 2))
