"""The affinity step's fused CPU kernels. A unit of work is one tile of tokens of one group of one image.

Scratch arrays have a tile's tokens along their last axis, so the cut and the softmax work lane by lane. Lanes past
the last token hold rubbish that stays in those lanes. d is a multiple of COLUMN_MULTIPLE, logits are in base 2, and
`kept` is seen as int32 words.
"""

import math

import numpy as np

from ..cpu.copies import copy, transpose
from ..cpu.jit import kernel, scratch, subroutine
from ..cpu.matmul import COLUMN_MULTIPLE, matmul
from ..cpu.simd import exp2, load, splat, store, where
from ..cpu.threads import columns_of, rows_of
from .numba_cut import LANES, cut, gate

# Tokens, and rows of remap, at a time. On a Zen 3, halving either costs 4 to 8% and doubling either gains nothing.
TILE, _ROWS = 64, 72
_LOG2_E = math.log2(math.e)

Array = np.ndarray


@subroutine
def _round_up(size: int) -> int:
    return (size + COLUMN_MULTIPLE - 1) // COLUMN_MULTIPLE * COLUMN_MULTIPLE


@subroutine
def _softmax_step(weights: Array, rows: int, tokens: int, peak: Array, sums: Array) -> None:
    """Turn more logits into weights relative to the running peak, and rescale the sums so far to match.

    The last row of `sums` is the softmax's denominator.
    """
    for t in range(0, tokens, LANES):
        top = before = load(peak, 0, t, LANES)
        for r in range(rows):
            logit = load(weights, r, t, LANES)
            top = where(logit > top, logit, top)
        store(peak, 0, t, top)
        total = splat(0.0, LANES)
        for r in range(rows):
            weight = exp2(load(weights, r, t, LANES) - top)
            store(weights, r, t, weight)
            total += weight
        rescale = exp2(before - top)
        for c in range(len(sums)):
            store(sums, c, t, load(sums, c, t, LANES) * rescale)
        store(sums, len(sums) - 1, t, load(sums, len(sums) - 1, t, LANES) + total)


@kernel
def forward(
    part: int,
    parts: int,
    query: Array,
    key: Array,
    remap: Array,
    value: Array,
    network: Array,
    keep: int,
    scale: float,
    out: Array,
    log_sum: Array,
    kept: Array,
) -> None:
    batch, length, groups, d = query.shape
    (r2, s2), tiles = remap.shape, (length + TILE - 1) // TILE
    by_token, query_t, sums, peak = scratch(TILE, d), scratch(d, TILE), scratch(d + 1, TILE), scratch(1, TILE)
    scores, weights, value_g = scratch(s2, TILE), scratch(max(_ROWS, s2), TILE), scratch(r2, d)
    words = np.empty((kept.shape[3], TILE), np.int32)
    for head in range(*rows_of(part, parts, batch * groups, tiles)):
        first, last = columns_of(part, parts, batch * groups, tiles, head)
        b, g = divmod(head, groups)
        copy(value_g, value[b, :, g])
        for start in range(first * TILE, last * TILE, TILE):
            tokens = min(TILE, length - start)
            columns = _round_up(tokens)
            copy(by_token, query[b, start : start + tokens, g])
            transpose(query_t, by_token, tokens, d)
            matmul(scores, key[b, :, g], query_t, columns, False)
            cut(words, scores, weights, tokens, network, keep)  # weights is free to serve as scratch
            gate(scores, words, tokens, scale * _LOG2_E)
            peak.fill(-np.inf)
            sums.fill(0)
            for r in range(0, r2, _ROWS):
                rows = min(_ROWS, r2 - r)
                matmul(weights, remap[r : r + rows], scores, columns, False)
                _softmax_step(weights, rows, tokens, peak, sums)
                matmul(sums, value_g[r : r + rows].T, weights, columns, True)
            for t in range(0, tokens, LANES):
                share = splat(1.0, LANES) / load(sums, d, t, LANES)
                for c in range(d):
                    store(sums, c, t, load(sums, c, t, LANES) * share)
            transpose(by_token, sums, d, tokens)
            copy(out[b, start:, g], by_token[:tokens])
            for t in range(tokens):
                log_sum[b, g, start + t] = peak[0, t] + np.log2(sums[d, t])
                for w in range(len(words)):
                    kept[b, g, start + t, w] = words[w, t]


