"""Train GeoSemba and its rivals as `mm-ssm fit` would, score each once on test, and print the tables.

    python -m benchmarks.accuracy DATA comparison --minutes 10
    python -m benchmarks.accuracy DATA ablation --steps 1200
    python -m benchmarks.accuracy DATA distillation --steps 1200

Each finished run is saved, and skipped on a restart. The comparison's budget is wall-clock time: run nothing beside it.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mm_ssm
from mm_ssm.engine import TestOptions, TrainOptions, load_config, run_test, run_train
from mm_ssm.segmentation import fit

from . import accuracy_tables, dynunet  # noqa: F401
from .recording import write_rows

DATASETS = ('busi', 'isic2016', 'dsb2018', 'kvasir', 'drive')
ABLATIONS = {'whole': (), 'without SSR': ('ssr',), 'without CAR': ('car',), 'without both': ('ssr', 'car')}
# From shorter runs on validation, as ours are: see docs/accuracy.md.
DYNUNET_WIDTH, DYNUNET_BATCH, DYNUNET_OPTIMISER = 16, 8, dict(lr=2e-2, weight_decay=0.05)
# A run of so many steps is augmented and regularised as a fit of these minutes is, on 1 to 64 threads.
RECIPES = {'ablation': dict(minutes=10, size=128), 'distillation': dict(minutes=0.5, size=96)}
DISTILLATION = 'distillation/geosemba-tiny_resnet18_cpu_images-128x128.py'
QUIET = {'log_level': 'WARNING'}


class Run(NamedTuple):
    table: str
    dataset: str
    model: str
    budget: str  # '10 minutes' or '2000 steps'
    seed: int = 0  # of the weights and the batches; the split is always that of seed 0


def runs(table: str, minutes: float, steps: int) -> Iterator[Run]:
    if table == 'comparison':
        for model, share in ('DynUNet', 1), ('GeoSemba', 1), ('GeoSemba', 0.5):
            yield from (Run(table, dataset, model, f'{minutes * share:g} minutes') for dataset in DATASETS)
    elif table == 'ablation':
        yield from (Run(table, 'busi', model, f'{steps} steps', seed) for seed in range(3) for model in ABLATIONS)
    else:
        yield from (Run(table, 'kvasir', model, f'{steps} steps') for model in ('from scratch', 'distilled'))


def plan(run: Run, data: Path, folder: Path) -> Any:
    amount, unit = run.budget.split()
    choices: dict[str, Any] = dict(minutes=float(amount))
    if unit == 'steps':
        choices = dict(RECIPES[run.table], steps=int(amount))
    if run.model == 'distilled':  # on the training side of the same split, which `fit` checks
        choices['start_from'] = folder / 'distilled'
        run_train(load_config(mm_ssm.config(DISTILLATION), QUIET | {'data_root': str(data)}, str(folder / 'distilled')))
    [planned] = fit(data, out=folder / 'run', plan_only=True, arch='tiny', **choices)
    cfg = load_config(planned.run / 'config.py', QUIET | {'randomness.seed': run.seed}, str(planned.run))
    if unit == 'steps':
        cfg.train_cfg.update(minutes=None, max_epochs=4, val_share=1.0)
    if run.dataset == 'busi':  # the paper's protocol
        for stage in ('train', 'val', 'test'):
            cfg[f'{stage}_dataloader'].dataset.skip_empty = True
        cfg.default_hooks.checkpoint.save_best = 'Dice'
    for part in ABLATIONS.get(run.model, ()):
        cfg.model.backbone[part] = cfg.model.decode_head[part] = False
    if run.model == 'DynUNet':
        channels, head = cfg.model.backbone.in_channels, cfg.model.decode_head
        cfg.model.backbone = dict(
            type='DynUNetBackbone', width=DYNUNET_WIDTH, in_channels=channels, num_classes=head.num_classes
        )
        cfg.model.decode_head = dict(type='DynUNetHead', num_classes=head.num_classes, loss_decode=head.loss_decode)
        cfg.optim_wrapper.optimizer.update(DYNUNET_OPTIMISER)
        cfg.train_dataloader.batch_size = DYNUNET_BATCH
    cfg.test_evaluator = dict(type='MedicalSegMetric', report_dir=cfg.work_dir)
    return cfg


def measure(run: Run, data: Path, folder: Path) -> dict[str, Any]:
    cfg = plan(run, data, folder)
    start = time.perf_counter()
    runner = run_train(cfg, TrainOptions())
    seconds = time.perf_counter() - start
    dice = run_test(cfg, TestOptions(cfg.work_dir))['Dice']
    with Path(cfg.work_dir, 'scores.csv').open(encoding='utf-8-sig', newline='') as file:
        by_case = {row['case']: float(row['dice']) for row in csv.DictReader(file)}
    return run._asdict() | {
        'input': 'x'.join(map(str, cfg.size)) + ' crops' * (cfg.model.test_cfg.mode == 'slide'),
        'parameters': sum(parameter.numel() for parameter in runner.model.parameters()),
        'steps': runner.iter,
        'seconds': round(seconds),
        'val_dice': round(runner.message_hub.get_info('best_score'), 2),
        'dice': round(dice, 2),
        'dice_by_case': ' '.join(f'{by_case[case]:.2f}' for case in sorted(by_case)),
    }


def saved_rows(path: Path) -> dict[Run, dict[str, str]]:
    rows = csv.DictReader(path.read_text().splitlines()) if path.exists() else ()
    return {Run(*(row[name] for name in Run._fields[:-1]), int(row['seed'])): row for row in rows}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('data', type=Path, help='the folder that holds the datasets')
    parser.add_argument('table', choices=accuracy_tables.TABLES, nargs='?', default='comparison')
    parser.add_argument('--minutes', type=float, default=10, help='of each run of the comparison')
    parser.add_argument('--steps', type=int, default=1200, help='of each of the other runs')
    parser.add_argument('--only', nargs='+', default=DATASETS, metavar='DATASET')
    parser.add_argument('--results', type=Path, default=Path(__file__).parent / 'results', help='gets TABLE.csv')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/accuracy'), help='keeps the runs')
    args = parser.parse_args(arguments)
    args.work_dir.mkdir(parents=True, exist_ok=True)
    path = args.results / f'{args.table}.csv'
    wanted = [run for run in runs(args.table, args.minutes, args.steps) if run.dataset in args.only]
    for run in wanted:
        if run not in saved_rows(path):  # an unfinished run starts anew, so that its budget is whole
            folder = Path(tempfile.mkdtemp(prefix=f'{run.table}_{run.dataset}_', dir=args.work_dir))
            row = measure(run, args.data / run.dataset, folder)
            write_rows(path, [row | {'seed': str(run.seed)}], 'cpu', refresh=Run._fields)
    saved = saved_rows(path)
    table = accuracy_tables.TABLES[args.table]([saved[run] for run in wanted])
    path.with_suffix('.md').write_text(table + '\n', encoding='utf-8')
    print(table)


if __name__ == '__main__':
    main()
