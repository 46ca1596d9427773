"""Each back end of each op against its reference in float64, on each device of this machine."""

import importlib
import platform
from typing import Any

import torch
from torch import Tensor

from .. import ops

OPS = ('selective_scan', 'affinity_aggregate', 'spectral_mix')
TOLERANCE = 2e-3  # of the relative RMS error: above a GPU's TF32 products, and far below any fault


def devices() -> dict[str, str]:
    found = {'cpu': f'{platform.machine()}, {torch.get_num_threads()} threads'}
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        card = torch.cuda.get_device_properties(index)
        found[f'cuda:{index}'] = (
            f'{card.name}, {card.total_memory / 2**30:.0f} GiB, capability {card.major}.{card.minor}'
        )
    return found


def plan() -> list[str]:
    """The arguments of each `check`. Of identical cards, one is enough."""
    unlike = {kind: device for device, kind in reversed(devices().items())}
    return [
        f'{op} {backend} {device}'
        for device in sorted(unlike.values())
        for op in OPS
        for backend in importlib.import_module(f'mm_ssm.ops.{op}.dispatch').BACKENDS
        if backend != 'reference'
    ]


def check(op: str, backend: str, device: str) -> tuple[str, str, float | None]:
    """The state, a description, and the largest relative RMS error of the output and the gradients."""
    try:
        found = _run(op, backend, device, torch.float32)
    except ops.BackendUnavailableError as error:
        return 'absent', str(error), None
    pairs = zip(found, _run(op, 'reference', 'cpu', torch.float64), strict=True)
    worst = torch.stack([(ours.cpu() - right).norm() / right.norm() for ours, right in pairs]).max().item()
    if worst <= TOLERANCE:
        return 'ok', f'error {worst:.0e}', worst
    return 'broken', f'it differs from the reference by {worst:.0e}', None


def _run(op: str, backend: str, device: str, dtype: torch.dtype) -> list[Tensor]:
    torch.manual_seed(0)
    tensors, options = _arguments(op)
    tensors = [tensor.to(device, dtype).requires_grad_() for tensor in tensors]
    with torch.no_grad():  # inference may have kernels of its own
        inferred = getattr(ops, op)(*tensors, *options, backend=backend)
    out = getattr(ops, op)(*tensors, *options, backend=backend)
    return [inferred, out.detach(), *torch.autograd.grad(out, tensors, torch.randn(out.shape).to(out))]


def _arguments(op: str) -> tuple[list[Tensor], list[Any]]:
    """Sizes that fill no tile and no chunk evenly."""
    randn, length, width = torch.randn, 45, 20
    if op == 'selective_scan':
        u, delta, A = randn(2, length, width), torch.rand(2, length, width), -torch.rand(width, 8)
        return [u, delta, A, randn(2, length, 8), randn(2, length, 8)], []
    if op == 'affinity_aggregate':
        # Small integers, which every precision multiplies exactly, so that all make the same cut.
        query, key = (torch.randint(-3, 4, (2, cells, 2, 16)) / 2 for cells in (length, 9))
        return [query, key, randn(25, 9) / 3, randn(2, 25, 2, 16)], [6]
    w_g, w_1, w_2 = randn(3, width, width) / width**0.5
    return [randn(2, length, width), randn(2, length, width) / length**0.5, w_g, randn(width), w_1, w_2], []
