"""The Cross-Paradigm Module: one selective scan, with SSR steering it and CAR feeding it."""

import operator

import torch
from torch import Tensor, nn

from ..ops import selective_scan
from ..ops.tokenwise import tokenwise
from .arch import GeoSembaArch
from .car import CAR
from .checkpointing import Stage
from .convs import ConvBlock
from .drop_path import DropPath, rising_rates
from .ssr import SSR


class CPMBlock(nn.Module):
    """x + scan(CAR(z), SSR(z)) + D z with z = LayerNorm(x), then x + MLP(LayerNorm(x))."""

    def __init__(
        self,
        width: int,
        arch: GeoSembaArch,
        drop_path_rate: float = 0.0,
        ssr: bool = True,
        car: bool = True,
        scan_backend: str = 'auto',
    ) -> None:
        super().__init__()
        self.skip, self.scan_backend = arch.skip, scan_backend
        self.norm = nn.LayerNorm(width)
        self.ssr = SSR(width, arch.states, arch.prototypes, refine=ssr)
        self.car = CAR(width, arch.groups, arch.key_size, arch.support, arch.keep) if car else nn.Identity()
        # Configs exempt these two from weight decay by substring, so no other name may contain theirs.
        self.A_log = nn.Parameter(torch.arange(1.0, arch.states + 1).log().repeat(width, 1))
        self.D_skip = nn.Parameter(torch.ones(width))
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width)) if arch.project else nn.Identity()
        hidden = int(width * arch.mlp_ratio)
        self.mlp = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))
        self.drop_path = DropPath(drop_path_rate)
        if arch.resample == 'conv':  # among convolutions, a block that starts near the identity learns sooner
            for layer in (*self.project.modules(), self.mlp[-1]):
                if isinstance(layer, nn.Linear):
                    layer.weight.data.mul_(0.1)
                    nn.init.zeros_(layer.bias)

    @property
    def A(self) -> Tensor:
        """Negative whatever A_log is, which is the supplement's eq. 19."""
        return -self.A_log.to(torch.promote_types(self.A_log.dtype, torch.float32)).exp()

    def forward(self, x: Tensor) -> Tensor:
        z = self.norm(x)
        delta, B, C = self.ssr(z)
        u = self.car(z)
        y = selective_scan(u.flatten(1, 2), delta, self.A, B, C, self.scan_backend).reshape(x.shape)
        layers = self.project, self.mlp, self.drop_path
        return tokenwise(self._finish, layers, x, y, z if self.skip == 'z' else u)

    def _finish(self, x: Tensor, y: Tensor, skip: Tensor) -> Tensor:
        x = x + self.drop_path(self.project(torch.addcmul(y, skip, self.D_skip)))
        return x + self.drop_path(self.mlp(x))


def build_stages(
    arch: GeoSembaArch, decoding: bool, drop_path_rate: float, with_cp: bool, ssr: bool, car: bool, scan_backend: str
) -> list[Stage]:
    """The encoder's or the decoder's four stages, finest first. Stochastic depth rises towards the bottom of the U."""
    convs, depths = (arch.decoder_convs, arch.decoder_depths) if decoding else (arch.convs, arch.depths)
    stages = []
    for width, count, rates in zip(
        arch.widths, convs, rising_rates(drop_path_rate, list(map(operator.add, convs, depths))), strict=True
    ):
        blocks = (
            ConvBlock(width, rate) if number < count else CPMBlock(width, arch, rate, ssr, car, scan_backend)
            for number, rate in enumerate(rates[::-1] if decoding else rates)
        )
        stages.append(Stage(blocks, with_cp))
    return stages
