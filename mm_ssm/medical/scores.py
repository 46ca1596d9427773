"""Dice and IoU as medical papers report them: foreground only, one score an image, then the mean."""

from collections.abc import Sequence

import numpy as np

from .masks import IGNORE


def overlap_counts(prediction: np.ndarray, truth: np.ndarray, num_classes: int, ignore: int = IGNORE) -> np.ndarray:
    """Pixels in both maps, in the prediction and in the truth: (3, num_classes - 1) int64, without the background."""
    if prediction.shape != truth.shape:
        raise ValueError(f'prediction has shape {prediction.shape} and truth has {truth.shape}')
    scored = truth != ignore
    prediction, truth = prediction[scored], truth[scored]
    if (top := max(prediction.max(initial=0), truth.max(initial=0))) >= num_classes:
        raise ValueError(f'found class {top}, but there are only {num_classes} classes')
    maps = (truth[prediction == truth], prediction, truth)
    return np.stack([np.bincount(labels.astype(np.intp), minlength=num_classes)[1:] for labels in maps])


def case_scores(counts: np.ndarray, labelled_only: bool = False) -> tuple[float, float]:
    """One case's Dice and IoU in percent, as the mean over the classes in either map, or only those in the truth.

    A case with nothing to find and nothing found scores 100.
    """
    present = counts[2] > 0 if labelled_only else counts[1] + counts[2] > 0
    if not present.any():
        return 100.0, 100.0
    both, predicted, true = counts[:, present]
    return float(np.mean(200 * both / (predicted + true))), float(np.mean(100 * both / (predicted + true - both)))


def summarise(counts: Sequence[np.ndarray]) -> dict[str, float]:
    """Mean scores over all cases, and as `lesion_*` over those whose truth has foreground (NaN if none has)."""
    summary: dict[str, float] = {}
    for prefix, scores in (
        ('lesion_', [case_scores(case, labelled_only=True) for case in counts if case[2].any()]),
        ('', [case_scores(case) for case in counts]),
    ):
        dice, iou = np.mean(scores, axis=0).tolist() if scores else (np.nan, np.nan)
        summary |= {f'{prefix}Dice': dice, f'{prefix}IoU': iou, f'{prefix}cases': len(scores)}
    return summary
