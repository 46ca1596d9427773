"""Buffers and launches for the scan's Triton kernels."""

from typing import Any

import torch
from torch import Tensor

from ..triton_launch import ceil_div, launch
from . import triton_kernels as kernels
from .triton_tile import Tile, make_tile

# A thread's (channels, states, tokens in flight). Forward sums over the states only, so a thread holds more of
# them; backward sums over the channels too, and 4 × 4 needs the fewest shuffles for both.
FORWARD = (2, 8, 4)
BACKWARD = (4, 4, 2)
SHARES_BLOCK = 256


def _sweep(kernel: Any, tile: Tile, chunks: int, *arguments: Any, **constants: Any) -> None:
    launch(kernel, chunks * tile.blocks.value, *arguments, T=tile, num_warps=1, **constants)


def _carry(tile: Tile, A: Tensor, states: Tensor, span: Tensor, *for_dA: Tensor | None) -> None:
    batch, chunks, size = states.shape
    # With few states, the parallel work must come from the chunks: at batch 1, width 96 and L = 16,384, tall tiles
    # took 23 µs and wide ones 70 on an H100. At batch 8, width 384 and L = 1,024 they took 52 and 15.
    rows, columns, warps = (128, 8, 2) if batch * size < 12288 else (16, 32, 1)
    shape = dict(T=tile, ROWS=rows, COLUMNS=columns, num_warps=warps)
    launch(kernels.carry, batch * ceil_div(size, columns), A, states, span, *for_dA, chunks, **shape)


def forward(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, chunk: int) -> tuple[Tensor, Tensor]:
    batch, length, width = u.shape
    chunks, tile = ceil_div(length, chunk), make_tile(*A.shape, *FORWARD)
    y = torch.empty_like(u)
    states = u.new_empty(batch, chunks, A.numel(), dtype=torch.float32)
    span = states.new_empty(batch, chunks, width)

    arguments = u, delta, A, B, C, y, states, span, length, chunk
    _sweep(kernels.sweep_states, tile, batch * chunks, *arguments, OUTPUT=False)
    _carry(tile, A, states, span, None, None, None)
    _sweep(kernels.sweep_states, tile, batch * chunks, *arguments, OUTPUT=True)
    return y, states


def backward(
    dy: Tensor, u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, states: Tensor, chunk: int
) -> tuple[Tensor, ...]:
    batch, length, width = u.shape
    chunks, tile = states.shape[1], make_tile(*A.shape, *BACKWARD)
    du, ddelta, dB, dC = map(torch.empty_like, (u, delta, B, C))
    adjoint, tangent, dA_shares = (torch.empty_like(states) for _ in range(3))
    span, gain, dA = (
        states.new_empty(batch, chunks, width),
        states.new_empty(u.shape),
        states.new_empty(batch, *A.shape),
    )
    # Each program writes its own share of dA, dB and dC. Atomics would add them in a new order at each run.
    dB_shares, dC_shares = (states.new_empty(batch, length, tile.blocks.value, A.shape[1]) for _ in range(2))

    inputs = batch * chunks, u, delta, A, B, C, dy, states, adjoint
    outputs = span, tangent, gain, dA_shares, dC_shares
    # 168 registers let 12 warps share a multiprocessor: 52 µs against 66 at batch 8, width 384 and L = 1,024.
    _sweep(kernels.sweep_along, tile, *inputs, *outputs, length, chunk, maxnreg=168)
    _carry(tile, A, adjoint, span, tangent, dA_shares, dA)
    _sweep(kernels.sweep_against, tile, *inputs, gain, du, ddelta, dB_shares, length, chunk)
    arguments = dB_shares, dC_shares, dB, dC, batch * length
    launch(kernels.add_shares, ceil_div(B.numel(), SHARES_BLOCK), *arguments, T=tile, BLOCK=SHARES_BLOCK, num_warps=2)
    return du, ddelta, dA.sum(0), dB, dC
