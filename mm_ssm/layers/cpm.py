"""The Cross-Paradigm Module: one selective scan, with SSR steering it and CAR feeding it."""

import torch
from torch import Tensor, nn

from ..ops import selective_scan
from ..ops.tokenwise import tokenwise
from .arch import GeoSembaArch
from .car import CAR
from .checkpointing import Stage
from .drop_path import DropPath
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


class CPMStage(Stage):
    """CPM blocks of one width, one for each of `drop_path_rates`."""

    def __init__(
        self,
        width: int,
        arch: GeoSembaArch,
        drop_path_rates: list[float],
        with_cp: bool = False,
        ssr: bool = True,
        car: bool = True,
        scan_backend: str = 'auto',
    ) -> None:
        super().__init__((CPMBlock(width, arch, rate, ssr, car, scan_backend) for rate in drop_path_rates), with_cp)
