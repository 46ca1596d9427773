"""The affinity step on a CPU: pads the tensors for the kernels, and adds up the threads' shares."""

import math

import numpy as np
import torch
from torch import Tensor

from ..cpu.jit import as_array, empty
from ..cpu.matmul import COLUMN_MULTIPLE
from ..cpu.threads import count_parts, run_parts, shared_rows
from . import numba_kernels as kernels
from .numba_cut import selection_network

_SECONDS_PER_PRODUCT = 3e-11  # on a Zen 3 core; backward has about three times the products of forward


def _grid(query: Tensor) -> tuple[int, int]:
    batch, length, groups, _ = query.shape
    return batch * groups, (length + kernels.TILE - 1) // kernels.TILE


def _count_parts(query: Tensor, remap: Tensor, passes: int) -> int:
    (r2, s2), d = remap.shape, query.shape[3]
    products = query.numel() // d * (r2 * s2 + r2 * d + s2 * d) * passes
    return count_parts(math.prod(_grid(query)), products * _SECONDS_PER_PRODUCT)


def forward(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int) -> tuple[Tensor, Tensor, Tensor]:
    (batch, length, groups, d), s2 = query.shape, key.shape[1]
    query_a, key_a, value_a = (as_array(tensor, COLUMN_MULTIPLE) for tensor in (query, key, value))
    out, log_sum = empty(*query_a.shape), empty(batch, groups, length)
    kept = query.new_empty(batch, groups, length, (s2 + 63) // 64, dtype=torch.int64)
    inputs = query_a, key_a, as_array(remap), value_a, selection_network(s2, keep), keep, d**-0.5
    run_parts(kernels.forward, _count_parts(query, remap, 1), *inputs, out, log_sum, kept.numpy().view(np.int32))
    return torch.from_numpy(out[..., :d]), torch.from_numpy(log_sum), kept


def backward(
    dout: Tensor, query: Tensor, key: Tensor, remap: Tensor, value: Tensor, out: Tensor, log_sum: Tensor, kept: Tensor
) -> tuple[Tensor, ...]:
    (r2, s2), (groups, d) = remap.shape, query.shape[2:]
    dout_a, query_a, key_a, value_a, out_a = (as_array(x, COLUMN_MULTIPLE) for x in (dout, query, key, value, out))
    parts = _count_parts(query, remap, 3)
    dquery, dkey, dvalue = (empty(*array.shape) for array in (query_a, key_a, value_a))
    dkey_shares, dvalue_shares = (empty(parts, rows, query_a.shape[3]) for rows in (s2, r2))
    dremap_shares = np.zeros((parts, r2, s2 + -s2 % COLUMN_MULTIPLE), np.float32)
    inputs = dout_a, query_a, key_a, as_array(remap), value_a, out_a, log_sum.numpy(), kept.numpy().view(np.int32)
    outputs = dquery, dkey, dvalue, dkey_shares, dvalue_shares, dremap_shares
    run_parts(kernels.backward, parts, *inputs, d**-0.5, *outputs)
    for part, head in shared_rows(parts, *_grid(query)):
        image, group = divmod(head, groups)
        dkey[image, :, group] += dkey_shares[part]
        dvalue[image, :, group] += dvalue_shares[part]
    dremap = dremap_shares[..., :s2].sum(0) * math.log(2)
    return tuple(map(torch.from_numpy, (dquery[..., :d], dkey[..., :d], dremap, dvalue[..., :d])))
