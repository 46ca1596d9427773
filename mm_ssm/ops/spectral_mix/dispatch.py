"""`spectral_mix`: checks, precision and the choice of back end.

A back end is a module with one differentiable function. It gets tensors of one float type, with batch >= 1:

    mix(u, spectrum, w_g, b_g, w_1, w_2) -> out
"""

import torch
from torch import Tensor

from ..backends import check_backend, working_dtype
from ..checks import check_tensors
from . import torch_backend
from .reference import spectral_mix_reference
from .spectrum import kernel_spectrum

BACKENDS = ('auto', 'reference', 'torch')


def spectral_mix(
    u: Tensor,
    psi: Tensor | None,
    w_g: Tensor | None,
    b_g: Tensor | None,
    w_1: Tensor,
    w_2: Tensor | None,
    backend: str = 'auto',
) -> Tensor:
    """HAMSA's token mixing: a gated circular convolution along L, computed in the frequency domain.

        Û = FFT(u) / sqrt(L)    Ŷ = FFT(psi[0] + j psi[1]) ⊙ sigmoid(|Û| w_g + b_g) ⊙ Û
        out = Re(IFFT((Ŷ w_1) ⊙ sigmoid(|Ŷ| w_2)) · sqrt(L))

    It computes in float32, or in float64 if an argument is, under autocast too. None leaves a factor out.

    Args:
        u: (batch, L, D).
        psi: (2, L, D), the kernel's real and imaginary part.
        w_g: (D, D), like `w_1` and `w_2`.
        b_g: (D,); None exactly if `w_g` is.
        backend: One of `BACKENDS`. 'auto' follows the tensors' device.

    Returns:
        (batch, L, D), in the type of `u`.
    """
    check_backend(backend, BACKENDS)
    square = ('D', 'D')
    optional = dict(psi=(psi, ('2', 'L', 'D')), w_g=(w_g, square), b_g=(b_g, ('D',)), w_2=(w_2, square))
    given = {name: (tensor, axes) for name, (tensor, axes) in optional.items() if tensor is not None}
    check_tensors(u=(u, ('batch', 'L', 'D')), **given, w_1=(w_1, square))
    if psi is not None and len(psi) != 2:
        raise ValueError(f'psi must have shape (2, L, D), got {tuple(psi.shape)}')
    if (w_g is None) != (b_g is None):
        raise ValueError('w_g and b_g must both be tensors, or both be None')
    if backend == 'reference' and len(u):
        return spectral_mix_reference(u, psi, w_g, b_g, w_1, w_2)
    return mix_with_spectrum(u, None if psi is None else kernel_spectrum(psi), w_g, b_g, w_1, w_2, backend)


def mix_with_spectrum(
    u: Tensor,
    spectrum: Tensor | None,
    w_g: Tensor | None,
    b_g: Tensor | None,
    w_1: Tensor,
    w_2: Tensor | None,
    backend: str = 'auto',
) -> Tensor:
    """`spectral_mix` for a caller that keeps `kernel_spectrum(psi)`. It trusts the shapes."""
    if not len(u):  # MKL refuses an empty transform
        padded = torch.cat([u, u.new_zeros(1, *u.shape[1:])])
        return mix_with_spectrum(padded, spectrum, w_g, b_g, w_1, w_2, 'torch')[:0]
    tensors = u, spectrum, w_g, b_g, w_1, w_2
    dtype = working_dtype(*(tensor for tensor in tensors if tensor is not None))
    with torch.autocast('cpu' if u.is_meta else u.device.type, enabled=False):
        return torch_backend.mix(*(None if tensor is None else tensor.to(dtype) for tensor in tensors)).to(u.dtype)
