"""A mask file's values before they have a meaning: grey levels, palette indices or packed colours."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageChops

from .errors import DataError
from .files import is_dicom, is_nifti
from .readers import decode

if TYPE_CHECKING:
    from .volumes import Grid

# A mask's colour is packed into one integer, above every grey level.
COLOUR = 1 << 24
# JPEG's chroma noise on a black and white mask stays far below this; a coloured region is far above.
MAX_CHROMA_NOISE = 64
# More shades of one colour than this are a soft edge, not classes.
MAX_SHADES = 8


@dataclass(frozen=True)
class RawMask:
    values: np.ndarray  # (H, W) or (S, H, W); uint8 or int32
    lossy: bool = False
    palette: dict[int, int] = field(default_factory=dict)  # packed colour of each index in use
    orientation: int = 1
    grid: 'Grid | None' = None

    def colours(self) -> np.ndarray:
        """The values, with a palette's colours for its indices."""
        if not self.palette:
            return self.values
        return np.array([self.palette.get(index, 0) for index in range(256)], np.int32)[self.values]


def pack_colour(rgb: Sequence[int] | np.ndarray) -> np.ndarray:
    """Turn (..., 3) colours into integers; a grey becomes its level."""
    red, green, blue = np.moveaxis(np.asarray(rgb, np.int32), -1, 0)
    return np.where((red == green) & (green == blue), red, COLOUR | red << 16 | green << 8 | blue)


def count_values(values: np.ndarray) -> dict[int, int]:
    if values.dtype == np.uint8:  # 20 times as fast as np.unique
        counts = Image.fromarray(values.reshape(-1, values.shape[-1])).histogram()
        return {value: count for value, count in enumerate(counts) if count}
    return dict(zip(*(part.tolist() for part in np.unique(values, return_counts=True)), strict=True))


def read_mask(path: Path, slice_axis: str = 'axial') -> RawMask:
    if is_nifti(path):
        from .volumes import read_nifti

        voxels, grid = read_nifti(path, slice_axis)
        if voxels.shape[3] > 1:
            raise DataError(f'{path}: has {voxels.shape[3]} channels, and a mask must be one map of class values.')
        return RawMask(_whole(path, voxels[..., 0]), grid=grid)
    if is_dicom(path):
        raise DataError(f'{path}: a mask cannot be DICOM. Export it as NIfTI or PNG.')

    decoded = decode(path)
    picture = decoded.content
    palette: dict[int, int] = {}
    if isinstance(picture, np.ndarray) or picture.mode.startswith(('I', 'F')):
        values = _read_deep(path, np.asarray(picture))
    elif picture.mode == 'P':
        values, palette = _read_palette(picture)
    elif picture.mode in ('1', 'L'):
        values = np.asarray(picture if picture.mode == 'L' else picture.convert('L'))
    else:
        values = _read_colour(path, picture, decoded.lossy)
    return RawMask(values, decoded.lossy, palette, decoded.orientation)


def _whole(path: Path, values: np.ndarray) -> np.ndarray:
    rounded = np.rint(values) if values.dtype.kind == 'f' else values
    low, high = rounded.min(), rounded.max()
    # NIfTI's scale factor leaves labels a little off.
    if not (low >= 0 and high < COLOUR and (rounded is values or np.abs(values - rounded).max() < 0.02)):
        raise DataError(f'{path}: a mask must hold whole numbers from 0, found {values.min()} to {values.max()}.')
    return rounded.astype(np.uint8 if high < 256 else np.int32, order='C')


def _read_deep(path: Path, pixels: np.ndarray) -> np.ndarray:
    values = _whole(path, pixels)
    if values.ndim == 3:
        if (values != values[..., :1]).any():
            return pack_colour(values >> 8 if values.dtype == np.int32 else values)
        values = values[..., 0]
    soft = int(values.max()) == 65535 and len(count_values(values)) > MAX_SHADES
    return (values >> 8).astype(np.uint8) if soft else values


def _read_palette(picture: Image.Image) -> tuple[np.ndarray, dict[int, int]]:
    indices = np.asarray(picture)
    used = list(count_values(indices))
    colours = np.zeros(256, np.int32)
    listed = pack_colour(np.reshape(picture.getpalette() or [], (-1, 3)))
    colours[: len(listed)] = listed
    # Encoders reorder a grey palette freely, so there the levels carry the meaning.
    if colours.max() < COLOUR and len(set(colours[used])) == len(used):
        return colours.astype(np.uint8)[indices], {}
    if len(used) > MAX_SHADES and (shades := _shades(picture.convert('RGBA').convert('RGB'), 0.99, 4)) is not None:
        return shades, {}
    return indices, {index: int(colours[index]) for index in used}


def _read_colour(path: Path, picture: Image.Image, lossy: bool) -> np.ndarray:
    rgb = picture if picture.mode == 'RGB' else picture.convert('RGB')
    grey = rgb.convert('L')
    chroma = np.max(ImageChops.difference(rgb, grey.convert('RGB')).getextrema())
    if lossy:
        values = np.asarray(grey) if chroma <= MAX_CHROMA_NOISE else _shades(rgb, 0.97, MAX_CHROMA_NOISE + 32)
        if values is None:
            raise DataError(f"{path}: JPEG has smeared this mask's colours. Export the masks as PNG.")
        return values

    values = pack_colour(np.asarray(rgb)) if chroma else np.asarray(grey)
    alpha = np.asarray(picture.getchannel('A')) if 'A' in picture.getbands() else np.full(1, 255)
    if alpha.min() < alpha.max():
        visible = alpha > alpha.max() // 2
        # Black strokes on a clear layer: the shape is in the alpha channel alone.
        return values * visible if values[visible].any() else visible * np.uint8(255)
    if not alpha.any() and values.min() == values.max():  # a blank canvas
        return np.zeros_like(values)
    if chroma and rgb.getcolors(MAX_SHADES) is None and (shades := _shades(rgb, 0.99, 4)) is not None:
        return shades
    return values


def _shades(rgb: Image.Image, share: float, tolerance: float) -> np.ndarray | None:
    """The levels, 0 to 255, of a mask that has one colour on black. `share` of its bright pixels must fit."""
    pixels, luma = np.asarray(rgb), np.asarray(rgb.convert('L'))
    strength = pixels.max(axis=2)
    colour = np.median(pixels[strength >= 0.8 * strength.max()], axis=0)
    bright = pixels[strength > strength.max() // 2].astype(np.float32)
    off = np.abs(bright - np.outer(bright @ colour / max(colour @ colour, 1), colour))
    if not len(bright) or np.mean(off.max(axis=1) <= tolerance) < share:
        return None
    # JPEG keeps luma at full resolution, and colour at half.
    return np.clip(luma * np.float32(255 / max(colour @ (0.299, 0.587, 0.114), 1)), 0, 255).round().astype(np.uint8)
