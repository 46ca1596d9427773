"""Pairing each image of a folder with its masks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .entries import Entry, join_series, list_entries, sort_roles, to_sources
from .errors import DataError, raise_problems
from .files import EXTENSIONS, Source, is_nifti
from .layouts import OWN_LAYOUT, Layout, folder_meaning, recognise
from .matching import Matcher

NAME_THEM = 'Name the two folders with --images and --masks, or data_prefix=dict(img_path=..., seg_map_path=...).'


@dataclass(frozen=True)
class Case:
    """A scan and its masks. `name` is its path without the image folder and the extension."""

    name: str
    source: Source
    masks: tuple[Path, ...]
    split: str | None = None  # the one that its folders give it

    def __hash__(self) -> int:
        return hash(self.name)  # hashing every path of a DICOM series is slow

    @property
    def image(self) -> Path:
        return self.source.path

    @property
    def stem(self) -> str:
        return self.source.stem


@dataclass(frozen=True)
class Listing:
    cases: list[Case]
    layout: Layout
    channel_names: tuple[str, ...]
    notes: list[str]
    problems: list[str]


def find_cases(root: str | Path, image_dir: str | None = None, mask_dir: str | None = None) -> list[Case]:
    """List the cases under `root`, sorted by name. Every image needs a mask, and every mask an image."""
    listing = list_cases(Path(root).expanduser(), image_dir, mask_dir)
    raise_problems(listing.problems)
    return listing.cases


def list_cases(root: Path, image_dir: str | None, mask_dir: str | None) -> Listing:
    images, masks, apart, layout, notes = _sort_files(root, image_dir, mask_dir)
    if not images or not masks:
        raise DataError(
            f'{root}: found {len(images)} images and {len(masks)} masks ({", ".join(EXTENSIONS)}). Expected folders '
            f'such as images/ and masks/, or files such as x.png beside x_mask.png. {NAME_THEM}'
        )
    if any(is_nifti(mask.path) for mask in masks):
        images = join_series(images, root)
    if apart:
        several = len({mask.split for mask in masks}) > 1
        images = [_without_role(image, several) for image in images]
    for split in sorted({image.split for image in images} - {mask.split for mask in masks} - {None, 'train'}, key=str):
        count, images = len(images), [image for image in images if image.split != split]
        notes.append(f'The {count - len(images)} files of the {split} split have no masks and are left out.')

    matcher = Matcher(images, masks, layout)
    problems = matcher.problems
    paired = [index for index, image in enumerate(matcher.images) if matcher.masks_of[index]]
    names = Counter(matcher.images[index].channel_names for index in paired).most_common(1)
    channel_names = names[0][0] if names else ()
    cases = []
    for index, source in zip(paired, to_sources([matcher.images[index] for index in paired], root), strict=True):
        image = matcher.images[index]
        if image.channel_names == channel_names:
            name = '/'.join(filter(None, (*image.folders, image.stem)))
            cases.append(Case(name, source, tuple(mask.path for mask in matcher.masks_of[index]), image.split))
        else:
            problems.append(f'{image.path}: has the channels {image.channel_names}, and others have {channel_names}.')
    by_name: dict[str, Case] = {}
    for case in cases:  # a split and the scores know a case by its name alone
        if (other := by_name.setdefault(case.name, case)) is not case:
            problems.append(f'{case.image}: would be the case {case.name!r}, as {other.image} is. Rename one.')
    if not paired:
        problems.insert(0, f'{root}: no image shares its name with a mask. {NAME_THEM}')
    return Listing(sorted(cases, key=lambda case: case.name), layout, channel_names, notes, problems)


def _sort_files(
    root: Path, image_dir: str | None, mask_dir: str | None
) -> tuple[list[Entry], list[Entry], bool, Layout, list[str]]:
    if not root.is_dir():
        cause = 'is not a folder' if root.exists() else 'no such folder'
        raise DataError(f'{root}: {cause}. Name the images and masks, in a config with --cfg-options data_root=FOLDER.')
    if (image_dir is None) != (mask_dir is None):
        raise DataError(f'{root}: name both the image folder and the mask folder, or neither.')
    if image_dir is not None and mask_dir is not None and root / image_dir != root / mask_dir:
        images, masks = (list_entries(root / folder)[0] for folder in (image_dir, mask_dir))
        inside = {mask.path for mask in masks} if (root / mask_dir).is_relative_to(root / image_dir) else set()
        images = [image for image in images if image.path not in inside]
        return images, masks, False, recognise(entry.path.absolute().as_posix() for entry in (*images, *masks)), []

    entries, layout = list_entries(root / (image_dir or ''))
    images, masks, apart = sort_roles(entries)
    notes = []
    if others := len(entries) - len(images) - len(masks):
        notes.append(f'{others} files outside the image and mask folders are left out.')
    if apart:
        for role in images, masks:
            _check_one_folder(root, role)
    return images, masks, apart, layout, notes


def _without_role(image: Entry, with_split: bool) -> Entry:
    """Drop the image folder from a name. `Training_Input` becomes `train` where that tells cases apart."""
    if image.role_folder not in image.folders:  # it is a DICOM series' own, and names it
        return image
    at = image.folders.index(image.role_folder)
    others = image.folders[:at] + image.folders[at + 1 :]
    says_split = with_split and image.split and folder_meaning(image.folders[at], OWN_LAYOUT)[1]
    return replace(image, folders=(*others[:at], str(image.split), *others[at:]) if says_split else others)


def _check_one_folder(root: Path, entries: Sequence[Entry]) -> None:
    """Two mask folders may be two observers, or two organs, and must not be united."""
    folders: dict[str, tuple[str, ...]] = {}
    for entry in entries:
        if (other := folders.setdefault(entry.key(''), entry.folders)) != entry.folders:
            both = ' and '.join('/'.join(path) for path in (other, entry.folders))
            raise DataError(f'{root}: both {both} look like {entry.role} folders. {NAME_THEM}')
