"""A seeded train/val/test split that keeps near-duplicate images on one side."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from PIL import Image

from .errors import DataError

SPLITS = ('train', 'val', 'test')
THUMBNAIL = 48
# Near-duplicates correlate this share of the way from a typical pair to 1. Typical is 0.07 in BUSI, but 0.91 in
# DRIVE, whose images all show one disc. The cap holds in a folder of mostly copies.
DUPLICATE_SHARE, DUPLICATE_CAP = 0.7, 0.98
BLOCK = 1024


def _blur(sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * (np.subtract.outer(np.arange(THUMBNAIL), np.arange(THUMBNAIL)) / sigma) ** 2)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_FINE, _COARSE = _blur(0.7), _blur(3)


def thumbnail(image: np.ndarray) -> np.ndarray:
    """A vector of unit length whose product with another image's is the correlation of their detail.

    Plain thumbnails do not tell BUSI's re-cropped copies of one scan, which correlate as little as 0.86, from
    different scans with the same shading.
    """
    grey = image if image.ndim == 2 else np.asarray(Image.fromarray(image).convert('L'))
    small = Image.fromarray(grey.astype(np.float32)).resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
    pixels = np.asarray(small) - np.asarray(small).mean()
    detail = (_FINE @ pixels @ _FINE.T - _COARSE @ pixels @ _COARSE.T).ravel()
    detail = detail if detail.any() else np.ones_like(detail)  # blank images are copies of each other
    return detail / np.linalg.norm(detail)


def group_duplicates(thumbnails: np.ndarray) -> list[int]:
    """Give each image a group number, shared by all images that a chain of near-duplicates links."""
    groups = np.arange(len(thumbnails))
    sample = thumbnails[:: len(thumbnails) // BLOCK + 1]
    typical = np.median((sample @ sample.T)[np.triu_indices(len(sample), 1)]) if len(sample) > 1 else 0
    limit = min(typical + DUPLICATE_SHARE * (1 - typical), DUPLICATE_CAP)
    for start in range(0, len(thumbnails), BLOCK):
        alike = thumbnails[start : start + BLOCK] @ thumbnails.T > limit
        for index, row in enumerate(alike, start):
            if row.sum() > 1:
                groups[np.isin(groups, groups[row])] = groups[index]
    return groups.tolist()


def assign_splits(
    names: Sequence[str], groups: Sequence[int], positive: Sequence[bool], ratios: Sequence[float], seed: int
) -> list[str]:
    """Name each case's split. Cases with and without foreground are each divided in the given ratios.

    The order comes from a hash of the seed and the names, so it is the same for any file order and numpy version.
    """
    if len(ratios) != 3 or min(ratios) < 0 or abs(sum(ratios) - 1) > 1e-6:
        raise DataError(f'split_ratios={ratios} must be the shares of train, val and test, and add up to 1.')
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)
    shuffled = sorted(members.values(), key=lambda cases: min(_hash(seed, names[index]) for index in cases))

    assigned = [''] * len(names)
    for kind in (True, False):
        stratum = [cases for cases in shuffled if any(positive[index] for index in cases) == kind]
        total = sum(map(len, stratum))
        quota = {split: max(ratio * total, 1) for split, ratio in zip(SPLITS, ratios, strict=True) if ratio}
        count = dict.fromkeys(quota, 0)
        for cases in stratum:
            fitting = [split for split in quota if count[split] + len(cases) <= quota[split]]
            if fitting:
                split = min(fitting, key=lambda name: count[name] / quota[name])
            else:
                split = max(quota, key=lambda name: quota[name] - count[name])
            count[split] += len(cases)
            for index in cases:
                assigned[index] = split
    return assigned


def _hash(seed: int, name: str) -> bytes:
    return hashlib.sha256(f'{seed}/{name}'.encode(errors='surrogateescape')).digest()
