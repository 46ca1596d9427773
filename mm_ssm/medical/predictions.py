"""Finding the prediction of each truth by its name, and reading its values as the truth's classes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .encodings import decide_encoding, reordered
from .entries import Entry
from .errors import DataError
from .files import is_prediction
from .layouts import IMAGE_AFFIX, LAYOUTS, bare_mask
from .masks import IGNORE, MaskEncoding, MaskFacts, show_value
from .raw_masks import COLOUR

# Below this, values are class ids and not grey levels.
MAX_ID = 32
DECORATION = re.compile('|'.join([r'[_-](pred|prediction|0000)$', *(layout.strip for layout in LAYOUTS)]))


def match_predictions(truths: Sequence[Sequence[str]], predictions: Sequence[Entry]) -> list[tuple[Path, ...]]:
    """The files for each truth, which is given as its folders and stem. Empty where none or several could be meant.

    The same stem counts first, then the same without words such as `_mask`. Between equal stems the folders decide.
    """
    found: list[tuple[Path, ...]] = [()] * len(truths)
    used: set[Path] = set()
    for parts_of in (_exact, _loose):
        files: dict[str, dict[tuple[str, ...], list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for entry in predictions:
            if entry.path not in used:
                parts = parts_of((*entry.folders, entry.stem))
                for length in range(1, len(parts) + 1):
                    files['/'.join(parts[-length:])][entry.folders].append(entry)
        wanted = {index: parts_of(truth) for index, truth in enumerate(truths) if not found[index]}
        for length in range(max(map(len, wanted.values()), default=0), 0, -1):
            askers = defaultdict(list)
            for index, parts in wanted.items():
                if not found[index] and len(parts) >= length:
                    askers['/'.join(parts[-length:])].append(index)
            for tail, (index, *rivals) in askers.items():
                offers = [group for group in files.get(tail, {}).values() if group[0].path not in used]
                if not rivals and len(offers) == 1 and _one_mask(offers[0]):
                    found[index] = tuple(path for entry in offers[0] for path in entry.channels[0])
                    used.update(found[index])
    return found


def _exact(parts: Sequence[str]) -> tuple[str, ...]:
    return tuple(unicodedata.normalize('NFC', part) for part in parts)


def _loose(parts: Sequence[str]) -> tuple[str, ...]:
    *folders, stem = (part.casefold() for part in _exact(parts))
    stem = IMAGE_AFFIX.sub('', bare_mask(DECORATION.sub('', stem)))
    return tuple(part for part in (*folders, stem) if IMAGE_AFFIX.sub('', bare_mask(part)))


def _one_mask(entries: Sequence[Entry]) -> bool:
    """One file, or `x_mask` and `x_mask_1`, which are parts of one."""
    stems = {entry.stem for entry in entries}
    return len(entries) == 1 or (len(stems) == len(entries) and all(bare_mask(stem) != stem for stem in stems))


def read_as(
    truth: MaskEncoding, truths: Sequence[MaskFacts], files: Sequence[MaskFacts], stated: bool
) -> tuple[MaskEncoding, MaskEncoding]:
    """The encodings of the truth and of the predictions. Unless `stated`, the truth may lack a predicted class."""
    labels = dict(truth.table or {})
    if labels and not truth.by_colour:
        labels |= {colour: labels[index] for file in truths for index, colour in file.palette.items()}
    coloured = [file.in_colours() for file in files]
    colours = frozenset({0}).union(*(file.counts for file in coloured))
    # Either side may number the same colours in its own order.
    if max(colours) >= COLOUR and colours <= labels.keys():
        return truth, MaskEncoding({colour: labels[colour] for colour in colours}, truth.num_classes, by_colour=True)
    by_colour = reordered(files)
    truth, predicted = _read_values(truth, truths, coloured if by_colour else files, stated)
    return truth, replace(predicted, by_colour=by_colour)


def _read_values(
    truth: MaskEncoding, truths: Sequence[MaskFacts], files: Sequence[MaskFacts], stated: bool
) -> tuple[MaskEncoding, MaskEncoding]:
    values = frozenset({0}).union(*(file.counts for file in files))
    table, count = truth.table or {}, truth.num_classes
    own = values <= table.keys() and all(table[value] != IGNORE for value in values)
    ignores_alike = IGNORE in table.values() and values <= table.keys() and all(f.values != {0, IGNORE} for f in files)
    if own or ignores_alike:
        return truth, truth
    known = {value for value, label in table.items() if label != IGNORE}
    # Only our own ids are known to follow the order that was inferred for colours.
    unordered = count > 2 and not stated and min(known - {0}) >= COLOUR
    if unordered and (foreign := [file.path for file in files if not is_prediction(file.path)]):
        raise DataError(
            f"{foreign[0]}: is not in the truth's colours, so it is unclear which value is which class. List the "
            'R,G,B colour of each class in --mask-values, background first and in the order of the predicted ids.'
        )
    if count == 2 and (stated or not (known and max(values) > 1 and max(values | known) < MAX_ID)):
        try:
            return truth, decide_encoding(files, 2)
        except DataError:
            if stated or truth.table is None:
                raise
    elif count > 2 and values <= set(range(count)):
        # Beside a truth of 0, 1 and 3, a predicted 2 may be the id of 3, or a class that the truth lacks.
        if stated or max(known) > 2 * count:
            return truth, MaskEncoding({value: value for value in values}, count)
        if len(values) == count:
            raise DataError(
                f'{_holder(files, values - known)}, and the truth has {sorted(known)}. List the value of each class in '
                '--mask-values; a prediction of other values is then read as class ids.'
            )
    elif count > 2 and max(values) >= COLOUR:  # colours have no order that could follow the classes
        raise DataError(
            f'{_holder(files, frozenset({max(values - known)}))}, no class of the truth ({truth}). '
            "Save the predictions as class ids, or in the truth's own values."
        )
    elif len(values) == count and len(values & known) < count - 1 and max(values) > 2 * count:
        return truth, decide_encoding(files)  # the same classes in other levels

    # Small numbers are class ids on both sides, and the truth only lacks some.
    if stated or not (max(values | known) < MAX_ID or known == {0} or (known < values and max(values) < COLOUR)):
        raise DataError(f'{_holder(files, values - known)}, no class of the truth ({truth}).')
    both = decide_encoding([*truths, *files])
    return both, both


def _holder(files: Sequence[MaskFacts], values: frozenset[int]) -> str:
    return f'{next(file.path for file in files if min(values) in file.counts)}: holds {show_value(min(values))}'
