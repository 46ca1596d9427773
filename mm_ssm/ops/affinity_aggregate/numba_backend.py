"""The affinity step on a CPU: pads the tensors for the kernels, and adds up the threads' shares."""

import math

import torch
from torch import Tensor

from ..cpu.jit import as_array
from ..cpu.matmul import COLUMN_MULTIPLE
from ..cpu.threads import count_parts, run_parts, shared_rows
from . import numba_kernels as kernels

_SECONDS_PER_PRODUCT = 3e-11


def _grid(query: Tensor) -> tuple[int, int]:
    batch, length, groups, _ = query.shape
    return batch * groups, (length + kernels.TILE - 1) // kernels.TILE


def _count_parts(query: Tensor, remap: Tensor, passes: int) -> int:
    (r2, s2), d = remap.shape, query.shape[3]
    products = query.numel() // d * (r2 * s2 + r2 * d + s2 * d) * passes
    return count_parts(math.prod(_grid(query)), products * _SECONDS_PER_PRODUCT)


def forward(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int) -> tuple[Tensor, Tensor, Tensor]:
    batch, length, groups, d = query.shape
    query_a, key_a, value_a = (as_array(tensor, COLUMN_MULTIPLE) for tensor in (query, key, value))
    out = query.new_empty(query_a.shape, dtype=torch.float32)
    log_sum = out.new_empty(batch, groups, length)
    kept = out.new_empty(batch, groups, length, (key.shape[1] + 63) // 64, dtype=torch.int64)
    outputs = out.numpy(), log_sum.numpy(), kept.numpy().view('int32')
    parts = _count_parts(query, remap, 1)
    run_parts(kernels.forward, parts, query_a, key_a, as_array(remap), value_a, keep, d**-0.5, *outputs)
    return out[..., :d], log_sum, kept


def backward(
    dout: Tensor, query: Tensor, key: Tensor, remap: Tensor, value: Tensor, out: Tensor, log_sum: Tensor, kept: Tensor
) -> tuple[Tensor, ...]:
    (r2, s2), (groups, d) = remap.shape, query.shape[2:]
    dout_a, query_a, key_a, value_a, out_a = (as_array(x, COLUMN_MULTIPLE) for x in (dout, query, key, value, out))
    parts = _count_parts(query, remap, 3)
    dquery, dkey, dvalue = (log_sum.new_empty(array.shape) for array in (query_a, key_a, value_a))
    dkey_shares, dvalue_shares = (log_sum.new_empty(parts, rows, query_a.shape[3]) for rows in (s2, r2))
    dremap_shares = log_sum.new_zeros(parts, r2, s2 + -s2 % COLUMN_MULTIPLE)
    inputs = dout_a, query_a, key_a, as_array(remap), value_a, out_a, log_sum.numpy(), kept.numpy().view('int32')
    outputs = (tensor.numpy() for tensor in (dquery, dkey, dvalue, dkey_shares, dvalue_shares, dremap_shares))
    run_parts(kernels.backward, parts, *inputs, d**-0.5, *outputs)
    for part, head in shared_rows(parts, *_grid(query)):
        image, group = divmod(head, groups)
        dkey[image, :, group] += dkey_shares[part]
        dvalue[image, :, group] += dvalue_shares[part]
    return dquery[..., :d], dkey[..., :d], dremap_shares[..., :s2].sum(0) * math.log(2), dvalue[..., :d]
