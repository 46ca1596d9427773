"""GeoSemba's two ops as loops of standard ONNX operators, whose number does not depend on the image's size.

The tracer records each op as one node of the domain `mm_ssm`, and `expand` puts these definitions in its place.
"""

from typing import Any, Protocol

import onnx
import onnx.inliner
import onnx.parser
import torch

OPSET = 17  # the first with LayerNormalization, and the last that torch 2.1 writes
DOMAIN = 'mm_ssm'

# (batch, L, ...) as (batch, count, size, ...), with zeros after the last token; and the way back.
_SPLIT = """
Split (x, count) => (pieces) {
    one = Constant<value_ints = [1]>()
    length = Shape<start = 1, end = 2>(x)
    spare = Sub(count, one)
    rounded = Add(length, spare)
    size = Div(rounded, count)
    padded_length = Mul(size, count)
    missing = Sub(padded_length, length)
    axis = Constant<value_ints = [0, 0, 0, 0, 1, 0]>()
    pads = Mul(axis, missing)
    padded = Pad(x, pads)
    same = Constant<value_ints = [0]>()
    rest = Constant<value_ints = [-1]>()
    shape = Concat<axis = 0>(same, count, size, rest)
    pieces = Reshape(padded, shape)
}"""
_JOIN = """
Join (pieces, like) => (x) {
    zero = Constant<value_ints = [0]>()
    one = Constant<value_ints = [1]>()
    flat = Constant<value_ints = [0, -1]>()
    shape = Shape(like)
    cell = Shape<start = 2>(like)
    padded_shape = Concat<axis = 0>(flat, cell)
    padded = Reshape(pieces, padded_shape)
    length = Shape<start = 1, end = 2>(like)
    x = Slice(padded, zero, length, one)
}"""

# One loop step for each token would spend its time on starting operators. So the tokens are cut into chunks that
# advance side by side: once from zero to find what each adds to the state, and again from their true first states.
# No decay is ever divided by, so nothing overflows however long the sequence is.
_SCAN = """
SelectiveScan (u, delta, A, B, C) => (y) {
    one = Constant<value_ints = [1]>()
    before_last = Constant<value_ints = [-2]>()
    last = Constant<value_ints = [-1]>()
    rates = Transpose(A)

    # As many chunks as keep the state in the cache, and at least 8 tokens in each.
    cached_floats = Constant<value_ints = [32768]>()
    fewest_tokens = Constant<value_ints = [8]>()
    state_size = Size(A)
    length = Shape<start = 1, end = 2>(u)
    by_cache = Div(cached_floats, state_size)
    by_length = Div(length, fewest_tokens)
    wanted = Min(by_cache, by_length)
    count = Max(wanted, one)

    # Each as (step, batch, chunk, rows, columns), to meet a state of (batch, chunk, N, width).
    drive = Mul(delta, u)
    delta_chunks = mm_ssm.Split(delta, count)
    drive_chunks = mm_ssm.Split(drive, count)
    B_chunks = mm_ssm.Split(B, count)
    C_chunks = mm_ssm.Split(C, count)
    delta_rows = Unsqueeze(delta_chunks, before_last)
    drive_rows = Unsqueeze(drive_chunks, before_last)
    B_columns = Unsqueeze(B_chunks, last)
    C_rows = Unsqueeze(C_chunks, before_last)
    deltas = Transpose<perm = [2, 0, 1, 3, 4]>(delta_rows)
    drives = Transpose<perm = [2, 0, 1, 3, 4]>(drive_rows)
    Bs = Transpose<perm = [2, 0, 1, 3, 4]>(B_columns)
    Cs = Transpose<perm = [2, 0, 1, 3, 4]>(C_rows)

    first = Constant<value_ints = [0]>()
    chunk_delta = ReduceSum<keepdims = 0>(deltas, first)
    chunk_exponent = Mul(chunk_delta, rates)
    chunk_decay = Exp(chunk_exponent)
    state_shape = Shape(chunk_decay)
    zeros = ConstantOfShape(state_shape)
    added = Scan<num_scan_inputs = 3, body = from_zero (h0, delta0, drive0, B0) => (next0) {
        next0 = mm_ssm.Step(h0, delta0, drive0, B0, rates)
    }>(zeros, deltas, drives, Bs)

    start = ReduceSum<keepdims = 0>(zeros, one)
    end, starts = Scan<num_scan_inputs = 2, scan_input_axes = [1, 1], scan_output_axes = [1],
                       body = across_chunks (h1, decay1, added1) => (next1, start1) {
        start1 = Identity(h1)
        kept1 = Mul(h1, decay1)
        next1 = Add(kept1, added1)
    }>(start, chunk_decay, added)

    ends, ys = Scan<num_scan_inputs = 4, body = from_start (h2, delta2, drive2, B2, C2) => (next2, y2) {
        next2 = mm_ssm.Step(h2, delta2, drive2, B2, rates)
        y2 = MatMul(C2, next2)
    }>(starts, deltas, drives, Bs, Cs)
    y_chunks = Transpose<perm = [1, 2, 0, 3, 4]>(ys)
    y = mm_ssm.Join(y_chunks, u)
}"""
_STEP = """
Step (h, delta, drive, B, rates) => (next) {
    exponent = Mul(delta, rates)
    decay = Exp(exponent)
    kept = Mul(h, decay)
    added = Mul(B, drive)
    next = Add(kept, added)
}"""

