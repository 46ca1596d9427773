"""`affinity_aggregate`: checks, the choice of back end, and autograd.

A kernel back end is a module with two functions. They get contiguous tensors of any mix of float types,
with batch >= 1:

    forward(query, key, remap, value, keep) -> out, log_sum, kept
    backward(dout, query, key, remap, value, out, log_sum, kept) -> dquery, dkey, dremap, dvalue

`log_sum` (batch, G, L) is the logarithm of the softmax's denominator, in the base that suits the back end.
`kept` (batch, G, L, ceil(S² / 64)) int64 has bit s % 64 of word s // 64 set where score s survived the cut, so the
backward pass never cuts again.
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
from .reference import affinity_aggregate_reference

BACKENDS = ('auto', 'reference', 'numba', 'triton', 'torch')


def affinity_aggregate(
    query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int, backend: str = 'auto'
) -> Tensor:
    """For each token and group, return softmax(cut(query · keyᵀ / sqrt(d)) · remapᵀ) · value.

    The cut sets all but the `keep` largest scores to 0; ties go to the lower index, and gradients reach the kept
    scores only. The type of `query` sets the precision, under autocast too.

    Args:
        query: (batch, L, G, d).
        key: (batch, S², G, d).
        remap: (R², S²).
        value: (batch, R², G, d).
        keep: How many of the S² scores survive.
        backend: One of `BACKENDS`. 'auto' follows the tensors' device.

    Returns:
        (batch, L, G, d), in the type of `query`.
    """
    check_backend(backend, BACKENDS)
    check_tensors(
        query=(query, ('batch', 'L', 'G', 'd')),
        key=(key, ('batch', 'S²', 'G', 'd')),
        remap=(remap, ('R²', 'S²')),
        value=(value, ('batch', 'R²', 'G', 'd')),
    )
    if not isinstance(keep, int) or isinstance(keep, bool):
        raise TypeError(f'keep must be an int, got {keep!r}')
    if not 1 <= keep <= key.shape[1]:
        raise ValueError(f'keep must be between 1 and S² = {key.shape[1]}, got {keep}')
    if backend == 'reference' or query.shape[0] == 0:
        return affinity_aggregate_reference(query, key, remap, value, keep)
    return _Affinity.apply(query.contiguous(), key.contiguous(), remap.contiguous(), value.contiguous(), keep, backend)


def _select(backend: str, query: Tensor, key: Tensor, remap: Tensor, value: Tensor) -> ModuleType:
    limits = precision_limits(query, key, remap, value)
    if key.shape[1] > 64 or key.shape[3] > 64:
        limits['triton'] = 'takes d and S² up to 64'
    return select_backend('mm_ssm.ops.affinity_aggregate', backend, query.device, limits)


def _forward(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int, backend: str) -> tuple[Tensor, ...]:
    out, log_sum, kept = _select(backend, query, key, remap, value).forward(query, key, remap, value, keep)
    return out.to(query.dtype).contiguous(), log_sum, kept


def _allocate(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int, backend: str) -> tuple[Tensor, ...]:
    batch, length, groups, _ = query.shape
    return (
        query.new_empty(query.shape),
        query.new_empty(batch, groups, length, dtype=working_dtype(query, key, remap, value)),
        query.new_empty(batch, groups, length, (key.shape[1] + 63) // 64, dtype=torch.int64),
    )


def _backward(
    dout: Tensor,
    query: Tensor,
    key: Tensor,
    remap: Tensor,
    value: Tensor,
    out: Tensor,
    log_sum: Tensor,
    kept: Tensor,
    backend: str,
) -> tuple[Tensor, ...]:
    inputs = query, key, remap, value
    return as_gradients(_select(backend, *inputs).backward(dout.contiguous(), *inputs, out, log_sum, kept), inputs)


_INPUTS = 'Tensor query, Tensor key, Tensor remap, Tensor value'
define_operator(
    f'affinity_aggregate({_INPUTS}, int keep, str backend) -> (Tensor, Tensor, Tensor)', _forward, _allocate
)
define_operator(
    f'affinity_aggregate_backward(Tensor dout, {_INPUTS}, Tensor out, Tensor log_sum, Tensor kept, str backend) '
    '-> (Tensor, Tensor, Tensor, Tensor)',
    _backward,
    lambda dout, *rest: empty_gradients(*rest[:4]),
)


class _Affinity(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int, backend: str) -> Tensor:
        out, log_sum, kept = torch.ops.mm_ssm.affinity_aggregate.default(query, key, remap, value, keep, backend)
        ctx.save_for_backward(query, key, remap, value, out, log_sum, kept)
        ctx.backend = backend
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        return *torch.ops.mm_ssm.affinity_aggregate_backward.default(dout, *ctx.saved_tensors, ctx.backend), None, None
