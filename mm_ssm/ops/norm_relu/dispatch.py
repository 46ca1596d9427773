"""`norm_relu`: what follows each convolution of GeoSemba's tiny and small."""

import torch.nn.functional as F
from torch import Tensor

from ..backends import find_cpu_kernels

LANES = 8


def norm_relu(x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """ReLU of GroupNorm, for x (batch, H, W, C)."""
    kernels = find_cpu_kernels('mm_ssm.ops.norm_relu', x, weight, bias)
    if (
        kernels
        and x.numel()
        and x.shape[3:] == weight.shape == bias.shape
        and len(weight) % LANES == len(weight) % groups == 0
    ):
        return kernels.norm_relu(x, groups, weight, bias, eps)
    return norm_relu_reference(x, groups, weight, bias, eps)


def norm_relu_reference(x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return F.group_norm(x.permute(0, 3, 1, 2), groups, weight, bias, eps).relu().permute(0, 2, 3, 1)