# A slab of tokens at a time: base's softmax weights for one 512 px image would take 800 MB at once.
# The cut zeroes the smallest scores, since they are the fewer. TopK gives ties to the lower index, so with the keys
# reversed it drops the higher one, as the op does.
_AFFINITY = """
AffinityAggregate (query, key, remap, value, keep) => (out) {
    one = Constant<value_ints = [1]>()
    back = Constant<value_ints = [-1]>()
    far = Constant<value_ints = [-9223372036854775807]>()
    reversed_key = Slice(key, back, far, one, back)
    reversed_remap = Slice(remap, back, far, one, back)
    depth = Shape<start = 3>(key)
    real_depth = Cast<to = 1>(depth)
    root = Sqrt(real_depth)
    scaled_key = Div(reversed_key, root)
    keys = Transpose<perm = [0, 2, 3, 1]>(scaled_key)
    remaps = Transpose(reversed_remap)
    values = Transpose<perm = [0, 2, 1, 3]>(value)
    key_count = Shape<start = 1>(remap)
    dropped = Sub(key_count, keep)

    cached_floats = Constant<value_ints = [262144]>()
    rows = Shape<start = 1, end = 3>(query)
    support = Shape<end = 1>(remap)
    weight_shape = Concat<axis = 0>(rows, support)
    weight_count = ReduceProd(weight_shape)
    wanted = Div(weight_count, cached_floats)
    count = Max(wanted, one)
    flat = Constant<value_ints = [0, 0, -1]>()
    tokens = Reshape(query, flat)
    token_slabs = mm_ssm.Split(tokens, count)
    same = Constant<value_ints = [0, 0, 0, -1]>()
    slab_shape = Concat<axis = 0>(same, depth)
    query_slabs = Reshape(token_slabs, slab_shape)
    queries = Transpose<perm = [1, 0, 3, 2, 4]>(query_slabs)

    outs = Scan<num_scan_inputs = 1, body = each_slab (slab) => (gathered) {
        scores = MatMul(slab, keys)
        lowest, places = TopK<largest = 0, sorted = 0>(scores, dropped)
        nothing = Sub(lowest, lowest)
        sparse = ScatterElements<axis = -1>(scores, places, nothing)
        logits = MatMul(sparse, remaps)
        weights = Softmax(logits)
        gathered = MatMul(weights, values)
    }>(queries)
    out_slabs = Transpose<perm = [1, 0, 3, 2, 4]>(outs)
    out = mm_ssm.Join(out_slabs, query)
}"""


class Graph(Protocol):
    """torch 2.1 wants the first argument's annotation to be a class, which `Any` is not in Python 3.10."""

    def op(self, name: str, *inputs: Any) -> Any: ...


def _scan_node(graph: Graph, u: Any, delta: Any, A: Any, B: Any, C: Any, *options: Any) -> tuple[Any, ...]:
    return graph.op(f'{DOMAIN}::SelectiveScan', u, delta, A, B, C).setType(u.type()), None


def _affinity_node(graph: Graph, query: Any, key: Any, remap: Any, value: Any, keep: Any, backend: Any) -> Any:
    return graph.op(f'{DOMAIN}::AffinityAggregate', query, key, remap, value, keep).setType(query.type()), None, None


torch.onnx.register_custom_op_symbolic('mm_ssm::selective_scan', _scan_node, OPSET)
torch.onnx.register_custom_op_symbolic('mm_ssm::affinity_aggregate', _affinity_node, OPSET)


def expand(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with standard operators only."""
    header = f'<domain: "{DOMAIN}", opset_import: ["": {OPSET}, "{DOMAIN}": 1]>'
    model.functions.extend(
        onnx.parser.parse_function(header + text) for text in (_SPLIT, _JOIN, _STEP, _SCAN, _AFFINITY)
    )
    model = onnx.inliner.inline_local_functions(model)
    del model.opset_import[:]
    model.opset_import.append(onnx.helper.make_opsetid('', OPSET))
    return model
