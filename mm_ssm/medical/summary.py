"""What `mm-ssm check` reports of a folder."""

from collections import Counter
from typing import Any

import numpy as np

from .collection import Collection
from .duplicates import members_by
from .splits import SPLITS


def summarise_collection(data: Collection) -> dict[str, Any]:
    """Plain data. Sizes are width, height and, for volumes, axial slices. Shares are percent of all labelled pixels."""
    counts = np.array(list(data.counts.values()))
    shares = 100 * counts.sum(axis=0) / max(counts.sum(), 1)
    sides, names = data.sides(), [case.name for case in data.cases]
    near = [group for group in members_by(data.duplicates) if len(group) > 1]
    by_side = [{sides[index]: names[index] for index in group} for group in near]
    same = [group for group in members_by(data.checksums.values()) if len(group) > 1]
    spacings = [fact.spacing[::-1] for fact in data.facts if fact.spacing]
    return dict(
        root=str(data.root),
        layout=data.layout,
        cases=len(names),
        splits={split: sides.count(split) for split in SPLITS},
        official_splits=[split for split in SPLITS if any(case.split == split for case in data.cases)],
        sizes=_spread([fact.shape[::-1] for fact in data.facts]),
        spacing=_spread(spacings) if spacings else None,
        pixel_types=dict(Counter(f'{fact.channels} x {fact.dtype.name}' for fact in data.facts).most_common()),
        classes=[
            dict(name=name, value=value, percent=float(share), cases=int(cases))
            for name, value, share, cases in zip(
                data.classes, data.reading.class_values, shares, (counts > 0).sum(axis=0), strict=True
            )
        ],
        foreground=float(shares[1:].sum()),
        empty=[name for name, positive in zip(names, data.positive, strict=True) if not positive],
        identical=[[names[index] for index in group] for group in same],
        near_duplicates=[[names[index] for index in group] for group in near],
        across_official_splits=[list(examples.values()) for examples in by_side if len(examples) > 1],
        reading=data.reading.to_dict(),
        notes=data.notes,
    )


def _spread(rows: list[tuple[Any, ...]]) -> dict[str, list[float]]:
    ordered = np.sort(np.array(rows), axis=0)
    return dict(min=ordered[0].tolist(), median=ordered[len(rows) // 2].tolist(), max=ordered[-1].tolist())
