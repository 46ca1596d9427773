"""Stages of blocks, and activation checkpointing for blocks whose forward pass changes their buffers."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint


def checkpoint_with_buffers(module: nn.Module, x: Tensor) -> Tensor:
    """Run `module(x)` now and again in backward, the second time on copies of the buffers as they were before.

    Prototype centres and BatchNorm statistics thus move once a step, and both runs group the tokens alike.
    """
    before = {name: buffer.clone() for name, buffer in module.named_buffers()}
    has_run = False

    def run(x: Tensor) -> Tensor:
        nonlocal has_run
        if has_run:
            return functional_call(module, {name: buffer.clone() for name, buffer in before.items()}, (x,))
        has_run = True
        return module(x)

    return checkpoint(run, x, use_reentrant=False)


class Stage(nn.ModuleList):
    """Blocks in sequence. `with_cp` recomputes each in the backward pass."""

    def __init__(self, blocks: Iterable[nn.Module] = (), with_cp: bool = False) -> None:
        super().__init__(blocks)
        self.with_cp = with_cp

    def forward(self, x: Tensor) -> Tensor:
        for block in self:
            x = checkpoint_with_buffers(block, x) if self.with_cp and torch.is_grad_enabled() else block(x)
        return x
