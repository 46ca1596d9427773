"""`depthwise`: CAR's 7×7 convolution, for whose backward pass oneDNN has no fast code."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backends import find_cpu_kernels

LANES = 8


def depthwise(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A zero-padded depthwise convolution of odd size, for x (batch, H, W, C) and weight (C, 1, size, size)."""
    kernels = find_cpu_kernels('mm_ssm.ops.depthwise', x, weight, bias)
    if kernels and torch.is_grad_enabled() and x.numel() and x.shape[3] == len(weight) and len(weight) % LANES == 0:
        return kernels.depthwise(x, weight, bias)
    return depthwise_reference(x, weight, bias)


def depthwise_reference(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    padding = weight.shape[2] // 2
    return F.conv2d(x.permute(0, 3, 1, 2), weight, bias, padding=padding, groups=len(weight)).permute(0, 2, 3, 1)
