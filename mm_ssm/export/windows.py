"""mmseg's sliding window, with all windows in one batch, so that the graph holds the network once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .resizing import size_of


def slide(network: Callable[[Tensor], Tensor], x: Tensor, window: Sequence[int], stride: Sequence[int]) -> Tensor:
    """The mean of the windows' logits. An image that is smaller than `window` is an error, in the graph too."""
    (rows, down), (columns, across) = map(_cover, size_of(x), window, stride)
    mosaic = x.index_select(2, rows).index_select(3, columns)
    batch, channels, height, width = mosaic.shape
    grid = height // window[0], width // window[1]
    crops = mosaic.reshape(batch, channels, grid[0], window[0], grid[1], window[1]).permute(0, 2, 4, 1, 3, 5)
    logits = network(crops.reshape(-1, int(channels), *window))
    mosaic = logits.reshape(batch, *grid, -1, *window).permute(0, 3, 1, 4, 2, 5).reshape(batch, -1, height, width)
    return down @ mosaic @ across.t()


def _cover(length: Tensor, window: int, stride: int) -> tuple[Tensor, Tensor]:
    """The pixels of each window along one axis, end to end, and the matrix that averages them back into place."""
    last = (length - window).clamp(min=0)
    starts = torch.minimum(torch.arange(0, last + stride, stride), last)  # type: ignore[call-overload]
    pixels = (starts[:, None] + torch.arange(window)).flatten()
    members = (torch.arange(length)[:, None] == pixels).float()  # type: ignore[call-overload]
    return pixels, members / members.sum(1, keepdim=True)
