"""The model, the windows and the scores."""

import numpy as np
import pytest
import torch
from mmengine.dataset import default_collate

from mm_ssm.forecasting import ForecastDataset, HAMSAForecaster, TableError
from tests.forecasting.tables import hours, lines, series, write

WINDOW = dict(lookback=50, horizon=13)


def forecaster(**settings):
    """With random weights, since a new one's head and blocks are zero."""
    torch.manual_seed(0)
    model = HAMSAForecaster(**{**WINDOW, 'period': 24, 'context': 30, 'patch_size': 4, **settings})
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def dataset(folder, values, split):
    return ForecastDataset(write(folder / 'my.csv', lines(hours(len(values)), values)), split, **WINDOW)


def whole(data):
    return default_collate([data[index] for index in range(len(data))])


@pytest.mark.parametrize(('split', 'first'), [('val', 210), ('test', 240)])
def test_values_after_a_windows_end_do_not_change_its_forecast(tmp_path, split, first):
    values, window, model = series(300), 7, forecaster()
    later = values.copy()
    later[first + window :] += 1000 * series(300, seed=1)[first + window :] + 1
    before, after = (torch.stack(model.test_step(whole(dataset(tmp_path, one, split)))) for one in (values, later))
    torch.testing.assert_close(after[: window + 1], before[: window + 1], rtol=0, atol=1e-6)
    assert (after[window + 1] - before[window + 1]).abs().max() > 1


def test_each_split_has_every_window_of_its_rows_scaled_by_the_training_rows(tmp_path):
    values = series(303)
    scaled = (values - values[:212].mean(0)) / values[:212].std(0)
    for split, first, end in ('train', 50, 212), ('val', 212, 243), ('test', 243, 303):
        batch = whole(dataset(tmp_path, values, split))
        expected = np.stack([scaled[now - 50 : now + 13].T for now in range(first, end - 12)])
        np.testing.assert_allclose(torch.cat([batch['inputs'], batch['data_samples']], 2), expected, atol=1e-6)


def test_a_table_too_short_for_any_split_is_refused_before_training(tmp_path):
    with pytest.raises(TableError, match='too few rows: 10 of its 100 are for val, which needs 13'):
        dataset(tmp_path, series(100), 'train')


@pytest.mark.parametrize('constant', [0, 0.1, -3e9, 6.02e23, 1e300, 1e-300])
def test_a_constant_series_trains_without_nan(tmp_path, constant):
    values, model = series(200), forecaster().train()
    values[:, 0] = constant
    batch = whole(dataset(tmp_path, values, 'train'))
    assert batch['inputs'][:, 0].abs().max() < 1e-3
    model(**batch, mode='loss')['loss'].backward()
    assert all(parameter.grad.isfinite().all() and parameter.grad.any() for parameter in model.head.parameters())
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize('unit', [1e-300, 1e-170, 1e-30, 1e30, 1e170, 1e290])
def test_the_windows_are_the_same_in_any_unit(tmp_path, unit):
    values = series(200)
    torch.testing.assert_close(*(dataset(tmp_path, one, 'test').series for one in (values * unit, values)))


def test_rounding_errors_of_a_constant_are_not_blown_up(tmp_path):
    values = series(200)
    values[:, 0], values[::7, 0], values[190:, 0] = 0.3, 0.1 + 0.2, 0.8
    assert dataset(tmp_path, values, 'test').series[0].abs().max() == pytest.approx(0.5)


@pytest.mark.parametrize('filler', [9.97e36, -3.4e38, 1e300])
def test_a_value_that_would_overflow_is_refused_before_training(tmp_path, filler):
    values = series(200)
    values[193, 1] = filler
    with pytest.raises(TableError, match="column 'heat' at 2024-03-06 01:00:00: .* too far from its training rows"):
        dataset(tmp_path, values, 'train')


@pytest.mark.parametrize(('scale', 'symmetric'), [(30, False), (-0.01, True)])
def test_the_forecast_follows_the_units_and_no_other_series(scale, symmetric):
    model, past = forecaster(symmetric=symmetric), torch.randn(3, 5, 50)
    torch.testing.assert_close((model(past * scale + 0.5) - 0.5) / scale, model(past), atol=1e-3, rtol=0)
    torch.testing.assert_close(model(past[1:2, 3:4]), model(past)[1:2, 3:4], atol=1e-5, rtol=0)


@pytest.mark.parametrize(('lookback', 'period', 'horizon'), [(48, 24, 96), (50, 24, 13), (31, 7, 9), (20, 1, 3)])
def test_a_new_model_continues_an_exact_cycle(lookback, period, horizon):
    values = torch.randn(2, period).repeat(1, 200)[:, : lookback + horizon]
    future = HAMSAForecaster(lookback, horizon, period)(values[:, :lookback])
    torch.testing.assert_close(future, values[:, lookback:], atol=1e-5, rtol=0)


def test_the_blocks_take_part_in_the_forecast():
    model = forecaster()
    model(torch.randn(4, 2, 50), torch.randn(4, 2, 13), 'loss')['loss'].backward()
    assert model.blocks[0].mixer.sass.psi.grad.abs().max() > 1e-5


@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        (dict(period=None), 'model.period=24'),
        (dict(period=51), 'must hold a period'),
        (dict(context=3), 'a patch'),
        (dict(horizon=0), 'horizon must be'),
        (dict(spectral_loss=2), 'spectral_loss'),
        (dict(horizont=3), 'horizont'),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        forecaster(**settings)
