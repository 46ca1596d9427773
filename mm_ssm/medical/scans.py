"""Reading a scan for a model, the same way in training and afterwards, and writing its labels back."""

import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from .errors import DataError
from .files import STAMP, Source, stem_of
from .raw_scans import read_raw
from .readers import to_byte_range

if TYPE_CHECKING:
    from .volumes import Grid

SLICE_AXES = ('axial', 'coronal', 'sagittal')
PERCENTILES = (0.1, 99.9)
SAMPLED_VOXELS = 2_000_000


@dataclass(frozen=True)
class Reading:
    """What was decided for a dataset, as plain data that travels with a checkpoint. The default is 8-bit pictures."""

    volume: bool = False
    deep: bool = False  # beyond an 8-bit loader; the pixels are then always float32
    window: list[float] | None = None
    slice_axis: str = 'axial'
    modalities: int = 0  # the number of channels, unless they are grey or RGB
    channel_names: list[str] = field(default_factory=list)  # suffixes, where each channel is a file
    dicom_slices: bool = False  # each DICOM file is a picture of its own
    class_values: list[int] = field(default_factory=list)  # what to write for each class; empty for its id

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def scale(self, pixels: np.ndarray, volume: bool) -> np.ndarray:
        """Bring (S, H, W, C) to the range 0 to 255."""
        if self.window:
            # CT that was windowed before it was saved, as half of COVID-19 CT is.
            done = volume and self.window[0] < 0 and pixels.min() >= 0 and pixels.max() <= 255
            scaled = pixels.astype(np.float32, order='C') if done else to_byte_range(pixels, self.window)
        elif volume or self.volume or self.modalities:
            scaled = np.empty(pixels.shape, np.float32)
            for index in range(pixels.shape[3]):
                channel = pixels[..., index].astype(np.float32)
                scaled[..., index] = to_byte_range(channel, _usual_range(channel) if volume or self.volume else None)
        else:
            scaled = to_byte_range(pixels)
        return np.ascontiguousarray(scaled, np.float32 if self.deep else None)


@dataclass(frozen=True)
class Scan:
    """`pixels` is (S, H, W, C) in the range 0 to 255, with one slice for a picture, and colour as RGB."""

    pixels: np.ndarray
    spacing: tuple[float, ...] | None
    grid: 'Grid | None'
    reading: Reading

    @property
    def volume(self) -> bool:
        return self.grid is not None

    @property
    def shape(self) -> tuple[int, ...]:
        """That of its labels."""
        return self.pixels.shape[:3] if self.volume else self.pixels.shape[1:3]

    @property
    def suffix(self) -> str:
        return '.nii.gz' if self.volume else '.png'

    def slice(self, index: int, grey: bool = False) -> np.ndarray:
        return as_loaded(self.pixels[index], grey, self.reading.modalities)

    def write_labels(self, path: Path, ids: np.ndarray) -> None:
        """Save class ids as the dataset's class values: as an 8-bit PNG, or as NIfTI on the scan's own grid."""
        values = np.reshape(ids, self.shape).astype(np.uint8)
        if (top := max(self.reading.class_values, default=0)) and (self.volume or top < 256):
            values = np.array(self.reading.class_values, np.min_scalar_type(top))[values]
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that no half file is left and no link is written through.
        with tempfile.TemporaryDirectory(prefix='.', dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            if self.grid:
                self.grid.write(draft, values)
            else:
                (tags := PngInfo()).add_text('Software', STAMP)
                Image.fromarray(values).save(draft, 'PNG', pnginfo=tags)
            draft.replace(path)


def read_scan(source: Source | str | Path, reading: Reading | None = None) -> Scan:
    reading = reading or Reading()
    if not isinstance(source, Source):
        source = Source(stem_of(Path(source)), ((Path(source),),))
    raw = read_raw(source, reading.slice_axis, reading.volume)
    if raw.modalities != reading.modalities:
        names = f' ({", ".join(reading.channel_names)})' if reading.channel_names else ''
        wanted = f'{reading.modalities} channels{names}' if reading.modalities else 'grey or colour images'
        raise DataError(f'{source.path}: has {raw.pixels.shape[3]} channel(s), but the model takes {wanted}.')
    return Scan(reading.scale(raw.pixels, raw.grid is not None), raw.spacing, raw.grid, reading)


def as_loaded(pixels: np.ndarray, grey: bool, modalities: int) -> np.ndarray:
    """A copy of an (H, W, C) slice as mmcv's loader would give it: BGR, or (H, W) for `grey`. Modalities pass."""
    import cv2

    if modalities or (grey and pixels.shape[2] == 1):
        return np.array(pixels if modalities else pixels[..., 0])
    if pixels.shape[2] == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if grey else cv2.COLOR_RGB2BGR)


def thinned(voxels: np.ndarray) -> np.ndarray:
    """An even sample of an (S, H, W) array, large enough for percentiles."""
    step = int(np.ceil(np.sqrt(voxels.size / SAMPLED_VOXELS)))
    return voxels[:, ::step, ::step]


def _usual_range(channel: np.ndarray) -> tuple[float, float] | None:
    """MRI has no unit, and its few brightest voxels say nothing of the rest."""
    low, high = np.percentile(thinned(channel), PERCENTILES).tolist()
    return (low, high) if low < high else None
