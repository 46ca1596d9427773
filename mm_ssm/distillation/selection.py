"""Choosing the scans of a folder that may be learnt from: no mask, and nothing that a split holds out."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mm_ssm.medical import Collection, DataError, Source, list_inputs, open_collection, saved_options
from mm_ssm.medical.duplicates import duplicate_limit
from mm_ssm.medical.entries import list_entries, sort_roles
from mm_ssm.medical.pairing import list_cases
from mm_ssm.medical.split_files import collection_options, names_its_data

UNREAD = ('.webp', '.avif', '.heic', '.heif', '.jp2', '.jxl', '.ppm', '.pgm')


@dataclass(frozen=True)
class Selection:
    sources: list[Source]
    note: str
    collection: Collection | None = None  # if the folder is a segmentation dataset
    sides: list[str] = field(default_factory=list)  # of all its cases


class HeldOut:
    """The cases of a saved split that are not in training, known by what they show."""

    def __init__(self, split_file: str) -> None:
        root, options = saved_options(split_file)
        del options['split_file']
        data = open_collection(root, **options)
        thumbnails = np.stack([fact.thumbnail for fact in data.facts])
        self._limit = duplicate_limit(thumbnails)
        self._thumbnails = thumbnails[_held_out(data, data.sides(split_file=split_file))]

    def has(self, thumbnail: np.ndarray) -> bool:
        return bool((self._thumbnails @ thumbnail > self._limit).any())


def select(root: Path, everything: bool, split: Mapping[str, Any], dataset: Mapping[str, Any]) -> Selection:
    """`split` holds the given arguments of `Collection.sides`, and `dataset` those of `MedicalSegDataset`."""
    if not root.is_dir():
        cause = 'is not a folder' if root.exists() else 'no such folder'
        raise DataError(f'{root}: {cause}. Name the images with --cfg-options data_root=FOLDER.')
    if everything and split:
        raise DataError(f"{root}: split='all' takes every image, so no split_file, seed, ratios or fold can apply.")
    options = collection_options(dataset)
    if 'split_file' in split and names_its_data(split['split_file']):
        saved = saved_options(split['split_file'])[1]
        options = {name: saved[name] if given is None else given for name, given in options.items()}
    problems = _pairing_problems(root, options['image_dir'], options['mask_dir'])
    if problems is None and split:
        raise DataError(
            f'{root}: holds no images paired with masks, so it has no split. Name the folder that fit was given, '
            "or keep a fit's validation and test images out of this one with held_out=['RUN/split.json']."
        )
    if problems is None or (problems and everything and options['image_dir'] is None):
        return _select_unpaired(root, everything)
    if problems:
        raise DataError(
            f"{root}: has masks, but cannot be split into training and test cases. Mend it, or set split='all' to "
            'learn from every image.',
            *problems,
        )
    data = open_collection(root, **options)
    sides = ['train'] * len(data.cases) if everything else data.sides(**split)
    sources = [case.source for case, held in zip(data.cases, _held_out(data, sides), strict=True) if not held]
    note = f'{len(sources)} of its {len(data.cases)} cases are neither held out nor near-duplicates of one that is.'
    return Selection(sources, note, data, sides)


def unread_pictures(root: Path) -> Counter[str]:
    """The number of pictures in each format that the readers pass over."""
    suffixes = (os.path.splitext(name)[1].lower() for _, _, names in os.walk(root) for name in names)
    return Counter(suffix for suffix in suffixes if suffix in UNREAD)


def _pairing_problems(root: Path, image_dir: str | None, mask_dir: str | None) -> Sequence[str] | None:
    """None if the folder is no segmentation dataset. A photo called carnival_mask.jpg does not make it one."""
    images, masks, apart = sort_roles(list_entries(root)[0])
    if not (image_dir or (images and masks)):
        return None
    try:
        listing = list_cases(root, image_dir, mask_dir)
    except DataError as error:
        return error.problems
    return listing.problems if listing.cases or apart or image_dir else None


def _select_unpaired(root: Path, everything: bool) -> Selection:
    found = list_inputs(root)
    entries = list_entries(root)[0]
    held = set() if everything else {entry.path for entry in entries if entry.split in ('val', 'test')}
    sources = [source for source in found if source.path not in held]
    notes = []
    if len(sources) < len(found):
        notes.append(f"{len(found) - len(sources)} scans in val and test folders are left out; split='all' takes them.")
    if others := len(entries) - sum(len(source.files) for source in found):
        notes.append(f'{others} files are left out as masks or predictions, or as lying outside the image folders.')
    return Selection(sources, ' '.join(notes))


def _held_out(data: Collection, sides: Sequence[str]) -> list[bool]:
    """An official or a hand-made split can have copies of one image on both sides."""
    groups = {group for group, side in zip(data.duplicates, sides, strict=True) if side != 'train'}
    return [group in groups for group in data.duplicates]
