"""A sheet of cases with the outlines of truth and prediction."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .collection import Collection
from .pairing import Case
from .masks import IGNORE
from .readers import read_image, to_byte_range
from .scores import case_scores, overlap_counts

COLUMNS = 4
ROWS = 3


def save_sheet(
    path: Path, title: str, collection: Collection, cases: Sequence[Case], predict: Callable[[Case], np.ndarray]
) -> None:
    """Draw cases evenly chosen from the best Dice to the worst. They are read one at a time, as they may be large."""
    dice = [case_scores(overlap_counts(predict(case), collection.read_labels(case), IGNORE))[0] for case in cases]
    ranks = np.linspace(0, len(cases) - 1, min(len(cases), ROWS * COLUMNS)).round().astype(int)
    figure = Figure(figsize=(3 * COLUMNS, 3 * ROWS), layout='constrained')
    figure.suptitle(f'{title}\nGreen: truth. Red: prediction. From the best case to the worst.', parse_math=False)
    for place, index in enumerate(np.argsort(dice)[::-1][ranks], 1):
        case = cases[index]
        image = to_byte_range(read_image(case.image))
        axes = figure.add_subplot(ROWS, COLUMNS, place)
        axes.imshow(image.astype(np.uint8), cmap='gray', vmin=0, vmax=255)
        for labels, colour in ((collection.read_labels(case), 'lime'), (predict(case), 'red')):
            if (foreground := (labels > 0) & (labels != IGNORE)).any():
                axes.contour(foreground, levels=[0.5], colors=colour, linewidths=1.2)
        axes.set_title(f'{case.name[-28:]}: Dice {dice[index]:.0f}', fontsize=9, parse_math=False)
        axes.axis('off')
    figure.savefig(path, dpi=90)
