"""From a file or a folder to masks on disk, one scan at a time."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2

from mm_ssm.medical import DataError, Source, is_prediction, list_inputs, read_scan
from mm_ssm.medical.errors import raise_problems

from .inference import Predictor
from .overlays import write_overlay

OVERLAYS = 'overlays'


@dataclass
class Predictions:
    """By input: the mask that was written, or the reason why none was."""

    masks: dict[Path, Path] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)


def predict(
    model: str | Path,
    inputs: str | Path,
    out: str | Path,
    *,
    config: str | Path | None = None,
    tta: bool = False,
    overlay: bool = False,
    device: str | None = None,
    track: Callable[[Sequence[Source]], Iterable[Source]] = iter,
) -> Predictions:
    """Write a mask for each scan in `inputs`, a file or a folder, to the folder `out`.

    A bad file is noted in the result, and the others are still done. `model`, `config`, `tta` and `device` are those
    of `Predictor`. `track` wraps the list of scans, as `tqdm` and `rich.progress.track` do.
    """
    predictor, out = Predictor(model, config, tta, device), Path(out).expanduser()
    sources = list_inputs(inputs, predictor.reading)
    _prepare_folder(out, sources, overlay)
    result = Predictions()
    for source in track(sources):
        try:
            result.masks[source.path] = write_prediction(predictor, source, out, overlay)
        except DataError as error:
            result.failed[source.path] = str(error)
    return result


def write_prediction(predictor: Predictor, source: Source, out: Path, overlay: bool = False) -> Path:
    scan = read_scan(source, predictor.reading)
    try:
        labels = predictor.segment(scan)
    except (cv2.error, MemoryError, RuntimeError) as error:  # too small to resize, or too large for the device
        size = ' x '.join(map(str, scan.shape[::-1]))
        raise DataError(f'{source.path}: the model cannot be run at its size, {size} ({error!r:.200}).') from error
    target = out / f'{source.stem}{scan.suffix}'
    try:
        scan.write_labels(target, labels)
        if overlay:
            write_overlay(_overlay_path(source, out), scan, labels)
    except OSError as error:
        raise DataError(f'{target}: cannot be written ({error.strerror or error}).') from error
    return target


def _overlay_path(source: Source, out: Path) -> Path:
    return out / OVERLAYS / f'{source.stem}.png'


def _prepare_folder(out: Path, sources: Sequence[Source], overlay: bool) -> None:
    """Refuse, before anything is written, to replace any file but an earlier prediction that is no input."""
    inputs = {os.path.realpath(file) for source in sources for file in source.files}
    owners: dict[str, Source] = {}
    problems = []
    for source in sources:
        masks = [out / f'{source.stem}{suffix}' for suffix in ('.png', '.nii.gz')]
        for target in [*masks, _overlay_path(source, out)] if overlay else masks:
            if (owner := owners.setdefault(str(target).casefold(), source)) is not source:
                problems.append(f'{target}: would be the output of both {owner.path} and {source.path}. Rename one.')
            elif os.path.realpath(target) in inputs:
                problems.append(f'{target}: is an input, which its mask would overwrite. Choose another --out.')
            elif os.path.lexists(target) and not is_prediction(target):
                problems.append(f'{target}: was not written by mm-ssm, so it is kept. Choose another --out.')
    raise_problems(problems)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f'{out}: cannot be made a folder ({error.strerror}).') from error
