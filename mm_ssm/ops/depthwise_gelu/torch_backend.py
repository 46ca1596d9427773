"""The two steps as written. This is the reference too."""

import torch.nn.functional as F
from torch import Tensor


def depthwise_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(F.conv2d(x.permute(0, 3, 1, 2), weight, bias, padding=1, groups=len(weight))).permute(0, 2, 3, 1)
