"""The three lines of CAR's affinity step as written: the oracle for the other back ends."""

import torch
from torch import Tensor

from ..backends import without_autocast, working_dtype


def top_k_mask(scores: Tensor, keep: int) -> Tensor:
    """True at the `keep` largest of the last axis. The sort is stable, so ties go to the lower index."""
    order = scores.argsort(dim=-1, descending=True, stable=True)
    return torch.zeros_like(scores, dtype=torch.bool).scatter_(-1, order[..., :keep], True)


def affinity_aggregate_reference(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int) -> Tensor:
    dtype, result_dtype = working_dtype(query, key, remap, value), query.dtype
    query, key, remap, value = (tensor.to(dtype) for tensor in (query, key, remap, value))
    with without_autocast(query):
        scores = torch.einsum('blgd,bsgd->bgls', query, key) / query.shape[-1] ** 0.5
        sparse = scores * top_k_mask(scores, keep)
        weights = torch.softmax(sparse @ remap.T, dim=-1)  # (batch, G, L, R²)
        return torch.einsum('bglr,brgd->blgd', weights, value).to(result_dtype)
