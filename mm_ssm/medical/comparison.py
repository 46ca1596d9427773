"""A folder of predictions paired with its truth. Where it can, it decodes each mask once and no image."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .classes import decide_classes, name_classes
from .collection import Collection, open_collection
from .entries import Entry, list_entries, sort_roles
from .errors import DataError, raise_problems
from .files import Source, is_dicom, stem_of
from .layouts import OWN_LAYOUT, Layout, bare_mask
from .masks import MaskEncoding, MaskFacts, unite
from .pairing import Case, list_cases
from .predictions import match_predictions, read_as
from .raw_masks import RawMask, read_mask
from .raw_scans import check_fit, read_raw
from .readers import is_turned
from .scans import Reading, Scan
from .split_files import read_sides
from .splits import SPLITS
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
            unite((self.predicted_encoding.decode(mask.values) for mask in predictions), pair.predictions),
            unite((self.encoding.decode(mask.values) for mask in masks), pair.masks),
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
    predictions, _ = _list_masks(pred)
    cases, layout = _list_truth(truth, {entry.stem for entry in predictions}, options)
    everything = [path for case in cases for path in case.masks]

    split = None if split == 'all' else split
    official = split == 'test' and {'train', 'test'} <= {case.split for case in cases}
    images = [case.image for case in cases if case.source.channels]
    by_groups = split is not None and split_file is None and not official
    if by_groups and not images:
        raise DataError(f'{truth}: holds only masks, so it has no {split!r} split.')
    data = None
    if by_groups or any(is_dicom(path) or is_turned(path) for path in images):
        data = open_collection(truth, **options)
    if split is not None:
        sides = [case.split or '' for case in cases]
        if split_file is not None:
            sides = read_sides(split_file, [case.name for case in cases])
        elif data and by_groups:
            sides = data.sides()
        if not (cases := [case for case, side in zip(cases, sides, strict=True) if side == split]):
            raise DataError(f'{truth}: has no case in the split {split!r}. The splits are {", ".join(SPLITS)}.')

    names = [case.name.split('/') for case in cases]
    single = pred.is_file() and len(cases) == 1
    matches = [(pred,)] if single else match_predictions(names, predictions)
    missing = [case for case, files in zip(cases, matches, strict=True) if not files]
    hint = (
        ' To score one side of a dataset, name its split.' if images and not split and len(missing) < len(cases) else ''
    )
    raise_problems([f'{case.masks[0]}: has no prediction in {pred}, or several.{hint}' for case in missing])
    pairs = [
        Pair(case.name, files, case.masks, case.source if case.source.channels else None)
        for case, files in zip(cases, matches, strict=True)
    ]

    masks = _Masks(data.reading.slice_axis if data else options.get('slice_axis') or 'axial')
    predicted = [path for files in matches for path in files]
    facts = masks.survey([path for pair in pairs for path in (*pair.masks, *pair.predictions)] + everything)
    truths = [facts[path] for path in everything]
    given = [options.get(name) for name in ('classes', 'num_classes', 'mask_values')]
    classes, alone = decide_classes(truth, truths, given[0], given[1], given[2], layout.structure)
    stated = any(given) or (truth / 'dataset.json').is_file()
    encoding, predicted_encoding = read_as(alone, truths, [facts[path] for path in predicted], stated)
    window = options.get('window') or layout.window
    return Comparison(
        pairs,
        classes if encoding is alone else name_classes(encoding, layout.structure),
        [f'Truth: {encoding}.', f'Predictions: {predicted_encoding}.'],
        sorted({entry.path for entry in predictions}.difference(predicted)),
        encoding,
        predicted_encoding,
        data.reading
        if data
        else Reading(truths[0].volume, window=window and list(window), slice_axis=masks.slice_axis),
        masks,
        data,
        {case.name: (case, fact.spacing) for case, fact in zip(data.cases, data.facts, strict=True)} if data else {},
    )


def _list_masks(path: Path) -> tuple[list[Entry], Layout]:
    """A file, a dataset's masks, or all the files of a folder that is no dataset."""
    if path.is_file():
        return [Entry(((path,),), (), stem_of(path))], OWN_LAYOUT
    entries, layout = list_entries(path)
    entries = [entry for entry in entries if 'overlays' not in entry.folders]
    if not entries:
        raise DataError(f'{path}: holds no masks.')
    images, masks, apart = sort_roles(entries)
    stems = {image.stem for image in images}
    return masks if apart or any(bare_mask(mask.stem) in stems for mask in masks) else entries, layout


def _list_truth(truth: Path, predicted: set[str], options: dict[str, Any]) -> tuple[list[Case], Layout]:
    """The cases of a dataset, or of a folder of masks, whose sources then have no files."""
    folders = options.get('image_dir'), options.get('mask_dir')
    try:
        listing = list_cases(truth, *folders)
    except DataError:
        if any(folders) or (truth.is_dir() and sort_roles(list_entries(truth)[0])[2]):
            raise
    else:
        if listing.cases or any(folders):
            raise_problems(listing.problems)
            return listing.cases, listing.layout
    entries, layout = _list_masks(truth)
    by_name = defaultdict(list)
    for entry in entries:
        stem = bare_mask(entry.stem) or entry.stem
        by_name[entry.folders, stem].append(entry)
    cases = []
    for (parents, stem), parts in by_name.items():
        # scan_seg_1 and scan_seg_2 are two cases if each has its prediction, and x_mask and x_mask_1 are one.
        numbered = all(entry.stem[-1].isdigit() and entry.stem in predicted for entry in parts)
        for group in [[entry] for entry in parts] if numbered else [parts]:
            name = '/'.join(
                (*parents, group[0].stem if numbered or group[0].stem in predicted and len(group) == 1 else stem)
            )
            cases.append(Case(name, Source(name, ()), tuple(entry.path for entry in group), group[0].split))
    return cases, layout
