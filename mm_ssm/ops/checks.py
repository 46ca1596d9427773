"""Argument checks whose errors name the argument."""

import torch
from torch import Tensor


def check_tensors(**arguments: tuple[Tensor, tuple[str, ...]]) -> None:
    """Check `name=(tensor, axes)` pairs: floats on one device, and one size for each named axis."""
    sizes: dict[str, tuple[int, str]] = {}
    first = next(iter(arguments))
    for name, (tensor, axes) in arguments.items():
        if not isinstance(tensor, Tensor) or not torch.is_floating_point(tensor):
            found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
            raise TypeError(f'{name} must be a floating-point tensor, got {found}')
        if tensor.device != arguments[first][0].device:
            raise ValueError(f'{name} is on {tensor.device} but {first} is on {arguments[first][0].device}')
        if tensor.ndim != len(axes):
            raise ValueError(f'{name} must have shape ({", ".join(axes)}), got {tuple(tensor.shape)}')
        for axis, size in zip(axes, tensor.shape, strict=True):
            expected, source = sizes.setdefault(axis, (size, name))
            if size != expected:
                raise ValueError(
                    f'{name} must have shape ({", ".join(axes)}) with {axis} = {expected} as in {source}, '
                    f'got {tuple(tensor.shape)}'
                )
            if size == 0 and axis != 'batch':
                raise ValueError(f'{name} must have {axis} >= 1, got shape {tuple(tensor.shape)}')
