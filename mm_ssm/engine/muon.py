"""Muon (Jordan et al. 2024) for the weight matrices, and AdamW for everything else."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor
from torch.optim.adamw import adamw

LEAST_SIDE = 8
# Rows that are made orthogonal together. On tiny, whole matrices take twice the time and reach the same loss.
BLOCK_ROWS = 64
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 4  # Muon's own coefficients
_ADAM_RMS = 0.2  # of an AdamW step (Liu et al. 2025), so that one learning rate and one decay serve both


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.Optimizer):
    """Steps a linear or convolutional layer along its momentum with all singular values brought near 1.

    Vectors, depthwise and very thin layers take AdamW's step, as do groups with `muon=False`. `betas[0]` is the
    momentum of both.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        betas: tuple[float, float] = (0.9, 0.99),
        eps: float = 1e-8,
        weight_decay: float = 0.05,
        muon: bool = True,
    ) -> None:
        if min(lr, eps, weight_decay, *betas) < 0 or max(betas) >= 1:
            raise ValueError('MuonAdamW needs lr, eps and weight_decay from 0 up, and betas from 0 to below 1')
        super().__init__(params, dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, muon=muon))

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = torch.enable_grad()(closure)() if closure else None
        for group in self.param_groups:
            kinds: dict[bool, list[Tensor]] = defaultdict(list)
            for weight in group['params']:
                if weight.grad is not None:
                    kinds[group['muon'] and _is_matrix(weight)].append(weight)
            for matrices, weights in kinds.items():
                (self._muon if matrices else self._adamw)(weights, [weight.grad for weight in weights], group)
        return loss

    def _states(self, weights: list[Tensor], name: str, start: Callable[[Tensor], Tensor] = torch.zeros_like) -> Any:
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if name not in state:
                state[name] = start(weight)
        return [state[name] for state in states]

    def _muon(self, weights: list[Tensor], grads: Any, group: dict[str, Any]) -> None:
        momenta, beta = self._states(weights, 'exp_avg'), group['betas'][0]
        torch._foreach_lerp_(momenta, grads, 1 - beta)
        nesterov = [grad.reshape(len(grad), -1) for grad in torch._foreach_lerp(grads, momenta, beta)]
        torch._foreach_mul_(weights, 1 - group['lr'] * group['weight_decay'])
        for weight, step in zip(weights, orthogonalise(nesterov), strict=True):
            weight.add_(step.reshape(weight.shape), alpha=-group['lr'] * _ADAM_RMS * math.sqrt(max(step.shape)))

    def _adamw(self, weights: list[Tensor], grads: Any, group: dict[str, Any]) -> None:
        # torch keeps the counts on the CPU. There its multi-tensor step is a loop, and 2.4 brought a fused one.
        fused = torch.__version__ >= '2.4' and all(weight.is_cpu for weight in weights)
        adamw(
            weights,
            grads,
            self._states(weights, 'exp_avg'),
            self._states(weights, 'exp_avg_sq'),
            [],
            self._states(weights, 'step', lambda _: torch.zeros((), device='cpu')),
            fused=fused or None,
            amsgrad=False,
            maximize=False,
            beta1=group['betas'][0],
            beta2=group['betas'][1],
            **{name: group[name] for name in ('lr', 'eps', 'weight_decay')},
        )


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and weight.shape[1] > 1 and min(len(weight), weight.numel() // len(weight)) >= LEAST_SIDE


def orthogonalise(matrices: list[Tensor]) -> list[Tensor]:
    """Each matrix with its singular values near 1, in blocks of its shorter side. A matrix of zeros stays so."""
    wide = [matrix.T if len(matrix) > matrix.shape[1] else matrix for matrix in matrices]
    blocks = [matrix.float().unflatten(0, (_count_blocks(len(matrix)), -1)) for matrix in wide]
    alike = defaultdict(list)
    for number, block in enumerate(blocks):
        alike[block.shape[1], block.device].append(number)
    for numbers in alike.values():
        roots = _inverse_roots(torch.cat([blocks[n] @ blocks[n].mT for n in numbers]))
        for n, root in zip(numbers, roots.split([len(blocks[n]) for n in numbers]), strict=True):
            wide[n] = (root @ blocks[n]).flatten(0, 1)
    return [new.T if len(old) > old.shape[1] else new for new, old in zip(wide, matrices, strict=True)]


def _count_blocks(rows: int) -> int:
    """Equal blocks. A prime number of rows stays whole."""
    return next((count for count in range(-(-rows // BLOCK_ROWS), rows // LEAST_SIDE + 1) if rows % count == 0), 1)


def _inverse_roots(grams: Tensor) -> Tensor:
    """Newton-Schulz on X Xᵀ alone: its rounds then cost the same however wide X is."""
    # Twice, since the squares in the norm of a tiny gradient's matrix would underflow.
    size = grams.abs().amax((1, 2), keepdim=True).clamp_(min=1e-30)
    size = size * torch.linalg.matrix_norm(grams / size, keepdim=True).clamp_(min=1)
    grams, root = grams / size, None
    for turn in range(_ROUNDS):
        factor = torch.baddbmm(grams, grams, grams, beta=_QUINTIC[1], alpha=_QUINTIC[2])
        factor.diagonal(dim1=1, dim2=2).add_(_QUINTIC[0])
        root = factor if root is None else factor @ root
        if turn < _ROUNDS - 1:
            grams = factor @ grams @ factor
    return root * size.rsqrt()
