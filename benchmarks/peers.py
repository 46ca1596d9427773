"""What a user would run without this package. Each has the signature of the op that it stands beside."""

import torch
import torch.nn.functional as F
from torch import Tensor


def mambapy_scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, backend: str = '') -> Tensor:
    from mambapy.pscan import pscan

    h = pscan(torch.exp(delta[..., None] * A), (delta * u)[..., None] * B[:, :, None])
    return (h @ C[..., None].to(h.dtype)).squeeze(-1)


def _sparse_scores(query: Tensor, key: Tensor, keep: int) -> Tensor:
    scores = query.transpose(1, 2) @ (key.permute(0, 2, 3, 1) * query.shape[-1] ** -0.5)  # (batch, G, L, S²)
    top, columns = scores.topk(keep, dim=-1, sorted=False)
    return torch.zeros_like(scores).scatter(-1, columns, top)


def eager_affinity(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int) -> Tensor:
    logits = _sparse_scores(query, key, keep) @ remap.T
    return (torch.softmax(logits, dim=-1, dtype=logits.dtype) @ value.transpose(1, 2)).transpose(1, 2)


def sdpa_affinity(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int) -> Tensor:
    """Top-k, then fused attention, whose kernels want one head size that is a multiple of 8."""
    sparse = _sparse_scores(query, key, keep)
    size = -(-max(sparse.shape[-1], value.shape[-1]) // 8) * 8
    sparse, remap, padded = (F.pad(x, (0, size - x.shape[-1])) for x in (sparse, remap, value.transpose(1, 2)))
    out = F.scaled_dot_product_attention(sparse, remap.expand_as(padded).contiguous(), padded, scale=1.0)
    return out[..., : value.shape[-1]].transpose(1, 2)
