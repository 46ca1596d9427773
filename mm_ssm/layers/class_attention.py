"""Class attention (Touvron et al. 2021): one token reads all the others, which stay as they are."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ClassAttentionBlock(nn.Module):
    """Pools (batch, L, width) tokens to (batch, width): their mean attends to itself and them, then an FFN."""

    def __init__(self, width: int, heads: int, ffn_ratio: float = 4, drop_rate: float = 0.0) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f'the number of heads must divide the width, got {heads} and {width}')
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.project = nn.Sequential(nn.Linear(width, width), nn.Dropout(drop_rate))
        hidden = int(width * ffn_ratio)
        self.ffn = nn.Sequential(
            nn.Linear(width, hidden), nn.GELU(), nn.Dropout(drop_rate), nn.Linear(hidden, width), nn.Dropout(drop_rate)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        token = tokens.mean(1, keepdim=True)
        x = self.norm1(torch.cat([token, tokens], 1))
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (batch, heads, tokens, width / heads)
            for part in (self.query(x[:, :1]), *self.key_value(x).chunk(2, 2))
        )
        token = token + self.project(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        return (token + self.ffn(self.norm2(token)))[:, 0]
