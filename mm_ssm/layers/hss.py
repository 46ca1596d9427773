"""HAMSA's block, and its spectral half."""

from types import ModuleType

import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.hamsa_block import find_block_kernels
from .drop_path import DropPath
from .ffn import ConvFFN
from .fusion import is_idle, is_plain, weights_of


class HSS(nn.Module):
    """((SASS(SiLU(z W_u)) W_y) ⊙ SiLU(z W_v)) W_o. Without `gating_branch` there is no W_v."""

    def __init__(self, width: int, sass: nn.Module, gating_branch: bool = True) -> None:
        super().__init__()
        self.w_u = nn.Linear(width, width)
        self.sass = sass
        self.w_y = nn.Linear(width, width)
        self.w_v = nn.Linear(width, width) if gating_branch else None
        self.w_o = nn.Linear(width, width)

    def forward(self, z: Tensor) -> Tensor:
        y = self.w_y(self.sass(F.silu(self.w_u(z))))
        return self.w_o(y if self.w_v is None else y * F.silu(self.w_v(z)))


class HAMSABlock(nn.Module):
    """x + mixer(LayerNorm(x)), then x + FFN(LayerNorm(x)). The mixer is HSS, or attention in a hybrid.

    Inference on a CPU runs each half as fused kernels, unless one of its layers has been hooked or replaced.
    """

    def __init__(
        self, width: int, mixer: nn.Module, ffn_ratio: float, drop_rate: float = 0.0, drop_path_rate: float = 0.0
    ) -> None:
        super().__init__()
        self.norm1, self.mixer = nn.LayerNorm(width), mixer
        self.norm2, self.ffn = nn.LayerNorm(width), ConvFFN(width, int(width * ffn_ratio), drop_rate)
        self.drop = nn.Sequential(nn.Dropout(drop_rate), DropPath(drop_path_rate))

    def forward(self, x: Tensor) -> Tensor:
        kernels = find_block_kernels(x)
        if kernels and not (is_plain(self.drop, nn.Sequential) and all(map(is_idle, self.drop))):
            kernels = None
        return self._add_ffn(self._add_mixer(x, kernels), kernels)

    def _add_mixer(self, x: Tensor, kernels: ModuleType | None) -> Tensor:
        hss, width = self.mixer, x.shape[-1]
        if kernels and is_plain(hss, HSS):
            linears = ((layer, nn.Linear, (width, width)) for layer in (hss.w_u, hss.w_y, hss.w_v, hss.w_o))
            if weights := weights_of((self.norm1, nn.LayerNorm, (width,)), *linears):
                return kernels.add_hss(x, self.norm1.eps, weights, hss.sass)
        return x + self.drop(hss(self.norm1(x)))

    def _add_ffn(self, x: Tensor, kernels: ModuleType | None) -> Tensor:
        ffn, width = self.ffn, x.shape[-1]
        if kernels and is_plain(ffn, ConvFFN) and is_idle(ffn.drop):
            hidden = len(ffn.depthwise.weight)
            weights = weights_of(
                (self.norm2, nn.LayerNorm, (width,)),
                (ffn.expand, nn.Linear, (hidden, width)),
                (ffn.depthwise, nn.Conv2d, (hidden, 1, 3, 3)),
                (ffn.reduce, nn.Linear, (width, hidden)),
            )
            if weights and hidden % kernels.LINE == 0:
                return kernels.add_ffn(x, self.norm2.eps, weights)
        return x + self.drop(ffn(self.norm2(x)))
