"""`mm-ssm score` against MONAI on the same six metrics: python -m benchmarks.scoring [--out FILE.csv]

Each set is timed twice: from arrays in memory, and from files, where MONAI gets them from Pillow or nibabel and
we also pair them, decide what their values mean and take bootstrap intervals.
"""

import argparse
import csv
import os
import platform
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import monai
import nibabel
import numpy as np
import scipy
import torch
from monai import metrics
from PIL import Image
from scipy import ndimage

from mm_ssm.medical import scoring
from mm_ssm.medical.scoring.case import TOLERANCE


class Masks(NamedTuple):
    name: str
    pairs: list[tuple[np.ndarray, np.ndarray]]  # prediction and truth
    num_classes: int = 2
    spacing: tuple[float, ...] | None = None


def monai_scores(
    prediction: np.ndarray, truth: np.ndarray, num_classes: int, spacing: Sequence[float] | None, tolerance: float
) -> np.ndarray:
    """(classes, 6) in our order and units. Boolean one-hot maps without the background are MONAI's quickest input."""
    pair = [
        torch.from_numpy(np.stack([labels == label for label in range(1, num_classes)]))[None]
        for labels in (prediction, truth)
    ]
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # about empty classes
        confusion = metrics.get_confusion_matrix(*(side.view(torch.uint8) for side in pair))  # it adds them
        shares = [
            metrics.compute_confusion_matrix_metric(name, confusion)
            for name in ('f1 score', 'threat score', 'precision', 'recall')
        ]
        hd95 = metrics.compute_hausdorff_distance(*pair, include_background=True, percentile=95, spacing=spacing)
        near = metrics.compute_surface_dice(
            *pair, [tolerance] * (num_classes - 1), include_background=True, spacing=spacing
        )
    return torch.stack([*(100 * share for share in shares), hd95, 100 * near], dim=-1)[0].numpy()


def mask_sets(data: Path) -> Iterator[Masks]:
    def pictures(folder: str, count: int) -> list[np.ndarray]:
        paths = sorted((data / folder).glob('*.[pg]*'))[:count]
        return [(np.asarray(Image.open(path).convert('L')) > 127).astype(np.uint8) for path in paths]

    def with_errors(truths: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """As predictions, the truths moved by 3% of their size."""
        return [(np.roll(one, [max(side // 33, 1) for side in one.shape], range(one.ndim)), one) for one in truths]

    lesions = pictures('isic2016/masks', 100)
    yield Masks('ISIC, 224 x 224', with_errors(lesions))
    observers = zip(pictures('drive/test/2nd_manual', 20), pictures('drive/test/1st_manual', 20), strict=True)
    yield Masks('DRIVE, two observers, 584 x 565', list(observers))
    large = [Image.fromarray(mask * 255).resize((6000, 4000), Image.Resampling.BICUBIC) for mask in lesions[:2]]
    yield Masks('ISIC enlarged, 4000 x 6000', with_errors([(np.asarray(one) > 127).astype(np.uint8) for one in large]))
    paths = sorted((data / 'hippocampus/labelsTr').glob('hippo*'))[:30]
    volumes = [np.asarray(nibabel.load(path).dataobj).astype(np.uint8) for path in paths]
    yield Masks('Hippocampus, about 35 x 50 x 35', with_errors(volumes), 3, (1, 1, 1))
    large = [ndimage.zoom(volume, np.divide((256, 384, 128), volume.shape), order=0) for volume in volumes[:2]]
    yield Masks('Hippocampus enlarged, 256 x 384 x 128', with_errors(large), 3, (0.75, 0.75, 2.5))


def save(masks: Masks, folder: Path) -> list[list[Path]]:
    suffix = '.nii.gz' if masks.spacing else '.png'
    paths = [[folder / side / f'{index:03}{suffix}' for side in ('pred', 'truth')] for index in range(len(masks.pairs))]
    for path, labels in zip(sum(paths, []), sum(masks.pairs, ()), strict=True):
        path.parent.mkdir(exist_ok=True)
        if masks.spacing:
            nibabel.save(nibabel.Nifti1Image(labels, np.diag([*masks.spacing, 1.0])), path)
        else:
            Image.fromarray(labels * 255).save(path)
    return paths


def load(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path)) > 127 if path.suffix == '.png' else np.asarray(nibabel.load(path).dataobj)


def contests(masks: Masks, folder: Path) -> dict[str, tuple[Callable[[], Any], Callable[[], Any]]]:
    """Our step and MONAI's, for each source of the masks."""
    paths, rest = save(masks, folder), (masks.num_classes, masks.spacing, TOLERANCE)
    return {
        'arrays': (
            lambda: [scoring.score_case('', *pair, *rest).by_class for pair in masks.pairs],
            lambda: [monai_scores(*pair, *rest) for pair in masks.pairs],
        ),
        'files': (lambda: score_files(folder), lambda: [monai_scores(*map(load, pair), *rest) for pair in paths]),
    }


def score_files(folder: Path) -> list[np.ndarray]:
    scores = scoring.score_predictions(folder / 'pred', folder / 'truth')
    scores.summary()
    return [case.by_class for case in scores.cases]


def measure(steps: Sequence[Callable[[], Any]], rounds: int, clock: Callable[[], float]) -> list[float]:
    """Each step's median seconds, taken in turns after a first run in which their results must agree."""
    np.testing.assert_allclose(*(step() for step in steps), rtol=1e-4, atol=1e-3)
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(rounds):
        for step, own in zip(steps, times, strict=True):
            start = clock()
            step()
            own.append(clock() - start)
    return [statistics.median(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, default=os.environ.get('MM_SSM_DATA', '../shared/data'))
    parser.add_argument('--rounds', type=int, default=3)
    parser.add_argument('--cpu-time', action='store_true', help='count CPU seconds, for a machine that is busy')
    parser.add_argument('--out', type=Path, help='CSV file for the results')
    args = parser.parse_args()
    machine = dict(
        clock='cpu' if args.cpu_time else 'wall',
        device=f'{platform.machine()}, {os.cpu_count()} cores',
        versions=f'monai {monai.__version__}, torch {torch.__version__}, scipy {scipy.__version__}',
    )
    rows = []
    for masks in mask_sets(args.data):
        with tempfile.TemporaryDirectory() as folder:
            for source, steps in contests(masks, Path(folder)).items():
                seconds = measure(steps, args.rounds, time.process_time if args.cpu_time else time.perf_counter)
                ours, theirs = (round(1000 * value / len(masks.pairs), 2) for value in seconds)
                row = dict(masks=masks.name, source=source, ms=ours, monai_ms=theirs, ratio=round(theirs / ours, 1))
                print('{masks:40}{source:8}{ms:9} ms a case, MONAI {monai_ms:9}: {ratio}x'.format(**row), flush=True)
                rows.append(row | machine)
    if args.out:
        with args.out.open('w', newline='') as file:
            writer = csv.DictWriter(file, rows[0], lineterminator='\n')
            writer.writeheader()
            writer.writerows(rows)


if __name__ == '__main__':
    main()
