"""Sorting a folder's files into images and masks by their names alone."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .errors import DataError
from .files import Source, is_dicom, stem_of, walk
from .layouts import CHANNEL, MASK_PREFIX, MASK_SUFFIX, Layout, bare_mask, folder_meaning, recognise


@dataclass(frozen=True)
class Entry:
    """A file, a DICOM series, or the channels of one scan."""

    channels: tuple[tuple[Path, ...], ...]
    folders: tuple[str, ...]  # from the root
    stem: str
    role: str | None = None  # by its folders
    split: str | None = None
    place: tuple[str, ...] = ()  # the folders that say more than a role or a split
    role_folder: str | None = None
    channel_names: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return self.channels[0][0]

    def key(self, stem: str) -> str:
        """What an image and its masks share. `case/case.png`, `case/image.png` and `case.png` can meet in it."""
        parts = (*self.place, stem) if stem and self.place[-1:] != (stem,) else self.place
        return unicodedata.normalize('NFC', '/'.join((self.split or '', *parts)))


def list_entries(root: Path) -> tuple[list[Entry], Layout]:
    if not root.is_dir():
        raise DataError(f'{root}: {"is not a folder" if root.exists() else "no such folder"}.')
    files, top = list(walk(root)), root.resolve().name
    layout = recognise('/'.join(('', top, *folders, path.name)) for folders, path in files)
    skip = re.compile(layout.skip)
    files = [
        (folders, path) for folders, path in files if not skip.search('/'.join((*folders, path.name)).lower())
    ] or files
    # A folder that holds everything tells nothing apart, though it be called BUSI_with_GT.
    shared = len(_shared({folders for folders, _ in files}))
    meanings = {folders: _read_folders(folders, shared, layout) for folders in {folders for folders, _ in files}}
    return [Entry(((path,),), folders, stem_of(path), *meanings[folders]) for folders, path in files], layout


def _read_folders(
    folders: tuple[str, ...], shared: int, layout: Layout
) -> tuple[str | None, str | None, tuple[str, ...], str | None]:
    """An entry's role, split, place and role folder. In `ct/images` and `images/ct`, `ct` is a place."""
    meanings = [(name, *folder_meaning(name, layout)) for name in folders]
    own = meanings[shared:]
    roles = sorted(
        ((name, role) for name, role, _, _ in own if role),
        key=lambda found: (found[1] != 'mask', not re.search('im(g|ag)', found[0], re.IGNORECASE)),
    )
    role_folder, role = roles[0] if roles else (None, None)
    place = tuple(
        name
        for depth, (name, _, split, more) in enumerate(meanings)
        if more or not (split or name == role_folder or depth < shared)
    )
    return role, next((split for _, _, split, _ in own if split), None), place, role_folder


def _shared(paths: set[tuple[str, ...]]) -> tuple[str, ...]:
    first, last = min(paths, default=()), max(paths, default=())
    while first != last[: len(first)]:
        first = first[:-1]
    return first


def sort_roles(entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry], bool]:
    """The images, the masks, and whether they lie in folders of their own. Files beside such folders are neither."""
    if {'image', 'mask'} <= {entry.role for entry in entries}:
        at_top = {entry.role for entry in entries if len(entry.folders) == 1} >= {'image', 'mask'}
        if at_top:  # then a run folder beside them may have its own masks/
            entries = [entry for entry in entries if entry.split or entry.folders[:1] != entry.place[:1]]
        return [e for e in entries if e.role == 'image'], [e for e in entries if e.role == 'mask'], True
    owners = {bare_mask(entry.stem) for entry in entries if MASK_SUFFIX.search(entry.stem)}
    images: list[Entry] = []
    masks: list[Entry] = []
    for entry in entries:
        hinted = entry.role == 'mask' or MASK_PREFIX.search(entry.stem)
        (masks if MASK_SUFFIX.search(entry.stem) or (hinted and entry.stem not in owners) else images).append(entry)
    if masks and all(mask.role == 'mask' for mask in masks) and (folder := _image_folder(images, masks)):
        rest = (replace(image, place=tuple(name for name in image.place if name != folder)) for image in images)
        return [replace(image, role='image', role_folder=folder) for image in rest], masks, True
    if {mask.folders for mask in masks} <= {image.folders for image in images}:  # then no folder has a role
        images, masks = ([replace(entry, place=entry.folders) for entry in role] for role in (images, masks))
    return images, masks, False


