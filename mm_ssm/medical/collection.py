"""A folder of cases, checked as a whole before any of it is used."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from .errors import DataError, raise_problems
from .layouts import Case, check_unsplit, find_cases
from .masks import IGNORE, MaskEncoding, MaskFacts, MaskValues, decide_encoding
from .readers import read_image, read_mask
from .splits import SPLITS, assign_splits, group_duplicates, thumbnail

# Each thread holds a decoded image and mask, which is some hundreds of MB at ISIC's 30 M pixels.
READ_THREADS = 4


@dataclass(frozen=True)
class Collection:
    """The cases of a folder. `groups` (of near-duplicates) and `positive` (has foreground) run parallel to `cases`."""

    root: Path
    cases: list[Case]
    encoding: MaskEncoding
    groups: list[int]
    positive: list[bool]
    deep_images: list[Path]  # those with more than 8 bits
    checksums: dict[Case, str]  # of name and pixels

    def split(
        self, name: str, ratios: Sequence[float] = (0.7, 0.1, 0.2), seed: int = 0, skip_empty: bool = False
    ) -> list[Case]:
        """The cases of 'train', 'val', 'test' or 'all'. `skip_empty` acts after the split, so no case changes sides."""
        if name not in (*SPLITS, 'all'):
            raise DataError(f"split={name!r} must be 'train', 'val', 'test' or 'all'.")
        if name != 'all':
            check_unsplit(self.root, {folder for case in self.cases for folder in case.name.split('/')[:-1]})
        assigned = assign_splits([case.name for case in self.cases], self.groups, self.positive, ratios, seed)
        cases = [
            case
            for case, split, positive in zip(self.cases, assigned, self.positive, strict=True)
            if name in (split, 'all') and (positive or not skip_empty)
        ]
        if not cases:
            raise DataError(
                f'{self.root}: no case is left for the {name!r} split. There are {len(self.cases)} cases, '
                f'{sum(self.positive)} with foreground, in {len(set(self.groups))} groups of near-duplicates.'
            )
        return cases

    def read_labels(self, case: Case) -> np.ndarray:
        """The union of the case's masks, as (H, W) uint8 class ids with 255 for ignored pixels."""
        labels, *others = (self.encoding.decode(read_mask(path).values) for path in case.masks)
        for path, other in zip(case.masks[1:], others, strict=True):
            union = np.maximum(labels, other)
            if ((labels != other) & (labels > 0) & (other > 0) & (union != IGNORE)).any():
                raise DataError(f'{path}: gives some pixels another class than an earlier mask of {case.image.name}.')
            labels = union
        return labels


def open_collection(
    root: str | Path,
    num_classes: int = 2,
    mask_values: MaskValues = None,
    image_dir: str | None = None,
    mask_dir: str | None = None,
) -> Collection:
    """Pair and read every file under `root`, and decide what the masks mean. Writes nothing."""
    if not 2 <= num_classes <= IGNORE:
        raise DataError(f'{root}: needs 2 to {IGNORE} classes, counting the background, and {num_classes} are named.')
    cases = find_cases(root, image_dir, mask_dir)
    stats = [path.stat() for case in cases for path in (case.image, *case.masks) if path.exists()]
    facts = _survey(tuple(cases), tuple((stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats))
    encoding = decide_encoding([mask for fact in facts for mask in fact.masks], num_classes, mask_values)
    return Collection(
        Path(root),
        cases,
        encoding,
        groups=group_duplicates(np.stack([fact.thumbnail for fact in facts])),
        positive=[any(encoding.labels(mask.values) - {0, IGNORE} for mask in fact.masks) for fact in facts],
        deep_images=[case.image for case, fact in zip(cases, facts, strict=True) if fact.deep],
        checksums={case: fact.checksum for case, fact in zip(cases, facts, strict=True)},
    )


@dataclass(frozen=True)
class _CaseFacts:
    thumbnail: np.ndarray
    deep: bool
    checksum: str
    masks: list[MaskFacts]


@lru_cache(maxsize=1)
def _survey(cases: tuple[Case, ...], file_versions: tuple[object, ...]) -> list[_CaseFacts]:
    """Cached because a run opens the same folder for each split; `file_versions` only keys the cache."""
    with ThreadPoolExecutor(READ_THREADS) as pool:
        jobs = [pool.submit(_inspect, case) for case in cases]
    raise_problems([str(job.exception()) for job in jobs if isinstance(job.exception(), DataError)])
    return [job.result() for job in jobs]


def _inspect(case: Case) -> _CaseFacts:
    image = read_image(case.image)
    masks = []
    for path in case.masks:
        mask = read_mask(path)
        if mask.values.shape != image.shape[:2]:
            sizes = [f'{array.shape[1]} x {array.shape[0]}' for array in (mask.values, image)]
            raise DataError(f'{path}: is {sizes[0]}, but its image {case.image.name} is {sizes[1]}.')
        masks.append(MaskFacts.of(path, mask))
    checksum = hashlib.sha256(image.tobytes()).hexdigest()[:16]
    return _CaseFacts(thumbnail(image), image.dtype != np.uint8, checksum, masks)
