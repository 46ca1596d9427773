"""Whether a call may take a path that has no derivative."""

import torch
from torch.autograd import forward_ad


def is_differentiated() -> bool:
    """`no_grad` does not switch forward-mode differentiation off, and a kernel must not drop its tangents."""
    return torch.is_grad_enabled() or forward_ad._current_level >= 0