def _image_folder(images: Sequence[Entry], masks: Sequence[Entry]) -> str | None:
    """The one folder, of any name, that stands to the images as a mask folder does to their masks."""
    own = {name for image in images for name in image.place}.difference(*(mask.place for mask in masks))
    named_alike = not {image.stem for image in images}.isdisjoint(bare_mask(mask.stem) for mask in masks)
    return min(own) if len(own) == 1 and named_alike and all(min(own) in image.place for image in images) else None


def join_series(entries: Iterable[Entry], root: Path) -> list[Entry]:
    """Make one entry of each DICOM series. It takes its folder's name, as its own fields can name the patient."""
    joined = []
    by_folder: dict[Path, dict[Path, Entry]] = defaultdict(dict)
    for entry in entries:
        if is_dicom(entry.path):
            by_folder[entry.path.parent][entry.path] = entry
        else:
            joined.append(entry)
    for folder, files in by_folder.items():
        from .dicom import group_series

        series = group_series(list(files))
        stacks = [paths for paths in series if len(paths) > 1]
        joined += [files[paths[0]] for paths in series if len(paths) == 1]
        for number, paths in enumerate(stacks, 1):
            entry = files[paths[0]]
            name = folder.name if entry.folders else root.resolve().name
            place = entry.place[:-1] if entry.place[-1:] == (name,) else entry.place
            stem = name if len(stacks) == 1 else f'{name}_series{number}'
            joined.append(replace(entry, channels=(paths,), folders=entry.folders[:-1], stem=stem, place=place))
    return joined


def join_channels(entries: Iterable[Entry], is_channel: Callable[[Entry, str, str], bool]) -> list[Entry]:
    """Make one entry of `x_0000` and `x_0001`, or `x_flair` and `x_t1`, where `is_channel(entry, 'x', suffix)`."""
    joined, scans = [], defaultdict(list)
    for entry in entries:
        found = CHANNEL.search(entry.stem)
        if found and is_channel(entry, base := entry.stem[: found.start()], found[1].lower()):
            scans[entry.folders, base].append((found[1].lower(), entry))
        else:
            joined.append(entry)
    for (_, base), parts in scans.items():
        names, members = zip(*sorted(parts, key=lambda part: part[0]), strict=True)
        channels = tuple(member.channels[0] for member in members)
        joined.append(replace(members[0], channels=channels, stem=base, channel_names=names))
    return joined


def to_sources(entries: Sequence[Entry], root: Path) -> list[Source]:
    """Name each scan's output by its stem. Those that would collide keep their folders, then their extension."""
    stems = [entry.stem or (entry.folders or (root.resolve().name,))[-1] for entry in entries]
    longer: Sequence[Callable[[Entry, int], Sequence[str]]] = (
        lambda entry, index: (*entry.folders, entry.stem),
        lambda entry, index: (*entry.folders, entry.path.name),
        lambda entry, index: (*entry.folders, f'{entry.path.name}-{index}'),
    )
    for parts in longer:
        taken = Counter(map(str.casefold, stems))  # the output may lie on a disk that ignores case
        stems = [
            '/'.join(filter(None, parts(entry, index))) if taken[stem.casefold()] > 1 else stem
            for index, (entry, stem) in enumerate(zip(entries, stems, strict=True))
        ]
    return [Source(stem, entry.channels) for entry, stem in zip(entries, stems, strict=True)]
