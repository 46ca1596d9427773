"""How a dataset's scans are read, decided once for all of them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .errors import DataError, raise_problems
from .files import is_dicom
from .pairing import Case, Listing
from .scans import SLICE_AXES, Reading
from .survey import CaseFacts

# In Hounsfield units, narrowest first: soft tissue, lung, bone, all.
CT_WINDOWS = ((-200, 300), (-1250, 250), (-500, 1500), (-1250, 1500))
# Slices go across an axis whose spacing is this much coarser than the axial one.
COARSER = 1.25


def decide_reading(
    listing: Listing,
    facts: Sequence[CaseFacts],
    class_values: list[int],
    window: Sequence[float] | None,
    slice_axis: str | None,
) -> Reading:
    if window is not None and not (len(window) == 2 and -np.inf < window[0] < window[1] < np.inf):
        raise DataError(f'window={window} must be (low, high).')
    if slice_axis not in (None, *SLICE_AXES):
        raise DataError(f'slice_axis={slice_axis!r} must be one of {", ".join(SLICE_AXES)}.')
    kinds = [_kind(fact) for fact in facts]
    usual = Counter(kinds).most_common(1)[0][0]
    odd = [(case, kind) for case, kind in zip(listing.cases, kinds, strict=True) if kind != usual]
    raise_problems([f'{case.image}: is a {kind}, but most cases are a {usual}.' for case, kind in odd])

    volume, modalities = len(facts[0].shape) == 3, facts[0].modalities
    window = window or _ct_window(facts, listing.layout.window)
    return Reading(
        volume=volume,
        deep=bool(volume or modalities) or any(fact.dtype != np.uint8 for fact in facts),
        window=[float(end) for end in window] if window else None,
        slice_axis=slice_axis or (_coarsest_axis(facts) if volume else 'axial'),
        modalities=modalities,
        channel_names=list(listing.channel_names),
        dicom_slices=not volume and any(is_dicom(case.image) for case in listing.cases),
        class_values=class_values,
    )


def decide_turns(cases: Sequence[Case], facts: Sequence[CaseFacts], mask_frame: str | None) -> dict[Case, int]:
    """The EXIF orientation to apply to the masks that lack their image's tag.

    Some tools draw on the upright image and some on the stored pixels. A quarter turn of an oblong image shows which.
    """
    if mask_frame not in (None, 'upright', 'stored'):
        raise DataError(f"mask_frame={mask_frame!r} must be 'upright' or 'stored'.")
    tagged = [(case, fact) for case, fact in zip(cases, facts, strict=True) if fact.orientation > 1]
    shown = (
        {mask_frame} if mask_frame else {frame for _, fact in tagged if len(fact.frames) == 1 for frame in fact.frames}
    )
    turns, problems = {}, []
    for case, fact in tagged:
        frames = fact.frames if len(fact.frames) == 1 else shown
        if len(frames) != 1:
            problems.append(
                f'{case.image}: has an EXIF orientation and its mask has none, so the mask may fit the upright image '
                'or the stored pixels. Say which with --mask-frame upright or stored (mask_frame in a config).'
            )
        elif 'stored' in frames:
            turns[case] = fact.orientation
    raise_problems(problems)
    return turns


def describe(reading: Reading) -> str:
    """The decisions in a sentence."""
    parts = [f'volumes in {reading.slice_axis} slices' if reading.volume else 'pictures']
    if reading.modalities:
        parts.append(f'{reading.modalities} channels {" ".join(reading.channel_names)}'.strip())
    if reading.window and reading.deep:
        parts.append('window {:g} to {:g}'.format(*reading.window))
    elif reading.volume:
        parts.append('each scaled from its 0.1 to its 99.9 percentile')
    elif reading.deep:
        parts.append('deep ones scaled from their own range')
    return ', '.join(parts)


def _kind(fact: CaseFacts) -> str:
    return ('volume' if len(fact.shape) == 3 else 'picture') + (
        f' of {fact.modalities} channels' if fact.modalities else ''
    )


def _ct_window(facts: Sequence[CaseFacts], known: tuple[float, float] | None) -> tuple[float, float] | None:
    """The narrowest standard window that shows what is marked in a typical case."""
    if known:
        return known
    deep = [fact for fact in facts if fact.dtype != np.uint8]
    if 2 * sum(fact.ct for fact in deep) < max(len(deep), 1):
        return None
    low, high = np.median([fact.marked_range for fact in deep if fact.marked_range] or [(0, 0)], axis=0)
    return next((window for window in CT_WINDOWS if window[0] <= low and high <= window[1]), CT_WINDOWS[-1])


def _coarsest_axis(facts: Sequence[CaseFacts]) -> str:
    flat = np.max([fact.shape for fact in facts], axis=0) == 1
    spacing = np.median(np.array([fact.spacing for fact in facts]), axis=0) * (COARSER, 1, 1)
    return SLICE_AXES[int(np.argmax(flat if flat.any() else spacing))]
