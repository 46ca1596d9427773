"""Overlap as medical papers report it: foreground only, one score a case, then the mean."""

from collections.abc import Sequence

import numpy as np

from .masks import IGNORE

# Dice, IoU, precision, recall, HD95 and surface Dice.
PERFECT = np.array([100.0, 100, 100, 100, 0, 100])


def crop_to_foreground(prediction: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Views of both maps within the box that holds all that either marks."""
    for axis in range(truth.ndim):
        others = tuple(other for other in range(truth.ndim) if other != axis)
        used = np.flatnonzero(prediction.max(others, initial=0) | truth.max(others, initial=0))
        box = (*[slice(None)] * axis, slice(used[0], used[-1] + 1) if used.size else slice(0))
        prediction, truth = prediction[box], truth[box]
    return prediction, truth


def scored_region(prediction: np.ndarray, truth: np.ndarray, ignore: int = IGNORE) -> tuple[np.ndarray, np.ndarray]:
    """Both maps cropped to their foreground, with the truth's ignored pixels as background in each."""
    if prediction.shape != truth.shape:
        raise ValueError(f'prediction has shape {prediction.shape} and truth has {truth.shape}')
    prediction, truth = crop_to_foreground(prediction, truth)
    scored = truth != ignore
    return (prediction, truth) if scored.all() else (prediction * scored, truth * scored)


def overlap_counts(prediction: np.ndarray, truth: np.ndarray, num_classes: int, ignore: int = IGNORE) -> np.ndarray:
    """Pixels in both maps, in the prediction and in the truth: (3, num_classes - 1) int64, without the background."""
    prediction, truth = scored_region(prediction, truth, ignore)
    if (top := int(max(prediction.max(initial=0), truth.max(initial=0)))) >= num_classes:
        raise ValueError(f'found class {top}, but there are only {num_classes} classes')
    counts = np.zeros((3, num_classes - 1), np.int64)
    for label in range(1, top + 1):
        predicted, true = prediction == label, truth == label
        counts[:, label - 1] = [np.count_nonzero(pixels) for pixels in (predicted & true, predicted, true)]
    return counts


def overlap_measures(counts: np.ndarray) -> np.ndarray:
    """Dice, IoU, precision and recall in percent, as (classes, 4). A share of nothing is 0."""
    both, predicted, true = counts
    wholes = np.stack([predicted + true, predicted + true - both, predicted, true], axis=-1)
    return 100 * np.stack([2 * both, both, both, both], axis=-1) / np.maximum(wholes, 1)


def class_mean(rows: np.ndarray, counts: np.ndarray, labelled_only: bool = False) -> np.ndarray:
    """A case's mean of `rows` over the classes in either map, or only those in the truth. With none, it is perfect."""
    present = counts[2] > 0 if labelled_only else counts[1] + counts[2] > 0
    return rows[present].mean(axis=0) if present.any() else PERFECT[: rows.shape[1]]


def summarise(counts: Sequence[np.ndarray]) -> dict[str, float]:
    """Mean Dice and IoU of all cases, and as `lesion_*` of those whose truth has foreground (NaN if none has)."""
    summary: dict[str, float] = {}
    for prefix, cases in (('lesion_', [case for case in counts if case[2].any()]), ('', counts)):
        means = [class_mean(overlap_measures(case), case, labelled_only=bool(prefix))[:2] for case in cases]
        dice, iou = np.mean(means, axis=0).tolist() if means else (np.nan, np.nan)
        summary |= {f'{prefix}Dice': dice, f'{prefix}IoU': iou, f'{prefix}cases': len(cases)}
    return summary
