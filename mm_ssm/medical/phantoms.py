"""Generated pictures of lesions, for trying things out without data."""

from pathlib import Path

import numpy as np
from PIL import Image


def write_phantoms(root: Path, count: int, size: int = 128, seed: int = 0) -> None:
    """Fill `root/images` and `root/masks` with dark, lobed lesions in layered, speckled tissue."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        for folder, pixels in zip(('images', 'masks'), _phantom(rng, size), strict=True):
            (root / folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.astype(np.uint8)).save(root / folder / f'phantom_{index:04d}.png')


def _phantom(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    y, x = np.mgrid[:size, :size] / size
    centre, radii = rng.uniform(0.25, 0.75, 2), rng.uniform(0.08, 0.22, 2)
    offset = (x - centre[0]) / radii[0] + 1j * (y - centre[1]) / radii[1]
    outline = 1 + sum(
        rng.uniform(0, 0.12) * np.cos(lobes * np.angle(offset) + rng.uniform(0, 6)) for lobes in (2, 3, 5)
    )
    depth = outline - np.abs(offset)  # positive inside

    tissue = 120 + 25 * _noise(rng, size, (3, 14)) - 40 * y
    lesion = 1 - rng.uniform(0.35, 0.7) / (1 + np.exp(-10 * depth))
    speckle = 1 + 0.22 * _noise(rng, size, (size // 3, size // 2 + 1))
    return np.clip(tissue * lesion * speckle, 0, 255), (depth > 0) * 255


def _noise(rng: np.random.Generator, size: int, cells: tuple[int, int]) -> np.ndarray:
    coarse = Image.fromarray(rng.standard_normal(cells[::-1], dtype=np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))
