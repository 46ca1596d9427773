"""DICOM files and series. Of the patient's fields only the ID is read, and it is kept as a hash, in memory."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut

from .errors import DataError
from .files import check_size
from .volumes import Grid, header_for, orient

# Positions are rounded in the files; a missing slice moves some by half a step or more.
MAX_DRIFT = 0.2


def group_series(paths: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Sort one folder's files into series. A damaged file stands alone, and reports and plans are left out."""
    series = defaultdict(list)
    for path in paths:
        try:
            with _blaming(path):
                header = pydicom.dcmread(path, stop_before_pixels=True)
                if 'Rows' not in header and header.get('Modality') in ('SR', 'PR', 'KO', 'RTSTRUCT', 'RTPLAN'):
                    continue
                stacks = 'Rows' in header and 'ImagePositionPatient' in header and _frames(header) == 1
                # A scout often shares the series of the slices that were planned on it.
                key = (header.get('SeriesInstanceUID'), 'LOCALIZER' in header.get('ImageType', ())) if stacks else path
        except DataError:
            key = path
        series[key].append(path)
    return [tuple(files) for files in series.values()]


class Series:
    """The files of one picture or volume. Opening reads only their headers."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths, self.headers = paths, []
        for path in paths:
            with _blaming(path):
                self.headers.append(header := pydicom.dcmread(path, stop_before_pixels=True))
                size = (int(header.Columns), int(header.Rows))
                if size != (self.headers[0].Columns, self.headers[0].Rows):
                    raise DataError(f'{path}: is of another size than {paths[0].name}, in the same series.')
        with _blaming(paths[0]):
            check_size(paths[0], size)
            check_size(paths[0], (*size, sum(map(_frames, self.headers))), volume=True)
            self.frames = [(header, index) for header in self.headers for index in range(_frames(header))]
            first = self.headers[0]
            self.ct = first.get('Modality') == 'CT'
            # As raw bytes, since pydicom quotes a value that it finds invalid.
            identity = getattr(first.get_item('PatientID'), 'value', None)
            self.patient = hashlib.sha256(str(identity).encode()).hexdigest() if identity else None
            self.placed = _field(first, 0, 'PlanePositionSequence', 'ImagePositionPatient') is not None
            spacing = _field(first, 0, 'PixelMeasuresSequence', 'PixelSpacing') or first.get('ImagerPixelSpacing')
            self.spacing = tuple(map(float, spacing)) if spacing else None

    def pixels(self) -> np.ndarray:
        """(frames, H, W, C) in the order of the files, in the modality's units."""
        frames = []
        for path in self.paths:
            with _blaming(path):
                frames += _decode(pydicom.dcmread(path))
        return np.stack(frames)

    def volume(self, slice_axis: str) -> tuple[np.ndarray, Grid]:
        path = self.paths[0]
        if not (self.placed and self.spacing):
            raise DataError(f'{path}: has no position and spacing, so it is no volume. Save one file for each frame.')
        with _blaming(path):
            axes, places = (
                np.array([_field(*frame, sequence, name) for frame in self.frames], float)
                for sequence, name in (
                    ('PlaneOrientationSequence', 'ImageOrientationPatient'),
                    ('PlanePositionSequence', 'ImagePositionPatient'),
                )
            )
            normal = np.cross(axes[0, :3], axes[0, 3:])
            order = np.argsort(places @ normal)
            places, count = places[order], len(order)
            thickness = float(_field(*self.frames[0], 'PixelMeasuresSequence', 'SliceThickness') or 1)
        step = (places[-1] - places[0]) / (count - 1) if count > 1 else normal * thickness
        drift = np.linalg.norm(places - places[0] - np.outer(range(count), step), axis=1).max()
        if np.ptp(axes, axis=0).max() > 0.01 or drift >= MAX_DRIFT * np.linalg.norm(step):
            raise DataError(
                f'{path.parent}: the {count} slices of the series of {path.name} are not parallel and evenly spaced. '
                'Some are missing, or there are several for one position.'
            )
        affine = np.eye(4)
        affine[:3] = np.transpose([axes[0, :3] * self.spacing[1], axes[0, 3:] * self.spacing[0], step, places[0]])
        voxels = self.pixels()[order].transpose(2, 1, 0, 3)
        return orient(path, voxels, header_for(np.diag([-1, -1, 1, 1]) @ affine, voxels.shape[:3]), slice_axis)


def _decode(file: pydicom.Dataset) -> list[np.ndarray]:
    pixels = file.pixel_array
    if file.PhotometricInterpretation == 'PALETTE COLOR':
        pixels = apply_color_lut(pixels, file)
    elif file.PhotometricInterpretation == 'MONOCHROME1':  # white is 0
        pixels = ~pixels if pixels.dtype.kind == 'i' else 2**file.BitsStored - 1 - pixels
    frames = []
    for index, frame in enumerate(pixels.reshape(_frames(file), file.Rows, file.Columns, -1)):
        slope = float(_field(file, index, 'PixelValueTransformationSequence', 'RescaleSlope') or 1)
        intercept = float(_field(file, index, 'PixelValueTransformationSequence', 'RescaleIntercept') or 0)
        frames.append(frame if (slope, intercept) == (1, 0) else frame.astype(np.float32) * slope + intercept)
    return frames


def _frames(header: pydicom.Dataset) -> int:
    return int(header.get('NumberOfFrames') or 1)


def _field(header: pydicom.Dataset, frame: int, sequence: str, name: str) -> Any:
    """A classic file has the field at the top; an enhanced one has it for each frame, or once for all."""
    own = header.get('PerFrameFunctionalGroupsSequence', [])[frame : frame + 1]
    for group in (*own, *header.get('SharedFunctionalGroupsSequence', [])):
        if group.get(sequence):
            return group[sequence][0].get(name)
    return header.get(name)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # a damaged file fails in many ways
        raise DataError(f'{path}: cannot be read as DICOM ({" ".join(str(error).split())}).') from error
