"""GeoSemba's encoder."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from ..engine import CheckpointError
from ..engine.migrations import ADVICE, earlier_name, refuse_training, take_layers
from ..layers import GEOSEMBA_ARCHS, GeoSembaArch
from ..layers.arch import has_earlier_layout
from ..layers.convs import ConvLayer
from ..layers.cpm import build_stages
from ..layers.maps import to_nchw
from ..layers.stems import ConvStem, PatchMerging
from .base import BaseBackbone


class GeoSemba(BaseBackbone):
    """Four stages at strides 4, 8, 16 and 32, as NCHW maps of ceil(size / stride) cells.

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
        out_stem: Also return the narrow stem's map at stride 2, last, for `GeoSembaHead(detail=True)`.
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
        out_stem: bool = False,
    ) -> None:
        arch = GeoSembaArch.parse(arch)
        if out_stem and arch.stem != 'narrow':
            raise ValueError(f"out_stem needs the stem 'narrow' of tiny and small, but this arch has {arch.stem!r}")
        stem = _build_stem(arch, in_channels)
        stages = build_stages(arch, False, drop_path_rate, with_cp, ssr, car, scan_backend)
        halving = PatchMerging if arch.resample == 'patch' else ConvLayer
        downsamples = [halving(width, 2 * width, 2) for width in arch.widths[:-1]]
        super().__init__(
            stem, stages, downsamples, arch.widths, in_channels, out_indices, frozen_stages, norm_eval, init_cfg
        )
        self.arch, self.out_stem = arch, out_stem
        self._switches: dict[str, Any] = dict(ssr=ssr, car=car, scan_backend=scan_backend)
        self.out_channels += [arch.stem_width] * out_stem

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if not self.out_stem:
            return super().forward(images)
        first, second = self.stem.children()
        half = first(self._channels_last(images))
        return *self.encode(second(half)), to_nchw(half)

    def check_layout(self, names: Collection[str], source: str) -> None:
        if self.arch.stem == 'narrow' and has_earlier_layout(names):
            raise CheckpointError(f'{source}: {ADVICE}')

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any, **kwargs: Any) -> None:
        names = [name for name in state_dict if name.startswith(prefix)]
        if has_earlier_layout(names) and not self.out_stem and (name := earlier_name(self.arch)):
            take_layers(self, earlier := GeoSemba(name, self.in_channels, **self._switches))
            self.arch, self.depths = earlier.arch, earlier.depths
            refuse_training(self)
        self.check_layout(names, 'state_dict')  # the hosts' loaders would only warn, and leave the model random
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def _build_stem(arch: GeoSembaArch, in_channels: int) -> nn.Module:
    if arch.stem == 'narrow':
        return nn.Sequential(ConvLayer(in_channels, arch.stem_width, 2), ConvLayer(arch.stem_width, arch.width, 2))
    return ConvStem(in_channels, arch.width) if arch.stem == 'conv' else PatchMerging(in_channels, arch.width, 4)
