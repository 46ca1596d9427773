"""Layers that change a map's resolution. Going down, a map has ceil(size / stride) cells."""

from torch import Tensor, nn

from .maps import apply_nchw, from_patches, to_patches


class PatchMerging(nn.Module):
    """A convolution whose kernel is its stride, then LayerNorm."""

    def __init__(self, in_channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.project = nn.Linear(in_channels * stride**2, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.project(to_patches(x, self.stride)))


class ConvStem(nn.Module):
    """Two 3×3 convolutions of stride 2, then LayerNorm."""

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            nn.Conv2d(in_channels, width, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.GELU(),
            nn.Conv2d(width, width, 3, stride=2, padding=1),
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(apply_nchw(self.convs, x.contiguous()))


class PatchExpanding(nn.Module):
    """LayerNorm, then a transposed convolution whose kernel is its stride."""

    def __init__(self, in_channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.norm = nn.LayerNorm(in_channels)
        self.project = nn.Linear(in_channels, width * stride**2)
        # Start as nearest-neighbour upsampling: unrelated weights for the cells of a patch draw a chequerboard.
        for parameter in self.project.parameters():
            cells = parameter.data.unflatten(0, (stride**2, width))
            cells[1:] = cells[0]

    def forward(self, x: Tensor) -> Tensor:
        return from_patches(self.project(self.norm(x)), self.stride)
