"""The affinity step's fused CPU kernels. A unit of work is one tile of tokens of one group of one image.

Scratch arrays have a tile's tokens along their last axis, so the cut and the softmax work lane by lane. Lanes past
the last token hold rubbish that stays in those lanes. d is a multiple of COLUMN_MULTIPLE, logits are in base 2, and
`kept` is seen as int32 words.
"""

import math

import numpy as np

from ..cpu.jit import kernel, kernel_for, scratch, subroutine
from ..cpu.matmul import COLUMN_MULTIPLE, matmul
from ..cpu.simd import exp2, load, splat, store, where
from ..cpu.threads import columns_of, rows_of

TILE = 64
_ROWS = 72  # of remap at a time
_LANES = 32
_LOG2_E = math.log2(math.e)

Array = np.ndarray


@subroutine
def _round_up(size: int) -> int:
    return (size + COLUMN_MULTIPLE - 1) // COLUMN_MULTIPLE * COLUMN_MULTIPLE


@kernel_for('void(f4[:, :], f4[:, :])')
def _copy(target: Array, source: Array) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@subroutine
def _cut(words: Array, scores: Array, tokens: int, keep: int) -> None:
    """Set a bit for each score that fewer than `keep` others beat. An equal score beats those of higher index."""
    zeros = splat(0, _LANES)
    for t in range(0, tokens, _LANES):
        for w in range(len(words)):
            store(words, w, t, zeros)
        for s in range(len(scores)):
            score, rank = load(scores, s, t, _LANES), zeros
            for other in range(s):
                rank -= load(scores, other, t, _LANES) >= score
            for other in range(s + 1, len(scores)):
                rank -= load(scores, other, t, _LANES) > score
            store(words, s // 32, t, load(words, s // 32, t, _LANES) | (rank < keep) & (1 << s % 32))


@subroutine
def _gate(scores: Array, words: Array, tokens: int, scale: float) -> None:
    """Multiply the kept scores by `scale` and the others by 0."""
    for t in range(0, tokens, _LANES):
        for s in range(len(scores)):
            factor = where(load(words, s // 32, t, _LANES) & (1 << s % 32), splat(scale, _LANES), splat(0.0, _LANES))
            store(scores, s, t, load(scores, s, t, _LANES) * factor)


@subroutine
def _softmax_step(weights: Array, rows: int, tokens: int, peak: Array, sums: Array) -> None:
    """Turn more logits into weights relative to the running peak, and rescale the sums so far to match.

    The last row of `sums` is the softmax's denominator.
    """
    for t in range(0, tokens, _LANES):
        top = before = load(peak, 0, t, _LANES)
        for r in range(rows):
            logit = load(weights, r, t, _LANES)
            top = where(logit > top, logit, top)
        store(peak, 0, t, top)
        total = splat(0.0, _LANES)
        for r in range(rows):
            weight = exp2(load(weights, r, t, _LANES) - top)
            store(weights, r, t, weight)
            total += weight
        rescale = exp2(before - top)
        for c in range(len(sums)):
            store(sums, c, t, load(sums, c, t, _LANES) * rescale)
        store(sums, len(sums) - 1, t, load(sums, len(sums) - 1, t, _LANES) + total)


@kernel
def forward(
    part: int,
    parts: int,
    query: Array,
    key: Array,
    remap: Array,
    value: Array,
    keep: int,
    scale: float,
    out: Array,
    log_sum: Array,
    kept: Array,
) -> None:
    batch, length, groups, d = query.shape
    (r2, s2), tiles = remap.shape, (length + TILE - 1) // TILE
    query_t, sums, peak = scratch(d, TILE), scratch(d + 1, TILE), scratch(1, TILE)
    scores, weights, value_g = scratch(s2, TILE), scratch(_ROWS, TILE), scratch(r2, d)
    words = np.empty((kept.shape[3], TILE), np.int32)
    for head in range(*rows_of(part, parts, batch * groups, tiles)):
        first, last = columns_of(part, parts, batch * groups, tiles, head)
        b, g = divmod(head, groups)
        _copy(value_g, value[b, :, g])
        for start in range(first * TILE, last * TILE, TILE):
            tokens = min(TILE, length - start)
            columns = _round_up(tokens)
            _copy(query_t, query[b, start : start + tokens, g].T)
            matmul(scores, key[b, :, g], query_t, columns, False)
            _cut(words, scores, tokens, keep)
            _gate(scores, words, tokens, scale * _LOG2_E)
            peak.fill(-np.inf)
            sums.fill(0)
            for r in range(0, r2, _ROWS):
                rows = min(_ROWS, r2 - r)
                matmul(weights, remap[r : r + rows], scores, columns, False)
                _softmax_step(weights, rows, tokens, peak, sums)
                matmul(sums, value_g[r : r + rows].T, weights, columns, True)
            for t in range(tokens):
                share = np.float32(1) / sums[d, t]
                for c in range(d):
                    out[b, start + t, g, c] = sums[c, t] * share
                log_sum[b, g, start + t] = peak[0, t] + np.log2(sums[d, t])
                for w in range(len(words)):
                    kept[b, g, start + t, w] = words[w, t]


@subroutine
def _softmax_gradient(weights: Array, dweights: Array, rows: int, tokens: int, offsets: Array) -> None:
    """Logits to weights, and the weights' gradients to the logits'. `offsets` holds log_sum and dout · out."""
    for t in range(0, tokens, _LANES):
        log_sum, mean = load(offsets, 0, t, _LANES), load(offsets, 1, t, _LANES)
        for r in range(rows):
            weight = exp2(load(weights, r, t, _LANES) - log_sum)
            store(weights, r, t, weight)
            store(dweights, r, t, weight * (load(dweights, r, t, _LANES) - mean))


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
    query_t, dout_t, offsets = scratch(d, TILE), scratch(d, TILE), scratch(2, TILE)
    query_c, dout_c = scratch(TILE, d), scratch(TILE, d)
    scores, dscores, scores_by_token = scratch(s2, TILE), scratch(s2, TILE), scratch(TILE, _round_up(s2))
    weights, dlogits = scratch(_ROWS, TILE), scratch(_ROWS, TILE)
    value_g, dvalue_g, dremap = scratch(r2, d), scratch(r2, d), dremap_shares[part]
    words = np.empty((kept.shape[3], TILE), np.int32)
    for head in range(*rows_of(part, parts, batch * groups, tiles)):
        first, last = columns_of(part, parts, batch * groups, tiles, head)
        b, g = divmod(head, groups)
        key_g, dkey_g = key[b, :, g], dkey_shares[part] if first else dkey[b, :, g]
        _copy(value_g, value[b, :, g])
        for start in range(first * TILE, last * TILE, TILE):
            tokens, accumulate = min(TILE, length - start), start > first * TILE
            columns = _round_up(tokens)
            for t in range(tokens):
                mean = np.float32(0)
                for c in range(d):
                    query_t[c, t] = query_c[t, c] = query[b, start + t, g, c]
                    dout_t[c, t] = dout_c[t, c] = dout[b, start + t, g, c]
                    mean += dout_c[t, c] * out[b, start + t, g, c]
                offsets[0, t], offsets[1, t] = log_sum[b, g, start + t], mean
                for w in range(len(words)):
                    words[w, t] = kept[b, g, start + t, w]
            matmul(scores, key_g, query_t, columns, False)
            _gate(scores, words, tokens, scale * _LOG2_E)
            _copy(scores_by_token, scores[:, :tokens].T)
            for r in range(0, r2, _ROWS):
                rows = min(_ROWS, r2 - r)
                matmul(weights, remap[r : r + rows], scores, columns, False)
                matmul(dlogits, value_g[r : r + rows], dout_t, columns, False)
                _softmax_gradient(weights, dlogits, rows, tokens, offsets)
                matmul(dvalue_g[r:], weights[:rows, :tokens], dout_c, d, accumulate)
                matmul(dremap[r:], dlogits[:rows, :tokens], scores_by_token, _round_up(s2), True)
                matmul(dscores, remap[r : r + rows].T, dlogits, columns, r > 0)
            _gate(dscores, words, tokens, scale)
            matmul(dquery[b, start:, g], dscores[:, :tokens].T, key_g, d, False)
            matmul(dkey_g, dscores[:, :tokens], query_c, d, accumulate)
        _copy(dvalue_shares[part] if first else dvalue[b, :, g], dvalue_g)
