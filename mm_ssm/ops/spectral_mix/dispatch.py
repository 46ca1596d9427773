"""`spectral_mix`: checks, precision, the choice of back end, and autograd.

The transforms are torch's. A back end computes what lies between them, on the spectra of `transforms.py`: the torch one
as a differentiable function, and the Numba one as a pair of functions of contiguous float32 tensors:

    forward(U, K, w_g, b_g, w_1, w_2) -> Z, *saved
    backward(dZ, U, K, w_g, b_g, w_1, w_2, *saved) -> dU, dK, dw_g, db_g, dw_1, dw_2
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
from . import torch_backend
from .reference import spectral_mix_reference
from .transforms import inverse_transform, kernel_spectrum, transform

BACKENDS = ('auto', 'reference', 'numba', 'torch')
_PACKAGE = 'mm_ssm.ops.spectral_mix'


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
    given = [tensor for tensor in (u, spectrum, w_g, b_g, w_1, w_2) if tensor is not None]
    dtype = working_dtype(*given)
    limits = {**precision_limits(*given), 'triton': 'does not exist'}
    if len(given) < 6:
        limits['numba'] = 'leaves no factor out'
    if is_recording(u):  # a compiler fuses the plain steps itself
        fused = backend == 'numba'
    else:
        fused = select_backend(_PACKAGE, backend, u.device, limits) is not torch_backend
    # float16 is left out because the DC term grows as sqrt(L), and could pass its range.
    matrix_dtype = u.dtype if u.dtype == torch.bfloat16 and dtype == torch.float32 and not fused else dtype
    K, b_g = (None if x is None else x.to(dtype) for x in (spectrum, b_g))
    w_g, w_2 = (None if x is None else x.to(matrix_dtype) for x in (w_g, w_2))
    with without_autocast(u):
        Z = (_Gates.apply if fused else torch_backend.gates)(
            transform(u.to(dtype)), K, w_g, b_g, w_1.to(matrix_dtype), w_2
        )
        return inverse_transform(Z, u.shape[1]).to(u.dtype)


def _numba() -> ModuleType:
    return select_backend(_PACKAGE, 'numba', torch.device('cpu'), {})


def _forward(U: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
    return _numba().forward(U.contiguous(), *(tensor.contiguous() for tensor in rest))


def _allocate(U: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
    plane = _numba().plane_size(U)
    return U.new_empty(U.shape), *(U.new_empty(U.shape[1], planes * plane) for planes in (1, 4, 2))


def _backward(*tensors: Tensor) -> tuple[Tensor, ...]:
    with without_autocast(tensors[0]):
        return as_gradients(_numba().backward(*(tensor.contiguous() for tensor in tensors)), tensors[1:7])


_INPUTS = 'Tensor U, Tensor K, Tensor w_g, Tensor b_g, Tensor w_1, Tensor w_2'
define_operator(f'spectral_gates({_INPUTS}) -> (Tensor, Tensor, Tensor, Tensor)', _forward, _allocate)
define_operator(
    f'spectral_gates_backward(Tensor dZ, {_INPUTS}, Tensor g, Tensor P, Tensor s) '
    '-> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)',
    _backward,
    lambda dZ, *rest: empty_gradients(*rest[:6]),
)


class _Gates(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, U: Tensor, K: Tensor, w_g: Tensor, b_g: Tensor, w_1: Tensor, w_2: Tensor) -> Tensor:
        Z, *saved = torch.ops.mm_ssm.spectral_gates.default(U, K, w_g, b_g, w_1, w_2)
        ctx.save_for_backward(U, K, w_g, b_g, w_1, w_2, *saved)
        return Z

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dZ: Tensor) -> tuple[Tensor, ...]:
        return torch.ops.mm_ssm.spectral_gates_backward.default(dZ, *ctx.saved_tensors)
