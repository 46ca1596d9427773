"""Finding the images that are copies of one another, though cropped, resized or brightened."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
from PIL import Image

THUMBNAIL = 48
# Near-duplicates correlate this share of the way from a typical pair to 1. Typical is 0.07 in BUSI, but 0.91 in
# DRIVE, whose images all show one disc. The cap holds in a folder of mostly copies.
DUPLICATE_SHARE, DUPLICATE_CAP = 0.7, 0.98
SAMPLE = 1024
BLOCK = 128
# The lowest frequencies along each axis, which hold most of a thumbnail.
FREQUENCIES = 18


def _blur(sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * (np.subtract.outer(np.arange(THUMBNAIL), np.arange(THUMBNAIL)) / sigma) ** 2)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_FINE, _COARSE = _blur(0.7), _blur(3)
_COSINES = np.cos(np.pi / THUMBNAIL * np.outer(range(FREQUENCIES), np.arange(THUMBNAIL) + 0.5)).astype(np.float32)
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True)


def thumbnail(image: np.ndarray) -> np.ndarray:
    """A vector of unit length whose product with another image's is the correlation of their detail.

    Plain thumbnails do not tell BUSI's re-cropped copies of one scan, which correlate as little as 0.86, from
    different scans with the same shading.
    """
    if image.ndim == 3 and image.shape[2] == 3 and image.dtype == np.uint8:
        grey = Image.fromarray(image).convert('L').convert('F')
    else:
        grey = Image.fromarray(np.atleast_3d(image)[..., 0].astype(np.float32))
    small = np.asarray(grey.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX))
    pixels = small - small.mean()
    detail = (_FINE @ pixels @ _FINE.T - _COARSE @ pixels @ _COARSE.T).ravel()
    detail = detail if detail.any() else np.ones_like(detail)  # blank images are copies of each other
    return detail / np.linalg.norm(detail)


def group_duplicates(thumbnails: np.ndarray) -> list[int]:
    """Give each image a group number, shared by all images that a chain of near-duplicates links."""
    return join(len(thumbnails), _alike(thumbnails, duplicate_limit(thumbnails)))


def duplicate_limit(thumbnails: np.ndarray) -> float:
    """The product above which two thumbnails are near-duplicates, among images like these."""
    sample = thumbnails[:: len(thumbnails) // SAMPLE + 1]
    typical = np.median((sample @ sample.T)[np.triu_indices(len(sample), 1)]) if len(sample) > 1 else 0
    return min(typical + DUPLICATE_SHARE * (1 - typical), DUPLICATE_CAP)


def _alike(thumbnails: np.ndarray, limit: float) -> Iterator[np.ndarray]:
    """For each image, itself and the later ones above the limit.

    The product of two sketches is at least that of their thumbnails, so sketches rule out most pairs, and no
    duplicate, at a seventh of the cost.
    """
    low = (_COSINES @ thumbnails.reshape(-1, THUMBNAIL, THUMBNAIL) @ _COSINES.T).reshape(len(thumbnails), -1)
    sketches = np.column_stack([low, np.sqrt(np.maximum(1 - (low**2).sum(axis=1), 0) + 1e-4)])
    for start in range(0, len(thumbnails), BLOCK):
        rows = slice(start, start + BLOCK)
        near = start + np.flatnonzero((sketches[rows] @ sketches[start:].T).max(axis=0) > limit)
        for row in thumbnails[rows] @ thumbnails[near].T > limit:
            yield near[row]


def join(count: int, links: Iterable[Sequence[int] | np.ndarray]) -> list[int]:
    """Number the groups that arise when the members of each link are put together."""
    groups = np.arange(count)
    members = {index: [index] for index in range(count)}
    for link in links:
        if len(link) > 1 and np.ptp(groups[link]):
            largest, *others = sorted(set(groups[link].tolist()), key=lambda group: -len(members[group]))
            for group in others:
                groups[members[group]] = largest
                members[largest] += members.pop(group)
    return groups.tolist()


def members_by(keys: Iterable[Hashable]) -> list[list[int]]:
    """The positions that share each key. None is no key."""
    members: dict[Hashable, list[int]] = {}
    for index, key in enumerate(keys):
        if key is not None:
            members.setdefault(key, []).append(index)
    return list(members.values())
