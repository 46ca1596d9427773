"""The steps of a test pipeline, as functions of a batch of images that a trace can follow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..engine import RunError
from .resizing import RESIZERS, Size, size_of

NO_PIXEL_CHANGES = ('PackSegInputs', 'PackInputs')


class ExportError(RunError):
    """The model cannot be exported as it was asked for, or the result is wrong."""


def graph_step(step: Any, as_bytes: bool) -> Callable[[Tensor], Tensor]:
    """`step` is the host's transform, which has checked its settings and filled in the defaults."""
    name = type(step).__name__
    if name == 'CenterCrop' and not step.auto_pad:
        return partial(_centre_crop, step)
    if name not in _SIZES:
        raise ExportError(f'its test pipeline has {step!r}; the graph can hold Resize, ResizeEdge and CenterCrop')
    if (method := (step.backend, step.interpolation)) not in RESIZERS:
        known = ', '.join(' '.join(known) for known in RESIZERS)
        raise ExportError(f'its {name} is {" ".join(map(str, method))}; the graph can hold {known}')
    return lambda x: RESIZERS[method](x, _SIZES[name](step, *size_of(x)), as_bytes)


def _resize_size(step: Any, height: Tensor, width: Tensor) -> Size:
    # Python's floats, so that sizes round as mmcv's do. They are 1-d because the exporter narrows 0-d ones.
    sides = torch.stack([height, width]).double()
    if step.scale:
        size = torch.tensor(step.scale[::-1])
    else:
        size = (sides * torch.tensor(step.scale_factor[::-1], dtype=torch.float64) + 0.5).long()
    if step.keep_ratio:
        zoom = torch.minimum(size.max()[None].double() / sides.max(), size.min()[None].double() / sides.min())
        size = (sides * zoom + 0.5).long()
    return size[0], size[1]


def _edge_size(step: Any, height: Tensor, width: Tensor) -> Size:
    edges = dict(short=torch.minimum(height, width), long=torch.maximum(height, width), height=height, width=width)
    return step.scale * height // edges[step.edge], step.scale * width // edges[step.edge]


_SIZES = {'Resize': _resize_size, 'ResizeEdge': _edge_size}


def _centre_crop(step: Any, x: Tensor) -> Tensor:
    for axis, old, new in zip((2, 3), size_of(x), step.crop_size[::-1], strict=True):
        start = ((old - new) / 2).round().long().clamp(min=0)
        x = x.index_select(axis, start + torch.arange(old.clamp(max=new)))  # type: ignore[call-overload]
    return x
