"""Decoding image and mask files without losing depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from .errors import DataError

# A mask's colour is packed into one integer, above every grey level.
COLOUR = 1 << 24
# JPEG's chroma noise on a black and white mask stays far below this; a coloured region is far above.
MAX_CHROMA_NOISE = 64


@dataclass(frozen=True)
class RawMask:
    """A mask file's values before they have a meaning: grey levels, palette indices or packed colours."""

    values: np.ndarray
    lossy: bool
    palette: dict[int, int]  # packed colour of each index in use; empty unless the values are indices


def pack_colour(rgb: Sequence[int] | np.ndarray) -> np.ndarray:
    """Turn (..., 3) colours into integers; a grey becomes its level."""
    red, green, blue = np.moveaxis(np.asarray(rgb, np.int32), -1, 0)
    return np.where((red == green) & (green == blue), red, COLOUR | red << 16 | green << 8 | blue)


def read_image(path: Path) -> np.ndarray:
    """Return the upright image as (H, W) grey or (H, W, 3) RGB, at the file's own depth."""
    picture = _decode(path)
    if picture.mode.startswith(('I', 'F')):
        pixels = np.array(picture)
        if not np.isfinite(pixels).all():
            raise DataError(f'{path}: holds NaN or infinite values.')
        return pixels
    return np.array(picture.convert('L' if picture.mode in ('1', 'L', 'LA') else 'RGB'))


def to_byte_range(image: np.ndarray, window: Sequence[float] | None = None) -> np.ndarray:
    """Bring a deep image to float32 in [0, 255]: its own range, or else `window`, which clips. 8-bit images pass."""
    if image.dtype == np.uint8:
        return image
    low, high = window or (float(image.min()), float(image.max()))
    return np.clip((image.astype(np.float32) - low) * (255 / ((high - low) or 1)), 0, 255)


def read_mask(path: Path) -> RawMask:
    picture = _decode(path)
    lossy = picture.format in ('JPEG', 'MPO')
    if picture.mode == 'P':
        return _read_palette(picture)
    if picture.mode.startswith(('I', 'F')):
        values = np.asarray(picture)
        if not ((values >= 0) & (values < COLOUR) & (values == np.round(values))).all():
            raise DataError(f'{path}: a mask must hold whole numbers from 0, found {values.min()} to {values.max()}.')
    elif picture.mode in ('1', 'L'):
        values = np.asarray(picture.convert('L'))
    elif lossy:
        rgb = np.asarray(picture.convert('RGB'))
        values = np.asarray(picture.convert('L'))
        if np.abs(rgb - values[..., None].astype(np.int16)).max() > MAX_CHROMA_NOISE:
            raise DataError(f"{path}: JPEG has smeared this mask's colours. Export the masks as PNG.")
    else:
        values = _read_rgba(np.asarray(picture.convert('RGBA')))
    return RawMask(values.astype(np.int32), lossy, {})


def _read_palette(picture: Image.Image) -> RawMask:
    indices = np.asarray(picture).astype(np.int32)
    used = np.flatnonzero(np.bincount(indices.ravel()))
    colours = np.zeros(256, np.int32)
    listed = pack_colour(np.reshape(picture.getpalette() or [], (-1, 3)))
    colours[: len(listed)] = listed
    # Encoders reorder a grey palette freely, so there the levels carry the meaning.
    if colours.max() < COLOUR and len(set(colours[used])) == len(used):
        return RawMask(colours[indices], False, {})
    return RawMask(indices, False, {int(index): int(colours[index]) for index in used})


def _read_rgba(rgba: np.ndarray) -> np.ndarray:
    values, alpha = pack_colour(rgba[..., :3]), rgba[..., 3]
    if alpha.min() == alpha.max():
        blank_canvas = not alpha.any() and values.min() == values.max()
        return np.zeros_like(values) if blank_canvas else values
    visible = alpha > alpha.max() // 2
    # Black strokes on a clear layer: the shape is in the alpha channel alone.
    return values * visible if values[visible].any() else visible * 255


def _decode(path: Path) -> Image.Image:
    try:
        with Image.open(path) as picture:
            frames = 1 if picture.format == 'MPO' else getattr(picture, 'n_frames', 1)
            narrowed = not picture.mode.startswith('I') and any(';16' in str(tile[3]) for tile in picture.tile)
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(f'{path}: cannot be read as an image ({error}).') from error
    if frames > 1:
        raise DataError(f'{path}: holds {frames} frames. Save one file for each.')
    if narrowed:
        raise DataError(f'{path}: 16-bit colour would be cut to 8 bits. Save it as 16-bit grey or as 8-bit colour.')
    return picture
