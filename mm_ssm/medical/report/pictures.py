"""A case's image with the outlines of truth and prediction. Only pixels are taken from the image's file."""

import io
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator
from PIL import Image

from ..masks import IGNORE
from ..scoring import View

SIDE = 640
COLOURS = ('#22e06b', '#38bdf8', '#facc15', '#f472b6', '#fb923c', '#a78bfa', '#2dd4bf', '#f87171')
LONE_PREDICTION = '#ff3df2'


class Outline(NamedTuple):
    kind: str  # 'truth' or 'prediction'
    colour: str
    path: str


class Picture(NamedTuple):
    jpeg: bytes
    size: tuple[int, int]
    outlines: list[Outline]
    where: str
    fine: bool  # so many outlines, as of vessels or nuclei, that bold ones would hide the image


def colour(kind: str, label: int, classes: int) -> str:
    return LONE_PREDICTION if kind == 'prediction' and classes == 1 else COLOURS[(label - 1) % len(COLOURS)]


def draw_case(view: View, classes: int, worst: bool) -> Picture:
    """Of a volume, shows the slice with the most wrong pixels if `worst`, and otherwise with the most foreground."""
    image, prediction, truth, spacing = view
    where = ''
    if truth.ndim == 3:
        index = max(range(len(truth)), key=lambda index: _interest(view.prediction[index], view.truth[index], worst))
        where = f'slice {index + 1} of {len(truth)}'
        image, prediction, truth = None if image is None else image[index], prediction[index], truth[index]
    extent = np.multiply(truth.shape, spacing[-2:] if spacing else 1)
    height, width = np.maximum(extent * SIDE / extent.max(), 1).round().astype(int).tolist()

    file = io.BytesIO()
    backdrop = Image.fromarray((truth > 0) * np.uint8(70) if image is None else image)
    # The browser enlarges a small image, which keeps the page small.
    backdrop.resize((min(width, backdrop.width), min(height, backdrop.height))).save(file, 'JPEG', quality=85)
    outlines, crossings = [], 0.0  # how many outlines a row of pixels meets
    for kind, labels in (('truth', truth), ('prediction', prediction)):
        step = max(max(labels.shape) // SIDE, 1)
        small = labels[step // 2 :: step, step // 2 :: step] if min(labels.shape) > step else labels
        crossings += np.count_nonzero(np.diff(small)) / small.shape[0]
        for label in sorted(set(np.unique(small).tolist()) - {0, IGNORE}):
            outlines.append(Outline(kind, colour(kind, label, classes), _path(small == label, width, height)))
    return Picture(file.getvalue(), (width, height), outlines, where, fine=crossings > 12)


def _interest(prediction: np.ndarray, truth: np.ndarray, worst: bool) -> tuple[int, int]:
    scored = truth != IGNORE
    wrong, marked = (int(np.count_nonzero(pixels & scored)) for pixels in (prediction != truth, truth > 0))
    return (wrong, marked) if worst else (marked, wrong)


def _path(mask: np.ndarray, width: int, height: int) -> str:
    """The mask's contours as SVG path data, in whole units of a `width` x `height` picture."""
    scale = np.array([width, height]) / mask.shape[::-1]
    lines = contour_generator(z=np.pad(mask, 1), line_type='Separate').lines(0.5)
    rings = (((np.asarray(line) - 0.5) * scale).round().astype(int) for line in lines)
    return ''.join('M{} {}l{}z'.format(*ring[0], ' '.join(map(str, np.diff(ring, axis=0).flat))) for ring in rings)
