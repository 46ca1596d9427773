"""Volumes in one anatomical orientation, and NIfTI files."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import nibabel
import numpy as np
from nibabel import orientations

from .errors import DataError
from .files import STAMP, check_size

# Where slices, rows and columns run to, as a radiologist views them.
DIRECTIONS = {'axial': 'SPL', 'coronal': 'PIL', 'sagittal': 'LIP'}
MILLIMETRES = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
GEOMETRY_FIELDS = ('pixdim', 'xyzt_units', 'qform_code', 'sform_code', 'quatern_', 'qoffset_', 'srow_')


@dataclass(frozen=True)
class Grid:
    """Where a volume's voxels lie. `header` and `shape` are the file's; `turn` leads from its axes to ours."""

    header: nibabel.Nifti1Header
    shape: tuple[int, ...]
    turn: np.ndarray

    @property
    def affine(self) -> np.ndarray:
        """From our (slice, row, column) to RAS in mm."""
        unit = MILLIMETRES.get(int(self.header['xyzt_units']) % 8, 1.0)
        stored = np.diag([unit, unit, unit, 1]) @ self.header.get_best_affine()
        return stored @ orientations.inv_ornt_aff(self.turn, (*self.shape, 1, 1)[:3])

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple(np.linalg.norm(self.affine[:3, :3], axis=0).round(6).tolist())

    def distance(self, other: 'Grid', shape: tuple[int, ...]) -> float:
        """How far two grids of one shape are apart at their worst corner, in voxels."""
        corners = np.array([(*corner, 1) for corner in product(*((0, size) for size in shape))]).T
        return float(np.abs(np.linalg.solve(self.affine, other.affine @ corners) - corners).max())

    def write(self, path: Path, values: np.ndarray) -> None:
        """Save (S, H, W) values on this grid. Only the geometry is taken over: other fields can name the patient."""
        back = orientations.ornt_transform(orientations.axcodes2ornt('RAS'), self.turn)
        kind = nibabel.Nifti2Image if isinstance(self.header, nibabel.Nifti2Header) else nibabel.Nifti1Image
        image = kind(orientations.apply_orientation(values, back).reshape(self.shape), None)
        for name in self.header:
            if name.startswith(GEOMETRY_FIELDS):
                image.header[name] = self.header[name]
        image.header['descrip'] = STAMP
        nibabel.save(image, path)


def orient(path: Path, voxels: np.ndarray, header: nibabel.Nifti1Header, slice_axis: str) -> tuple[np.ndarray, Grid]:
    """Turn a file's (i, j, k, ...) array into (S, H, W, C)."""
    affine = header.get_best_affine()
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise DataError(f'{path}: its header gives no valid spacing and orientation.')
    wanted = orientations.axcodes2ornt(DIRECTIONS[slice_axis])
    grid = Grid(header, voxels.shape[:3], orientations.ornt_transform(orientations.io_orientation(affine), wanted))
    return orientations.apply_orientation(voxels.reshape(*(*grid.shape, 1, 1)[:3], -1), grid.turn), grid


def read_nifti(path: Path, slice_axis: str) -> tuple[np.ndarray, Grid]:
    try:
        image = nibabel.load(path, mmap=False)
        assert isinstance(image, nibabel.Nifti1Image), 'it is not a volume'
        check_size(path, image.shape, volume=True)
        voxels = np.asanyarray(image.dataobj)
        if voxels.dtype.kind not in 'uif' or not voxels.size:
            raise DataError(f'{path}: holds {voxels.size} voxels of type {voxels.dtype}; plain numbers are needed.')
        return orient(path, voxels, image.header, slice_axis)
    except DataError:
        raise
    except Exception as error:  # a damaged file fails in many ways
        raise DataError(f'{path}: cannot be read as NIfTI ({" ".join(str(error).split())}).') from error


def header_for(affine: np.ndarray, shape: tuple[int, ...]) -> nibabel.Nifti1Header:
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_qform(affine, 'scanner')
    header.set_sform(affine, 'scanner')
    header.set_xyzt_units('mm')
    return header
