"""The label maps of token labeling (Jiang et al. 2021), in their published format.

A map is `<folder>/<image's folder>/<image's stem>.pt`: one tensor of shape (2, 5, h, w) that covers the whole image.
[0] holds each cell's five highest logits and [1] their class ids. Every other class counts as a logit of 0.
"""

import math
from pathlib import Path

import torch
from torch import Tensor

from ..engine import RunError, load_data

TOP = 5
LAST_HALF_ID = 2048  # fp16 holds every integer up to here


class LabelMapError(RunError):
    """A label map is missing or malformed, or does not belong to this model."""


def map_path(folder: str | Path, image: str) -> Path:
    return Path(folder, Path(image).absolute().parent.name, f'{Path(image).stem}.pt')


def pack_map(logits: Tensor) -> Tensor:
    """(..., classes, h, w) logits as (..., 2, 5, h, w) maps, with fewer than 5 rows only if there are fewer classes."""
    logits, classes = logits.float(), logits.shape[-3]
    scores, ids = logits.topk(min(TOP, classes), -3)
    # Logits may have any offset, but readers take 0 for the classes left out. With this one those classes keep
    # their total probability, and the five their own.
    if classes > TOP:
        scores = scores - logits.scatter(-3, ids, -math.inf).logsumexp(-3, keepdim=True) + math.log(classes - TOP)
    else:
        scores = scores - scores[..., -1:, :, :]
    return torch.stack([scores, ids.float()], -4).to(torch.half if classes - 1 <= LAST_HALF_ID else torch.float)


def read_map(path: Path) -> tuple[Tensor, Tensor]:
    """The ids of the n classes that the map names, and their logits as (n, h, w). The file cannot run code."""
    try:
        stored = load_data(path, 'cpu')
    except FileNotFoundError as error:
        raise LabelMapError(f'{path}: no such label map. tools/label_maps.py writes the missing ones.') from error
    except Exception as error:  # a damaged file fails in many ways
        raise LabelMapError(f'{path}: is unreadable, truncated, or holds more than a tensor.') from error
    if not (isinstance(stored, Tensor) and stored.ndim == 4 and len(stored) == 2 and stored.numel()):
        found = f'shape {tuple(stored.shape)}' if isinstance(stored, Tensor) else f'a {type(stored).__name__}'
        raise LabelMapError(f'{path}: expected a tensor of shape (2, {TOP}, h, w), found {found}.')
    scores, ids = stored.detach().float()
    if not (stored.isfinite().all() and ids.min() >= 0 and ids.equal(ids.round())):
        raise LabelMapError(f'{path}: expected finite scores in [0] and whole class ids from 0 in [1].')
    if stored.dtype == torch.half and ids.max() > LAST_HALF_ID:
        raise LabelMapError(f'{path}: fp16 has rounded its class ids above {LAST_HALF_ID}. Save it as float32.')
    classes, rows = ids.long().unique(return_inverse=True)
    return classes, scores.new_zeros(len(classes), *scores.shape[1:]).scatter_(0, rows, scores)
