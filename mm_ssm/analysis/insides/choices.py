"""Which slice, point and blocks to explain: checking the user's choice, or else making one."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

import cv2
import numpy as np

from ...engine import RunError
from ...medical import DataError, Scan
from .frames import Box
from .subjects import Prediction, Subject

TRIED_SLICES = 16
SHOWN_BLOCKS = 8


def choose_slice(subject: Subject, scan: Scan, path: Path, index: int | None) -> int:
    """By default a segmentor's slice with the most foreground, of a few evenly spaced ones; else the middle."""
    count = len(scan.pixels)
    if index is not None:
        if not (isinstance(index, Integral) and 0 <= index < count):
            has = f'has slices 0 to {count - 1}' if scan.volume else 'is a picture, not a volume'
            raise DataError(f'{path}: {has}, so there is no --slice {index}.')
        return int(index)
    if count == 1 or subject.scope != 'mmseg':
        return count // 2

    def interest(index: int) -> tuple[int, int]:
        labels = subject.predict(subject.prepare(scan, index)).labels
        return int(np.count_nonzero(np.asarray(labels))), -abs(index - count // 2)

    return max({count * part // TRIED_SLICES for part in range(TRIED_SLICES)}, key=interest)


def seen_pixels(seen: Box) -> tuple[np.ndarray, np.ndarray]:
    """The first and last (x, y) whose centre lies in the box."""
    return np.ceil(np.subtract(seen[:2], 0.5)).astype(int), np.ceil(np.subtract(seen[2:], 1.5)).astype(int)


def check_point(point: Sequence[int], seen: Box, path: Path) -> tuple[int, int]:
    if len(point) != 2 or not all(isinstance(value, Integral) for value in point):
        raise RunError(f'--point must be two whole numbers, x and y; got {point}.')
    first, last = seen_pixels(seen)
    if (point < first).any() or (point > last).any():
        raise DataError(
            f'{path}: --point {point[0]} {point[1]} is outside what the model sees, which is x from {first[0]} to '
            f'{last[0]} and y from {first[1]} to {last[1]}.'
        )
    return int(point[0]), int(point[1])


def choose_point(prediction: Prediction, seen: Box) -> tuple[int, int]:
    """Deep inside the largest predicted class, or else the middle of the best box, or of the picture."""
    labels = prediction.labels
    box, share = prediction.box or seen, np.array([0.5, 0.5])
    if labels is not None and labels.any():
        largest = np.bincount(labels[labels > 0]).argmax()
        share = (np.flip(deepest(labels == largest)) + 0.5) / labels.shape[::-1]
    elif labels is not None:
        box = seen
    x, y = np.clip(np.floor(box[:2] + share * np.subtract(box[2:], box[:2])), *seen_pixels(seen)).astype(int).tolist()
    return x, y


def deepest(mask: np.ndarray) -> tuple[int, int]:
    """The (row, column) furthest from the mask's edge."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return divmod(int(depth.argmax()), mask.shape[1])


def choose_blocks(names: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    """Of `names`, those at or below a wanted one. By default each stage's last, thinned out in a plain model."""
    if not wanted:
        last = list({name.rpartition('.')[0]: name for name in names}.values())
        places = np.linspace(0, len(last) - 1, min(len(last), SHOWN_BLOCKS))
        return [last[round(place)] for place in places]
    matches = {
        start: [name for name in names if start == 'all' or f'{name}.'.startswith(f'{start}.')] for start in wanted
    }
    if unknown := [start for start, found in matches.items() if not found]:
        raise RunError(f'--blocks {unknown[0]}: the model runs no such block. It runs {", ".join(names)}.')
    return [name for name in names if any(name in found for found in matches.values())]
