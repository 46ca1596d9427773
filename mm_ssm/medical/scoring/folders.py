"""Scoring a dataset's cases: against files of predictions, or against a model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..collection import Collection
from ..comparison import Pair, open_comparison
from ..errors import DataError, raise_problems
from ..pairing import Case
from ..scans import Scan
from ..split_files import saved_options
from ..survey import read_all
from .case import TOLERANCE, CaseScore, check_tolerance, score_case
from .summary import Scores, View

SPLIT_FILE = 'split.json'


def is_run(folder: str | Path) -> bool:
    with suppress(DataError):
        return bool(saved_options(Path(folder).expanduser() / SPLIT_FILE))
    return False


def score_predictions(
    pred: str | Path,
    truth: str | Path,
    run: str | Path | None = None,
    split: str | None = None,
    tolerance: float = TOLERANCE,
    **options: Any,
) -> Scores:
    """Score a prediction, or a folder of them, against a mask, a folder of masks, a dataset or a run's data.

    With a run, as `truth` or as `run`, the cases are those of its saved `split`, by default 'test', and are read as
    in its training. `options` are those of `open_collection`.
    """
    check_tolerance(tolerance)
    options = {name: value for name, value in options.items() if value is not None}
    if is_run(truth):
        run, truth = run or truth, _data_of(Path(truth).expanduser())
    if run is not None:
        if not is_run(run):
            raise DataError(f"{run}: is no run's folder, as it has no {SPLIT_FILE} from a training.")
        split, options = split or 'test', saved_options(Path(run).expanduser() / SPLIT_FILE)[1] | options
    found = open_comparison(pred, truth, split, **options)

    def score(pair: Pair) -> CaseScore:
        prediction, labels, spacing = found.read(pair)
        return score_case(pair.name, prediction, labels, len(found.classes), spacing, tolerance)

    def view(name: str) -> View:
        pair = next(pair for pair in found.pairs if pair.name == name)
        prediction, labels, spacing = found.read(pair)
        scan = None
        with suppress(DataError):  # the scores do not depend on the image, so the outlines can do without it
            scan = found.read_scan(pair)
        return View(_pixels(scan, labels), prediction, labels, spacing)

    results = read_all(score, found.pairs)
    raise_problems([str(result) for result in results if isinstance(result, DataError)])
    notes = list(found.notes)
    if split not in (None, 'all'):
        notes.append(f'The cases are the {split} split of {"the run" if run else "the dataset"}.')
    elif split is None and found.pairs[0].source:
        notes.append("These are all of the dataset's cases. To leave out those that a model saw, give --run RUN.")
    if found.unmatched:
        notes.append(
            f'Predictions of other cases, not scored: {len(found.unmatched)}, such as {found.unmatched[0].name}.'
        )
    return Scores([case for case in results if isinstance(case, CaseScore)], found.classes[1:], tolerance, notes, view)


def score_cases(
    data: Collection, cases: Sequence[Case], predict: Callable[[Case], np.ndarray], tolerance: float = TOLERANCE
) -> Scores:
    """`predict` gives class ids that match `data.read_labels(case)`. A report calls it again for the cases it shows."""
    check_tolerance(tolerance)
    measured = {case for case, facts in zip(data.cases, data.facts, strict=True) if facts.spacing}
    spacings = {case: data.read_scan(case).spacing if case in measured else None for case in cases}

    def view(name: str) -> View:
        case = next(case for case in cases if case.name == name)
        labels = data.read_labels(case)
        return View(_pixels(data.read_scan(case), labels), predict(case), labels, spacings[case])

    scored = [
        score_case(case.name, predict(case), data.read_labels(case), len(data.classes), spacings[case], tolerance)
        for case in cases
    ]
    return Scores(scored, data.classes[1:], tolerance, [f'Truth: {data.encoding}.'], view)


def _data_of(run: Path) -> Path:
    root, _ = saved_options(run / SPLIT_FILE)
    if not root.is_dir():
        raise DataError(f'{root}: the data of {run} is no longer here. Give its new place as TRUTH, with --run {run}.')
    return root


def _pixels(scan: Scan | None, labels: np.ndarray) -> np.ndarray | None:
    """The scan as 8-bit grey or RGB in the shape of its labels. Of several modalities, the first."""
    if scan is None or scan.shape != labels.shape:
        return None
    colour = scan.pixels.shape[3] == 3 and not scan.reading.modalities
    pixels = (scan.pixels if colour else scan.pixels[..., 0]).astype(np.uint8)
    return pixels if scan.volume else pixels[0]
