"""The rising half of GeoSemba's U."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from .arch import GeoSembaArch
from .cpm import CPMStage
from .drop_path import rising_rates
from .maps import to_nchw, to_nhwc
from .stems import PatchExpanding


class GeoSembaDecoder(nn.Module):
    """Four stages that mirror the backbone's, with additive skips, and a learned ×4 expansion.

    It takes the four NCHW maps and returns NCHW features four times the size of the first. That is up to three
    pixels more than the image at the right and bottom: crop them, since resizing would shift the mask.
    """

    def __init__(
        self,
        arch: str | Mapping[str, Any] | GeoSembaArch = 'base',
        drop_path_rate: float = 0.0,
        with_cp: bool = False,
        ssr: bool = True,
        car: bool = True,
        scan_backend: str = 'auto',
    ) -> None:
        super().__init__()
        self.arch = arch = GeoSembaArch.parse(arch)
        self.in_channels, self.out_channels = arch.widths, arch.head_width
        self.stages = nn.ModuleList(
            CPMStage(width, arch, rates[::-1], with_cp, ssr, car, scan_backend)
            for width, rates in zip(arch.widths, rising_rates(drop_path_rate, list(arch.decoder_depths)), strict=True)
        )
        self.upsamples = nn.ModuleList(PatchExpanding(2 * width, width, 2) for width in arch.widths[:-1])
        self.expand = PatchExpanding(arch.width, arch.head_width, 4)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        if (found := tuple(map_.shape[1] for map_ in maps)) != self.in_channels:
            raise ValueError(
                f"the decoder's arch needs four maps with {self.in_channels} channels, got {found}: "
                'give the backbone the same arch and all four out_indices'
            )
        x = self.stages[3](to_nhwc(maps[3]))
        for stage in (2, 1, 0):
            skip = to_nhwc(maps[stage])
            x = self.stages[stage](self.upsamples[stage](x)[:, : skip.shape[1], : skip.shape[2]] + skip)
        return to_nchw(F.gelu(self.expand(x)))
