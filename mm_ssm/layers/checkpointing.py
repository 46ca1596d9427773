"""Activation checkpointing for modules whose forward pass changes their buffers."""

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
