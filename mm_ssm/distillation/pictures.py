"""Scans of any kind as stacks of small 8-bit pictures, and views of those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from mm_ssm.medical import Reading, Source
from mm_ssm.medical.raw_scans import RawScan, read_raw

STRETCH = 4 / 3  # the largest change of a view's aspect ratio
FLIP_AXES = dict(vertical=0, horizontal=1)
LEAST_SIDE = 32


def read_pictures(source: Source, reading: Reading) -> tuple[RawScan, np.ndarray]:
    """The scan as stored, and (S, H, W, 1 or 3) in the range 0 to 255. Each modality's slices are grey pictures."""
    raw = read_raw(source, reading.slice_axis, reading.volume)
    pixels = Reading(window=reading.window, modalities=raw.modalities).scale(raw.pixels, raw.grid is not None)
    return raw, np.concatenate(np.split(pixels, raw.modalities, axis=3)) if raw.modalities else pixels


@dataclass(frozen=True)
class Viewer:
    """Cuts views of `size` (width, height) that cover from `least_area` to all of the largest such box."""

    size: Sequence[int]
    least_area: float
    flips: Sequence[str]

    def __post_init__(self) -> None:
        if len(self.size) != 2 or min(self.size) < LEAST_SIDE or not 0 < self.least_area <= 1:
            raise ValueError(
                f'size={self.size} must be from {LEAST_SIDE} up, and least_area={self.least_area} in (0, 1]'
            )
        if not set(self.flips) <= FLIP_AXES.keys():
            raise ValueError(f"flips={self.flips!r} must be a list of 'horizontal', 'vertical', both or neither")

    def shrink(self, pictures: np.ndarray) -> np.ndarray:
        """To 8 bits, and to the size at which the smallest view still has all its pixels."""
        height, width = pictures.shape[1:3]
        factor = max(self.size[0] / width, self.size[1] / height) / math.sqrt(self.least_area)
        if factor < 1:
            size = round(width * factor), round(height * factor)
            pictures = np.stack(
                [np.atleast_3d(cv2.resize(one, size, interpolation=cv2.INTER_AREA)) for one in pictures]
            )
        return pictures if pictures.dtype == np.uint8 else np.rint(pictures).astype(np.uint8)

    def view(self, picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """(height, width, 3) RGB."""
        whole, size = np.array(picture.shape[1::-1]), np.array(self.size)
        zoom = math.sqrt(random.uniform(self.least_area, 1)) * (whole / size).min()
        stretch = STRETCH ** random.uniform(-0.5, 0.5)
        extent = np.minimum(size * zoom * (stretch, 1 / stretch), whole)
        start = random.uniform(size=2) * (whole - extent)
        box = (*start, *np.minimum(start + extent, whole))
        image = Image.fromarray(picture if picture.shape[2] == 3 else picture[..., 0])
        pixels = np.asarray(image.resize((self.size[0], self.size[1]), Image.Resampling.BILINEAR, box).convert('RGB'))
        return np.flip(pixels, [FLIP_AXES[name] for name in self.flips if random.uniform() < 0.5]).copy()