@subroutine
def _softmax_gradient(weights: Array, dweights: Array, rows: int, tokens: int, offsets: Array) -> None:
    """Logits to weights, and the weights' gradients to the logits'. `offsets` holds log_sum and dout · out."""
    for t in range(0, tokens, LANES):
        log_sum, mean = load(offsets, 0, t, LANES), load(offsets, 1, t, LANES)
        for r in range(rows):
            weight = exp2(load(weights, r, t, LANES) - log_sum)
            store(weights, r, t, weight)
            store(dweights, r, t, weight * (load(dweights, r, t, LANES) - mean))


@kernel
def backward(
    part: int,
    parts: int,
    dout: Array,
    query: Array,
    key: Array,
    remap: Array,
    value: Array,
    out: Array,
    log_sum: Array,
    kept: Array,
    scale: float,
    dquery: Array,
    dkey: Array,
    dvalue: Array,
    dkey_shares: Array,
    dvalue_shares: Array,
    dremap_shares: Array,
) -> None:
    """The shares have one entry a part. Those of dremap start at zero, are padded, and come out times log2(e)."""
    batch, length, groups, d = query.shape
    (r2, s2), tiles = remap.shape, (length + TILE - 1) // TILE
    query_t, dout_t, out_t, offsets = scratch(d, TILE), scratch(d, TILE), scratch(d, TILE), scratch(2, TILE)
    query_c, dout_c, out_c = scratch(TILE, d), scratch(TILE, d), scratch(TILE, d)
    padded_scores, scores_by_token = scratch(_round_up(s2), TILE), scratch(TILE, _round_up(s2))
    scores, dscores = padded_scores[:s2], scratch(s2, TILE)
    weights, dlogits = scratch(_ROWS, TILE), scratch(_ROWS, TILE)
    value_g, dvalue_g, dremap = scratch(r2, d), scratch(r2, d), dremap_shares[part]
    words = np.empty((kept.shape[3], TILE), np.int32)
    for head in range(*rows_of(part, parts, batch * groups, tiles)):
        first, last = columns_of(part, parts, batch * groups, tiles, head)
        b, g = divmod(head, groups)
        key_g, dkey_g = key[b, :, g], dkey_shares[part] if first else dkey[b, :, g]
        copy(value_g, value[b, :, g])
        for start in range(first * TILE, last * TILE, TILE):
            tokens, accumulate = min(TILE, length - start), start > first * TILE
            columns = _round_up(tokens)
            for tensor, by_token, by_lane in (query, query_c, query_t), (dout, dout_c, dout_t), (out, out_c, out_t):
                copy(by_token, tensor[b, start : start + tokens, g])
                transpose(by_lane, by_token, tokens, d)
            for t in range(0, tokens, LANES):
                mean = splat(0.0, LANES)
                for c in range(d):
                    mean += load(dout_t, c, t, LANES) * load(out_t, c, t, LANES)
                store(offsets, 1, t, mean)
            for t in range(tokens):
                offsets[0, t] = log_sum[b, g, start + t]
                for w in range(len(words)):
                    words[w, t] = kept[b, g, start + t, w]
            matmul(scores, key_g, query_t, columns, False)
            gate(scores, words, tokens, scale * _LOG2_E)
            transpose(scores_by_token, padded_scores, s2, tokens)
            for r in range(0, r2, _ROWS):
                rows = min(_ROWS, r2 - r)
                matmul(weights, remap[r : r + rows], scores, columns, False)
                matmul(dlogits, value_g[r : r + rows], dout_t, columns, False)
                _softmax_gradient(weights, dlogits, rows, tokens, offsets)
                matmul(dvalue_g[r:], weights[:rows, :tokens], dout_c, d, accumulate)
                matmul(dremap[r:], dlogits[:rows, :tokens], scores_by_token, _round_up(s2), True)
                matmul(dscores, remap[r : r + rows].T, dlogits, columns, r > 0)
            gate(dscores, words, tokens, scale)
            matmul(dquery[b, start:, g], dscores[:, :tokens].T, key_g, d, False)
            matmul(dkey_g, dscores[:, :tokens], query_c, d, accumulate)
        copy(dvalue_shares[part] if first else dvalue[b, :, g], dvalue_g)
