"""HAMSA as a four-stage pyramid, and as a plain stack at one resolution."""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from torch import nn

from ..layers import HSS, SASS, HAMSABlock, SelfAttention
from ..layers.arch import parse_arch
from ..layers.checkpointing import Stage
from ..layers.drop_path import rising_rates
from ..layers.hamsa_arch import HAMSA_ARCHS, PLAIN_HAMSA_ARCHS, HAMSAArch, PlainHAMSAArch
from ..layers.stems import DeepStem, StridedConv
from .base import BaseBackbone, check_indices


@dataclasses.dataclass(frozen=True)
class _Mixers:
    """Builds the token mixer of each block."""

    img_size: int | Sequence[int]
    spectral: bool
    pulse_gate: bool
    kernel: bool
    sagu_gate: bool
    gating_branch: bool

    def build(self, width: int, stride: int, heads: int, attention: bool) -> nn.Module:
        size = [self.img_size] * 2 if isinstance(self.img_size, int) else self.img_size
        if not (isinstance(size, Sequence) and len(size) == 2 and all(isinstance(n, int) and n > 0 for n in size)):
            raise ValueError(f'img_size must be a positive int or (height, width), got {self.img_size!r}')
        if attention:
            return SelfAttention(width, heads)
        grid = -(-size[0] // stride), -(-size[1] // stride)
        sass = SASS(width, grid, self.pulse_gate, self.kernel, self.sagu_gate) if self.spectral else nn.Identity()
        return HSS(width, sass, self.gating_branch)


class HAMSA(BaseBackbone):
    """Four stages of HAMSA blocks at strides 4, 8, 16 and 32, as NCHW maps of ceil(size / stride) cells.

    Args:
        arch: 's', 'b', 'l', or a dict of `HAMSAArch`'s fields.
        img_size: The extent of the kernels, as one side or (height, width). Images of any size work.
        attention_stages: The stages that use self-attention; (2, 3) is the hybrid.
        in_channels: Channels of the images.
        out_indices: The stages to return.
        frozen_stages: Freeze the stem and the stages up to this one; -1 for none.
        norm_eval: Keep BatchNorm's statistics fixed in training.
        drop_rate: Dropout after each block's mixer and both layers of its FFN.
        drop_path_rate: Stochastic depth at the last block.
        with_cp: Recompute each block in the backward pass, to save memory.
        spectral: False leaves out SASS, so that HSS is a gated MLP that mixes no tokens.
        pulse_gate: False leaves out SpectralPulseNet.
        kernel: False leaves out the convolution with psi.
        sagu_gate: False leaves out SAGU's sigmoid.
        gating_branch: False leaves out HSS's SiLU(z W_v).
        init_cfg: mmengine's. A `Pretrained` checkpoint that does not fit is an error.
    """

    arch_settings = HAMSA_ARCHS
    norms_feed_stages = True

    def __init__(
        self,
        arch: str | Mapping[str, Any] | HAMSAArch = 's',
        img_size: int | Sequence[int] = 224,
        attention_stages: Sequence[int] = (),
        in_channels: int = 3,
        out_indices: int | Sequence[int] = (0, 1, 2, 3),
        frozen_stages: int = -1,
        norm_eval: bool = False,
        drop_rate: float = 0.0,
        drop_path_rate: float = 0.0,
        with_cp: bool = False,
        spectral: bool = True,
        pulse_gate: bool = True,
        kernel: bool = True,
        sagu_gate: bool = True,
        gating_branch: bool = True,
        init_cfg: dict[str, Any] | list[dict[str, Any]] | None = None,
    ) -> None:
        arch = parse_arch(arch, HAMSAArch, HAMSA_ARCHS)
        attention = check_indices('attention_stages', attention_stages, 4)
        mixers = _Mixers(img_size, spectral, pulse_gate, kernel, sagu_gate, gating_branch)
        stem = DeepStem(in_channels, arch.stem_width, arch.widths[0])
        stages = [Stage(with_cp=with_cp) for _ in range(4)]
        for index, rates in enumerate(rising_rates(drop_path_rate, list(arch.depths))):
            for rate in rates:
                mixer = mixers.build(arch.widths[index], 4 << index, arch.heads[index], index in attention)
                stages[index].append(HAMSABlock(arch.widths[index], mixer, arch.ffn_ratios[index], drop_rate, rate))
        downsamples = [StridedConv(narrow, wide, 3, 2) for narrow, wide in pairwise(arch.widths)]
        super().__init__(
            stem, stages, downsamples, arch.widths, in_channels, out_indices, frozen_stages, norm_eval, init_cfg
        )
        self.arch = arch


class PlainHAMSA(BaseBackbone):
    """HAMSA blocks on patches. Each layer counts as a stage; the other arguments are those of `HAMSA`.

    Args:
        arch: 'ti', 'xs', 's', 'b', or a dict of `PlainHAMSAArch`'s fields.
        attention_layers: The layers that use self-attention.
        out_indices: The layers to return, each as a map of ceil(size / patch_size) cells.
    """

    arch_settings = PLAIN_HAMSA_ARCHS

    def __init__(
        self,
        arch: str | Mapping[str, Any] | PlainHAMSAArch = 's',
        img_size: int | Sequence[int] = 224,
        attention_layers: Sequence[int] = (),
        in_channels: int = 3,
        out_indices: int | Sequence[int] = -1,
        frozen_stages: int = -1,
        norm_eval: bool = False,
        drop_rate: float = 0.0,
        drop_path_rate: float = 0.0,
        with_cp: bool = False,
        spectral: bool = True,
        pulse_gate: bool = True,
        kernel: bool = True,
        sagu_gate: bool = True,
        gating_branch: bool = True,
        init_cfg: dict[str, Any] | list[dict[str, Any]] | None = None,
    ) -> None:
        arch = parse_arch(arch, PlainHAMSAArch, PLAIN_HAMSA_ARCHS)
        attention = check_indices('attention_layers', attention_layers, arch.layers)
        mixers = _Mixers(img_size, spectral, pulse_gate, kernel, sagu_gate, gating_branch)
        stem = StridedConv(in_channels, arch.width, arch.patch_size, arch.patch_size)
        stages = []
        for index, rate in enumerate(rising_rates(drop_path_rate, [arch.layers])[0]):
            mixer = mixers.build(arch.width, arch.patch_size, arch.heads, index in attention)
            stages.append(Stage([HAMSABlock(arch.width, mixer, arch.ffn_ratio, drop_rate, rate)], with_cp))
        between, widths = [nn.Identity() for _ in stages[1:]], [arch.width] * arch.layers
        super().__init__(stem, stages, between, widths, in_channels, out_indices, frozen_stages, norm_eval, init_cfg)
        self.arch = arch
