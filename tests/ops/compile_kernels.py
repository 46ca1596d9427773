"""Compile, with no GPU, every kernel that the Triton back ends would launch on a card: `python <this file> 90`.

It prints one JSON line a kernel. It needs a process of its own, as the tests' Triton is the interpreter.
"""

import json
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

from mm_ssm.ops.affinity_aggregate import triton_backend as affinity
from mm_ssm.ops.selective_scan import triton_backend as scan

CAPABILITY = int(sys.argv[1])


def compile_launch(kernel, programs, *arguments, **keywords):
    signature, constants, attributes = {}, {}, {}
    for index, parameter in enumerate(kernel.params):
        value = arguments[index] if index < len(arguments) else keywords.pop(parameter.name)
        if parameter.is_constexpr or value is None:
            signature[parameter.name], constants[parameter.name] = 'constexpr', value
            continue
        signature[parameter.name] = mangle_type(value)
        if torch.is_tensor(value) or (not parameter.do_not_specialize and value % 16 == 0):
            attributes[(index,)] = [['tt.divisibility', 16]]
    source = ASTSource(kernel, signature, constants, attributes)
    compiled = triton.compile(source, target=GPUTarget('cuda', CAPABILITY, 32), options=keywords)
    facts = {
        'shared': compiled.metadata.shared,
        'wgmma': 'wgmma' in compiled.asm['ptx'],
        'mma': 'mma' in compiled.asm['ptx'],
    }
    print(json.dumps({'kernel': kernel.__name__, 'R2': constants.get('R2'), **facts}))


def main():
    scan.launch = affinity.launch = compile_launch
    affinity._is_hopper = lambda device: CAPABILITY == 90
    for dtype in torch.float32, torch.bfloat16, torch.float16:
        # Few states and many, which have their own tiles for the carry; then tiles that overhang, and the extremes.
        for batch, width, N in (1, 96, 16), (8, 96, 16), (1, 24, 8), (1, 5, 1), (1, 7, 200):
            u, B = torch.empty(batch, 64, width, dtype=dtype), torch.empty(batch, 64, N, dtype=dtype)
            inputs = u, u, torch.empty(width, N), B, B
            scan.backward(u, *inputs, scan.forward(*inputs, 16)[1], 16)
        shapes = [(head, 256) for head in (8, 16, 32, 64)]
        if CAPABILITY == 90 and dtype != torch.float32:
            shapes += [(head, cells) for _, _, head, cells in affinity.WARPGROUP_SHAPES]
        for head, cells in shapes:
            query, key, value = (torch.empty(1, count, 12, head, dtype=dtype) for count in (64, 49, cells))
            inputs = query, key, torch.empty(cells, 49), value
            affinity.backward(query, *inputs, *affinity.forward(*inputs, 32))


if __name__ == '__main__':
    main()
