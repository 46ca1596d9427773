"""Layers that change a map's resolution. Going down, a map has ceil(size / stride) cells."""

from torch import Tensor, nn

from ..ops.hamsa_block import find_block_kernels
from .fusion import weights_of
from .maps import apply_nchw, from_patches, pad_to_multiple, to_patches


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


class StridedConv(nn.Module):
    """A convolution, then LayerNorm. Its windows are centred if they overlap, and tile the map if they do not."""

    def __init__(self, in_channels: int, width: int, size: int, stride: int) -> None:
        super().__init__()
        self.tile = size if size == stride else 1
        self.conv = nn.Conv2d(in_channels, width, size, stride, padding=0 if size == stride else size // 2)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x, conv = pad_to_multiple(x, self.tile), self.conv
        kernels = find_block_kernels(x)
        if kernels and type(conv) is nn.Conv2d and (conv.dilation, conv.padding_mode) == ((1, 1), 'zeros'):
            width, size = conv.out_channels, conv.kernel_size[0]
            weights = weights_of(
                (conv, nn.Conv2d, (width, x.shape[3], size, size)), (self.norm, nn.LayerNorm, (width,))
            )
            if weights and width % kernels.LINE == 0:
                return kernels.strided_conv(x, conv.stride, conv.padding, self.norm.eps, weights)
        return self.norm(apply_nchw(conv, x.contiguous()))


class DeepStem(nn.Module):
    """7×7 of stride 2, 3×3 and 3×3, each with BatchNorm and ReLU, then 3×3 of stride 2 and LayerNorm."""

    def __init__(self, in_channels: int, hidden: int, width: int) -> None:
        super().__init__()
        self.convs = nn.Sequential()
        for channels, size, stride in (in_channels, 7, 2), (hidden, 3, 1), (hidden, 3, 1):
            conv = nn.Conv2d(channels, hidden, size, stride, padding=size // 2, bias=False)
            self.convs.extend([conv, nn.BatchNorm2d(hidden), nn.ReLU(inplace=True)])
        self.project = StridedConv(hidden, width, 3, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(apply_nchw(self.convs, x.contiguous()))
