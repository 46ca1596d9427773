"""CAR, the Cross-dimensional Affinity Refiner: it gives the scan its input u."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops import affinity_aggregate
from ..ops.backends import is_recording
from ..ops.depthwise import depthwise
from .fusion import is_plain
from .maps import apply_nchw, average_pool


class DepthwiseNorm(nn.Module):
    """BN(DWConv3×3(x)) on an NCHW map."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        x, norm = self.conv(x), self.norm
        if x.numel() == x.shape[1]:  # one 32 px image ends in a single cell, which has no batch statistics
            return F.batch_norm(x, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps)
        return norm(x)


class ChannelAttention(nn.Module):
    """Squeeze and excitation at ratio 16."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(width // 16, 4)
        self.excite = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(x.mean((1, 2), keepdim=True))


class CAR(nn.Module):
    """Macro-perception, then micro-focus: each token gathers from an R × R support by its top affinities."""

    def __init__(self, width: int, groups: int, key_size: int, support: int, keep: int) -> None:
        super().__init__()
        self.groups, self.key_size, self.support, self.keep = groups, key_size, support, keep
        self.macro = DepthwiseNorm(width)
        self.local = DepthwiseNorm(width)
        self.channel_attention = ChannelAttention(width)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.remap = nn.Parameter(torch.empty(support**2, key_size**2).uniform_(-1 / key_size, 1 / key_size))  # W_d

    def forward(self, z: Tensor) -> Tensor:
        macro, local, query, key, value = self.operands(z)
        gathered = affinity_aggregate(query, key, self.remap, value, self.keep)
        return macro * (gathered.reshape(z.shape) + local)

    def operands(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The macro and local maps, and the query, key and value of `affinity_aggregate`."""
        blurred = F.leaky_relu(apply_nchw(self.macro, z))
        macro = z.to(blurred.dtype) + blurred  # under autocast, a float32 z would widen all that follows
        local = self.channel_attention(apply_nchw(self.local, macro))
        query = self.query(local)
        key = self.key(average_pool(local, self.key_size))
        value = self._values(average_pool(local, self.support))
        return macro, local, self._heads(query), self._heads(key), self._heads(value)

    def _values(self, pooled: Tensor) -> Tensor:
        if is_recording(pooled) or not is_plain(self.value, nn.Conv2d) or self.value.bias is None:
            return apply_nchw(self.value, pooled)
        return depthwise(pooled, self.value.weight, self.value.bias)

    def _heads(self, x: Tensor) -> Tensor:
        return x.flatten(1, 2).unflatten(2, (self.groups, -1))  # (batch, cells, G, d)
