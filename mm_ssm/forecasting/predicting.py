"""From a user's table to its coming rows."""

import dataclasses
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config

from ..engine import CheckpointError, load_model
from ..engine.devices import usable_device
from .base import BaseForecaster
from .errors import TableError
from .table import Table, read_table
from .writing import write_forecast


@dataclasses.dataclass(frozen=True)
class Forecast:
    past: Table  # the rows that the model saw
    future: Table

    def save(self, out: str | Path, name: str) -> tuple[Path, Path]:
        """Write `<name>_forecast.csv` and `<name>_forecast.png` to the folder `out`."""
        return write_forecast(self.past, self.future, Path(out).expanduser(), name)


def predict(
    model: str | Path,
    table: str | Path,
    *,
    config: str | Path | Config | None = None,
    device: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Forecast:
    """Forecast every column of numbers in the CSV file `table`. They need not be those that `model` was trained on."""
    device = usable_device(device)
    loaded = load_model(model, device, config)
    if not isinstance(forecaster := loaded.model, BaseForecaster):
        raise CheckpointError(f'{loaded.path}: is not a forecaster.')
    given, lookback = read_table(table, date_order, decimal), forecaster.lookback
    if (step := loaded.dataset_meta.get('step', str(given.step))) != str(given.step):
        raise TableError(
            f'{table}: its rows are {given.step} apart, but the model was trained on rows {step} apart. '
            'Resample the file, or train a model on it.'
        )
    if len(given.values) < lookback:
        raise TableError(f'{table}: has too few rows: {len(given.values)}, and the model looks back over {lookback}.')
    past = dataclasses.replace(given, times=given.times[-lookback:], values=given.values[-lookback:])

    # Scaled in float64, so that a large offset costs no digits. The model's forecast follows any shift and scale.
    changes = past.values - past.values[-1]
    spread = np.abs(changes).max(0)
    scale = np.where(spread > 0, spread, 1)
    with torch.no_grad():
        scaled = forecaster(torch.tensor((changes / scale).T, dtype=torch.float32, device=device))
    values = past.values[-1] + spread * scaled.cpu().numpy().T
    if not np.isfinite(values).all():
        raise CheckpointError(f'{loaded.path}: its forecast for {table} is not finite.')
    for column in np.flatnonzero(spread):  # float32 gives 7 digits of the spread
        digits = 6 - int(np.floor(np.log10(spread[column])))
        values[:, column] = [round(value, digits) for value in values[:, column].tolist()]  # numpy's overflows
    times = past.step.after(past.times[-1], np.arange(1, forecaster.horizon + 1))
    return Forecast(past, dataclasses.replace(past, times=times, values=values))
