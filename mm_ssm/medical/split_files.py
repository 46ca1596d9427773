"""The split that is saved with a run: the names on each side, and the options that opened the folder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import DataError, raise_problems
from .splits import SPLITS

if TYPE_CHECKING:
    from .collection import Collection


def save_split(path: str | Path, data: 'Collection', sides: Sequence[str]) -> None:
    names = {split: [c.name for c, side in zip(data.cases, sides, strict=True) if side == split] for split in SPLITS}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({'dataset': data.dataset_options(), **names}, indent=1) + '\n')


def read_sides(path: str | Path, names: Sequence[str]) -> list[str]:
    """Each case's side in the file, or '' for one that it does not list."""
    saved, known = _load(path), set(names)
    sides: dict[str, str] = {}
    problems = []
    for split in SPLITS:
        for name in map(str, saved.get(split, ())):
            if name not in known:
                problems.append(f'{path}: lists the case {name!r}, which the data folder does not hold.')
            elif sides.setdefault(name, split) != split:
                problems.append(f'{path}: lists the case {name!r} in both {sides[name]} and {split}.')
    raise_problems(problems)
    return [sides.get(name, '') for name in names]


def names_its_data(path: str | Path) -> bool:
    """A split that was written by hand may have only the lists of names."""
    return 'dataset' in _load(path)


def saved_options(path: str | Path) -> tuple[Path, dict[str, Any]]:
    """The data folder of a saved split, and the arguments that open it, and that split, with `open_comparison`."""
    options = _load(path).get('dataset')
    if not isinstance(options, dict) or 'data_root' not in options:
        raise DataError(f'{path}: does not name its data folder.')
    return Path(options['data_root']), {**collection_options(options), 'split_file': Path(path)}


def collection_options(dataset: Mapping[str, Any]) -> dict[str, Any]:
    """Translate `MedicalSegDataset`'s arguments into those of `open_collection`."""
    folders = dataset.get('data_prefix') or {}
    return dict(
        image_dir=folders.get('img_path'),
        mask_dir=folders.get('seg_map_path'),
        classes=(dataset.get('metainfo') or {}).get('classes'),
        **{name: dataset.get(name) for name in ('mask_values', 'window', 'slice_axis', 'group_by', 'mask_frame')},
    )


def _load(path: str | Path) -> dict[str, Any]:
    try:
        saved = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise DataError(f'{path}: cannot be read as a split ({error}).') from error
    if not (isinstance(saved, dict) and all(isinstance(saved.get(split, []), list) for split in SPLITS)):
        raise DataError(f'{path}: a split must be a JSON object with lists of case names under train, val and test.')
    return saved
