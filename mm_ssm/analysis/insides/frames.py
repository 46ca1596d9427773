"""Where a picture's pixels go in a test pipeline. Pairs are (x, y), and pixel n spans n to n + 1."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESIZES = ('Resize', 'ResizeEdge', 'ResizeShortestEdge', 'ResizeToMultiple')


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def within(self, other: 'Box') -> 'Box':
        return Box(*np.maximum(self[:2], other[:2]).tolist(), *np.minimum(self[2:], other[2:]).tolist())


@dataclass(frozen=True)
class Frame:
    """A grid laid over the picture, whose cell (0, 0) starts at `corner` and measures `cell` pixels."""

    corner: ArrayLike = (0.0, 0.0)
    cell: ArrayLike = (1.0, 1.0)

    def scaled(self, factor: ArrayLike) -> 'Frame':
        """The grid whose cells are `factor` of these."""
        return Frame(self.corner, np.multiply(self.cell, factor))

    def shifted(self, cells: ArrayLike) -> 'Frame':
        return Frame(self.to_picture(cells), self.cell)

    def to_picture(self, cells: ArrayLike) -> np.ndarray:
        return np.add(self.corner, np.multiply(cells, self.cell))

    def index(self, pixel: ArrayLike) -> tuple[int, int]:
        """The (row, column) of the cell in which a pixel's centre lies."""
        x, y = np.floor((np.add(pixel, 0.5) - self.corner) / self.cell).astype(int).tolist()
        return y, x

    def box(self, shape: tuple[int, ...]) -> Box:
        """What (rows, columns) of these cells cover."""
        return Box(*self.to_picture(0).tolist(), *self.to_picture(shape[1::-1]).round(6).tolist())


def follow(frame: Frame, step: Any, before: tuple[int, ...], after: tuple[int, ...]) -> Frame | None:
    """The grid of a host transform's result, from its array's shapes. None for an unknown change of size."""
    name, old, new = type(step).__name__, np.array(before[1::-1]), np.array(after[1::-1])
    if name in RESIZES:
        return frame.scaled(old / new)
    if name == 'CenterCrop':
        return frame.shifted(np.maximum((old - new) / 2, 0).round())
    if name == 'EfficientNetCenterCrop':
        side = step.crop_size / (step.crop_size + step.crop_padding) * old.min()
        return frame.shifted(((old - side) / 2).round()).scaled(int(side) / new)
    return frame if name == 'Pad' or (old == new).all() else None  # Pad adds to the right and bottom


def window_around(index: int, length: int, crop: int, stride: int) -> slice:
    """Of mmseg's sliding windows along one axis, the one whose middle is nearest to `index`."""
    last = max(length - crop, 0)
    start = min((*range(0, last, stride), last), key=lambda start: abs(start + (crop - 1) / 2 - index))
    return slice(start, start + crop)
