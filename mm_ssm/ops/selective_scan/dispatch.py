"""`selective_scan`: checks, the choice of back end, and autograd.

A kernel back end is a module with two functions. They get contiguous tensors of any mix of float types,
with batch >= 1:

    forward(u, delta, A, B, C, chunk) -> y, states
    backward(dy, u, delta, A, B, C, states, chunk) -> du, ddelta, dA, dB, dC

`states` (batch, ceil(L / chunk), width * N) holds h at one end of each chunk of tokens, laid out as suits the
back end. The backward pass recomputes the rest from it.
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
    precision_limits,
    select_backend,
    working_dtype,
)
from ..checks import check_tensors
from .reference import selective_scan_reference

BACKENDS = ('auto', 'reference', 'numba', 'triton', 'torch', 'mamba_ssm')


def selective_scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, backend: str = 'auto') -> Tensor:
    """Run h_i = exp(delta_i A) h_{i-1} + delta_i B_i u_i from h_0 = 0, and return y_i = C_i · h_i.

    The state is float32 (float64 if an argument is), whatever the arguments' types and under autocast too.

    Args:
        u: Input, (batch, L, width).
        delta: The final, positive step, (batch, L, width).
        A: The diagonal of the state matrix, (width, N).
        B: Input projection, (batch, L, N).
        C: Output projection, (batch, L, N).
        backend: One of `BACKENDS`. 'auto' follows the tensors' device.

    Returns:
        y, (batch, L, width), in the type of `u`, with no skip term.
    """
    check_backend(backend, BACKENDS)
    check_tensors(
        u=(u, ('batch', 'L', 'width')),
        delta=(delta, ('batch', 'L', 'width')),
        A=(A, ('width', 'N')),
        B=(B, ('batch', 'L', 'N')),
        C=(C, ('batch', 'L', 'N')),
    )
    if backend == 'reference' or u.shape[0] == 0:
        return selective_scan_reference(u, delta, A, B, C)
    if backend == 'mamba_ssm':
        return _select(backend, u, delta, A, B, C).selective_scan(u, delta, A, B, C)
    return _Scan.apply(u.contiguous(), delta.contiguous(), A.contiguous(), B.contiguous(), C.contiguous(), backend)


def _select(backend: str, *inputs: Tensor) -> ModuleType:
    return select_backend('mm_ssm.ops.selective_scan', backend, inputs[0].device, precision_limits(*inputs))


def _chunk_length(u: Tensor) -> int:
    if not u.is_cuda:
        return 32
    # The longest chunks that still fill an H100, as measured at GeoSemba's shapes.
    size = u.numel()
    return 128 if size > 2**23 else 64 if size > 2**21 else 32 if size > 2**19 else 16


def _forward(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, chunk: int, backend: str
) -> tuple[Tensor, Tensor]:
    y, states = _select(backend, u, delta, A, B, C).forward(u, delta, A, B, C, chunk)
    return y.to(u.dtype).contiguous(), states


def _allocate(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, chunk: int, backend: str
) -> tuple[Tensor, Tensor]:
    chunks = (u.shape[1] + chunk - 1) // chunk
    return u.new_empty(u.shape), u.new_empty(u.shape[0], chunks, A.numel(), dtype=working_dtype(u, delta, A, B, C))


def _backward(
    dy: Tensor, u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, states: Tensor, chunk: int, backend: str
) -> tuple[Tensor, ...]:
    inputs = u, delta, A, B, C
    return as_gradients(_select(backend, *inputs).backward(dy.contiguous(), *inputs, states, chunk), inputs)


_INPUTS = 'Tensor u, Tensor delta, Tensor A, Tensor B, Tensor C'
define_operator(f'selective_scan({_INPUTS}, int chunk, str backend) -> (Tensor, Tensor)', _forward, _allocate)
define_operator(
    f'selective_scan_backward(Tensor dy, {_INPUTS}, Tensor states, int chunk, str backend) '
    '-> (Tensor, Tensor, Tensor, Tensor, Tensor)',
    _backward,
    lambda dy, *rest: empty_gradients(*rest[:5]),
)


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, backend: str) -> Tensor:
        # The chunk is chosen here, because `_allocate` sees every tensor as on the meta device.
        ctx.options = _chunk_length(u), backend
        y, states = torch.ops.mm_ssm.selective_scan.default(u, delta, A, B, C, *ctx.options)
        ctx.save_for_backward(u, delta, A, B, C, states)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        return *torch.ops.mm_ssm.selective_scan_backward.default(dy, *ctx.saved_tensors, *ctx.options), None
