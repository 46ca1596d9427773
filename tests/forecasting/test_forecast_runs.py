"""Training, testing and predicting through the commands."""

import csv
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.registry import DATASETS, MODELS
from mmengine.runner import Runner
from PIL import Image

import mm_ssm
from benchmarks import forecasting as benchmark
from mm_ssm.cli import main
from mm_ssm.engine import ConfigError, load_config, load_model
from mm_ssm.forecasting import ForecastDataset, predict, read_table
from tests.forecasting.tables import hours, lines, series, write

OWN = mm_ssm.config('hamsa/forecasting/hamsa_csv.py')
ETTH1 = mm_ssm.config('hamsa/forecasting/hamsa_etth1.py')
SETTINGS = 'model.period=24', 'lookback=96', 'horizon=12', 'model.context=24', 'model.patch_size=6'
VALUES = series(1000)


def command(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    """Trained on a file as a German spreadsheet saves it."""
    folder = tmp_path_factory.mktemp('forecast')
    spelling = dict(stamp='{:%d.%m.%Y %H:%M}'.format, number=lambda x: str(x).replace('.', ','), delimiter=';')
    data = write(folder / 'my.csv', ['Messwerte', *lines(hours(1000), VALUES, **spelling)])
    short = 'train_cfg.max_iters=60', 'train_cfg.val_interval=30', 'custom_hooks.0.momentum=0.2'
    assert (
        command('train', OWN, '--work-dir', folder / 'run', '--cfg-options', f'data_root={data}', *SETTINGS, *short)
        == 0
    )
    return folder / 'run'


@pytest.fixture
def table(tmp_path):
    return write(tmp_path / 'my.csv', lines(hours(900), VALUES[:900]))


def test_the_scores_count_every_test_window_and_beat_the_mean_cycle(run, tmp_path):
    (best,) = run.glob('best_mse_*.pth')
    test = 'test', run / 'hamsa_csv.py', run, '--work-dir', tmp_path
    assert command(*test, '--out', tmp_path / 'scores.json', '--out-item', 'metrics') == 0
    assert command(*test, '--out', tmp_path / 'all.pkl') == 0
    data, model = ForecastDataset(run.parent / 'my.csv', 'test', 96, 12), load_model(best).model
    assert len(data) == 189  # two batches of 64, and a part of one
    past, truth = (torch.stack([data[index][key] for index in range(189)]) for key in ('inputs', 'data_samples'))
    error = model(past).detach() - truth
    scores = json.loads((tmp_path / 'scores.json').read_text())
    assert scores['mse'] == pytest.approx(error.square().mean().item(), rel=1e-4)
    assert scores['mae'] == pytest.approx(error.abs().mean().item(), rel=1e-4)
    torch.testing.assert_close(torch.stack(pickle.loads((tmp_path / 'all.pkl').read_bytes())), error + truth)
    assert scores['mse'] < 0.8 * (past.unflatten(2, (4, 24)).mean(2)[..., :12] - truth).square().mean()


def test_predict_writes_the_coming_rows_in_the_files_units(run, table, tmp_path):
    assert command('predict', run, table, '--out', tmp_path / 'out') == 0
    written = read_table(tmp_path / 'out/my_forecast.csv')
    assert written.times.tolist() == hours(912)[900:] and (written.time_name, *written.names) == (
        'date',
        'load',
        'heat',
    )
    expected = load_model(run).model(torch.tensor(VALUES[804:900].T, dtype=torch.float32)).detach().T.numpy()
    np.testing.assert_allclose(written.values / [2000, 1], expected / [2000, 1], atol=1e-4)
    assert Image.open(tmp_path / 'out/my_forecast.png').width == 1000


def test_a_published_file_predicts_alike_with_no_config_and_no_host(run, table, tmp_path):
    assert command('publish', run, tmp_path / 'model') == 0
    (published,) = tmp_path.glob('model-*.pth')
    assert str(run.parent).encode() not in published.read_bytes()
    code = (
        'import sys; sys.modules.update(dict.fromkeys(["mmcv", "mmseg", "mmdet", "mmpretrain", "timm"]));'
        'from mm_ssm.cli import main; sys.exit(main())'
    )
    subprocess.run([sys.executable, '-c', code, 'predict', published, table, '--out', tmp_path], check=True)
    np.testing.assert_array_equal(read_table(tmp_path / 'my_forecast.csv').values, predict(run, table).future.values)


def test_constants_stay_and_a_large_offset_costs_no_digits(run, tmp_path):
    heat = VALUES[:200, 1]
    values = np.stack([heat, heat + 1e9, heat * 1e-12, np.full(200, 0.1), np.zeros(200)], 1)
    future = predict(run, write(tmp_path / 'my.csv', lines(hours(200), values, 'abcde'))).future.values
    for same in future[:, 1] - 1e9, future[:, 2] * 1e12:
        np.testing.assert_allclose(same, future[:, 0], atol=1e-4)
    assert (future[:, 3:] == [0.1, 0]).all()


def test_a_forecast_is_the_same_in_any_unit(run, tmp_path):
    units = [1, 1e-305, 1e-170, 1e170, 1e299]
    forecast = predict(run, write(tmp_path / 'my.csv', lines(hours(96), VALUES[:96, 1:] * units, 'abcde')))
    values = read_table(forecast.save(tmp_path, 'my')[0]).values
    np.testing.assert_allclose(values / units, values[:, [0] * 5], atol=1e-4)


def test_names_stay_text_and_the_time_zone_is_kept(run, tmp_path):
    names = ['=1+1', '@SUM(A1)', '-x', 'a;=b', r'$\frac{$ or $', '温度, °C']
    rows = lines(hours(96), series(96, 6), [f'"{name}"' for name in names], '{:%Y-%m-%d %H:%M}-03:30'.format)
    sheet, _ = predict(run, write(tmp_path / 'my.csv', rows)).save(tmp_path, 'my')
    header, first, *_ = csv.reader(sheet.read_text(encoding='utf-8-sig').splitlines())
    assert header[1:] == ["'=1+1", "'@SUM(A1)", "'-x", "a;'=b", *names[4:]]
    assert first[0] == '2024-03-02 00:00:00-03:30'


def test_only_an_unedited_forecast_is_replaced(run, table, tmp_path, capsys):
    arguments, sheet = ('predict', run, table, '--out', tmp_path), tmp_path / 'my_forecast.csv'
    assert command(*arguments) == 0
    write(table, lines(hours(901), VALUES[:901]))
    assert command(*arguments) == 0 and read_table(sheet).times[0].item() == hours(902)[-1]
    sheet.write_text('my notes')
    assert command(*arguments) == 2 and sheet.read_text() == 'my notes'
    assert 'my_forecast.csv: is not as mm-ssm wrote it' in capsys.readouterr().err


def test_a_mistake_ends_in_one_message_and_writes_nothing(run, table, tmp_path, capsys):
    short = write(tmp_path / 'short.csv', lines(hours(95), VALUES[:95]))
    sparse = write(tmp_path / 'sparse.csv', lines(hours(200)[::2], VALUES[:100]))
    Image.new('RGB', (40, 40)).save(picture := tmp_path / 'scan.png')
    out, train = ('--out', tmp_path / 'out'), ('train', OWN, '--work-dir', tmp_path / 'run', '--cfg-options')
    for arguments, message in [
        (('predict', run, short, *out), 'short.csv: has too few rows: 95, and the model looks back over 96'),
        (('predict', run, sparse, *out), 'are 2 hours apart, but the model was trained on rows 1 hour apart'),
        (('predict', run, picture, *out), 'scan.png: is not text'),
        (('predict', run, tmp_path, *out), 'cannot be read'),
        (('predict', run, table, '--out', table), 'my.csv: cannot be written'),
        (('predict', run, table, '--tta', *out), 'is a forecaster, so --tta does not apply'),
        ((*train, f'data_root={table}'), 'model.period=24'),
        ((*train, f'data_root={short}', *SETTINGS), 'short.csv: has too few rows'),
        (('flops', ETTH1), 'is for a forecaster'),
        (('export', run, '--out', tmp_path / 'out/model.onnx'), 'neither a segmentor nor a classifier'),
        (('score', table, run), 'holds no masks'),
        (('explain', run, table, *out), 'has no image backbone'),
    ]:
        assert command(*arguments) == 2, arguments
        (line,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith('error: ')]
        assert message in line and not (tmp_path / 'out').exists()


@pytest.mark.parametrize('path', sorted(Path(OWN).parent.glob('*.py')), ids=lambda path: path.stem)
def test_every_config_builds_and_one_option_sets_its_horizon(path):
    options = {'data_root': 'elsewhere', 'horizon': 720, **({'model.period': 7} if path == Path(OWN) else {})}
    for cfg, horizon in (Config.fromfile(path), 96), (load_config(path, options), 720):
        datasets = [cfg[f'{split}_dataloader'].dataset for split in ('train', 'val', 'test')]
        assert [dataset.split for dataset in datasets] == ['train', 'val', 'test']
        assert {(part.lookback, part.horizon) for part in (cfg.model, *datasets)} == {(cfg.lookback, horizon)}
    assert {dataset.data_root for dataset in datasets} == {'elsewhere'} and cfg.lookback <= 720
    assert MODELS.build(cfg.model)(torch.randn(1, 2, cfg.lookback)).shape == (1, 2, 720)


def test_a_linked_setting_follows_a_change_in_any_one_place(tmp_path):
    for text, options in ('horizon = 24', {}), ('model = dict(horizon=24)', {}), ('horizon = 5', {'model.horizon': 24}):
        cfg = load_config(write(tmp_path / 'mine.py', [f'_base_ = [{ETTH1!r}]', text]), options)
        assert cfg.horizon == cfg.model.horizon == cfg.test_dataloader.dataset.horizon == 24
    with pytest.raises(ConfigError, match='horizon to both 24 and 48'):
        load_config(ETTH1, {'horizon': 24, 'model.horizon': 48})


def test_the_named_config_runs_on_mmengines_own_runner(tmp_path, table):
    write(tmp_path / 'ETTh1.csv', lines(hours(1000), VALUES))
    cfg = Config.fromfile(ETTH1)
    for split in 'train', 'val', 'test':
        cfg[f'{split}_dataloader'].dataset.update(data_root=str(tmp_path), split_sizes=(800, 100, 100))
    cfg.work_dir, cfg.train_cfg.max_iters = str(tmp_path / 'run'), 2
    runner = Runner.from_cfg(cfg)
    runner.train()
    assert set(runner.test()) == {'mse', 'mae'}
    (best,) = (tmp_path / 'run').glob('best*.pth')
    assert predict(best, table, config=ETTH1).future.values.shape == (96, 2)


def test_etth1_has_the_fields_windows(data_root):
    cfg = load_config(ETTH1, dict(data_root=data_root / 'ett'))
    assert [len(DATASETS.build(cfg[f'{split}_dataloader'].dataset)) for split in ('train', 'test')] == [7945, 2785]


def test_the_benchmark_scores_the_naive_forecast_as_numpy_does_and_resumes(data_root, tmp_path, capsys):
    out = tmp_path / 'results.csv'
    arguments = [str(data_root / 'ett'), f'--out={out}', '--datasets=ETTh1', '--horizons=96', '--models=seasonal naive']
    for _ in range(2):
        benchmark.main(arguments)
    (row,) = csv.DictReader(out.read_text().splitlines())
    assert capsys.readouterr().out.count('seasonal naive') == 1
    values = np.loadtxt(data_root / 'ett/ETTh1.csv', delimiter=',', skiprows=1, usecols=range(1, 8))
    values /= values[:8640].std(0)
    errors = [np.tile(values[now - 24 : now], (4, 1)) - values[now : now + 96] for now in range(11520, 14400 - 95)]
    assert float(row['test_mse']) == pytest.approx(np.square(errors).mean(), abs=1e-4)


@pytest.mark.slow
def test_etth1_is_learned(data_root):
    assert float(benchmark.measure(str(data_root / 'ett'), 'ETTh1', 96, 'hamsa', 0)['test_mse']) < 0.36
