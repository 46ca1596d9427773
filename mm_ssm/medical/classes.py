"""A dataset's classes: from its dataset.json, as the Decathlon and nnU-Net write it, or from its masks."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .encodings import decide_encoding
from .errors import DataError
from .masks import IGNORE, MaskEncoding, MaskFacts, MaskValues, show_value


def decide_classes(
    root: Path,
    files: Sequence[MaskFacts],
    names: Sequence[str] | None,
    count: int | None,
    mask_values: MaskValues,
    structure: str,
) -> tuple[tuple[str, ...], MaskEncoding]:
    """The classes' names, background first, and the encoding. `structure` names the second of two."""
    count = count if names is None else len(names)
    if count is not None and not 2 <= count <= IGNORE:
        raise DataError(f'{root}: needs 2 to {IGNORE} classes, counting the background, and {count} are named.')
    described = {} if mask_values is not None else _labels(root / 'dataset.json')
    listed = sorted(value for value, name in described.items() if name != 'ignore')
    if len(listed) > 1 and count in (None, len(listed)):
        names = names or [described[value] for value in listed]
        if not (odd := [file for file in files if file.values - described.keys()]):
            table = dict.fromkeys(described, IGNORE) | {value: label for label, value in enumerate(listed)}
            return tuple(names), MaskEncoding(table, len(listed))
        if len(listed) > 2 or any(len(file.counts) > 2 for file in odd):  # else 0/255 stands for 0/1
            unknown = [(file.path, show_value(min(file.values - described.keys()))) for file in odd]
            raise DataError(*(f'{path}: holds {value}, which dataset.json does not list.' for path, value in unknown))
        count = 2
    # Names that were inferred before, and saved with a run, must open the folder as they did then.
    encoding = None
    if names is not None and len(names) > 2 and mask_values is None:
        with suppress(DataError):
            encoding = decide_encoding(files)
    if encoding is None or name_classes(encoding, structure) != tuple(names or ()):
        encoding = decide_encoding(files, count, mask_values)
    return tuple(names or name_classes(encoding, structure)), encoding


def name_classes(encoding: MaskEncoding, structure: str) -> tuple[str, ...]:
    others = [f'class_{value}' for value in encoding.class_values[1:]] if encoding.num_classes > 2 else [structure]
    return ('background', *others)


def _labels(path: Path) -> dict[int, str]:
    """Each value's name. Empty without a file, and for nnU-Net's overlapping regions."""
    if not path.is_file():
        return {}
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DataError(f'{path}: is not valid JSON ({error}).') from error
    labels = content.get('labels') if isinstance(content, dict) else None
    if not isinstance(labels, dict):
        return {}
    if all(key.isdecimal() for key in labels):
        return {int(value): str(name) for value, name in labels.items()}
    return (
        {int(value): name for name, value in labels.items()} if all(str(v).isdecimal() for v in labels.values()) else {}
    )
