"""What the values in a dataset's masks mean, decided once for all of its files."""

from collections.abc import Sequence
from dataclasses import replace

from .errors import DataError, raise_problems
from .masks import IGNORE, NOISE, MaskEncoding, MaskFacts, MaskValues, show_value
from .raw_masks import COLOUR, pack_colour

WHITES = frozenset({1, 255, 65535})
# A picture with more levels than this more likely numbers its objects. Whole-body CT has over 100 classes.
MAX_INFERRED = 32


def decide_encoding(
    files: Sequence[MaskFacts], num_classes: int | None = None, mask_values: MaskValues = None
) -> MaskEncoding:
    """Infer the encoding from all of a dataset's masks, or check the stated one against them.

    `mask_values` is each class's grey level, palette index or RGB colour, in class order. For two classes it may be
    'threshold' (above 127) or 'nonzero'.
    """
    if _go_by_colour(files, mask_values):
        found = decide_encoding([file.in_colours() for file in files], num_classes, mask_values)
        return replace(found, by_colour=True)
    if mask_values == 'threshold' and num_classes in (2, None):
        return MaskEncoding(None)
    if mask_values == 'nonzero' and num_classes in (2, None):
        return MaskEncoding({value: min(value, 1) for value in _values(files)})
    if mask_values is not None:
        return _stated(files, num_classes or len(mask_values), mask_values)

    # Where some masks were saved as RGB, the others' palette says which class a colour is.
    indices = {colour: index for file in files for index, colour in file.palette.items() if colour >= COLOUR}
    if not (indices := {colour: indices[colour] for colour in _values(files) & indices.keys()}):
        return _inferred(files, num_classes)
    found = _inferred([file.renamed(indices) for file in files], num_classes)
    table = found.table and found.table | {colour: found.table[index] for colour, index in indices.items()}
    return replace(found, table=table)


def _values(files: Sequence[MaskFacts]) -> frozenset[int]:
    return frozenset({0}).union(*(file.counts for file in files))


def _inferred(files: Sequence[MaskFacts], num_classes: int | None) -> MaskEncoding:
    values = _values(files)
    greys = {value for value in values if value < 256}
    solid = any(file.has_grey_region or file.volume for file in files)
    soft_edges = 255 in values and sum(NOISE <= value < 255 for value in greys) > 1 and not solid
    if soft_edges or any(file.lossy for file in files):
        return _thresholded(files, num_classes or 2)

    has_black = any(0 in file.counts for file in files)
    one_level_a_file = all(len(file.values - {0}) <= 1 for file in files)
    if num_classes in (2, None) and has_black and one_level_a_file and (len(values) <= 2 or values - {0} <= WHITES):
        return MaskEncoding({value: min(value, 1) for value in values})

    ids = values - {IGNORE}
    plain_white = any(file.values == {0, IGNORE} for file in files)
    count = num_classes or len(ids)
    plausible = num_classes or (has_black and count < (IGNORE if files[0].volume else MAX_INFERRED))
    # 255 might be a class if one is missing, or if some file looks like a plain 0/255 mask.
    if (
        plausible
        and ids <= set(range(count))
        and (IGNORE not in values or (len(values) > count > 1 and not plain_white))
    ):
        return MaskEncoding({value: value for value in (*range(count), *values)}, count)
    if plausible and has_black and len(values) == (num_classes or len(values)):
        if num_classes:  # colours have no order that could follow the names
            clear = max(values) < COLOUR and not {1, IGNORE} <= values
        elif max(values) >= COLOUR:
            clear = all(value >= COLOUR or value in (0, 255) for value in values) and not plain_white
        else:  # one level between black and white, and only along edges, may be anti-aliasing
            clear = IGNORE not in values or (solid and 1 not in values)
        if clear:
            return MaskEncoding({value: label for label, value in enumerate(sorted(values))}, len(values))

    found = sorted(values if has_black else values - {0})
    shown = ', '.join(map(show_value, found[:12])) + (', ...' if len(found) > 12 else '')
    raise DataError(
        f'{max(files, key=lambda file: len(file.counts)).path}: cannot tell how the values in this and the other masks '
        f'({shown}) map to {num_classes or "their"} classes. List the value of every class, background '
        "first, in --mask-values (mask_values=[...] in a config). For two classes, give it 'threshold' if the edges "
        "are soft, or 'nonzero' if the values number objects."
    )


