"""A CPU's ceiling for exp2. torch's own is several times slower than the polynomial in our kernels."""

import numpy as np
import torch

from mm_ssm.ops.cpu.jit import kernel
from mm_ssm.ops.cpu.simd import exp2, load, store
from mm_ssm.ops.cpu.threads import run_parts

ROUNDS, SIZE = 2**14, 2**12
EXPS = ROUNDS * SIZE  # for each thread


@kernel
def _exps(part: int, parts: int, values: np.ndarray) -> None:
    for _ in range(ROUNDS):
        for start in range(0, SIZE, 32):
            store(values, part, start, exp2(load(values, part, start, 32) * -1.0))


def run_exps() -> None:
    run_parts(_exps, torch.get_num_threads(), np.ones((torch.get_num_threads(), SIZE), np.float32))
