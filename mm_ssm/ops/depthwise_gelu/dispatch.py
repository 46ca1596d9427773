"""`depthwise_gelu`: the wide middle of HAMSA's FFN."""

import torch
from torch import Tensor

from ..backends import is_recording, select_backend
from . import torch_backend


def depthwise_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """GELU of a zero-padded depthwise 3×3 convolution, for x (batch, H, W, C) and weight (C, 1, 3, 3)."""
    if is_recording(x) or not (x.is_cpu and len(x) and x.dtype == weight.dtype == torch.float32):
        return torch_backend.depthwise_gelu(x, weight, bias)
    return select_backend('mm_ssm.ops.depthwise_gelu', 'auto', x.device, {}).depthwise_gelu(x, weight, bias)
