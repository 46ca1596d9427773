"""What the values in a dataset's masks mean, decided once for all of its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import DataError
from .readers import COLOUR, RawMask, pack_colour

IGNORE = 255
# Levels within this distance of black or white can be JPEG noise; Kvasir-SEG's reaches 9.
NOISE = 32
WHITES = frozenset({1, 255, 65535})

MaskValues = str | Sequence[int | Sequence[int]] | None


@dataclass(frozen=True)
class MaskFacts:
    """What the decision needs to know of one file."""

    path: Path
    values: frozenset[int]
    lossy: bool
    palette: dict[int, int]
    has_grey_region: bool

    @classmethod
    def of(cls, path: Path, mask: RawMask) -> 'MaskFacts':
        values = frozenset(np.unique(mask.values).tolist())
        grey = any(NOISE <= value <= 255 - NOISE for value in values) and _has_grey_region(mask.values)
        return cls(path, values, mask.lossy, mask.palette, grey)


@dataclass(frozen=True)
class MaskEncoding:
    """Maps mask values to class ids through `table`, or, without one, by a threshold at mid-grey."""

    table: dict[int, int] | None

    def decode(self, values: np.ndarray) -> np.ndarray:
        if self.table is None:
            return (values > (0 if values.max() == 1 else 127)).astype(np.uint8)
        known = sorted(self.table)
        return np.array([self.table[value] for value in known], np.uint8)[np.searchsorted(known, values)]

    def labels(self, values: frozenset[int]) -> set[int]:
        return set(self.decode(np.array(list(values))).tolist())

    def __str__(self) -> str:
        if self.table is None:
            return 'above 127 (or 1, in a 0/1 file) -> class 1'
        names = {value: 'ignored' if label == IGNORE else f'class {label}' for value, label in self.table.items()}
        return ', '.join(f'{show_value(value)} -> {name}' for value, name in sorted(names.items()))


def show_value(value: int) -> str:
    return str(tuple((value - COLOUR).to_bytes(3, 'big')) if value >= COLOUR else value)


def decide_encoding(files: Sequence[MaskFacts], num_classes: int, mask_values: MaskValues = None) -> MaskEncoding:
    """Infer the encoding from all of a dataset's masks, or check the stated one against them.

    `mask_values` is each class's grey level, palette index or RGB colour, in class order, or 'threshold'.
    """
    _check_palettes(files)
    if mask_values == 'threshold' and num_classes == 2:
        return MaskEncoding(None)
    if mask_values is not None:
        return _stated(files, num_classes, mask_values)

    values = frozenset({0}).union(*(file.values for file in files))
    soft_edges = 255 in values and max(values) == 255 and sum(NOISE <= value < 255 for value in values) > 1
    if any(file.lossy for file in files) or (soft_edges and not any(file.has_grey_region for file in files)):
        return _thresholded(files, num_classes)

    has_black = any(0 in file.values for file in files)
    one_level_a_file = all(len(file.values - {0}) <= 1 for file in files)
    if num_classes == 2 and has_black and one_level_a_file and (len(values) == 2 or values - {0} <= WHITES):
        return MaskEncoding({value: min(value, 1) for value in values})
    if values - {IGNORE} <= set(range(num_classes)) and _255_can_only_be_ignore(files, values, num_classes):
        return MaskEncoding({value: value for value in values})
    if has_black and len(values) == num_classes and max(values) < COLOUR and not {1, IGNORE} <= values:
        return MaskEncoding({value: label for label, value in enumerate(sorted(values))})

    found = sorted(frozenset().union(*(file.values for file in files)))
    shown = ', '.join(map(show_value, found[:12])) + (', ...' if len(found) > 12 else '')
    raise DataError(
        f'{max(files, key=lambda file: len(file.values)).path}: cannot tell how the values in this and the other masks '
        f'({shown}) map to {num_classes} classes. List every class in metainfo=dict(classes=...) and its value in '
        "mask_values=[...], or set mask_values='threshold' for two classes with soft edges."
    )


def _255_can_only_be_ignore(files: Sequence[MaskFacts], values: frozenset[int], num_classes: int) -> bool:
    """255 might be a class if one is missing, or if some file looks like a plain 0/255 mask."""
    return IGNORE not in values or (len(values) > num_classes and all(file.values != {0, IGNORE} for file in files))


def _stated(
    files: Sequence[MaskFacts], num_classes: int, mask_values: Sequence[int | Sequence[int]] | str
) -> MaskEncoding:
    listed = [] if isinstance(mask_values, str) else mask_values
    table = {int(value if isinstance(value, int) else pack_colour(value)): label for label, value in enumerate(listed)}
    if len(table) != num_classes or len(listed) != num_classes:
        raise DataError(
            f'mask_values={mask_values!r} must give a different value to each of the {num_classes} classes.'
        )
    if any(IGNORE in file.values for file in files):
        table.setdefault(IGNORE, IGNORE)
    for file in files:
        if unknown := file.values - table.keys():
            raise DataError(f'{file.path}: holds {show_value(min(unknown))}, which is not in mask_values.')
    return MaskEncoding(table)


def _thresholded(files: Sequence[MaskFacts], num_classes: int) -> MaskEncoding:
    for file in files:
        top = max(file.values)
        if num_classes > 2 and (file.lossy or len(file.values) > num_classes + 1):
            raise DataError(f'{file.path}: JPEG or smoothing has mixed the {num_classes} classes. Export exact PNGs.')
        if file.has_grey_region or top > 255 or (0 if file.lossy else 1) < top <= 127:
            raise DataError(
                f'{file.path}: the masks are JPEG or have soft edges, so they must be black and white, and this one '
                f"is not (its highest value is {show_value(top)}). Export exact PNGs, or set mask_values='threshold'."
            )
    if num_classes > 2:
        raise DataError(f'{files[0].path}: the masks look black and white, but {num_classes} classes are named.')
    return MaskEncoding(None)


def _check_palettes(files: Sequence[MaskFacts]) -> None:
    seen: dict[int, int] = {}
    for file in files:
        for index, colour in file.palette.items():
            black_is_not_first = index > 0 and colour == 0 and file.palette.get(0, 0) != 0
            if seen.setdefault(index, colour) != colour or black_is_not_first:
                raise DataError(
                    f'{file.path}: palette index {index} is {show_value(colour)} here, so the indices of these masks '
                    'are not class ids. Save them with one palette that starts with the background, or as RGB.'
                )


def _has_grey_region(values: np.ndarray) -> bool:
    """Whether some 3 x 3 patch is flat and mid-grey: a third class has such patches and a soft edge has none."""
    low = high = values
    for _ in range(2):
        low = np.minimum(np.minimum(low[:-2], low[1:-1]), low[2:]).T
        high = np.maximum(np.maximum(high[:-2], high[1:-1]), high[2:]).T
    return bool(((low >= NOISE) & (high <= 255 - NOISE) & (high - low <= 4)).any())
