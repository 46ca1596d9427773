"""The scan's Triton kernels.

A program is one warp that walks one chunk of tokens for a block of channels, with the states in registers.
Forward and backward each take three launches: every chunk on its own, `carry` across the chunks, every chunk again.

The backward pass never needs h in reverse order, so it stores and replays nothing. With a = exp(ΔA), x = ΔBu,
g = dL/dh and m_t = a_{t+1} g_{t+1}:

- q_t = g_t a_t h_{t-1}, the gradient of Δ_t A, obeys q_t = q_{t+1} + dy_t C_t a_t h_{t-1} - m_t x_t. A sweep along
  the tokens gives the second term and a sweep against them the third. Both hold a decay, so large steps lose
  nothing to cancellation, and each chunk restarts from the exact q = m h.
- dA follows from the tangent s = dh/dA, which runs along the tokens: s_t = a_t (s_{t-1} + Δ_t h_{t-1}).
"""

import triton
import triton.language as tl

from .triton_tile import advance, axes, locate, prefetch, store_channel_sum, store_channels, sum_states

LOG2_E = tl.constexpr(1.4426950408889634)
LN_2 = tl.constexpr(0.6931471805599453)


@triton.jit(do_not_specialize=['length', 'chunk'])
def sweep_states(
    u_ptr, delta_ptr, A_ptr, B_ptr, C_ptr, y_ptr, states_ptr, span_ptr, length, chunk,
    T: tl.constexpr, OUTPUT: tl.constexpr,
):  # fmt: skip
    """Run a chunk: from zero, to store its last state and its sum of steps; with OUTPUT, from its true state to y."""
    index, first, start, count, block = locate(length, chunk, T)
    d, n, tile, inside = axes(block, T)
    sources = (u_ptr, delta_ptr), (B_ptr, C_ptr)
    queue = prefetch(sources, first, count, d, n, T, 1)
    A = tl.load(A_ptr + tile, inside, 0.0).to(tl.float32) * LOG2_E
    own = index * T.size + tile
    h = tl.load(states_ptr + own - T.size, inside & (start > 0), 0.0) if OUTPUT else tl.zeros_like(A)
    span = tl.zeros(d.shape, tl.float32)

    for step in tl.range(count, loop_unroll_factor=T.ahead):
        queue, token = advance(queue, sources, first, step, count, d, n, T, 1)
        u, delta, B, C = token
        h = tl.fma(delta * u, B, tl.exp2(delta * A) * h)
        span += delta
        if OUTPUT:
            store_channels(y_ptr, first + step, d, sum_states(h * C, T), T)
    if not OUTPUT:
        tl.store(states_ptr + own, h, inside)
        store_channels(span_ptr, index, d, span, T)


@triton.jit
def _compose(decay_1, state_1, decay_2, state_2):
    return decay_1 * decay_2, state_1 * decay_2 + state_2


