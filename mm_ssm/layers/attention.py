"""The hybrids' token mixer."""

import torch.nn.functional as F
from torch import Tensor, nn


class SelfAttention(nn.Module):
    """Global multi-head attention over a map. Position comes from the FFNs' convolutions, so any size works."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f'arch: width {width} must be a multiple of its {heads} heads')
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(x.flatten(1, 2)).unflatten(-1, (3, self.heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()  # each (batch, heads, L, d)
        return self.project(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(x.shape))
