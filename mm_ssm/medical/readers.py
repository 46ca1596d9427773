"""Decoding picture files without losing depth."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from .errors import DataError
from .files import MAX_PIXELS, check_size

ORIENTATION, BITS_PER_SAMPLE, SAMPLE_FORMAT, PHOTOMETRIC, SOFTWARE = 0x0112, 0x0102, 0x0153, 0x0106, 0x0131
EXTRA_SAMPLES, UNSPECIFIED = 0x0152, 0
WHITE_IS_ZERO, RGB = 0, 2
# Where Pillow looks for an orientation, outside TIFF.
TAG_KEYS = frozenset({'exif', 'xmp', 'XML:com.adobe.xmp'})

# Pillow warns from 89 M pixels, and check_size has the last word here.
warnings.filterwarnings('ignore', category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Decoded:
    """A file's upright content. It is an array where Pillow has no mode for it."""

    content: Image.Image | np.ndarray
    orientation: int  # the EXIF tag that was applied; 1 for none
    lossy: bool = False

    def pixels(self) -> np.ndarray:
        """(H, W) grey or (H, W, 3) RGB, at the file's own depth."""
        picture = self.content
        if isinstance(picture, np.ndarray) or picture.mode.startswith(('I', 'F')) or picture.mode in ('L', 'RGB'):
            return np.asarray(picture)
        picture.info.pop('transparency', None)
        return np.asarray(picture.convert('L' if picture.mode in ('1', 'LA') else 'RGB'))


def read_image(path: str | Path) -> np.ndarray:
    """Return the upright picture as (H, W) grey or (H, W, 3) RGB, at the file's own depth."""
    return check_finite(Path(path), decode(Path(path)).pixels().copy())


def check_finite(path: Path, pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind == 'f' and not np.isfinite(pixels).all():
        raise DataError(f'{path}: holds NaN or infinite values.')
    return pixels


def to_byte_range(image: np.ndarray, window: Sequence[float] | None = None) -> np.ndarray:
    """Bring a deep image to float32 in [0, 255]: its own range, or else `window`, which clips. 8-bit images pass."""
    if image.dtype == np.uint8:
        return image
    low, high = window or (float(image.min()), float(image.max()))
    scaled = image.astype(np.float32, order='C')
    scaled -= low
    scaled *= 255 / ((high - low) or 1)
    return np.clip(scaled, 0, 255, out=scaled)


def turn(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation."""
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def decode(path: Path) -> Decoded:
    try:
        try:
            return _decode_with_pillow(path)
        except UnidentifiedImageError:
            if path.suffix.lower() not in ('.tif', '.tiff'):
                raise
            return _decode_tiff(path)  # CVC-ClinicDB's have three samples and call themselves grey
    except (DataError, ModuleNotFoundError):
        raise
    except Image.DecompressionBombError as error:
        raise DataError(f'{path}: is over the limit of {MAX_PIXELS // 10**6} M pixels.') from error
    except Exception as error:  # a damaged file fails in many ways
        cause = 'it is empty, damaged or of another format' if isinstance(error, UnidentifiedImageError) else error
        raise DataError(f'{path}: cannot be read as an image ({cause}).') from error


def is_turned(path: Path) -> bool:
    """Whether the header has an EXIF orientation."""
    try:
        with Image.open(path) as picture:
            return _orientation(picture) > 1
    except Exception:  # whoever decodes it will say what is wrong
        return False


def _orientation(picture: Image.Image) -> int:
    if picture.format != 'TIFF' and TAG_KEYS.isdisjoint(picture.info):
        return 1
    orientation = Image.Image.getexif(picture).get(ORIENTATION, 1)  # PNG's own method would decode the pixels
    return int(orientation) if orientation in range(2, 9) else 1


def _decode_with_pillow(path: Path) -> Decoded:
    with Image.open(path) as picture:
        check_size(path, picture.size)
        tags = getattr(picture, 'tag_v2', {})
        bits = max(tags.get(BITS_PER_SAMPLE, [1]))
        # Pillow cuts 16-bit colour to 8 bits, mistakes the sign or byte order of some samples, and drops channels.
        if bits > 8 or max(tags.get(SAMPLE_FORMAT, [1])) > 1 or UNSPECIFIED in tags.get(EXTRA_SAMPLES, ()):
            return _decode_tiff(path)
        if (frames := getattr(picture, 'n_frames', 1)) > 1 and picture.format != 'MPO':
            _check_frames(path, _full_pages(path) if tags else frames)
        # tifffile saves True as black.
        if bits == 1 and tags.get(PHOTOMETRIC) == WHITE_IS_ZERO and tags.get(SOFTWARE) == 'tifffile.py':
            return Decoded(Image.fromarray(~np.asarray(picture)), 1)
        narrowed = picture.format == 'PNG' and len(picture.getbands()) > 1 and ';16' in str(picture.tile[0][3])
        if picture.format == 'PNG' and not narrowed:
            picture.load()  # its tags may follow the pixels
        orientation = _orientation(picture)
        if narrowed:
            import imagecodecs

            return _from_array(imagecodecs.png_decode(path.read_bytes()), orientation)
        picture.load()
        lossy = picture.format in ('JPEG', 'MPO') or picture.info.get('compression') in ('jpeg', 'tiff_jpeg')
        if orientation > 1:
            ImageOps.exif_transpose(picture, in_place=True)
        return Decoded(picture, orientation, lossy)


def _decode_tiff(path: Path) -> Decoded:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page: Any = file.pages.first
        check_size(path, (page.imagewidth, page.imagelength))
        _check_frames(path, _full_pages(path) * page.imagedepth)
        # A second or fourth sample is dropped as alpha, so it must not be a stain or a modality.
        alpha = page.photometric == RGB or any(page.extrasamples)
        if page.samplesperpixel not in ((1, 2, 3, 4) if alpha else (1, 3)):
            raise DataError(f'{path}: has {page.samplesperpixel} channels. Save them as x_0000.tif, x_0001.tif, ...')
        pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes[0] == 'S' else page.asarray()
        if page.photometric == WHITE_IS_ZERO:
            pixels = 2**page.bitspersample - 1 - pixels if pixels.dtype.kind == 'u' else -1 - pixels
        return _from_array(pixels, int(page.tags.valueof(ORIENTATION, 1)))


def _full_pages(path: Path) -> int:
    """Cameras and slide scanners add smaller copies of a TIFF's picture."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        return sum(not page.aspage().is_reduced for page in file.pages)


def _from_array(pixels: np.ndarray, orientation: int) -> Decoded:
    pixels = turn(pixels, orientation)
    if pixels.dtype == np.uint8:
        return Decoded(Image.fromarray(pixels), orientation)
    if pixels.ndim == 3:  # without alpha
        pixels = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., 0]
    return Decoded(pixels, orientation)


def _check_frames(path: Path, frames: int) -> None:
    if frames > 1:
        raise DataError(f'{path}: holds {frames} frames. Save one file for each, or the volume as NIfTI.')
