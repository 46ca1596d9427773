"""The scan's CPU kernels. A unit of work is LANES channels of one image, and one vector holds STATES states of each.

The width is a multiple of LANES and N of STATES. A, dA and each saved state are (width / LANES, N * LANES), with the
channel varying fastest.
"""

import math
from typing import Any

import numpy as np

from ..cpu.jit import kernel, scratch, subroutine
from ..cpu.simd import exp2, fold, load, row_sums, splat, spread, store, tile
from ..cpu.threads import columns_of, rows_of

# On a Zen 3, two states at once take 20% longer than four, and eight 15% longer.
LANES, STATES = 8, 4
_BLOCK = LANES * STATES
_LOG2_E, _LN_2 = math.log2(math.e), math.log(2)

Array = np.ndarray


@subroutine
def _fill_decays(decays: Array, step: Array, tokens: int, rate: Any) -> None:
    """In a loop of their own, which makes the forward pass 10% faster on a Zen 3 than one fused loop."""
    for t in range(tokens):
        store(decays, t, 0, exp2(tile(load(step, t, 0, LANES), STATES) * rate))


@kernel
def forward(
    part: int, parts: int, u: Array, delta: Array, A: Array, B: Array, C: Array, chunk: int, y: Array, states: Array
) -> None:
    batch, length, width = u.shape
    step, drive, y_sum = np.empty((3, chunk, LANES), np.float32)
    decays, carry = scratch(chunk, _BLOCK), scratch(*A.shape)
    for b in range(*rows_of(part, parts, batch, width // LANES)):
        first, last = columns_of(part, parts, batch, width // LANES, b)
        u_b, delta_b, B_b, C_b, y_b = u[b], delta[b], B[b], C[b], y[b]
        carry[:] = 0
        for start in range(0, length, chunk):
            tokens, saved = min(chunk, length - start), states[b, start // chunk]
            for unit in range(first, last):
                channel = unit * LANES
                for t in range(tokens):
                    delta_t = load(delta_b, start + t, channel, LANES)
                    store(step, t, 0, delta_t)
                    store(drive, t, 0, delta_t * load(u_b, start + t, channel, LANES))
                    store(y_sum, t, 0, splat(0.0, LANES))
                for n in range(0, B.shape[2], STATES):
                    rate, h = load(A, unit, n * LANES, _BLOCK) * _LOG2_E, load(carry, unit, n * LANES, _BLOCK)
                    store(saved, unit, n * LANES, h)
                    _fill_decays(decays, step, tokens, rate)
                    for t in range(tokens):
                        added = tile(load(drive, t, 0, LANES), STATES) * spread(B_b, start + t, n, STATES, LANES)
                        h = load(decays, t, 0, _BLOCK) * h + added
                        y_t = fold(h * spread(C_b, start + t, n, STATES, LANES), LANES)
                        store(y_sum, t, 0, load(y_sum, t, 0, LANES) + y_t)
                    store(carry, unit, n * LANES, h)
                for t in range(tokens):
                    store(y_b, start + t, channel, load(y_sum, t, 0, LANES))


@kernel
def backward(
    part: int,
    parts: int,
    dy: Array,
    u: Array,
    delta: Array,
    A: Array,
    B: Array,
    C: Array,
    states: Array,
    chunk: int,
    du: Array,
    ddelta: Array,
    dA: Array,
    dB: Array,
    dC: Array,
) -> None:
    """dA has one entry an image and starts at zero. dB and dC have one an image, then one a part for a shared image."""
    batch, length, width = u.shape
    n_states = B.shape[2]
    step, drive, dy_c, ddrive, dstep = np.empty((5, chunk, LANES), np.float32)
    decays, carried = scratch(chunk, _BLOCK), scratch(chunk, _BLOCK)  # carried is decay * the state before
    # Sums over the part's channels stay in their lanes until the chunk ends.
    dB_lanes, dC_lanes = np.zeros((2, n_states // STATES * chunk, _BLOCK), np.float32)
    dcarry = scratch(*A.shape)
    zeros = splat(0.0, _BLOCK)
    for b in range(*rows_of(part, parts, batch, width // LANES)):
        first, last = columns_of(part, parts, batch, width // LANES, b)
        dy_b, u_b, delta_b, B_b, C_b, du_b, ddelta_b, dA_b = dy[b], u[b], delta[b], B[b], C[b], du[b], ddelta[b], dA[b]
        slot = batch + part if first else b
        dB_b, dC_b = dB[slot], dC[slot]
        dcarry[:] = 0
        for start in range((length - 1) // chunk * chunk, -1, -chunk):
            tokens, saved = min(chunk, length - start), states[b, start // chunk]
            for unit in range(first, last):
                channel = unit * LANES
                for t in range(tokens):
                    delta_t = load(delta_b, start + t, channel, LANES)
                    store(step, t, 0, delta_t)
                    store(drive, t, 0, delta_t * load(u_b, start + t, channel, LANES))
                    store(dy_c, t, 0, load(dy_b, start + t, channel, LANES))
                    store(ddrive, t, 0, splat(0.0, LANES))
                    store(dstep, t, 0, splat(0.0, LANES))
                for n in range(0, n_states, STATES):
                    row = n // STATES * chunk
                    rate, h = load(A, unit, n * LANES, _BLOCK) * _LOG2_E, load(saved, unit, n * LANES, _BLOCK)
                    _fill_decays(decays, step, tokens, rate)
                    for t in range(tokens):
                        h *= load(decays, t, 0, _BLOCK)
                        store(carried, t, 0, h)
                        h += tile(load(drive, t, 0, LANES), STATES) * spread(B_b, start + t, n, STATES, LANES)
                        dC_t = h * tile(load(dy_c, t, 0, LANES), STATES)
                        store(dC_lanes, row + t, 0, load(dC_lanes, row + t, 0, _BLOCK) + dC_t)
                    dh, dA_sum = load(dcarry, unit, n * LANES, _BLOCK), zeros
                    for t in range(tokens - 1, -1, -1):
                        dh += tile(load(dy_c, t, 0, LANES), STATES) * spread(C_b, start + t, n, STATES, LANES)
                        dB_t = dh * tile(load(drive, t, 0, LANES), STATES)
                        store(dB_lanes, row + t, 0, load(dB_lanes, row + t, 0, _BLOCK) + dB_t)
                        ddrive_t = fold(dh * spread(B_b, start + t, n, STATES, LANES), LANES)
                        store(ddrive, t, 0, load(ddrive, t, 0, LANES) + ddrive_t)
                        dexponent = dh * load(carried, t, 0, _BLOCK)
                        dA_sum += dexponent * tile(load(step, t, 0, LANES), STATES)
                        store(dstep, t, 0, load(dstep, t, 0, LANES) + fold(dexponent * rate, LANES))
                        dh *= load(decays, t, 0, _BLOCK)
                    store(dcarry, unit, n * LANES, dh)
                    store(dA_b, unit, n * LANES, load(dA_b, unit, n * LANES, _BLOCK) + dA_sum)
                for t in range(tokens):
                    ddrive_t, u_t = load(ddrive, t, 0, LANES), load(u_b, start + t, channel, LANES)
                    store(du_b, start + t, channel, ddrive_t * load(step, t, 0, LANES))
                    store(ddelta_b, start + t, channel, ddrive_t * u_t + load(dstep, t, 0, LANES) * _LN_2)
            for n in range(0, n_states, STATES):
                row = n // STATES * chunk
                for t in range(tokens):
                    store(dB_b, start + t, n, row_sums(load(dB_lanes, row + t, 0, _BLOCK), STATES))
                    store(dC_b, start + t, n, row_sums(load(dC_lanes, row + t, 0, _BLOCK), STATES))
                    store(dB_lanes, row + t, 0, zeros)
                    store(dC_lanes, row + t, 0, zeros)
