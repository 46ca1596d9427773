"""The scans in a file or folder that a model is to be run on."""

from pathlib import Path

from .entries import Entry, join_channels, join_series, list_entries, sort_roles, to_sources
from .errors import DataError
from .files import EXTENSIONS, Source, is_prediction, stem_of, walk
from .scans import Reading


def list_inputs(path: str | Path, reading: Reading | None = None) -> list[Source]:
    """Leave out masks and predictions, and join channels and DICOM series as the training did.

    A file stands for itself, with its other channels if the model takes several.
    """
    path, reading = Path(path).expanduser(), reading or Reading()
    if not path.exists():
        raise DataError(f'{path}: no such file or folder.')
    if path.is_dir():
        root, (entries, _) = path, list_entries(path)
        entries = [entry for entry in sort_roles(entries)[0] if not is_prediction(entry.path)]
        if not entries:
            raise DataError(f'{path}: holds no images ({", ".join(EXTENSIONS)}); masks and predictions do not count.')
        entries = entries if reading.dicom_slices else join_series(entries, root)
    else:
        root = path.parent
        others = [other for folders, other in walk(root) if not folders] if len(reading.channel_names) > 1 else []
        entries = [Entry(((file,),), (), stem_of(file)) for file in sorted({path, *others})]
    entries = join_channels(entries, lambda entry, base, suffix: suffix in reading.channel_names)
    sources = to_sources(sorted(entries, key=lambda entry: (entry.folders, entry.stem)), root)
    return sources if path.is_dir() else [source for source in sources if path in source.files]
