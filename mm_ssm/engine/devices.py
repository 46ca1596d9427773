"""The device that a verb's `--device` stands for."""

import torch
from mmengine.device import get_device

from .errors import RunError


def usable_device(device: str | None) -> str:
    """By default a GPU, if torch sees one."""
    device = device or get_device()
    try:
        torch.empty(1, device=device)
    except (AssertionError, RuntimeError) as error:
        raise RunError(f'--device {device}: {str(error).splitlines()[0]}') from error
    return device
