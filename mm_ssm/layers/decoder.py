"""The rising half of GeoSemba's U."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from .arch import GeoSembaArch
from .convs import Detail, Doubling
from .cpm import build_stages
from .maps import to_nchw, to_nhwc
from .stems import PatchExpanding


class GeoSembaDecoder(nn.Module):
    """Four stages that mirror the backbone's, with additive skips, and a ×4 expansion.

    It takes the four NCHW maps and returns NCHW features four times the size of the first. That is up to three
    pixels more than the image at the right and bottom: crop them, since resizing would shift the mask.

    `base` learns the expansion, and `tiny` and `small` interpolate. With `detail` they learn it from a fifth map, the
    backbone's `out_stem`, and the features are twice the size of that one.
    """

    def __init__(
        self,
        arch: str | Mapping[str, Any] | GeoSembaArch = 'base',
        drop_path_rate: float = 0.0,
        with_cp: bool = False,
        ssr: bool = True,
        car: bool = True,
        scan_backend: str = 'auto',
        detail: bool = False,
    ) -> None:
        super().__init__()
        self.arch = arch = GeoSembaArch.parse(arch)
        patches = arch.resample == 'patch'
        self.in_channels = arch.widths + (arch.stem_width,) * detail
        self.out_channels = arch.head_width if patches or detail else arch.width
        self.stages = nn.ModuleList(build_stages(arch, True, drop_path_rate, with_cp, ssr, car, scan_backend))
        self.upsamples = nn.ModuleList(
            PatchExpanding(2 * width, width, 2) if patches else Doubling(2 * width, width) for width in arch.widths[:-1]
        )
        self.detail = Detail(arch.width, arch.stem_width, arch.head_width) if detail else None
        self.expand = PatchExpanding(arch.width, arch.head_width, 4) if patches and not detail else None

    def forward(self, maps: Sequence[Tensor], classify: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        """`classify` is a 1 × 1 convolution on the features. Given here, it runs before they are interpolated."""
        if (found := tuple(map_.shape[1] for map_ in maps)) != self.in_channels:
            raise ValueError(
                f"the decoder's arch needs maps with {self.in_channels} channels, got {found}: give the backbone "
                f'the same arch and all four out_indices{", and out_stem=True for detail=True" * bool(self.detail)}'
            )
        x = self.stages[3](to_nhwc(maps[3]).contiguous())
        for stage in (2, 1, 0):
            skip = to_nhwc(maps[stage])
            x = self.stages[stage](self.upsamples[stage](x)[:, : skip.shape[1], : skip.shape[2]] + skip)
        if self.detail:
            return classify(to_nchw(self.detail(x, to_nhwc(maps[4]))))
        if self.expand:
            return classify(to_nchw(F.gelu(self.expand(x))))
        return F.interpolate(classify(to_nchw(x)).contiguous(), scale_factor=4.0, mode='bilinear')
