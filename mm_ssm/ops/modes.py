"""Whether a call may take a path that has no derivative, or that does not call its layers."""

import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.modules import module as modules


def is_differentiated() -> bool:
    """`no_grad` does not switch forward-mode differentiation off, and a kernel must not drop its tangents."""
    return torch.is_grad_enabled() or forward_ad._current_level >= 0


def is_hooked(layer: nn.Module) -> bool:
    """Whether calling `layer` runs a hook, its own or one for all modules."""
    return bool(
        layer._forward_hooks
        or layer._forward_pre_hooks
        or layer._backward_hooks
        or layer._backward_pre_hooks
        or modules._global_forward_hooks
        or modules._global_forward_pre_hooks
        or modules._global_backward_hooks
        or modules._global_backward_pre_hooks
    )
