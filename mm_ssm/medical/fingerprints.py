"""The figures of a dataset from which a training run can be planned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .collection import Collection
from .errors import DataError
from .masks import IGNORE
from .pairing import Case
from .scans import SLICE_AXES
from .survey import read_all

# Intensity and thickness come from an even sample of the cases, which are decoded again.
SAMPLED_CASES, SAMPLED_VOLUMES, SAMPLED_PIXELS = 48, 12, 100_000
# Structures are thin below this share of the image's longer side. DRIVE's vessels have 0.6%, DSB's nuclei 4%.
THIN = 0.015


@dataclass(frozen=True)
class Fingerprint:
    cases: int
    slices: int
    positive_slices: int  # for volumes, scaled up from the sample
    empty: int  # cases without foreground
    volume: bool
    deep: bool
    channels: int
    median_size: tuple[int, ...]  # (H, W) of a slice
    min_size: tuple[int, ...]
    max_size: tuple[int, ...]
    spacing: tuple[float, ...] | None
    mean: list[float]
    std: list[float]
    foreground: float  # percent of the pixels
    class_shares: list[float]
    thickness: float  # in pixels: twice the area over the outline, which is the width of a band
    thin: bool


def fingerprint(data: Collection, cases: Sequence[Case] | None = None) -> Fingerprint:
    """Give it the training cases, so that the plan does not depend on the others."""
    cases, reading = cases or data.cases, data.reading
    by_case = dict(zip(data.cases, data.facts, strict=True))
    facts = [by_case[case] for case in cases]
    # The survey read volumes in axial slices.
    axes = [(0, 1, 2), (1, 0, 2), (2, 0, 1)][SLICE_AXES.index(reading.slice_axis)] if reading.volume else (0, 1)
    shapes = np.array([fact.shape for fact in facts])[:, axes]
    spacings = np.array([fact.spacing for fact in facts if fact.spacing])
    counts = np.array([data.counts[case] for case in cases])
    shares = 100 * counts.sum(axis=0) / max(counts.sum(), 1)
    channels = max(fact.channels for fact in facts)

    limit = SAMPLED_VOLUMES if reading.volume else SAMPLED_CASES
    samples = []
    for result in read_all(lambda case: _measure(data, case, channels), cases[:: -(-len(cases) // limit)]):
        if isinstance(result, DataError):
            raise result
        samples.append(result)
    pixels = np.concatenate([sample[0] for sample in samples])
    widths = np.array([sample[1:3] for sample in samples if sample[1]] or [(0, 1)])
    slices, positive = int(shapes[:, :-2].prod(axis=1).sum()), int(counts[:, 1:].any(axis=1).sum())
    marked = sum(sample[3] for sample in samples) / sum(sample[4] for sample in samples)
    return Fingerprint(
        cases=len(cases),
        slices=slices,
        positive_slices=max(round(marked * slices), positive) if reading.volume else positive,
        empty=len(cases) - positive,
        volume=reading.volume,
        deep=reading.deep,
        channels=channels,
        median_size=tuple(np.median(shapes[:, -2:], axis=0).astype(int).tolist()),
        min_size=tuple(shapes[:, -2:].min(axis=0).tolist()),
        max_size=tuple(shapes[:, -2:].max(axis=0).tolist()),
        spacing=tuple(np.median(spacings[:, axes], axis=0).tolist()) if len(spacings) else None,
        mean=pixels.mean(axis=0, dtype=float).tolist(),
        std=pixels.std(axis=0, dtype=float).tolist(),
        foreground=float(shares[1:].sum()),
        class_shares=shares.tolist(),
        thickness=float(np.median(widths[:, 0])),
        thin=bool(np.median(widths[:, 1]) < THIN),
    )


def _measure(data: Collection, case: Case, channels: int) -> tuple[np.ndarray, float, float, int, int]:
    """Some pixels, the structures' width in pixels and as a share of the side, the marked slices and all slices."""
    pixels = data.read_scan(case).pixels
    labels = data.read_labels(case).reshape(pixels.shape[:3])
    step = int(np.ceil(np.sqrt(labels.size / SAMPLED_PIXELS)))
    sample = pixels[:, ::step, ::step].reshape(-1, pixels.shape[3])
    inside = (labels > 0) & (labels != IGNORE)
    # Steps along the two axes overstate an outline by 4 / pi.
    outline = sum(np.count_nonzero(np.diff(inside, axis=axis)) for axis in (1, 2)) * np.pi / 4
    width = 2 * np.count_nonzero(inside) / outline if outline else 0.0
    marked = int(inside.any(axis=(1, 2)).sum())
    return (
        np.broadcast_to(sample.copy(), (len(sample), channels)),
        width,
        width / max(labels.shape[1:]),
        marked,
        len(labels),
    )