@triton.jit(do_not_specialize=['chunks'])
def carry(
    A_ptr, states_ptr, span_ptr, tangent_ptr, dA_shares_ptr, dA_ptr, chunks,
    T: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Turn what each chunk adds into the state that leaves it, in place, for one image and some of its states.

    Given tangents, the states are gradients and run backwards. Each meets the tangent of the chunk that it enters,
    which completes the image's dA.
    """
    BACKWARD: tl.constexpr = tangent_ptr is not None
    blocks: tl.constexpr = (T.size + COLUMNS - 1) // COLUMNS
    image = (tl.program_id(0) // blocks).to(tl.int64)
    columns = tl.program_id(0) % blocks * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    rows = tl.arange(0, ROWS)[:, None]
    A = tl.load(A_ptr + columns, columns < T.size, 0.0).to(tl.float32) * LOG2_E
    h, dA = tl.zeros_like(A), tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, chunks, ROWS):
        inside = (start + rows < chunks) & (columns < T.size)
        index = image * chunks + (chunks - 1 - start - rows if BACKWARD else start + rows)
        own = index * T.size + columns
        span = tl.load(span_ptr + index * T.width + columns // T.N, inside, 0.0)
        states = tl.load(states_ptr + own, inside, 0.0)
        if BACKWARD:
            tangent = tl.load(tangent_ptr + own - T.size, inside & (start + rows < chunks - 1), 0.0)
            dA += tl.load(dA_shares_ptr + own, inside, 0.0)
        decay, states = tl.associative_scan((tl.exp2(span * A), states), 0, _compose)
        states += decay * h
        tl.store(states_ptr + own, states, inside)
        h = tl.sum(tl.where(rows == ROWS - 1, states, 0.0), 0, keep_dims=True)
        if BACKWARD:
            dA += states * tangent
    if BACKWARD:
        tl.store(dA_ptr + image * T.size + columns, tl.sum(dA, 0, keep_dims=True), columns < T.size)


@triton.jit(do_not_specialize=['length', 'chunk'])
def sweep_along(
    u_ptr, delta_ptr, A_ptr, B_ptr, C_ptr, dy_ptr, states_ptr,
    adjoint_ptr, span_ptr, tangent_ptr, gain_ptr, dA_shares_ptr, dC_shares_ptr, length, chunk, T: tl.constexpr,
):  # fmt: skip
    """Recompute a chunk's states, for dC, q's gains, the chunk's own dA and the gradient that it hands back."""
    index, first, start, count, block = locate(length, chunk, T)
    d, n, tile, inside = axes(block, T)
    sources = (u_ptr, delta_ptr, dy_ptr), (B_ptr, C_ptr)
    queue = prefetch(sources, first, count, d, n, T, 1)
    A = tl.load(A_ptr + tile, inside, 0.0).to(tl.float32) * LOG2_E
    own = index * T.size + tile
    h = tl.load(states_ptr + own - T.size, inside & (start > 0), 0.0)
    tangent, dA, adjoint, decay = tl.zeros_like(A), tl.zeros_like(A), tl.zeros_like(A), tl.zeros_like(A) + 1.0
    span = tl.zeros(d.shape, tl.float32)

    for step in tl.range(count, loop_unroll_factor=T.ahead):
        queue, token = advance(queue, sources, first, step, count, d, n, T, 1)
        u, delta, dy, B, C = token
        a = tl.exp2(delta * A)
        direct = dy * C
        tangent = a * (tangent + delta * h)
        dA += direct * tangent
        decay *= a
        adjoint += direct * decay
        span += delta
        h *= a
        store_channels(gain_ptr, first + step, d, sum_states(A * (direct * h), T), T)
        h += (delta * u) * B
        store_channel_sum(dC_shares_ptr, first + step, block, n, dy * h, T)
    tl.store(adjoint_ptr + own, adjoint, inside)
    tl.store(tangent_ptr + own, tangent, inside)
    tl.store(dA_shares_ptr + own, dA, inside)
    store_channels(span_ptr, index, d, span, T)


@triton.jit(do_not_specialize=['length', 'chunk'])
def sweep_against(
    u_ptr, delta_ptr, A_ptr, B_ptr, C_ptr, dy_ptr, states_ptr,
    adjoint_ptr, gain_ptr, du_ptr, ddelta_ptr, dB_shares_ptr, length, chunk, T: tl.constexpr,
):  # fmt: skip
    """Run the gradient back through a chunk, for du, dΔ and dB."""
    index, first, start, count, block = locate(length, chunk, T)
    d, n, tile, inside = axes(block, T)
    sources = (u_ptr, delta_ptr, dy_ptr, gain_ptr), (B_ptr, C_ptr)
    last = first + count - 1
    queue = prefetch(sources, last, count, d, n, T, -1)
    A = tl.load(A_ptr + tile, inside, 0.0).to(tl.float32) * LOG2_E
    own = index * T.size + tile
    m = tl.load(adjoint_ptr + own + T.size, inside & (start + count < length), 0.0)
    q = sum_states(A * m * tl.load(states_ptr + own, inside, 0.0), T)  # Σ_n A q

    for step in tl.range(count, loop_unroll_factor=T.ahead):
        queue, token = advance(queue, sources, last, step, count, d, n, T, -1)
        u, delta, dy, gain, B, C = token
        t = last - step
        q += gain - (delta * u) * sum_states(A * (m * B), T)
        g = m + dy * C
        dx = sum_states(g * B, T)
        store_channels(du_ptr, t, d, delta * dx, T)
        store_channels(ddelta_ptr, t, d, q * LN_2 + u * dx, T)
        store_channel_sum(dB_shares_ptr, t, block, n, (delta * u) * g, T)
        m = tl.exp2(delta * A) * g


@triton.jit(do_not_specialize=['tokens'])
def add_shares(dB_shares_ptr, dC_shares_ptr, dB_ptr, dC_ptr, tokens, T: tl.constexpr, BLOCK: tl.constexpr):
    """Add up the channel blocks' shares of dB and dC."""
    cells = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    shares, inside = cells // T.N * (T.blocks * T.N) + cells % T.N, cells // T.N < tokens
    dB, dC = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for block in tl.range(T.blocks, loop_unroll_factor=6):
        dB += tl.load(dB_shares_ptr + shares + block * T.N, inside, 0.0)
        dC += tl.load(dC_shares_ptr + shares + block * T.N, inside, 0.0)
    tl.store(dB_ptr + cells, dB, inside)
    tl.store(dC_ptr + cells, dC, inside)
