"""The affinity's Triton kernels.

After the cut, the op is attention with the sparse scores as queries and `remap` as keys, so the forward pass is an
online softmax. The backward pass recomputes the weights twice, once by token for dquery and dkey and once by
support cell for dremap and dvalue, so that no sum needs atomics. Logits are in base 2 throughout.
"""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)
LN_2 = tl.constexpr(0.6931471805599453)
# Every row of scores, and of `remap`, is padded to this. It is also the number of bits in a word of `kept`.
SCORES = tl.constexpr(64)
INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


@triton.jit
def _dot(a, b, total=None):
    if INTERPRETED:  # numpy has no bfloat16
        a, b = a.to(tl.float32), b.to(tl.float32)
    # Three TF32 products give float32's accuracy on tensor cores; half-precision operands ignore this.
    return tl.dot(a, b, total, input_precision='tf32x3')


@triton.jit
def _heads(image, count, rows, group, G: tl.constexpr, D: tl.constexpr, BLOCK_D: tl.constexpr):
    """Offsets and mask of some rows of one group in a (batch, count, G, D) tensor."""
    d = tl.arange(0, BLOCK_D)[None, :]
    return ((image * count + rows[:, None]) * G + group) * D + d, (rows[:, None] < count) & (d < D)


@triton.jit
def _load_heads(pointer, image, count, rows, group, G: tl.constexpr, D: tl.constexpr, BLOCK_D: tl.constexpr):
    offsets, inside = _heads(image, count, rows, group, G, D, BLOCK_D)
    return tl.load(pointer + offsets, inside, 0.0)


@triton.jit
def _score_rows(rows):
    return rows[:, None] * SCORES + tl.arange(0, SCORES)[None, :]


