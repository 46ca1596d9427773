"""A seeded train/val/test split that keeps official sides, and each group of cases on one side."""

import hashlib
from collections.abc import Sequence

from .duplicates import members_by
from .errors import DataError

SPLITS = ('train', 'val', 'test')


def assign_sides(
    names: Sequence[str],
    groups: Sequence[int],
    positive: Sequence[bool],
    official: Sequence[str | None],
    ratios: Sequence[float],
    seed: int,
    fold: Sequence[int] | None = None,
) -> list[str]:
    """Keep the official sides, and take those that they lack from train. With `fold=(k, n)`, val is fold k of n."""
    if len(ratios) != 3 or min(ratios) < 0 or abs(sum(ratios) - 1) > 1e-6:
        raise DataError(f'split_ratios={ratios} must be the shares of train, val and test, and add up to 1.')
    if fold is not None and not (len(fold) == 2 and 0 <= fold[0] < fold[1] > 1):
        raise DataError(f'fold={fold} must be (k, n): fold k, counted from 0, of n folds, at least 2.')
    # A folder of only test and val cases has no split to keep.
    sides = [side or 'train' for side in official] if {'train', None} & set(official) else ['train'] * len(names)

    def cases_in(*wanted: str) -> tuple[list[int], tuple[list[str], list[int], list[bool]]]:
        indices = [index for index, side in enumerate(sides) if side in wanted]
        return indices, ([names[i] for i in indices], [groups[i] for i in indices], [positive[i] for i in indices])

    if len(kept := set(sides)) > 1:
        shares = [0 if split in kept - {'train'} else ratio for split, ratio in zip(SPLITS, ratios, strict=True)]
        ratios = [share / sum(shares) for share in shares] if shares[0] else (1, 0, 0)
    indices, pool = cases_in('train')
    for index, side in zip(indices, assign_splits(*pool, ratios, seed), strict=True):
        sides[index] = side
    if fold is not None:
        indices, pool = cases_in('train', 'val')
        for index, number in zip(indices, assign_folds(*pool, fold[1], seed), strict=True):
            sides[index] = 'val' if number == fold[0] else 'train'
    return sides


def assign_folds(
    names: Sequence[str], groups: Sequence[int], positive: Sequence[bool], count: int, seed: int
) -> list[int]:
    """Deal the groups to the smallest fold: those with foreground first, and of these the largest first."""
    folds, sizes = [0] * len(names), [0] * count
    for cases in sorted(_shuffled(names, groups, seed), key=lambda c: (not any(positive[i] for i in c), -len(c))):
        smallest = sizes.index(min(sizes))
        sizes[smallest] += len(cases)
        for index in cases:
            folds[index] = smallest
    return folds


def assign_splits(
    names: Sequence[str], groups: Sequence[int], positive: Sequence[bool], ratios: Sequence[float], seed: int
) -> list[str]:
    """Name each case's split. Cases with and without foreground are each divided in the given ratios.

    The order comes from a hash of the seed and the names, so it is the same for any file order and numpy version.
    """
    shuffled = _shuffled(names, groups, seed)

    assigned = [''] * len(names)
    for kind in (True, False):
        stratum = [cases for cases in shuffled if any(positive[index] for index in cases) == kind]
        total = sum(map(len, stratum))
        quota = {split: max(ratio * total, 1) for split, ratio in zip(SPLITS, ratios, strict=True) if ratio}
        count = dict.fromkeys(quota, 0)
        for cases in stratum:
            fitting = [split for split in quota if count[split] + len(cases) <= quota[split]]
            if fitting:
                split = min(fitting, key=lambda name: count[name] / quota[name])
            else:
                split = max(quota, key=lambda name: quota[name] - count[name])
            count[split] += len(cases)
            for index in cases:
                assigned[index] = split
    return assigned


def _shuffled(names: Sequence[str], groups: Sequence[int], seed: int) -> list[list[int]]:
    return sorted(members_by(groups), key=lambda cases: min(_hash(seed, names[index]) for index in cases))


def _hash(seed: int, name: str) -> bytes:
    return hashlib.sha256(f'{seed}/{name}'.encode(errors='surrogateescape')).digest()
