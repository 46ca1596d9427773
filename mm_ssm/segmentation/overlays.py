"""A scan with its mask in colour, for looking at."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor
from PIL.PngImagePlugin import PngInfo

from mm_ssm.engine import write_atomically
from mm_ssm.medical import Scan
from mm_ssm.medical.report.pictures import COLOURS
from mm_ssm.medical.scoring.surfaces import boundary

OPACITY = 0.25
SHOWN_SLICES = 16


def write_overlay(path: Path, scan: Scan, labels: np.ndarray) -> None:
    """A picture keeps its size. A volume becomes a sheet of slices, evenly chosen from those with foreground."""
    labels = labels.reshape(scan.pixels.shape[:3])
    marked = np.flatnonzero(labels.any(axis=(1, 2))) if labels.any() else np.arange(len(labels))
    shown = marked[np.linspace(0, len(marked) - 1, min(len(marked), SHOWN_SLICES)).round().astype(int)]
    columns = math.ceil(math.sqrt(len(shown)))
    height, width = labels.shape[1:]
    sheet = Image.new('RGB', (columns * width, math.ceil(len(shown) / columns) * height))
    for place, index in enumerate(shown):
        pixels = scan.pixels[index, ..., :1] if scan.reading.modalities else scan.pixels[index]
        sheet.paste(_painted(pixels, labels[index]), (place % columns * width, place // columns * height))
    stamp = PngInfo()
    stamp.add_text('Software', 'mm_ssm')  # by which a later run knows that it may replace the file
    with write_atomically(path) as file:
        sheet.save(file, 'PNG', pnginfo=stamp, compress_level=1)


def _painted(pixels: np.ndarray, labels: np.ndarray) -> Image.Image:
    rgb = np.broadcast_to(pixels, (*labels.shape, 3)).astype(np.uint8, order='C')
    for label in np.unique(labels[labels > 0]).tolist():
        inside, colour = labels == label, np.array(ImageColor.getrgb(COLOURS[(label - 1) % len(COLOURS)]))
        rgb[inside] = (1 - OPACITY) * rgb[inside] + OPACITY * colour
        rgb[boundary(inside)] = colour
    return Image.fromarray(rgb)
