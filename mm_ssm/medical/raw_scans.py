"""A scan's pixels as its files hold them, whatever their format."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .errors import DataError
from .files import Source, check_size, is_dicom, is_nifti
from .readers import check_finite, decode

if TYPE_CHECKING:
    from .volumes import Grid

# In voxels. Tools round the affine, and a real shift is half a voxel or more.
MAX_OFFSET = 0.25


@dataclass(frozen=True)
class RawScan:
    pixels: np.ndarray  # (S, H, W, C)
    grid: 'Grid | None' = None  # None for a picture
    spacing: tuple[float, ...] | None = None
    modalities: int = 0  # the number of channels, unless they are grey or RGB
    orientation: int = 1
    ct: bool = False
    patient: str | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """That of its labels."""
        return self.pixels.shape[:3] if self.grid else self.pixels.shape[1:3]


def read_raw(source: Source, slice_axis: str = 'axial', as_volume: bool = False) -> RawScan:
    """With `as_volume`, a DICOM slice that has a position is a volume even on its own."""
    first = _read_channel(source.channels[0], slice_axis, as_volume)
    if len(source.channels) == 1:
        return first
    check_size(source.path, (*first.shape, len(source.channels)), volume=True)
    parts = [first.pixels]
    for files in source.channels[1:]:
        other = _read_channel(files, slice_axis, as_volume)
        check_fit(files[0], other.shape, other.grid, f'the channel {source.path.name}', first.shape, first.grid)
        parts.append(other.pixels)
    pixels = np.concatenate(parts, axis=3)
    return replace(first, pixels=pixels, modalities=pixels.shape[3])


def check_fit(
    path: Path, shape: tuple[int, ...], grid: 'Grid | None', other: str, its_shape: tuple[int, ...], its: 'Grid | None'
) -> None:
    """Refuse a file that does not lie on the `other` one, pixel for pixel."""
    if shape != its_shape:
        raise DataError(f'{path}: is {_show(shape)}, but {other} is {_show(its_shape)}.')
    if grid and its and (distance := its.distance(grid, shape)) > MAX_OFFSET:
        raise DataError(
            f'{path}: has another geometry than {other}: spacing {_show(grid.spacing)} mm against '
            f'{_show(its.spacing)} mm, and corners up to {distance:.1f} voxels apart. Save it with the same affine.'
        )


def _show(sizes: tuple[float, ...]) -> str:
    return ' x '.join(f'{size:g}' for size in sizes[::-1])


def _read_channel(files: tuple[Path, ...], slice_axis: str, as_volume: bool) -> RawScan:
    path = files[0]
    # These two libraries take 0.4 s to import, which a folder of pictures need not wait for.
    if is_nifti(path):
        from .volumes import read_nifti

        voxels, grid = read_nifti(path, slice_axis)
        scan = RawScan(voxels, grid, grid.spacing, modalities=voxels.shape[3] if voxels.shape[3] > 1 else 0)
    elif is_dicom(path):
        from .dicom import Series

        series = Series(files)
        if len(series.frames) > 1 or (as_volume and series.placed):
            voxels, grid = series.volume(slice_axis)
            scan = RawScan(voxels, grid, grid.spacing, ct=series.ct, patient=series.patient)
        else:
            scan = RawScan(series.pixels(), None, series.spacing, ct=series.ct, patient=series.patient)
    else:
        decoded = decode(path)
        scan = RawScan(np.atleast_3d(decoded.pixels())[None], orientation=decoded.orientation)
    check_finite(path, scan.pixels)
    return scan
