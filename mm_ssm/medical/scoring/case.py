"""One case's scores, and the rule for empty masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import DataError
from ..masks import IGNORE
from ..scores import class_mean, overlap_counts, overlap_measures, scored_region
from .surfaces import surface_measures

MEASURES = {
    'dice': 'Dice',
    'iou': 'IoU',
    'precision': 'Precision',
    'recall': 'Recall',
    'hd95': 'HD95',
    'surface_dice': 'Surface Dice',
}
TOLERANCE = 2.0
EMPTY_RULE = (
    'A class in neither mask is left out, and a case with two empty masks scores 100 (HD95 0). '
    "A class in only one mask scores 0, and its HD95 is the image's diagonal."
)


@dataclass(frozen=True)
class CaseScore:
    """An image's or a whole volume's scores, for each class but the background."""

    name: str
    counts: np.ndarray  # (3, classes): pixels in both masks, in the prediction, in the truth
    surfaces: np.ndarray | None = None  # (classes, 2): HD95 and surface Dice
    unit: str = 'px'

    @property
    def marked(self) -> np.ndarray:
        """Which classes are in either mask."""
        return self.counts[1] + self.counts[2] > 0

    @cached_property
    def by_class(self) -> np.ndarray:
        """(classes, measures) in the order of MEASURES, of which the last two need `surfaces`."""
        overlap = overlap_measures(self.counts)
        return overlap if self.surfaces is None else np.hstack([overlap, self.surfaces])

    def mean(self, labelled_only: bool = False) -> np.ndarray:
        """The mean over the classes in either mask, or only over those in the truth."""
        return class_mean(self.by_class, self.counts, labelled_only)


def check_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance < math.inf:
        raise DataError(f'tolerance={tolerance} must be a distance of 0 or more.')


def score_case(
    name: str,
    prediction: np.ndarray,
    truth: np.ndarray,
    num_classes: int,
    spacing: Sequence[float] | None = None,
    tolerance: float = TOLERANCE,
    ignore: int = IGNORE,
) -> CaseScore:
    """Score two maps of class ids. `spacing` is in millimetres along each axis, and so then is `tolerance`."""
    unit, steps = ('px', [1.0] * truth.ndim) if spacing is None else ('mm', list(spacing))
    if truth.ndim == 3 and 1 in truth.shape:  # one slice saved as a volume, of which every voxel would be boundary
        axis = truth.shape.index(1)
        prediction, truth = prediction.squeeze(axis), truth.squeeze(axis)
        del steps[axis]
    diagonal = math.hypot(*np.multiply(truth.shape, steps))
    prediction, truth = scored_region(prediction, truth, ignore)
    counts = overlap_counts(prediction, truth, num_classes, ignore)
    surfaces = np.tile([diagonal, 0.0], (num_classes - 1, 1))
    for index in np.flatnonzero(counts[1:].all(axis=0)).tolist():
        surfaces[index] = surface_measures(prediction == index + 1, truth == index + 1, steps, tolerance)
    return CaseScore(name, counts, surfaces, unit)
