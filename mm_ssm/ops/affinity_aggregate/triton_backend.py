"""Buffers and launches for the affinity's Triton kernels."""

import functools

import torch
import triton
from torch import Tensor

from ..triton_launch import ceil_div, launch, power_of_two
from . import triton_kernels as kernels

SCORES = kernels.SCORES.value
# A multiple of every tile's sides. Buffers padded to it are loaded with no mask.
PADDING = 128
# `support_gradients` splits the tokens until it has this many programs; more gained nothing on an H100.
PROGRAMS = 768

# A program's (tokens, support cells, warps, pipeline stages) in `aggregate`, `token_gradients` and
# `support_gradients`: the fastest of a sweep on an H100, within the 99 KB of shared memory of consumer cards.
SINGLE = (32, 32, 2, 2), (32, 32, 2, 2), (32, 32, 2, 2)
HALF = (32, 32, 1, 3), (64, 32, 2, 3), (32, 64, 2, 3)
# Four warps bring in Hopper's warpgroup products, which take a quarter less time. But the ptxas in Triton 3.6
# assembles them wrongly at some shapes (R² <= 64 reads outside shared memory), so they serve only the compiler and
# the (S², G, d, R²) for which tests/ops/test_cuda.py has passed on such a card: those of GeoSemba-base.
WARPGROUP = (64, 64, 4, 3), (128, 64, 4, 3), (64, 64, 4, 3)
WARPGROUP_SHAPES = {(49, 12, head, 1024) for head in (8, 16, 32, 64)} if triton.__version__ == '3.6.0' else set()


@functools.cache
def _is_hopper(device: torch.device) -> bool:
    return device.type == 'cuda' and torch.cuda.get_device_capability(device) == (9, 0)


def _tilings(key: Tensor, value: Tensor, *others: Tensor) -> list[dict[str, int]]:
    """The constants of the three kernels."""
    _, S2, G, D = key.shape
    R2 = value.shape[1]
    tiles = SINGLE if key.dtype == torch.float32 else HALF
    # Triton compiles another kernel for unaligned tensors.
    aligned = not any(tensor.data_ptr() % 16 for tensor in (key, value, *others))
    if tiles is HALF and (S2, G, D, R2) in WARPGROUP_SHAPES and aligned and _is_hopper(key.device):
        tiles = WARPGROUP
    shape = dict(G=G, D=D, S2=S2, R2=R2, BLOCK_D=max(16, power_of_two(D)))  # tensor cores multiply 16 at a time
    return [dict(shape, BLOCK_L=L, BLOCK_R=R, num_warps=warps, num_stages=stages) for L, R, warps, stages in tiles]


def _pad(size: int) -> int:
    return ceil_div(size, PADDING) * PADDING


def _operands(query: Tensor, key: Tensor, remap: Tensor, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The other arguments in the query's type, with the rows of `remap` aligned for vector loads."""
    padded = query.new_zeros(_pad(remap.shape[0]), SCORES)
    padded[: remap.shape[0], : remap.shape[1]] = remap
    return key.to(query.dtype), padded, value.to(query.dtype)


def forward(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int) -> tuple[Tensor, ...]:
    batch, length, groups, _ = query.shape
    key, remap, value = _operands(query, key, remap, value)
    out = torch.empty_like(query)
    log_sum = query.new_empty(batch, groups, length, dtype=torch.float32)
    kept = query.new_empty(batch, groups, length, 1, dtype=torch.int64)
    tiling = _tilings(key, value, query)[0]
    programs = batch * groups * ceil_div(length, tiling['BLOCK_L'])
    launch(kernels.aggregate, programs, query, key, remap, value, out, log_sum, kept, length, keep, **tiling)
    return out, log_sum, kept


def backward(
    dout: Tensor, query: Tensor, key: Tensor, remap: Tensor, value: Tensor, out: Tensor, log_sum: Tensor, kept: Tensor
) -> tuple[Tensor, ...]:
    batch, length, groups, _ = query.shape
    cells, scores = remap.shape
    key, remap, value = _operands(query, key, remap, value)

    _, by_token, by_cell = _tilings(key, value, query, out, dout)
    padded = _pad(length)
    blocks = padded // by_token['BLOCK_L']
    rows = batch * groups * padded
    shared = query.new_empty(rows, SCORES), log_sum.new_empty(rows, 2)
    dquery, dkey = torch.empty_like(query), log_sum.new_empty(batch, blocks, *key.shape[1:])
    arguments = query, key, remap, value, out, log_sum, kept, dout, *shared, dquery, dkey, length, padded
    launch(kernels.token_gradients, batch * blocks * groups, *arguments, **by_token)

    programs = batch * groups * ceil_div(cells, by_cell['BLOCK_R'])
    span = _pad(ceil_div(length, ceil_div(PROGRAMS, programs)))
    spans = ceil_div(length, span)
    dremap = log_sum.new_empty(batch * spans * groups, cells, SCORES)
    dvalue = log_sum.new_empty(batch, spans, *value.shape[1:])
    by_cell_arguments = remap, value, dout, *shared, dremap, dvalue, length, padded, span
    launch(kernels.support_gradients, programs * spans, *by_cell_arguments, **by_cell)
    return dquery, dkey.sum(1), dremap.sum(0)[:, :scores], dvalue.sum(1)
