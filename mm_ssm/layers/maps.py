"""Operations on channels-last maps."""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops.backends import is_recording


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
    # A CUDA graph would keep the address of a matrix that the cache has dropped.
    averages = _averages if is_recording(x) or not x.is_cpu else _cached_averages
    down = averages(height, size, x.dtype, x.device)
    across = down if width == height else averages(width, size, x.dtype, x.device)
    return across @ (down @ x.reshape(batch, height, width * channels)).view(batch, size, width, channels)


def _averages(length: int, size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """The (size, length) matrix in which each output cell averages the input cells that it overlaps."""
    # Cell centres, on an axis where an input cell is 2·size long and an output cell 2·length.
    inputs = torch.arange(size, 2 * length * size, 2 * size, device=device)
    outputs = torch.arange(length, 2 * length * size, 2 * length, device=device)
    overlaps = ((inputs - outputs[:, None]).abs() < length + size).to(dtype)
    return overlaps / overlaps.sum(1, keepdim=True)


_cached_averages = functools.lru_cache(64)(torch.inference_mode(False)(_averages))


def pad_to_multiple(x: Tensor, size: int) -> Tensor:
    """Pad the right and bottom edges with zeros."""
    height, width = x.shape[1:3]
    return F.pad(x, (0, 0, 0, -width % size, 0, -height % size)) if height % size or width % size else x


def to_patches(x: Tensor, size: int) -> Tensor:
    """Fold size × size cells into the channels, after padding."""
    x = pad_to_multiple(x, size)
    batch, height, width, channels = x.shape
    patches = x.reshape(batch, height // size, size, width // size, size, channels)
    return patches.transpose(2, 3).flatten(3)


def from_patches(x: Tensor, size: int) -> Tensor:
    """The inverse of `to_patches`."""
    batch, height, width, channels = x.shape
    patches = x.reshape(batch, height, width, size, size, channels // size**2)
    return patches.transpose(2, 3).reshape(batch, height * size, width * size, channels // size**2)
