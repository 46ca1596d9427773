"""Which files are scans, and how large they may be."""

import gzip
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from .errors import DataError

PICTURES = ('.png', '.jpg', '.jpeg', '.bmp', '.gif', '.tif', '.tiff')
NIFTI = ('.nii', '.nii.gz')
DICOM = ('.dcm', '.dicom', '.ima')
EXTENSIONS = (*PICTURES, *NIFTI, *DICOM)
# An archive's resource forks, and the pictures that `mm-ssm predict` draws.
CLUTTER = ('__MACOSX', 'overlays')
STAMP = 'mm_ssm'  # in the header of each prediction
NIFTI_HEADER = 348  # bytes; NIfTI-2 also has its description within them
MAX_PIXELS = 160_000_000
MAX_VOXELS = 1_000_000_000


@dataclass(frozen=True)
class Source:
    """The files of one scan: for each channel, one file or the slices of a DICOM series. `stem` names its outputs."""

    stem: str
    channels: tuple[tuple[Path, ...], ...]

    @property
    def path(self) -> Path:
        return self.channels[0][0]

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(path for channel in self.channels for path in channel)


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI)


def is_dicom(path: Path) -> bool:
    """Scanners also write DICOM without an extension, or with a number or a UID for a name."""
    name = path.name.lower()
    if name.endswith(EXTENSIONS):
        return name.endswith(DICOM)
    if path.suffix[1:].isalpha() or name == 'dicomdir' or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open('rb') as file:
        return file.read(132)[128:] == b'DICM'


def is_prediction(path: Path) -> bool:
    """Whether `Scan.write_labels` wrote the file. Only its header is read."""
    try:
        if is_nifti(path):
            with (gzip.open if path.suffix.lower() == '.gz' else open)(path, 'rb') as file:
                return f'{STAMP}\0'.encode() in file.read(NIFTI_HEADER)
        with Image.open(path, formats=['PNG']) as picture:
            return picture.info.get('Software') == STAMP
    except Exception:  # whoever decodes it will say what is wrong
        return False


def stem_of(path: Path) -> str:
    name = path.name
    return next((name[: -len(end)] for end in EXTENSIONS if name.lower().endswith(end)), name)


def walk(folder: Path, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Path]]:
    """Each scan below `folder`, in name order, after the folders that lead to it. Hidden ones and runs are left out."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise DataError(f'{folder}: cannot be listed ({error.strerror}).') from error
    names = {entry.name for entry in entries}
    if above and 'split.json' in names and names & {'config.py', 'last_checkpoint'}:  # a training run
        return
    for entry in entries:
        if entry.name.startswith('.') or entry.name in CLUTTER:
            continue
        path = folder / entry.name
        if entry.is_dir():
            if not (entry.is_symlink() and any(path.samefile(parent) for parent in path.parents)):
                yield from walk(path, (*above, entry.name))
        elif entry.name.lower().endswith(EXTENSIONS) or is_dicom(path):
            yield above, path


def check_size(path: Path, shape: Sequence[int], volume: bool = False) -> None:
    """Call it with the header's shape, before anything is decoded."""
    limit, unit = (MAX_VOXELS, 'voxels') if volume else (MAX_PIXELS, 'pixels')
    if math.prod(map(int, shape)) > limit:
        raise DataError(f'{path}: is {" x ".join(map(str, shape))}, over the limit of {limit // 10**6} M {unit}.')
