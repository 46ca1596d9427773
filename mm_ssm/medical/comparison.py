"""A folder of predictions paired with its truth. Where it can, it decodes each mask once and no image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .classes import decide_classes, name_classes
from .collection import Collection, open_collection
from .entries import Entry
from .errors import DataError, raise_problems
from .files import Source, is_dicom
from .mask_folders import list_predictions, list_truths
from .masks import MaskEncoding, MaskFacts, unite
from .pairing import Case
from .predictions import match_predictions, read_as
from .raw_masks import RawMask, read_mask
from .raw_scans import check_fit, read_raw
from .readers import is_turned
from .scans import Reading, Scan
from .split_files import read_sides
from .survey import read_all

KEPT_BYTES = 200_000_000


@dataclass(frozen=True)
class Pair:
    name: str
    predictions: tuple[Path, ...]  # several, like the masks, are united
    masks: tuple[Path, ...]
    source: Source | None

    @property
    def prediction(self) -> Path:
        return self.predictions[0]


class _Masks:
    """Mask files, decoded to find what their values mean. The first are kept for the scoring."""

    def __init__(self, slice_axis: str) -> None:
        self.slice_axis, self.room = slice_axis, KEPT_BYTES
        self.kept: dict[Path, RawMask] = {}

    def survey(self, paths: Sequence[Path]) -> dict[Path, MaskFacts]:
        results = read_all(self._inspect, list(dict.fromkeys(paths)))
        raise_problems([str(result) for result in results if isinstance(result, DataError)])
        return {result.path: result for result in results if isinstance(result, MaskFacts)}

    def read(self, path: Path) -> RawMask:
        return self.kept.get(path) or read_mask(path, self.slice_axis)

    def _inspect(self, path: Path) -> MaskFacts:
        mask = self.read(path)
        self.room -= mask.values.nbytes
        if self.room > 0:
            self.kept[path] = mask
        return MaskFacts.of(path, mask)


@dataclass(frozen=True)
class Comparison:
    pairs: list[Pair]
    classes: tuple[str, ...]
    notes: list[str]
    unmatched: list[Path]  # predictions without a truth
    encoding: MaskEncoding
    predicted_encoding: MaskEncoding
    reading: Reading
    _masks: _Masks
    _data: Collection | None  # where the images have a say in how the masks are read
    _cases: dict[str, tuple[Case, tuple[float, ...] | None]]

    def read(self, pair: Pair) -> tuple[np.ndarray, np.ndarray, tuple[float, ...] | None]:
        """The prediction and the truth as class ids, and the spacing in mm if it is known."""
        masks, predictions = ([self._masks.read(path) for path in paths] for paths in (pair.masks, pair.predictions))
        if self._data:
            case, spacing = self._cases[pair.name]
            masks = [self._data.upright(case, mask) for mask in masks]
        first = masks[0]
        for path, mask in zip((*pair.masks, *pair.predictions), (*masks, *predictions), strict=True):
            check_fit(path, mask.values.shape, mask.grid, f'the truth {pair.masks[0]}', first.values.shape, first.grid)
        return (
            unite(map(self.predicted_encoding.read, predictions), pair.predictions),
            unite(map(self.encoding.read, masks), pair.masks),
            first.grid.spacing if first.grid else spacing if self._data else None,
        )

    def read_scan(self, pair: Pair) -> Scan | None:
        """The image, for display, if the truth is a dataset."""
        if pair.source is None:
            return None
        raw = read_raw(pair.source, self.reading.slice_axis, self.reading.volume)
        reading = replace(self.reading, modalities=raw.modalities)
        return Scan(reading.scale(raw.pixels, raw.grid is not None), raw.spacing, raw.grid, reading)


def open_comparison(
    pred: str | Path, truth: str | Path, split: str | None = None, split_file: str | Path | None = None, **options: Any
) -> Comparison:
    """`truth` is a mask, a folder of masks or a dataset, and `options` are those of `open_collection`."""
    pred, truth = Path(pred).expanduser(), Path(truth).expanduser()
    predictions = list_predictions(pred)
    stems = {entry.stem for entry in predictions}
    cases, layout = list_truths(truth, stems, options.get('image_dir'), options.get('mask_dir'))
    everything = [path for case in cases for path in case.masks]
    data, chosen = _choose(truth, cases, None if split == 'all' else split, split_file, options)
    pairs = _pair(pred, predictions, cases, chosen)

    masks = _Masks(data.reading.slice_axis if data else options.get('slice_axis') or 'axial')
    predicted = [path for pair in pairs for path in pair.predictions]
    facts = masks.survey([path for pair in pairs for path in (*pair.masks, *pair.predictions)] + everything)
    truths = [facts[path] for path in everything]
    given = [options.get(name) for name in ('classes', 'num_classes', 'mask_values')]
    classes, alone = decide_classes(truth, truths, given[0], given[1], given[2], layout.structure)
    stated = any(given) or (truth / 'dataset.json').is_file()
    encoding, predicted_encoding = read_as(alone, truths, [facts[path] for path in predicted], stated)
    window = options.get('window') or layout.window
    reading = Reading(truths[0].volume, window=window and list(window), slice_axis=masks.slice_axis)
    return Comparison(
        pairs,
        classes if encoding is alone else name_classes(encoding, layout.structure),
        [f'Truth: {encoding}.', f'Predictions: {predicted_encoding}.'],
        sorted({entry.path for entry in predictions}.difference(predicted)),
        encoding,
        predicted_encoding,
        data.reading if data else reading,
        masks,
        data,
        {case.name: (case, fact.spacing) for case, fact in zip(data.cases, data.facts, strict=True)} if data else {},
    )


def _choose(
    truth: Path, cases: list[Case], split: str | None, split_file: str | Path | None, options: dict[str, Any]
) -> tuple[Collection | None, list[Case]]:
    """The cases of the split, after the whole dataset if its images had to be read."""
    official = split == 'test' and {'train', 'test'} <= {case.split for case in cases}
    images = [case.image for case in cases if case.source.channels]
    by_groups = split is not None and split_file is None and not official
    if by_groups and not images:
        raise DataError(f'{truth}: holds only masks, so it has no {split!r} split.')
    needed = by_groups or any(is_dicom(path) or is_turned(path) for path in images)
    data = open_collection(truth, **options) if needed else None
    if split is None:
        return data, cases
    if split_file is not None:
        sides = read_sides(split_file, [case.name for case in cases])
    else:
        sides = data.sides() if data and by_groups else [case.split or '' for case in cases]
    if split not in sides:
        raise DataError(f'{truth}: has no case in the split {split!r}.')
    return data, [case for case, side in zip(cases, sides, strict=True) if side == split]


def _pair(pred: Path, predictions: list[Entry], cases: list[Case], chosen: list[Case]) -> list[Pair]:
    """All cases claim their predictions first, so that a chosen one cannot take another's of the same stem."""
    found: dict[Case, tuple[Path, ...]] = {chosen[0]: (pred,)} if pred.is_file() and len(chosen) == 1 else {}
    for rivals in cases, chosen:
        taken = {path for files in found.values() for path in files}
        left = [case for case in rivals if not found.get(case)]
        free = [entry for entry in predictions if entry.path not in taken]
        found.update(zip(left, match_predictions([case.name.split('/') for case in left], free), strict=True))
    if missing := [case for case in chosen if not found[case]]:
        whole = len(missing) < len(chosen) == len(cases) and cases[0].source.channels
        raise DataError(
            f'{len(missing)} of {len(chosen)} cases lack their prediction in {pred}.'
            + (' To score one side of a dataset, give --run RUN or --split test.' if whole else ''),
            *(f'{case.masks[0]}: has no prediction, or several.' for case in missing),
        )
    return [Pair(case.name, found[case], case.masks, case.source if case.source.channels else None) for case in chosen]
