"""Small NIfTI and DICOM files, written by their own libraries."""

import nibabel
import numpy as np
import pydicom
from pydicom.uid import CTImageStorage, generate_uid

PATIENT = dict(PatientName='Secret^Name', PatientID='secret-id', PatientBirthDate='19010203')


def save_nifti(path, voxels, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4) if affine is None else affine), path)
    return path


def chest(seed, shape=(20, 24, 6)):
    """Hounsfield units and labels, in a file's (x, y, z) order: a lesion in a lung, beside soft tissue."""
    voxels = np.random.default_rng(seed).normal(-950, 20, shape)
    voxels[12:] += 1000
    labels = np.zeros(shape, np.uint8)
    labels[2:7, 3:10, 1:4] = 1
    return (voxels + 500.0 * labels).astype(np.int16), labels


def save_series(folder, voxels, suffix='.dcm', **fields):
    """Axial slices of an (x, y, z) array in LPS, under shuffled names. Returns the array's NIfTI affine."""
    folder.mkdir(parents=True, exist_ok=True)
    series = generate_uid()
    for index, name in enumerate(np.random.default_rng(0).permutation(voxels.shape[2])):
        file = pydicom.Dataset()
        file.SOPClassUID, file.SeriesInstanceUID, file.Modality = CTImageStorage, series, 'CT'
        file.ImageOrientationPatient, file.PixelSpacing = [1, 0, 0, 0, 1, 0], [0.5, 0.75]
        file.ImagePositionPatient = [10, 20, 30 + 2.5 * index]
        file.RescaleSlope, file.RescaleIntercept = 1, -2000
        file.set_pixel_data((voxels[..., index].T + 2000).astype(np.uint16), 'MONOCHROME2', 16)
        file.update({**PATIENT, **fields})
        file.save_as(folder / f'IM{name}{suffix}', enforce_file_format=True)
    return np.array([[-0.75, 0, 0, -10], [0, -0.5, 0, -20], [0, 0, 2.5, 30], [0, 0, 0, 1]])
