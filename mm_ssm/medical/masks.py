"""From the values in mask files to class ids, and back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .errors import DataError
from .raw_masks import COLOUR, RawMask, count_values

IGNORE = 255
# Levels within this distance of black or white can be JPEG noise; Kvasir-SEG's reaches 9.
NOISE = 32

MaskValues = str | Sequence[int | Sequence[int]] | None


@dataclass(frozen=True)
class MaskFacts:
    """What the decision needs to know of one file."""

    path: Path
    counts: dict[int, int]  # pixels of each value
    lossy: bool
    palette: dict[int, int]
    has_grey_region: bool
    volume: bool

    @classmethod
    def of(cls, path: Path, mask: RawMask) -> 'MaskFacts':
        counts = count_values(mask.values)
        grey = any(NOISE <= value <= 255 - NOISE for value in counts) and _has_grey_region(mask.values)
        return cls(path, counts, mask.lossy, mask.palette, grey, mask.grid is not None)

    @property
    def values(self) -> frozenset[int]:
        return frozenset(self.counts)

    def renamed(self, values: dict[int, int]) -> 'MaskFacts':
        counts: Counter[int] = Counter()
        for value, count in self.counts.items():
            counts[values.get(value, value)] += count
        return replace(self, counts=counts)

    def in_colours(self) -> 'MaskFacts':
        """As if the file had been saved as RGB."""
        return replace(self.renamed(self.palette), palette={})


@dataclass(frozen=True)
class MaskEncoding:
    """Maps mask values to class ids through `table`, or, without one, by a threshold at mid-grey."""

    table: dict[int, int] | None
    num_classes: int = 2
    by_colour: bool = False  # a palette's colours count, not its indices

    def read(self, mask: RawMask) -> np.ndarray:
        return self.decode(mask.colours() if self.by_colour else mask.values)

    def decode(self, values: np.ndarray) -> np.ndarray:
        if self.table is None:
            return (values > (0 if values.max() == 1 else 127)).view(np.uint8)
        if values.dtype == np.uint8:
            lookup = bytes(self.table.get(value, 0) for value in range(256))
            return np.frombuffer(bytearray(values).translate(lookup), np.uint8).reshape(values.shape)
        known = sorted(self.table)
        return np.array([self.table[value] for value in known], np.uint8)[np.searchsorted(known, values)]

    def count(self, file: MaskFacts) -> dict[int, int]:
        """The file's pixels of each label."""
        file = file.in_colours() if self.by_colour else file
        labels = self.decode(np.array(list(file.counts))).tolist()
        return file.renamed(dict(zip(file.counts, labels, strict=True))).counts

    @property
    def class_values(self) -> list[int]:
        """What to write for each class: the masks' own value, if that is a grey level and the background is 0."""
        if self.table is None:
            return [0, 255]
        if self.table.get(0) != 0:
            return list(range(self.num_classes))
        own = [[value for value, label in self.table.items() if label == id_] for id_ in range(self.num_classes)]
        levels = [[value for value in values if value < COLOUR] for values in own]
        if self.num_classes == 2 and (len(levels[1]) != 1 or levels[1][0] > 255):
            return [0, 255]
        return [values[0] for values in levels] if all(levels) else list(range(self.num_classes))

    def __str__(self) -> str:
        if self.table is None:
            return 'above 127 (or 1, in a 0/1 file) -> class 1'
        if self.num_classes == 2 and len(self.table) > 4 and all(min(v, 1) == label for v, label in self.table.items()):
            return 'all but 0 -> class 1'
        names = {value: 'ignored' if label == IGNORE else f'class {label}' for value, label in self.table.items()}
        return ', '.join(f'{show_value(value)} -> {name}' for value, name in sorted(names.items()))


def show_value(value: int) -> str:
    return str(tuple((value - COLOUR).to_bytes(3, 'big')) if value >= COLOUR else value)


def unite(masks: Iterable[np.ndarray], paths: Sequence[Path]) -> np.ndarray:
    """The union of one image's label maps."""
    labels = next(rest := iter(masks))
    for path, other in zip(paths[1:], rest, strict=True):
        union = np.maximum(labels, other)
        if ((labels != other) & (labels > 0) & (other > 0) & (union != IGNORE)).any():
            raise DataError(f'{path}: gives some pixels another class than an earlier mask of the same image.')
        labels = union
    return labels


def _has_grey_region(values: np.ndarray) -> bool:
    """Whether some 3 x 3 patch is flat and mid-grey: a third class has such patches and a soft edge has none."""
    low = high = values
    for _ in range(2):
        low = np.minimum(np.minimum(low[..., :-2], low[..., 1:-1]), low[..., 2:]).swapaxes(-1, -2)
        high = np.maximum(np.maximum(high[..., :-2], high[..., 1:-1]), high[..., 2:]).swapaxes(-1, -2)
    return bool(((low >= NOISE) & (high <= 255 - NOISE) & (high - low <= 4)).any())
