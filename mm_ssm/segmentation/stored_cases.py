"""Decoded cases, so that a volume is not decoded again for each of its slices."""

import tempfile
from collections.abc import Iterable

import cv2
import numpy as np

from .transforms import resize

Arrays = tuple[np.ndarray, np.ndarray]  # pixels (S, H, W, C) and labels (S, H, W)
ALIGNMENT = 64


def shrink(pixels: np.ndarray, labels: np.ndarray, max_side: int | None) -> Arrays:
    height, width = labels.shape[1:]
    if max_side is None or (factor := max_side / max(height, width)) >= 1:
        return pixels, labels
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return (
        np.stack([np.atleast_3d(resize(image, size)) for image in pixels]),
        np.stack([cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT) for mask in labels]),
    )


def map_from_disk(cases: Iterable[Arrays]) -> list[Arrays]:
    """Write the cases to a temporary file without a name, and map it. Loader workers share the pages."""
    places = []
    with tempfile.TemporaryFile() as file:
        for case in cases:
            for array in case:
                places.append((array.shape, array.dtype, file.tell()))
                file.write(np.ascontiguousarray(array).data)
                file.write(bytes(-array.nbytes % ALIGNMENT))
        file.flush()
        mapped = np.memmap(file, mode='r')
    arrays: list[np.ndarray] = [np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in places]
    return list(zip(arrays[::2], arrays[1::2], strict=True))
