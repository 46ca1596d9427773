"""The convolutional layers of GeoSemba's tiny and small, on channels-last maps. All are ours, not the paper's."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.backends import is_recording
from ..ops.norm_relu import norm_relu
from .drop_path import DropPath
from .fusion import is_plain
from .maps import apply_nchw, from_patches


class ConvLayer(nn.Module):
    """ReLU(GroupNorm(Conv3×3(x))). With BatchNorm, DSB's mixed kinds of microscopy scored over a point less."""

    def __init__(self, in_channels: int, width: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, width, 3, stride, padding=1, bias=False)
        self.norm = nn.GroupNorm(math.gcd(width, 4), width)

    def forward(self, x: Tensor) -> Tensor:
        x, norm = apply_nchw(self.conv, x.contiguous()), self.norm
        if is_recording(x) or not is_plain(norm, nn.GroupNorm):
            return apply_nchw(norm, x).relu()
        return norm_relu(x, norm.num_groups, norm.weight, norm.bias, norm.eps)


class ConvBlock(ConvLayer):
    """x + ReLU(GroupNorm(Conv3×3(x)))."""

    def __init__(self, width: int, drop_path_rate: float = 0.0) -> None:
        super().__init__(width, width)
        self.drop_path = DropPath(drop_path_rate)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.drop_path(super().forward(x))


class Doubling(nn.Module):
    """A linear layer, whose result fills 2 × 2 cells."""

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.reduce = nn.Linear(in_channels, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return apply_nchw(lambda x: F.interpolate(x, scale_factor=2.0), self.reduce(x))


class Detail(nn.Module):
    """From stride 4 to every pixel, by way of the stem's map at stride 2."""

    def __init__(self, in_channels: int, stem_width: int, width: int) -> None:
        super().__init__()
        self.upsample = Doubling(in_channels, stem_width)
        self.mix = ConvLayer(stem_width, stem_width)
        self.expand = nn.Linear(stem_width, 4 * width)

    def forward(self, x: Tensor, stem: Tensor) -> Tensor:
        x = self.upsample(x)[:, : stem.shape[1], : stem.shape[2]] + stem
        return from_patches(self.expand(self.mix(x)), 2)
