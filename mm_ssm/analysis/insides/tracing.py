"""One pass through the network, from which each chosen block's arrays and receptive field are taken."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...layers import CPMBlock, HAMSABlock
from ...layers.checkpointing import Stage
from ...layers.class_attention import ClassAttentionBlock
from .choices import choose_blocks
from .explanation import Block
from .geosemba import look_into_cpm
from .hamsa import look_into_class_attention, look_into_hamsa
from .subjects import Subject

LOOKS: dict[type, Callable[..., dict[str, Tensor]]] = {
    CPMBlock: look_into_cpm,
    HAMSABlock: look_into_hamsa,
    ClassAttentionBlock: look_into_class_attention,
}


@contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Evaluate, and keep only the blocks' inputs for the backward passes. All is put back afterwards."""
    with ExitStack() as undo:
        for module in model.modules():
            for name, value in {'training': False, **({'with_cp': True} if isinstance(module, Stage) else {})}.items():
                undo.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, value)
        yield


def trace(subject: Subject, inputs: Tensor, row: int, column: int, wanted: Sequence[str] | None) -> dict[str, Block]:
    """`row` and `column` are a pixel of `inputs`. The blocks come in the order in which they ran.

    Receptive fields are left out where gradients are off.
    """
    inputs = inputs.clone().requires_grad_()
    modules: dict[str, Any] = dict(subject.model.named_modules())
    ran: dict[str, tuple[Tensor, Tensor]] = {}

    def keep(name: str, module: nn.Module, arguments: tuple[Tensor], output: Tensor) -> None:
        ran[name] = arguments[0].detach(), output

    with ExitStack() as hooks:
        for name, module in modules.items():
            if issubclass(type(module), tuple(LOOKS)):
                hooks.enter_context(module.register_forward_hook(partial(keep, name)))
        decision = subject.decision(inputs, row, column)

    def field(target: Tensor) -> Tensor:
        return torch.autograd.grad(target, inputs, retain_graph=True)[0][0].norm(dim=0)

    pooling = [name for name in ran if isinstance(modules[name], ClassAttentionBlock)]
    chosen = choose_blocks([name for name in ran if wanted or name not in pooling], wanted)
    blocks = {}
    for name in chosen if wanted else chosen + pooling:
        (x, output), module = ran[name], modules[name]
        stride, grid = _grid(subject.model.backbone, inputs.shape[2:], x.shape[1:-1].numel())
        cell = row // stride, column // stride
        look = next(look for kind, look in LOOKS.items() if isinstance(module, kind))
        with torch.no_grad():
            found = look(module, x.reshape(1, *grid, -1), *cell)
        if name not in pooling and torch.is_grad_enabled():
            # The plain sum of a normalised token's channels would hardly depend on the image.
            found['field'] = field(output[0][cell].abs().sum())
        arrays = {key: value.cpu().numpy() for key, value in found.items()}
        blocks[name] = Block(stride, None if name in pooling else cell, arrays)
    if decision is not None and torch.is_grad_enabled():
        pixel = (row, column) if subject.scope == 'mmseg' else None
        blocks['output'] = Block(1, pixel, dict(field=field(decision).cpu().numpy()))
    return blocks


def _grid(backbone: Any, size: Sequence[int], tokens: int) -> tuple[int, tuple[int, int]]:
    """The stride and shape of the map that has so many tokens."""
    strides = [backbone.arch.patch_size] if hasattr(backbone.arch, 'patch_size') else [4, 8, 16, 32]
    grids = {stride: (-(-size[0] // stride), -(-size[1] // stride)) for stride in strides}
    return next((stride, grid) for stride, grid in grids.items() if grid[0] * grid[1] == tokens)
