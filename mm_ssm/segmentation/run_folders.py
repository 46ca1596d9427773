"""The folder of a fit: finding a new one, and filling it with a config and a split for each fold."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mm_ssm.engine import RunError, write_atomically
from mm_ssm.medical import Collection, DataError, fingerprint, save_split
from mm_ssm.medical.splits import SPLITS

from .planning import Device, make_plan
from .recipe import config_text
from .starts import Start

CONFIG, SPLIT, SCORES = 'config.py', 'split.json', 'scores.json'


def choose_folder(data: Path, out: Path | None, resume: bool) -> Path:
    """`out`, or the first free one of work_dirs/NAME, NAME-2, ...; to resume, the last of these that is taken."""
    if out is not None:
        if not _is_free(out) and not (resume and planned_runs(out)):
            advice = 'Add --resume to go on with it, or choose' if planned_runs(out) else 'Choose'
            raise RunError(f'{out}: is not an empty folder, and a fit overwrites nothing. {advice} another --out.')
        return out
    name = data.resolve().name or 'fit'
    folders = (Path('work_dirs', f'{name}-{number}' if number > 1 else name) for number in itertools.count(1))
    last = None
    while not _is_free(folder := next(folders)):
        last = folder
    return last if resume and last and planned_runs(last) else folder


def planned_runs(folder: Path) -> list[Path]:
    """The folder itself, or its folds."""
    folds = sorted(folder.glob('fold_*'), key=lambda fold: (len(fold.name), fold.name))
    return [run for run in (folder, *folds) if (run / CONFIG).is_file() and (run / SPLIT).is_file()]


def plan_runs(
    data: Collection,
    folder: Path,
    minutes: float,
    folds: int | None,
    fold: int | None,
    seed: int,
    start: Start | None,
    **choices: Any,
) -> list[Path]:
    """Write the split and the config of each run. Several folds share the minutes."""
    if folds is None:
        wanted: dict[Path, tuple[int, int] | None] = {folder: None}
    elif fold is None:
        wanted = {folder / f'fold_{index}': (index, folds) for index in range(folds)}
    else:
        wanted = {folder: (fold, folds)}
    divide = partial(start.sides, data) if start else data.sides
    texts, splits = {}, {run: divide(seed=seed, fold=part) for run, part in wanted.items()}
    for run, sides in splits.items():
        _check_enough(data, sides, folds)
        train = [case for case, side in zip(data.cases, sides, strict=True) if side == 'train']
        share = float(f'{minutes / len(wanted):.4g}')
        plan = make_plan(fingerprint(data, train), Device.find(), share, pretrained=bool(start), **choices)
        if start:
            start = start.for_channels(plan.channels)
        texts[run] = config_text(plan, data.dataset_options(), run / SPLIT, seed, data.reading.modalities, start)
    try:
        for run, text in texts.items():
            run.mkdir(parents=True, exist_ok=True)
            (run / SPLIT).touch(exist_ok=False)  # a fit that was started at the same time may have come first
            save_split(run / SPLIT, data, splits[run])
            with write_atomically(run / CONFIG) as file:
                file.write(text.encode())
    except OSError as error:
        raise RunError(f'{error.filename or folder}: cannot be written ({error.strerror}). See --out.') from error
    return list(texts)


def _check_enough(data: Collection, sides: Sequence[str], folds: int | None) -> None:
    marked = {side for side, positive in zip(sides, data.positive, strict=True) if positive}
    if lacking := [split for split in SPLITS if split not in (sides if split == 'test' else marked)]:
        groups = len({group for group, positive in zip(data.groups, data.positive, strict=True) if positive})
        raise DataError(
            f'{data.root}: has too few cases to leave one with foreground for the {lacking[0]!r} split. fit trains, '
            f'chooses and scores on separate ones, so it needs at least {(folds or 2) + 1} that are not of one patient '
            f'or near-duplicates, and found {groups} among {len(data.cases)} cases. --group-by changes the grouping.'
        )


def _is_free(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