def _stated(
    files: Sequence[MaskFacts], num_classes: int, mask_values: Sequence[int | Sequence[int]] | str
) -> MaskEncoding:
    listed = [] if isinstance(mask_values, str) else mask_values
    colours = (value for value in listed if not isinstance(value, int))
    if any(isinstance(rgb, str) or len(rgb) != 3 or not 0 <= min(rgb) <= max(rgb) < 256 for rgb in colours):
        raise DataError(f'mask_values={mask_values!r} must be whole numbers or (red, green, blue) colours.')
    table = {int(value if isinstance(value, int) else pack_colour(value)): label for label, value in enumerate(listed)}
    if len(table) != num_classes or len(listed) != num_classes or not 2 <= num_classes <= IGNORE:
        raise DataError(
            f'mask_values={mask_values!r} must give a different value to each class, the background too, or be '
            "'threshold' or 'nonzero' for two classes."
        )
    for file in files:
        table = {index: table[colour] for index, colour in file.palette.items() if colour in table} | table
    if any(IGNORE in file.counts for file in files):
        table.setdefault(IGNORE, IGNORE)
    raise_problems(
        [
            f'{file.path}: holds {show_value(min(unknown))}, which is not in mask_values={list(listed)}.'
            for file in files
            if (unknown := file.values - table.keys())
        ]
    )
    return MaskEncoding(table, num_classes)


def _thresholded(files: Sequence[MaskFacts], num_classes: int) -> MaskEncoding:
    problems = []
    for file in files:
        top = max(file.counts)
        if num_classes > 2 and (file.lossy or len(file.counts) > num_classes + 1):
            raise DataError(f'{file.path}: JPEG or smoothing has mixed the {num_classes} classes. Export exact PNGs.')
        mid_grey = sum(count for value, count in file.counts.items() if NOISE <= value <= 255 - NOISE)
        grey = file.has_grey_region or 2 * mid_grey > sum(file.counts.values())  # a third class, or a photograph
        if grey or (top > 255 and len(file.values - {0}) > 1) or (0 if file.lossy else 1) < top <= 127:
            problems.append(
                f'{file.path}: the masks are JPEG or have soft edges, so they must be black and white, and this one '
                f'is not (its highest value is {show_value(top)}). Export exact PNGs, or give --mask-values threshold '
                "(mask_values='threshold')."
            )
    raise_problems(problems)
    if num_classes > 2:
        raise DataError(f'{files[0].path}: the masks look black and white, but {num_classes} classes are named.')
    return MaskEncoding(None)


def reordered(files: Sequence[MaskFacts]) -> bool:
    """Whether an encoder chose the palettes' order, as those of GIF and of small PNGs do. Indices then mean nothing."""
    entries = {entry for file in files for entry in file.palette.items()}
    indices, colours = {index for index, _ in entries}, {colour for _, colour in entries}
    black_is_late = any(file.palette.get(0) and 0 in file.palette.values() for file in files)
    return black_is_late or len(entries) > max(len(indices), len(colours))


def _go_by_colour(files: Sequence[MaskFacts], mask_values: MaskValues) -> bool:
    if reordered(files):
        return True
    seen: dict[int, int] = {}
    for file in files:
        for index, colour in file.palette.items():
            if seen.setdefault(index, colour) == colour:
                continue
            if mask_values is None:
                raise DataError(
                    f'{file.path}: palette index {index} is {show_value(colour)} here and {show_value(seen[index])} in '
                    "another mask, which may be one class or two. List each class's index, or its R,G,B colour, in "
                    '--mask-values (mask_values=[...] in a config).'
                )
            return not all(isinstance(value, int) for value in mask_values)
    return False
