"""MixToken (Jiang et al. 2021): CutMix on tokens, so that no token holds parts of two images."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def draw_box(height: int, width: int, alpha: float = 1.0) -> Tensor:
    """A (height, width) mask of one box. Before the grid rounds and clips it, it covers 1 − λ, λ ~ Beta(α, α)."""
    side = math.sqrt(1 - torch.distributions.Beta(alpha, alpha).sample().item())
    spans = []
    for size in (height, width):
        centre, half = int(torch.randint(size, ())), int(size * side) // 2
        spans.append(slice(max(centre - half, 0), centre + half))
    box = torch.zeros(height, width, dtype=torch.bool)
    box[tuple(spans)] = True
    return box


def swap_box(tokens: Tensor, box: Tensor) -> Tensor:
    """Swap the box of (batch, H, W, width) maps with the reversed batch, at their resolution. Twice undoes it."""
    mask = F.interpolate(box[None, None].float(), tokens.shape[1:3], mode='nearest')[0, 0].bool()
    return torch.where(mask[..., None].to(tokens.device), tokens.flip(0), tokens)
