"""Operations on channels-last maps."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def to_nchw(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


def to_nhwc(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


def apply_nchw(layer: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Run a convolution on a channels-last map. Torch keeps that memory layout, so nothing is copied."""
    return to_nhwc(layer(to_nchw(x)))


def average_pool(x: Tensor, size: int) -> Tensor:
    """`adaptive_avg_pool2d` to size × size, as two matrix products: torch's own has no deterministic CUDA backward."""
    batch, height, width, channels = x.shape
    rows = _averages(height, size, x) @ x.reshape(batch, height, width * channels)
    return _averages(width, size, x) @ rows.view(batch, size, width, channels)


def _averages(length: int, size: int, like: Tensor) -> Tensor:
    """The (size, length) matrix whose rows average adaptive pooling's windows."""
    return F.adaptive_avg_pool1d(torch.eye(length, dtype=like.dtype, device=like.device), size).T


def to_patches(x: Tensor, size: int) -> Tensor:
    """Fold size × size cells into the channels, padding the right and bottom edges with zeros."""
    batch, height, width, channels = x.shape
    if height % size or width % size:
        x = F.pad(x, (0, 0, 0, -width % size, 0, -height % size))
    patches = x.reshape(batch, x.shape[1] // size, size, x.shape[2] // size, size, channels)
    return patches.transpose(2, 3).flatten(3)


def from_patches(x: Tensor, size: int) -> Tensor:
    """The inverse of `to_patches`."""
    batch, height, width, channels = x.shape
    patches = x.reshape(batch, height, width, size, size, channels // size**2)
    return patches.transpose(2, 3).reshape(batch, height * size, width * size, channels // size**2)
