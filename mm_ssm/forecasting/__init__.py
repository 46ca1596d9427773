"""Forecasting time series, on mmengine alone. Importing this registers the parts below and `SafeRunner`."""

from .base import BaseForecaster
from .dataset import ForecastDataset
from .errors import TableError
from .hamsa import HAMSAForecaster
from .metric import ForecastMetric
from .predicting import Forecast, predict
from .table import Table, read_table

__all__ = [
    'BaseForecaster',
    'Forecast',
    'ForecastDataset',
    'ForecastMetric',
    'HAMSAForecaster',
    'Table',
    'TableError',
    'predict',
    'read_table',
]
