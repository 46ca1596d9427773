"""The masks of a dataset, a folder or a file, listed as cases. Without an image, a case's source has no files."""

from collections import defaultdict
from pathlib import Path

from .entries import Entry, list_entries, sort_roles
from .errors import DataError, raise_problems
from .files import Source, stem_of
from .layouts import OWN_LAYOUT, Layout, bare_mask
from .pairing import Case, Listing, list_cases


def list_predictions(path: Path) -> list[Entry]:
    """Another dataset's masks can stand in for predictions, as a second observer's do."""
    if listing := _as_dataset(path, None, None):
        names = [case.name.split('/') for case in listing.cases]
        return [
            Entry((case.masks,), tuple(name[:-1]), name[-1]) for case, name in zip(listing.cases, names, strict=True)
        ]
    return _list_files(path)[0]


def list_truths(
    path: Path, predicted: set[str], image_dir: str | None, mask_dir: str | None
) -> tuple[list[Case], Layout]:
    """`predicted` holds the predictions' stems."""
    if listing := _as_dataset(path, image_dir, mask_dir):
        return listing.cases, listing.layout
    entries, layout = _list_files(path)
    by_image = defaultdict(list)
    for entry in entries:
        by_image[entry.folders, bare_mask(entry.stem) or entry.stem].append(entry)
    cases = []
    for (folders, bare), parts in by_image.items():
        # x_mask and x_mask_1 are one case, but x_seg_1 and x_seg_2 are two if each has its prediction.
        apart = all(entry.stem in predicted and (len(parts) == 1 or entry.stem[-1].isdigit()) for entry in parts)
        for stem, group in [(entry.stem, [entry]) for entry in parts] if apart else [(bare, parts)]:
            name = '/'.join((*folders, stem))
            cases.append(Case(name, Source(name, ()), tuple(entry.path for entry in group), group[0].split))
    return cases, layout


def _as_dataset(path: Path, image_dir: str | None, mask_dir: str | None) -> Listing | None:
    named = bool(image_dir or mask_dir)
    if not (named or path.is_dir()):
        return None
    images, masks, apart = ([], [], True) if named else sort_roles(list_entries(path)[0])
    if not (apart or (images and masks)):
        return None
    listing = list_cases(path, image_dir, mask_dir)
    if not (apart or listing.cases):  # only masks, some with a suffix and some without
        return None
    raise_problems(listing.problems)
    return listing


def _list_files(path: Path) -> tuple[list[Entry], Layout]:
    if path.is_file():
        return [Entry(((path,),), (), stem_of(path))], OWN_LAYOUT
    entries, layout = list_entries(path)
    if not entries:
        raise DataError(f'{path}: holds no masks.')
    return entries, layout