@triton.jit
def _locate_tokens(length, G: tl.constexpr, BLOCK_L: tl.constexpr):
    """This program's image, group and tokens. Groups come first, since their heads share cache lines."""
    block, blocks = tl.program_id(0) // G, tl.cdiv(length, BLOCK_L)
    return (block // blocks).to(tl.int64), tl.program_id(0) % G, block % blocks * BLOCK_L + tl.arange(0, BLOCK_L)


@triton.jit
def _logits(sparse, remap, cells, R2: tl.constexpr, BLOCK_R: tl.constexpr):
    logits = _dot(sparse, tl.trans(remap))
    if R2 % BLOCK_R != 0:
        logits = tl.where(cells[None, :] < R2, logits, float('-inf'))
    return logits


@triton.jit
def _cut(scores, keep, S2: tl.constexpr, EXACT: tl.constexpr):
    """True at the `keep` largest scores of each row.

    Each score becomes an unsigned rank with its column in the low six bits, so no two are equal and the lower
    column wins a tie. Scores of half-precision inputs give up their own last six bits for that.
    """
    columns = tl.arange(0, SCORES)[None, :]
    bits = scores.to(tl.int32, bitcast=True)
    rank = (tl.where(bits < 0, -(bits & 0x7FFFFFFF), bits) ^ -0x80000000).to(tl.uint32, bitcast=True)
    rank = rank.to(tl.uint64) << 6 if EXACT else rank >> 6 << 6
    rank = tl.where(columns < S2, rank | (columns ^ (SCORES - 1)).to(rank.dtype), tl.zeros_like(rank) - 1)
    floor = tl.zeros((scores.shape[0], 1), rank.dtype)
    for _ in range(S2 - keep):
        # Ranks under the floor wrap around to the top, so this steps just past the lowest one left.
        floor += tl.min(rank - floor, 1, keep_dims=True) + 1
    return (rank >= floor) & (columns < S2)


@triton.jit(do_not_specialize=['length', 'keep'])
def aggregate(
    query_ptr, key_ptr, remap_ptr, value_ptr, out_ptr, log_sum_ptr, kept_ptr, length, keep,
    G: tl.constexpr, D: tl.constexpr, S2: tl.constexpr, R2: tl.constexpr,
    BLOCK_D: tl.constexpr, BLOCK_L: tl.constexpr, BLOCK_R: tl.constexpr,
):  # fmt: skip
    """Scores, cut, remap, softmax and aggregation for a block of tokens in one group."""
    image, group, tokens = _locate_tokens(length, G, BLOCK_L)
    columns = tl.arange(0, SCORES)
    rows = (image * G + group) * length + tokens
    query = _load_heads(query_ptr, image, length, tokens, group, G, D, BLOCK_D)
    key = _load_heads(key_ptr, image, S2, columns, group, G, D, BLOCK_D)
    scores = _dot(query, tl.trans(key))
    kept = _cut(scores, keep, S2, query.dtype == tl.float32)
    tl.store(kept_ptr + rows, tl.sum(kept.to(tl.int64) << columns[None, :].to(tl.int64), 1), tokens < length)
    sparse = (scores * tl.where(kept, LOG2_E * D**-0.5, 0.0)).to(query.dtype)

    peak = tl.full((BLOCK_L,), float('-inf'), tl.float32)
    total = tl.zeros((BLOCK_L,), tl.float32)
    out = tl.zeros((BLOCK_L, BLOCK_D), tl.float32)
    for start in range(0, R2, BLOCK_R):
        cells = start + tl.arange(0, BLOCK_R)
        logits = _logits(sparse, tl.load(remap_ptr + _score_rows(cells)), cells, R2, BLOCK_R)
        value = _load_heads(value_ptr, image, R2, cells, group, G, D, BLOCK_D)
        new_peak = tl.maximum(peak, tl.max(logits, 1))
        weights, shrink = tl.exp2(logits - new_peak[:, None]), tl.exp2(peak - new_peak)
        total = total * shrink + tl.sum(weights, 1)
        out = _dot(weights.to(value.dtype), value, out * shrink[:, None])
        peak = new_peak
    offsets, inside = _heads(image, length, tokens, group, G, D, BLOCK_D)
    tl.store(out_ptr + offsets, out / total[:, None], inside)
    tl.store(log_sum_ptr + rows, peak + tl.log2(total), tokens < length)


@triton.jit(do_not_specialize=['length'])
def token_gradients(
    query_ptr, key_ptr, remap_ptr, value_ptr, out_ptr, log_sum_ptr, kept_ptr, dout_ptr,
    sparse_ptr, pairs_ptr, dquery_ptr, dkey_ptr, length, padded,
    G: tl.constexpr, D: tl.constexpr, S2: tl.constexpr, R2: tl.constexpr,
    BLOCK_D: tl.constexpr, BLOCK_L: tl.constexpr, BLOCK_R: tl.constexpr,
):  # fmt: skip
    """dquery and a share of dkey for a block of tokens.

    Leaves `sparse` and the pairs (log_sum, mean) for `support_gradients`, padded so that it needs no mask.
    """
    image, group, tokens = _locate_tokens(padded, G, BLOCK_L)
    columns = tl.arange(0, SCORES)
    rows, real = (image * G + group) * length + tokens, tokens < length
    offsets, inside = _heads(image, length, tokens, group, G, D, BLOCK_D)
    query, dout = tl.load(query_ptr + offsets, inside, 0.0), tl.load(dout_ptr + offsets, inside, 0.0)
    key = _load_heads(key_ptr, image, S2, columns, group, G, D, BLOCK_D)
    word = tl.load(kept_ptr + rows, real, 0)[:, None]
    half = tl.where(columns[None, :] < 32, word.to(tl.int32), (word >> 32).to(tl.int32))
    kept = (half >> columns[None, :] % 32) & 1 != 0
    sparse = (_dot(query, tl.trans(key)) * tl.where(kept, LOG2_E * D**-0.5, 0.0)).to(query.dtype)
    # The softmax's gradient subtracts the weighted mean of dweights, which is dout · out.
    mean = tl.sum(dout.to(tl.float32) * tl.load(out_ptr + offsets, inside, 0.0).to(tl.float32), 1)
    log_sum = tl.load(log_sum_ptr + rows, real, 0.0)
    padded_rows = (image * G + group) * padded + tokens
    tl.store(sparse_ptr + _score_rows(padded_rows), sparse)
    tl.store(pairs_ptr + padded_rows[:, None] * 2 + tl.arange(0, 2)[None, :], tl.join(log_sum, mean))

    dsparse = tl.zeros((BLOCK_L, SCORES), tl.float32)
    for start in range(0, R2, BLOCK_R):
        cells = start + tl.arange(0, BLOCK_R)
        remap = tl.load(remap_ptr + _score_rows(cells))
        value = _load_heads(value_ptr, image, R2, cells, group, G, D, BLOCK_D)
        weights = tl.exp2(_logits(sparse, remap, cells, R2, BLOCK_R) - log_sum[:, None])
        dlogits = weights * (_dot(dout, tl.trans(value)) - mean[:, None])
        dsparse = _dot(dlogits.to(remap.dtype), remap, dsparse)
    dscores = tl.where(kept, dsparse * D**-0.5, 0.0).to(query.dtype)
    tl.store(dquery_ptr + offsets, _dot(dscores, key), inside)
    offsets, inside = _heads((tl.program_id(0) // G).to(tl.int64), S2, columns, group, G, D, BLOCK_D)
    tl.store(dkey_ptr + offsets, _dot(tl.trans(dscores), query), inside)


@triton.jit(do_not_specialize=['length'])
def support_gradients(
    remap_ptr, value_ptr, dout_ptr, sparse_ptr, pairs_ptr, dremap_ptr, dvalue_ptr, length, padded, span,
    G: tl.constexpr, D: tl.constexpr, S2: tl.constexpr, R2: tl.constexpr,
    BLOCK_D: tl.constexpr, BLOCK_L: tl.constexpr, BLOCK_R: tl.constexpr,
):  # fmt: skip
    """The share of dremap and dvalue that `span` tokens of one group give to a block of support cells."""
    blocks: tl.constexpr = (R2 + BLOCK_R - 1) // BLOCK_R
    cells = tl.program_id(0) % blocks * BLOCK_R + tl.arange(0, BLOCK_R)
    share, spans = (tl.program_id(0) // blocks).to(tl.int64), tl.cdiv(length, span)
    image, first, group = share // G // spans, (share // G % spans).to(tl.int32) * span, share % G
    remap = tl.load(remap_ptr + _score_rows(cells))
    value = _load_heads(value_ptr, image, R2, cells, group, G, D, BLOCK_D)

    dremap = tl.zeros((BLOCK_R, SCORES), tl.float32)
    dvalue = tl.zeros((BLOCK_R, BLOCK_D), tl.float32)
    for start in range(first, tl.minimum(first + span, length), BLOCK_L):
        tokens = start + tl.arange(0, BLOCK_L)
        rows = (image * G + group) * padded + tokens
        sparse = tl.load(sparse_ptr + _score_rows(rows))
        dout = _load_heads(dout_ptr, image, length, tokens, group, G, D, BLOCK_D)
        # As two vectors, these took 130 more instructions a step: each thread fetched its own copy.
        log_sum, mean = tl.split(tl.load(pairs_ptr + rows[:, None] * 2 + tl.arange(0, 2)[None, :]))
        weights = tl.exp2(_dot(remap, tl.trans(sparse)) - log_sum[None, :])
        dlogits = weights * (_dot(value, tl.trans(dout)) - mean[None, :])
        dvalue = _dot(weights.to(dout.dtype), dout, dvalue)
        dremap = _dot(dlogits.to(sparse.dtype), sparse, dremap)
    tl.store(dremap_ptr + _score_rows(share * R2 + cells), dremap * LN_2, cells[:, None] < R2)
    offsets, inside = _heads(share // G, R2, cells, group, G, D, BLOCK_D)
    tl.store(dvalue_ptr + offsets, dvalue, inside)
