"""How one warp holds a block of channels and their states, and moves tokens in and out.

Tensors are (32 threads, a thread's channels, a thread's states). With the threads as an axis, Triton has no layout
to choose: every load is one vector a thread, and nothing passes through shared memory.
"""

import functools
from typing import NamedTuple

import triton
import triton.language as tl

from ..triton_launch import ceil_div, power_of_two


class Tile(NamedTuple):
    """The constants of a sweep: `T` in the kernels."""

    width: tl.constexpr
    N: tl.constexpr
    size: tl.constexpr  # width × N
    channels: tl.constexpr  # of one thread
    states: tl.constexpr  # of one thread
    lanes: tl.constexpr  # threads that share channels and split the states
    blocks: tl.constexpr  # warps that cover the width
    ragged: tl.constexpr  # whether the warps overhang the width or the states
    ahead: tl.constexpr  # tokens in flight


@functools.cache
def make_tile(width: int, N: int, channels: int, states: int, ahead: int) -> Tile:
    padded = power_of_two(N)
    states = max(min(states, padded), padded // 32)
    lanes = padded // states
    block = 32 // lanes * channels
    ragged = width % block > 0 or padded > N
    return Tile(
        *map(tl.constexpr, (width, N, width * N, channels, states, lanes, ceil_div(width, block), ragged, ahead))
    )


@triton.jit
def locate(length, chunk, T: tl.constexpr):
    """This program's chunk counted over the batch, its first token likewise, its token count and channel block."""
    index, chunks = tl.program_id(0) // T.blocks, tl.cdiv(length, chunk)
    start = index % chunks * chunk
    token = (index // chunks).to(tl.int64) * length + start
    return index.to(tl.int64), token, start, tl.minimum(chunk, length - start), tl.program_id(0) % T.blocks


@triton.jit
def axes(block, T: tl.constexpr):
    """Channel and state indices of the (thread, its channels, its states) tile, its offsets in A, and its mask."""
    thread = tl.arange(0, 32)[:, None, None]
    d = (block * (32 // T.lanes) + thread // T.lanes) * T.channels + tl.arange(0, T.channels)[None, :, None]
    n = thread % T.lanes * T.states + tl.arange(0, T.states)[None, None, :]
    return d, n, d * T.N + n, (d < T.width) & (n < T.N)


@triton.jit
def _load(pointer, token, columns, SIZE: tl.constexpr, RAGGED: tl.constexpr):
    if RAGGED:
        return tl.load(pointer + token * SIZE + columns, columns < SIZE, 0.0)
    else:
        return tl.load(pointer + token * SIZE + columns)


@triton.jit
def _load_token(sources, token, d, n, T: tl.constexpr):
    """One token of some (batch, L, width) tensors and then of B and C, unconverted so that nothing waits for it."""
    channels = [_load(pointer, token, d, T.width, T.ragged) for pointer in sources[0]]
    return channels + [_load(pointer, token, n, T.N, T.ragged) for pointer in sources[1]]


@triton.jit
def prefetch(sources, start, count, d, n, T: tl.constexpr, STRIDE: tl.constexpr):
    """The first tokens of a sweep. A chunk is serial, so only loading ahead hides the memory's latency."""
    queue = (_load_token(sources, start, d, n, T),)
    for step in tl.static_range(1, T.ahead):
        queue += (_load_token(sources, start + STRIDE * tl.minimum(step, count - 1), d, n, T),)
    return queue


@triton.jit
def advance(queue, sources, start, step, count, d, n, T: tl.constexpr, STRIDE: tl.constexpr):
    """Load one more token, and hand out the oldest in float32."""
    queue += (_load_token(sources, start + STRIDE * tl.minimum(step + T.ahead, count - 1), d, n, T),)
    return queue[1:], [value.to(tl.float32) for value in queue[0]]


@triton.jit
def sum_states(x, T: tl.constexpr):
    """The sum over the states, in every thread that shares the channels."""
    x = tl.sum(x, 2).reshape(32 // T.lanes, T.lanes, T.channels)
    return tl.sum(x, 1, keep_dims=True).broadcast_to(x.shape).reshape(32, T.channels, 1)


@triton.jit
def store_channels(pointer, token, d, value, T: tl.constexpr):
    first_lane = tl.arange(0, 32)[:, None, None] % T.lanes == 0
    tl.store(pointer + token * T.width + d, value, (d < T.width) & first_lane)


@triton.jit
def store_channel_sum(pointer, token, block, n, x, T: tl.constexpr):
    """This block's share of a sum over all channels, into (batch, L, blocks, N)."""
    x = tl.sum(x, 1).reshape(32 // T.lanes, T.lanes, T.states)
    x = tl.sum(x, 0, keep_dims=True).broadcast_to(x.shape).reshape(32, 1, T.states)
    first_row = tl.arange(0, 32)[:, None, None] < T.lanes
    tl.store(pointer + (token * T.blocks + block) * T.N + n, x, (n < T.N) & first_row)
