"""The affinity step in plain PyTorch, for any device and for float64: a slab of tokens at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backends import without_autocast, working_dtype
from ..slabs import slabs
from .reference import top_k_mask


def _by_group(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """(batch, tokens, G, d) -> (batch, G, tokens, d)."""
    return tensor.transpose(1, 2).to(dtype).contiguous()


def _pack(mask: Tensor) -> Tensor:
    bits = F.pad(mask, (0, -mask.shape[-1] % 64)).unflatten(-1, (-1, 64)).long()
    return (bits << torch.arange(64, device=mask.device)).sum(-1)


def _unpack(words: Tensor, count: int) -> Tensor:
    return (words[..., None] >> torch.arange(64, device=words.device)).flatten(-2)[..., :count] & 1 == 1


def _slabs(query: Tensor, remap: Tensor) -> list[slice]:
    batch, length, groups, _ = query.shape
    return slabs(length, batch * groups * max(*remap.shape, 128))  # a token's 64 int64 bits weigh 128 floats


def forward(query: Tensor, key: Tensor, remap: Tensor, value: Tensor, keep: int) -> tuple[Tensor, Tensor, Tensor]:
    dtype = working_dtype(query, key, remap, value)
    key, remap, value = _by_group(key, dtype), remap.to(dtype), _by_group(value, dtype)
    out = torch.empty_like(query)
    log_sums, kept = [], []
    with without_autocast(query):
        for slab in _slabs(query, remap):
            scores = _by_group(query[:, slab], dtype) @ key.mT / query.shape[-1] ** 0.5
            mask = top_k_mask(scores, keep)
            logits = scores.mul_(mask) @ remap.T
            peak = logits.amax(-1, keepdim=True)
            weights = logits.sub_(peak).exp_()
            total = weights.sum(-1, keepdim=True)
            out[:, slab] = (weights @ value / total).transpose(1, 2)
            log_sums.append((peak + total.log()).squeeze(-1))
            kept.append(_pack(mask))
    return out, torch.cat(log_sums, 2), torch.cat(kept, 2)


def backward(
    dout: Tensor, query: Tensor, key: Tensor, remap: Tensor, value: Tensor, out: Tensor, log_sum: Tensor, kept: Tensor
) -> tuple[Tensor, ...]:
    # A slab holds whole rows of weights, so it normalises them itself: `out` may be rounded to 16 bits.
    dtype, scale = log_sum.dtype, query.shape[-1] ** -0.5
    key, remap, value = _by_group(key, dtype), remap.to(dtype), _by_group(value, dtype)
    dquery = torch.empty_like(query)
    dkey, dremap, dvalue = (torch.zeros_like(tensor) for tensor in (key, remap, value))
    with without_autocast(query):
        for slab in _slabs(query, remap):
            query_s, dout_s = _by_group(query[:, slab], dtype), _by_group(dout[:, slab], dtype)
            gate = _unpack(kept[:, :, slab], remap.shape[1]).to(dtype).mul_(scale)
            sparse = (query_s @ key.mT).mul_(gate)
            weights = torch.softmax(sparse @ remap.T, dim=-1)
            dvalue += weights.mT @ dout_s
            dlogits = (dout_s @ value.mT).mul_(weights)
            dlogits.addcmul_(weights, dlogits.sum(-1, keepdim=True), value=-1)
            dremap += dlogits.flatten(0, 2).T @ sparse.flatten(0, 2)
            dscores = (dlogits @ remap).mul_(gate)
            dquery[:, slab] = (dscores @ key).transpose(1, 2)
            dkey += dscores.mT @ query_s
    return dquery, dkey.transpose(1, 2), dremap, dvalue.transpose(1, 2)
