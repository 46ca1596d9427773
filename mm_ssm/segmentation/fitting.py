"""From a folder of scans to a trained and scored model."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from mmengine.config import Config
from rich.console import Console

from mm_ssm.engine import RunError, TrainOptions, find_checkpoint, load_config, run_train, write_atomically
from mm_ssm.medical import Collection, open_collection, saved_options
from mm_ssm.medical.report import write_report
from mm_ssm.medical.scoring import score_predictions
from mm_ssm.medical.split_files import collection_options

from .inference import Predictor
from .planning import check_choices
from .predicting import write_prediction
from .progress import ProgressHook, ReserveHook, open_bar
from .run_folders import CONFIG, SCORES, SPLIT, choose_folder, plan_runs, planned_runs
from .starts import Start


@dataclass(frozen=True)
class Fitted:
    """A run's folder, and its test scores as `mm-ssm score --json` gives them; None if it was only planned."""

    run: Path
    scores: dict[str, Any] | None


def fit(
    data: str | Path,
    minutes: float = 10,
    out: str | Path | None = None,
    *,
    resume: bool = False,
    plan_only: bool = False,
    folds: int | None = None,
    fold: int | None = None,
    seed: int = 0,
    arch: str | None = None,
    size: int | None = None,
    steps: int | None = None,
    start_from: str | Path | None = None,
    started: float | None = None,
    on_checked: Callable[[Collection], None] | None = None,
    **data_options: Any,
) -> list[Fitted]:
    """Check `data`, plan, train, choose on validation and score on test. Returns one result, or one for each fold.

    The arguments are the flags of `mm-ssm fit`, with `start_from` for `--from`, and `data_options` are those of
    `open_collection`. The minutes count from `started`, a `time.monotonic()`, or else from now. `on_checked` is given
    the dataset before it is planned for.
    """
    started, data = started or monotonic(), Path(data).expanduser()
    check_choices(minutes, arch, size, steps)
    if (folds is not None and folds < 2) or (fold is not None and not 0 <= fold < (folds or 0)):
        raise RunError('--folds must be at least 2, and --fold one of them, counted from 0.')
    if not 0 <= seed < 2**32:
        raise RunError(f'--seed {seed} must be from 0 to {2**32 - 1}.')
    folder = choose_folder(data, None if out is None else Path(out).expanduser(), resume)
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if runs := planned_runs(folder):
        if (root := saved_options(runs[0] / SPLIT)[0]).resolve() != data.resolve():
            raise RunError(f'{folder}: is a fit of {root}, not of {data}. Name the run to go on with in --out.')
        console.print(f'Going on with {folder}, as its config says.')
    else:
        if start := None if start_from is None else Start.read(start_from):
            if arch not in (None, start.arch):
                raise RunError(f'--arch {arch} does not fit --from {start_from}, which is {start.arch}.')
            arch = start.arch
        found = open_collection(data, **data_options)
        found.check_learnable()
        if on_checked:
            on_checked(found)
        runs = plan_runs(found, folder, minutes, folds, fold, seed, start, arch=arch, side=size, steps=steps)

    results = []
    for run in runs:
        cfg = load_config(run / CONFIG, {'log_level': 'WARNING'}, str(run))
        console.print(f'\n{run / CONFIG}', *(f'  {name:<12}{text}' for name, text in _facts(cfg).items()), sep='\n')
        if not (plan_only or (run / SCORES).is_file()):
            _finish(run, cfg, started, console)
        results.append(Fitted(run, json.loads((run / SCORES).read_bytes()) if (run / SCORES).is_file() else None))
        started = monotonic()
    return results


def _finish(run: Path, cfg: Config, started: float, console: Console) -> None:
    settings = cfg.test_dataloader.dataset
    data = open_collection(settings.data_root, **collection_options(settings))
    val, test = (data.split(name, split_file=run / SPLIT) for name in ('val', 'test'))
    pixels = {case: math.prod(facts.shape) for case, facts in zip(data.cases, data.facts, strict=True)}
    reserve = ReserveHook(started, [pixels[case] for case in val], [pixels[case] for case in test])
    with open_bar(console) as bar:
        steps = run_train(cfg, TrainOptions(resume='auto'), [reserve, ProgressHook(bar)]).iter
        predictor = Predictor(run)
        for case in bar.track(test, description='Testing'):
            write_prediction(predictor, case.source, run / 'predictions')
    scores = score_predictions(run / 'predictions', run)
    facts = _facts(cfg) | {'Steps': steps, 'Checkpoint': Path(find_checkpoint(run)).name}
    write_report(run, scores, f'Test scores on {data.root.resolve().name}', run, facts)
    with write_atomically(run / SCORES) as file:  # last, since it marks the run as done
        file.write(json.dumps(scores.summary() | {'steps': steps}, indent=1).encode())
    console.print(f'\nOn the test split:\n{scores}'.encode(errors='replace').decode())


def _facts(cfg: Config) -> dict[str, Any]:
    """From the config, which the user may have edited."""
    how = 'crops of' if cfg.model.test_cfg.mode == 'slide' else 'resized to'
    limits = [(cfg.train_cfg.get(key), unit) for key, unit in (('minutes', 'minutes'), ('max_iters', 'steps'))]
    source = cfg.get('load_from') or dict(cfg.model.backbone.get('init_cfg') or {}).get('checkpoint')
    origin = f', from {Path(source).name}' if source else ''
    return {
        'Model': f'{cfg.model.backbone.type} {cfg.model.backbone.get("arch", "")}{origin}',
        'Input': f'{how} {" x ".join(map(str, cfg.get("size", ())))}, in batches of {cfg.train_dataloader.batch_size}',
        'Schedule': ' or '.join(f'{limit:g} {unit}' for limit, unit in limits if limit),
    }
