"""`spectral_mix`: checks, precision, the choice of back end, and autograd.

The torch back end is a differentiable function of the spectra of `transforms.py`. The Numba one has its own transforms,
and is a pair of functions that return float32, where K is the kernel's spectrum:

    forward(u, K, w_g, b_g, w_1, w_2, save) -> out, *saved
    backward(dout, K, w_g, b_g, w_1, w_2, *saved) -> du, dK, dw_g, db_g, dw_1, dw_2
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..backends import (
    as_gradients,
    check_backend,
    define_operator,
    empty_gradients,
    is_recording,
    precision_limits,
    select_backend,
    without_autocast,
    working_dtype,
)
from ..checks import check_tensors
from ..modes import is_differentiated
from . import torch_backend
from .reference import spectral_mix_reference
from .transforms import inverse_transform, transform

BACKENDS = ('auto', 'reference', 'numba', 'torch')
_PACKAGE, _CPU = 'mm_ssm.ops.spectral_mix', torch.device('cpu')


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

    It computes in float32, or in float64 if an argument is, under autocast too; the torch back end multiplies by the
    matrices in bfloat16 if `u` has that type. None leaves a factor out.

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
    if not len(u):
        backend = 'torch'
    if backend == 'reference':
        return spectral_mix_reference(u, psi, w_g, b_g, w_1, w_2)
    return mix_with_spectrum(u, None if psi is None else kernel_spectrum(psi, backend), w_g, b_g, w_1, w_2, backend)


def _is_fused(backend: str, tensor: Tensor, limits: dict[str, str]) -> bool:
    if is_recording(tensor):  # a compiler fuses the plain steps itself
        return backend == 'numba'
    return select_backend(_PACKAGE, backend, tensor.device, {**limits, 'triton': 'does not exist'}) is not torch_backend


def kernel_spectrum(psi: Tensor, backend: str = 'auto') -> Tensor:
    """The spectra of psi[0] and psi[1], not normalised, in float32 or float64."""
    if not is_recording(psi) and _is_fused(backend, psi, precision_limits(psi)):
        return _numba().kernel_spectrum(psi)
    return transform(psi.to(working_dtype(psi)), 'backward')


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
    given = [tensor for tensor in (u, spectrum, w_g, b_g, w_1, w_2) if tensor is not None]
    limits = precision_limits(*given)
    if len(given) < 6:
        limits['numba'] = 'leaves no factor out'
    if _is_fused(backend, u, limits):
        return _Mix.apply(*given) if is_differentiated() or is_recording(u) else _forward(*given, save=False)[0]
    dtype = working_dtype(*given)
    # float16 is left out because the DC term grows as sqrt(L), and could pass its range.
    matrix_dtype = u.dtype if u.dtype == torch.bfloat16 and dtype == torch.float32 else dtype
    K, b_g = (None if x is None else x.to(dtype) for x in (spectrum, b_g))
    w_g, w_2 = (None if x is None else x.to(matrix_dtype) for x in (w_g, w_2))
    with without_autocast(u):
        Z = torch_backend.gates(transform(u.to(dtype)), K, w_g, b_g, w_1.to(matrix_dtype), w_2)
        return inverse_transform(Z, u.shape[1]).to(u.dtype)


def _numba() -> ModuleType:
    return select_backend(_PACKAGE, 'numba', _CPU, {})


def _forward(u: Tensor, *rest: Tensor, save: bool = True) -> tuple[Tensor, ...]:
    out, *saved = _numba().forward(u, *rest, save)
    return out.to(u.dtype), *saved


def _allocate(u: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
    return u.new_empty(u.shape), *(u.new_empty(shape, dtype=torch.float32) for shape in _numba().saved_shapes(u))


_WEIGHTS = 'Tensor K, Tensor w_g, Tensor b_g, Tensor w_1, Tensor w_2'
define_operator(f'spectral_mix(Tensor u, {_WEIGHTS}) -> (Tensor, Tensor, Tensor, Tensor, Tensor)', _forward, _allocate)
define_operator(
    f'spectral_mix_backward(Tensor dout, {_WEIGHTS}, Tensor U, Tensor g, Tensor P, Tensor s) '
    '-> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)',
    lambda *tensors: as_gradients(_numba().backward(*tensors), tensors[:6]),
    lambda *tensors: empty_gradients(*tensors[:6]),
)


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, u: Tensor, K: Tensor, w_g: Tensor, b_g: Tensor, w_1: Tensor, w_2: Tensor) -> Tensor:
        out, *saved = torch.ops.mm_ssm.spectral_mix.default(u, K, w_g, b_g, w_1, w_2)
        ctx.save_for_backward(K, w_g, b_g, w_1, w_2, *saved)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor, ...]:
        return torch.ops.mm_ssm.spectral_mix_backward.default(dout, *ctx.saved_tensors)
