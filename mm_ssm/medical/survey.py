"""Reading every file of a dataset once, and keeping what the decisions about it need."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from .duplicates import thumbnail
from .errors import DataError
from .files import is_nifti
from .masks import MaskFacts
from .pairing import Case
from .raw_masks import RawMask, read_mask
from .raw_scans import RawScan, check_fit, read_raw
from .readers import turn
from .scans import thinned

# Each thread holds a decoded image and mask, which is some hundreds of MB at ISIC's 30 M pixels.
READ_THREADS = 4
AIR, MIN_AIR = (-1100, -900), 0.02  # Hounsfield units, and their least share of a CT

Item = TypeVar('Item')
Result = TypeVar('Result')


@dataclass(frozen=True)
class CaseFacts:
    thumbnail: np.ndarray
    checksum: str
    shape: tuple[int, ...]  # a volume's is that of its axial slices
    spacing: tuple[float, ...] | None
    channels: int
    modalities: int
    dtype: np.dtype
    patient: str | None
    ct: bool
    marked_range: tuple[float, float] | None  # of a CT under its masks
    orientation: int  # the image's EXIF tag, if a mask has none
    frames: frozenset[str]  # which of 'upright' and 'stored' such a mask could be, by its size
    masks: list[MaskFacts]


def read_all(read: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | DataError]:
    """Each item's result, or what is wrong with it. Decoders release the interpreter, so threads help."""

    def attempt(item: Item) -> Result | DataError:
        try:
            return read(item)
        except DataError as error:
            return DataError(*error.problems)  # without the traceback, which holds on to the pixels

    pool = ThreadPoolExecutor(min(READ_THREADS, os.cpu_count() or 1))
    try:
        return list(pool.map(attempt, items))
    finally:
        pool.shutdown(cancel_futures=True)


def checksum(pixels: np.ndarray) -> str:
    """What a checkpoint's `trained_on` holds of a scan."""
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()[:16]


def survey(cases: Sequence[Case]) -> list[CaseFacts | DataError]:
    stats = [path.stat() for case in cases for path in (*case.source.files, *case.masks) if path.exists()]
    return _survey(tuple(cases), tuple((stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats))


@lru_cache(maxsize=1)
def _survey(cases: tuple[Case, ...], file_versions: tuple[object, ...]) -> list[CaseFacts | DataError]:
    """Cached because a run opens the same folder for each split; `file_versions` only keys the cache."""
    return read_all(_inspect, cases)


def _inspect(case: Case) -> CaseFacts:
    problems, masks = [], []
    frames, orientation, marked = frozenset({'upright', 'stored'}), 1, []
    try:
        scan = read_raw(case.source, as_volume=is_nifti(case.masks[0]))
    except DataError as error:
        scan, problems = None, [str(error)]
    ct = scan is not None and _is_ct(scan)
    for path in case.masks:
        try:
            mask = read_mask(path)
            if scan is not None:
                shape = mask.values.shape
                if scan.orientation > 1 and mask.orientation == 1:
                    orientation, frames = scan.orientation, frames & _frames(scan, mask)
                    shape = scan.shape if frames else shape
                check_fit(path, shape, mask.grid, f'its image {case.image.name}', scan.shape, scan.grid)
                if ct:
                    marked.append(scan.pixels.reshape(shape)[mask.values > 0])
            masks.append(MaskFacts.of(path, mask))
        except DataError as error:
            problems.append(str(error))
    if problems or scan is None:
        raise DataError(*problems)

    pixels, under = scan.pixels, np.concatenate(marked) if marked else ()
    return CaseFacts(
        thumbnail(pixels[len(pixels) // 2]),
        checksum(pixels),
        scan.shape,
        scan.spacing,
        pixels.shape[3],
        scan.modalities,
        pixels.dtype,
        scan.patient,
        ct,
        tuple(np.percentile(under, (10, 90)).tolist()) if len(under) else None,
        orientation,
        frames,
        masks,
    )


def _frames(scan: RawScan, mask: RawMask) -> set[str]:
    shapes = dict(upright=mask.values.shape, stored=turn(mask.values, scan.orientation).shape)
    return {frame for frame, shape in shapes.items() if shape == scan.shape}


def _is_ct(scan: RawScan) -> bool:
    """NIfTI does not say, but only CT has air at -1000."""
    if scan.pixels.shape[3] > 1 or scan.pixels.dtype == np.uint8 or not (scan.ct or scan.grid):
        return False
    sample = thinned(scan.pixels[..., 0])
    return scan.ct or bool(np.mean((sample > AIR[0]) & (sample < AIR[1])) > MIN_AIR)
