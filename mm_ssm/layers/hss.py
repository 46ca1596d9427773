"""HAMSA's block, and its spectral half."""

import torch.nn.functional as F
from torch import Tensor, nn

from .drop_path import DropPath
from .ffn import ConvFFN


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
    """x + mixer(LayerNorm(x)), then x + FFN(LayerNorm(x)). The mixer is HSS, or attention in a hybrid."""

    def __init__(
        self, width: int, mixer: nn.Module, ffn_ratio: float, drop_rate: float = 0.0, drop_path_rate: float = 0.0
    ) -> None:
        super().__init__()
        self.norm1, self.mixer = nn.LayerNorm(width), mixer
        self.norm2, self.ffn = nn.LayerNorm(width), ConvFFN(width, int(width * ffn_ratio), drop_rate)
        self.drop = nn.Sequential(nn.Dropout(drop_rate), DropPath(drop_path_rate))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.drop(self.mixer(self.norm1(x)))
        return x + self.drop(self.ffn(self.norm2(x)))
