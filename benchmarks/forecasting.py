"""Test scores on ETTh1 and ETTh2: HAMSA, the same without its blocks, one linear layer, and the last day repeated.

    python -m benchmarks.forecasting DATA_FOLDER

All four go through the shipped configs' data, loss, schedule and metric. Rows that --out already has are not run again.
"""

import argparse
import contextlib
import csv
import io
import itertools
import tempfile
import time
from pathlib import Path

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

import mm_ssm
from mm_ssm.engine import SafeRunner, TestOptions, load_config, run_test, run_train, write_atomically
from mm_ssm.forecasting import BaseForecaster

from .recording import describe

DATASETS, HORIZONS = ('ETTh1', 'ETTh2'), (96, 192, 336, 720)
SETTINGS = {
    'hamsa': {},
    'no blocks': {'model.depth': 0},
    'linear': {'optim_wrapper.optimizer.lr': 3e-3},  # the best of 3e-4, 1e-3 and 3e-3 on ETTh1's validation part
    'seasonal naive': {},
}


@MODELS.register_module()
class LinearBaseline(BaseForecaster):
    """One linear layer on the window, less its mean."""

    def __init__(self, lookback: int, horizon: int) -> None:
        super().__init__(lookback, horizon)
        self.weight = nn.Parameter(torch.zeros(lookback, horizon))

    def forecast(self, past: Tensor) -> Tensor:
        level = past.mean(1, keepdim=True)
        return level + (past - level) @ self.weight


@MODELS.register_module()
class SeasonalNaive(BaseForecaster):
    def forecast(self, past: Tensor) -> Tensor:
        return past[:, torch.arange(self.horizon) % 24 - 24]


def measure(data: str, dataset: str, horizon: int, model: str, seed: int) -> dict:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        options = {'data_root': data, 'horizon': horizon, 'randomness.seed': seed, **SETTINGS[model]}
        cfg = load_config(mm_ssm.config(f'hamsa/forecasting/hamsa_{dataset.lower()}.py'), options, folder)
        cfg.experiment_name = Path(folder).name  # runs that start in one second would share their records
        if baseline := {'linear': 'LinearBaseline', 'seasonal naive': 'SeasonalNaive'}.get(model):
            cfg.model = dict(type=baseline, lookback=cfg.lookback, horizon=horizon)
        if model == 'seasonal naive':
            cfg.default_hooks.checkpoint = cfg.custom_hooks = None  # it has no weights to save or average
            runner, seconds = SafeRunner.from_cfg(cfg), 0.0
            validation, test = runner.val()['mse'], runner.test()
        else:
            start = time.process_time()
            runner = run_train(cfg)
            seconds, validation = time.process_time() - start, runner.message_hub.get_info('best_score')
            test = run_test(cfg, TestOptions(folder))
    scores = dict(val_mse=validation, test_mse=test['mse'], test_mae=test['mae'])
    return dict(
        parameters=sum(parameter.numel() for parameter in runner.model.parameters()),
        **{name: f'{score:.4f}' for name, score in scores.items()},
        train_cpu_seconds=f'{seconds:.1f}',
        **describe(runner.model.data_preprocessor.device.type) | dict(dtype='float32'),
    )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('data', help='the folder of ETTh1.csv and ETTh2.csv')
    parser.add_argument('--out', type=Path, default=Path(__file__).parent / 'results/forecasting.csv')
    parser.add_argument('--datasets', nargs='+', choices=DATASETS, default=DATASETS)
    parser.add_argument('--horizons', nargs='+', type=int, default=HORIZONS)
    parser.add_argument('--models', nargs='+', choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument('--seeds', nargs='+', type=int, default=[0])
    args = parser.parse_args(argv)

    rows = list(csv.DictReader(args.out.read_text().splitlines())) if args.out.exists() else []
    for values in itertools.product(args.datasets, args.horizons, args.models, args.seeds):
        case = dict(zip(('dataset', 'horizon', 'model', 'seed'), map(str, values), strict=True))
        if any(case.items() <= row.items() for row in rows):
            continue
        rows.append(case | measure(args.data, *values))
        print(*list(rows[-1].values())[:9], sep=' | ', flush=True)
        writer = csv.DictWriter(text := io.StringIO(), rows[-1], lineterminator='\n')
        writer.writeheader()
        writer.writerows(rows)
        with write_atomically(args.out) as file:
            file.write(text.getvalue().encode())


if __name__ == '__main__':
    main()
