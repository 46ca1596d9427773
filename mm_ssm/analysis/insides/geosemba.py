"""What a CPM block computes from its input, which its fused kernels do not keep."""

from typing import Any

import torch
from torch import Tensor

from ...layers import CAR
from ...ops.affinity_aggregate.reference import top_k_mask
from ...ops.slabs import slabs


def look_into_cpm(block: Any, x: Tensor, row: int, column: int) -> dict[str, Tensor]:
    z, grid, token = block.norm(x), x.shape[1:3], row * x.shape[2] + column
    delta, B, C = (part[0] for part in block.ssr(z))
    found = dict(steps=delta.unflatten(0, grid), scan=_scan_weights(delta, block.A, B, C, token).unflatten(0, grid))
    if block.ssr.refine:
        found['groups'] = block.ssr.grouping(z)[0][0].argmax(-1).view(grid)
    if isinstance(block.car, CAR):
        found |= _affinities(block.car, z, row, column)
    return found


def _scan_weights(delta: Tensor, A: Tensor, B: Tensor, C: Tensor, token: int) -> Tensor:
    """The scan's output at `token` is Σ_j weights[j] · u[j], channel by channel. Later tokens have no part in it."""
    weights, delta, B = torch.zeros_like(delta), delta[: token + 1], B[: token + 1]
    # Summed backwards from the token, so that nearby terms are exact however long the sequence is.
    elapsed = torch.zeros_like(delta)
    elapsed[:-1] = delta[1:].flip(0).cumsum(0).flip(0)
    for part in slabs(token + 1, A.numel()):
        decay = (elapsed[part, :, None] * A).exp_()
        weights[: token + 1][part] = delta[part] * torch.einsum('lcn,ln->lc', decay, B[part] * C[token])
    return weights


def _affinities(car: CAR, z: Tensor, row: int, column: int) -> dict[str, Tensor]:
    """One row and one column of Φ: all of it would be S² numbers for each token and group."""
    (height, width), size = z.shape[1:3], car.key_size
    _, _, query, key, _ = car.operands(z)
    query, key = query[0] / query.shape[-1] ** 0.5, key[0]
    scores = torch.einsum('gd,sgd->gs', query[row * width + column], key)
    kept = top_k_mask(scores, car.keep)
    weights = ((scores * kept) @ car.remap.T).softmax(-1)
    region = (2 * row + 1) * size // (2 * height) * size + (2 * column + 1) * size // (2 * width)
    return dict(
        scores=scores.T.unflatten(0, (size, size)),
        kept=kept.T.unflatten(0, (size, size)),
        gathered=weights.T.unflatten(0, (car.support, car.support)),
        affinity=(query * key[region]).sum(-1).unflatten(0, (height, width)),
    )
