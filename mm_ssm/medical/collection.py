"""A folder of cases, checked as a whole before any of it is used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .classes import decide_classes
from .decisions import decide_reading, decide_turns, describe
from .duplicates import group_duplicates
from .errors import DataError, raise_problems
from .groups import group_cases
from .masks import MaskEncoding, MaskValues, unite
from .pairing import Case, list_cases
from .raw_masks import RawMask, count_values, read_mask
from .readers import turn
from .scans import Reading, Scan, read_scan
from .split_files import read_sides
from .splits import SPLITS, assign_sides
from .survey import CaseFacts, read_all, survey


@dataclass(frozen=True)
class Collection:
    """The cases of a folder. `facts`, `duplicates`, `groups` and `positive` run parallel to `cases`."""

    root: Path
    layout: str
    cases: list[Case]
    classes: tuple[str, ...]
    encoding: MaskEncoding
    reading: Reading
    facts: list[CaseFacts]
    duplicates: list[int]  # a number that near-duplicates share
    groups: list[int]  # one that they share with the rest of their patient or video
    turns: dict[Case, int]
    notes: list[str]  # the decisions, for the user
    options: dict[str, Any]  # as given, under MedicalSegDataset's names

    @cached_property
    def counts(self) -> dict[Case, np.ndarray]:
        """Each case's pixels of each class."""
        counts, classes = {}, range(len(self.classes))
        united = [case for case in self.cases if len(case.masks) > 1]
        results = dict(zip(united, read_all(lambda case: count_values(self.read_labels(case)), united), strict=True))
        raise_problems([str(result) for result in results.values() if isinstance(result, DataError)])
        for case, fact in zip(self.cases, self.facts, strict=True):
            found = result if isinstance(result := results.get(case), dict) else self.encoding.count(fact.masks[0])
            counts[case] = np.array([found.get(label, 0) for label in classes])
        return counts

    @cached_property
    def positive(self) -> list[bool]:
        return [bool(counts[1:].any()) for counts in self.counts.values()]

    @cached_property
    def checksums(self) -> dict[Case, str]:
        """Of each image's pixels."""
        return {case: fact.checksum for case, fact in zip(self.cases, self.facts, strict=True)}

    def sides(
        self,
        ratios: Sequence[float] = (0.7, 0.1, 0.2),
        seed: int = 0,
        fold: Sequence[int] | None = None,
        split_file: str | Path | None = None,
    ) -> list[str]:
        """Each case's split: as a saved file has it, else the official one, else by the ratios."""
        names = [case.name for case in self.cases]
        if split_file is None:
            return assign_sides(names, self.groups, self.positive, [c.split for c in self.cases], ratios, seed, fold)
        if fold is not None:
            raise DataError(f'{split_file}: fixes the split, so fold={fold} cannot apply. Give only one of them.')
        return read_sides(split_file, names)

    def split(
        self,
        name: str,
        ratios: Sequence[float] = (0.7, 0.1, 0.2),
        seed: int = 0,
        skip_empty: bool = False,
        fold: Sequence[int] | None = None,
        split_file: str | Path | None = None,
    ) -> list[Case]:
        """The cases of 'train', 'val', 'test' or 'all'. `skip_empty` acts after the split, so no case changes sides."""
        if name not in (*SPLITS, 'all'):
            raise DataError(f"split={name!r} must be 'train', 'val', 'test' or 'all'.")
        sides = self.sides(ratios, seed, fold, split_file)
        cases = [
            case
            for case, side, positive in zip(self.cases, sides, self.positive, strict=True)
            if name in (side, 'all') and (positive or not skip_empty)
        ]
        if not cases:
            raise DataError(
                f'{self.root}: no case is left for the {name!r} split. There are {len(self.cases)} cases, '
                f'{sum(self.positive)} with foreground, in {len(set(self.groups))} groups that must stay together.'
            )
        return cases

    def check_learnable(self) -> None:
        if not any(self.positive):
            raise DataError(f'{self.root}: every mask is empty, so there is nothing to learn.')

    def read_scan(self, case: Case) -> Scan:
        return read_scan(case.source, self.reading)

    def read_labels(self, case: Case) -> np.ndarray:
        """The union of the case's masks, as (H, W) or (S, H, W) uint8 class ids with 255 for ignored pixels."""
        masks = (self.upright(case, read_mask(path, self.reading.slice_axis)) for path in case.masks)
        return unite(map(self.encoding.read, masks), case.masks)

    def upright(self, case: Case, mask: RawMask) -> RawMask:
        """Turn a mask that was drawn on its image's stored pixels."""
        if case not in self.turns or mask.orientation > 1:
            return mask
        return replace(mask, values=np.ascontiguousarray(turn(mask.values, self.turns[case])))

    def dataset_options(self) -> dict[str, Any]:
        """The arguments with which `MedicalSegDataset` opens this folder in the same way, as plain data."""
        given = {name: value for name, value in self.options.items() if value is not None}
        return dict(data_root=str(self.root.absolute()), metainfo=dict(classes=list(self.classes)), **given)


def open_collection(
    root: str | Path,
    num_classes: int | None = None,
    mask_values: MaskValues = None,
    image_dir: str | None = None,
    mask_dir: str | None = None,
    *,
    classes: Sequence[str] | None = None,
    window: Sequence[float] | None = None,
    slice_axis: str | None = None,
    group_by: str | None = None,
    mask_frame: str | None = None,
) -> Collection:
    """Pair and read every file under `root`, and decide what they mean where no argument says so. Writes nothing."""
    root = Path(root).expanduser()
    listing = list_cases(root, image_dir, mask_dir)
    results = survey(listing.cases)
    failures = [problem for result in results if isinstance(result, DataError) for problem in result.problems]
    raise_problems([*listing.problems, *failures])
    cases, facts = listing.cases, [result for result in results if isinstance(result, CaseFacts)]

    masks = [mask for fact in facts for mask in fact.masks]
    names, encoding = decide_classes(root, masks, classes, num_classes, mask_values, listing.layout.structure)
    reading = decide_reading(listing, facts, encoding.class_values, window, slice_axis)
    turns = decide_turns(cases, facts, mask_frame)
    duplicates = group_duplicates(np.stack([fact.thumbnail for fact in facts]))
    groups, reasons = group_cases(cases, duplicates, [fact.patient for fact in facts], listing.layout, group_by)

    notes = [f'Masks: {encoding}.', f'Images: {describe(reading)}.', *listing.notes]
    if united := sum(len(case.masks) > 1 for case in cases):
        notes.append(f'{united} cases have several masks, which are united.')
    if turns:
        notes.append(f'The masks of {len(turns)} cases are turned by the EXIF tag of their image.')
    if reasons:
        notes.append(f'A split keeps cases together by {" and by ".join(reasons)}.')
    prefix = None if image_dir is None else dict(img_path=str(image_dir), seg_map_path=str(mask_dir))
    options: dict[str, Any] = dict(mask_values=mask_values, window=window, slice_axis=slice_axis, group_by=group_by)
    options |= dict(mask_frame=mask_frame, data_prefix=prefix)
    found = Collection(
        root, listing.layout.name, cases, names, encoding, reading, facts, duplicates, groups, turns, notes, options
    )
    found.counts  # noqa: B018  # reading them finds the masks of one image that contradict each other
    return found
