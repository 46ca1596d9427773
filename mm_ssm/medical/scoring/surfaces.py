"""Distances between two masks' boundaries, as MONAI defines them."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from ..scores import crop_to_foreground


def surface_measures(
    prediction: np.ndarray, truth: np.ndarray, spacing: Sequence[float], tolerance: float
) -> tuple[float, float]:
    """HD95 in the unit of `spacing`, and surface Dice in percent, of two boolean masks that are not empty."""
    edges = [boundary(mask) for mask in crop_to_foreground(prediction, truth)]
    places = [np.flatnonzero(edge) for edge in edges]
    points = [np.stack(np.unravel_index(place, edges[0].shape), axis=1) * np.asarray(spacing) for place in places]
    hd95, near = 0.0, 0
    for own, other in ((0, 1), (1, 0)):
        # In float32, five steps of a header's 0.4 mm are within a tolerance of 2 mm.
        distances = np.zeros(len(places[own]), np.float32)
        apart = ~edges[other].ravel()[places[own]]
        if apart.any():
            # The tree serves one query, so it is the quickest kind to build.
            tree = cKDTree(points[other], leafsize=32, balanced_tree=False, compact_nodes=False)
            distances[apart] = tree.query(points[own][apart])[0]
        hd95 = max(hd95, float(np.percentile(distances, 95)))
        near += np.count_nonzero(distances <= np.float32(tolerance))
    return hd95, 100 * near / sum(map(len, places))


def boundary(mask: np.ndarray) -> np.ndarray:
    """The mask's pixels that share a side with the background or lie on the array's border."""
    middle = (slice(1, -1),) * mask.ndim
    inside = mask[middle].copy()
    for axis in range(mask.ndim):
        for shift in (slice(None, -2), slice(2, None)):
            inside &= mask[(*middle[:axis], shift, *middle[axis + 1 :])]
    edge = mask.copy()
    edge[middle] ^= inside
    return edge
