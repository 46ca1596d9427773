"""A token-wise program on a CPU: plans what the backward pass needs, and gives the kernels the tensors' addresses."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..cpu.matmul import COLUMN_MULTIPLE
from ..cpu.threads import count_parts, run_parts
from . import numba_backward, numba_forward, steps
from .numba_tiles import STEP, TILE
from .steps import Step
from .tracing import Program

_SECONDS_PER_PRODUCT, _SECONDS_PER_NUMBER = 3e-11, 2e-10  # forward, on a Zen 3 core
_SAVED_FROM = 48  # inputs of a linear layer from which storing its result costs less than computing it again


class Plan(NamedTuple):
    table: np.ndarray  # a record for each step
    rows: int
    saved_rows: int
    outputs: list[int]  # their widths
    weights: dict[int, tuple[int, int, int]]  # where each one's gradient starts in a part's sums, its rows and columns
    sums: int
    seconds: float  # a token


@functools.lru_cache(256)
def _plan(program: tuple[Step, ...]) -> Plan:
    rows = sum(step.rows for step in program)
    needed, records, weights, saved_rows, sums = np.zeros(rows, bool), [], {}, 0, 0
    for step in reversed(program):
        again, start = steps.SKIP, saved_rows
        if step.kind >= steps.NORMALISE or needed[step.row : step.row + step.rows].any():
            again = steps.RESTORE if step.kind == steps.LINEAR and step.a_width >= _SAVED_FROM else steps.RECOMPUTE
        saved_rows += step.width * (again == steps.RESTORE)
        if again == steps.RECOMPUTE or step.kind in (steps.LINEAR, steps.AFFINE, steps.MULTIPLY):
            needed[step.a : step.a + step.a_width] = needed[step.b : step.b + step.b_width] = True
        offsets = [0, 0]
        for n, number in enumerate((step.tensor, step.bias)):
            if step.kind in (steps.LINEAR, steps.AFFINE) and number >= 0:
                columns = step.a_width + -step.a_width % COLUMN_MULTIPLE if step.kind == steps.LINEAR and not n else 1
                weights[number], offsets[n] = (sums, step.width, columns), sums
                sums += step.width * columns
        records.append((*step, again, start, *offsets))
    products = sum(step.width * step.a_width for step in program if step.kind == steps.LINEAR)
    outputs = [step.width for step in program if step.kind == steps.WRITE]
    seconds = products * _SECONDS_PER_PRODUCT + rows * _SECONDS_PER_NUMBER
    return Plan(np.array(records[::-1], STEP), rows, saved_rows, outputs, weights, sums, seconds)


def _addresses(tensors: Iterable[Tensor | None]) -> np.ndarray:
    return np.array([0 if tensor is None else tensor.data_ptr() for tensor in tensors], np.intp)


class _Tokenwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: Plan, cells: torch.Size, saves: bool, *tensors: Tensor) -> tuple[Tensor, ...]:
        tokens, like = cells.numel(), tensors[0]
        tiles = -(-tokens // TILE)
        outputs = tuple(like.new_empty(*cells, width) for width in plan.outputs)
        saved = like.new_empty(tiles * saves, plan.saved_rows, TILE)
        parts = count_parts(tiles, tokens * plan.seconds)
        run_parts(
            numba_forward.forward, parts, plan.table, plan.rows, tokens, _addresses(tensors + outputs), saved.numpy()
        )
        ctx.save_for_backward(saved, *tensors)
        ctx.plan, ctx.tokens = plan, tokens
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *douts: Tensor) -> tuple[Tensor | None, ...]:
        (saved, *tensors), plan, wanted = ctx.saved_tensors, ctx.plan, ctx.needs_input_grad[3:]
        tensors = [tensor.contiguous() for tensor in tensors]  # a hook on saved tensors may have laid them out anew
        grads = [torch.empty_like(x) if wanted[n] and n not in plan.weights else None for n, x in enumerate(tensors)]
        douts = tuple(dout.contiguous() for dout in douts)
        parts = count_parts(len(saved), 3 * ctx.tokens * plan.seconds)
        shares = np.zeros((parts, plan.sums), np.float32)
        arguments = _addresses(tensors), saved.contiguous().numpy(), _addresses((*grads, *douts)), shares
        run_parts(numba_backward.backward, parts, plan.table, plan.rows, ctx.tokens, *arguments)
        sums = shares[0] if parts == 1 else shares.sum(0)
        for n, (start, rows, columns) in plan.weights.items():
            grad = sums[start : start + rows * columns]
            grads[n] = torch.from_numpy(grad.reshape(rows, -1)[:, : tensors[n].shape[1]] if columns > 1 else grad)
        return None, None, None, *grads


def run(program: Program) -> Any:
    saves = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in program.tensors)
    outputs = _Tokenwise.apply(_plan(tuple(program.steps)), program.cells, saves, *program.tensors)
    return outputs[0] if program.single else outputs
