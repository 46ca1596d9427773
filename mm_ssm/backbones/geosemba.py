"""GeoSemba's encoder."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..layers import GEOSEMBA_ARCHS, CPMStage, GeoSembaArch
from ..layers.drop_path import rising_rates
from ..layers.stems import ConvStem, PatchMerging
from .base import BaseBackbone


class GeoSemba(BaseBackbone):
    """Four stages of CPM blocks at strides 4, 8, 16 and 32, as NCHW maps of ceil(size / stride) cells.

    Args:
        arch: 'tiny', 'small', 'base', or a dict of `GeoSembaArch`'s fields.
        in_channels: Channels of the images.
        out_indices: The stages to return.
        frozen_stages: Freeze the stem and the stages up to this one, their prototype centres too; -1 for none.
        norm_eval: Keep BatchNorm's statistics fixed in training.
        drop_path_rate: Stochastic depth at the last block.
        with_cp: Recompute each block in the backward pass, to save memory.
        ssr: False leaves Mamba's own Δ, B and C.
        car: False feeds the scan the normalised input.
        scan_backend: The back end of `selective_scan`.
        init_cfg: mmengine's. A `Pretrained` checkpoint that does not fit is an error.
    """

    arch_settings = GEOSEMBA_ARCHS

    def __init__(
        self,
        arch: str | Mapping[str, Any] | GeoSembaArch = 'base',
        in_channels: int = 3,
        out_indices: int | Sequence[int] = (0, 1, 2, 3),
        frozen_stages: int = -1,
        norm_eval: bool = False,
        drop_path_rate: float = 0.0,
        with_cp: bool = False,
        ssr: bool = True,
        car: bool = True,
        scan_backend: str = 'auto',
        init_cfg: dict[str, Any] | list[dict[str, Any]] | None = None,
    ) -> None:
        arch = GeoSembaArch.parse(arch)
        stem = ConvStem(in_channels, arch.width) if arch.stem == 'conv' else PatchMerging(in_channels, arch.width, 4)
        stages = [
            CPMStage(width, arch, rates, with_cp, ssr, car, scan_backend)
            for width, rates in zip(arch.widths, rising_rates(drop_path_rate, list(arch.depths)), strict=True)
        ]
        downsamples = [PatchMerging(width, 2 * width, 2) for width in arch.widths[:-1]]
        super().__init__(
            stem, stages, downsamples, arch.widths, in_channels, out_indices, frozen_stages, norm_eval, init_cfg
        )
        self.arch = arch
