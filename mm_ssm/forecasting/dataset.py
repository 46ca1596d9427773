"""Windows of a table, split by time."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.logging import print_log
from mmengine.registry import DATASETS
from torch import Tensor
from torch.utils.data import Dataset

from .base import check_counts
from .errors import TableError, quoted
from .steps import spell
from .table import read_table

SPLITS = ('train', 'val', 'test')
FARTHEST = 1e12  # in standard deviations; the model sums squares in float32


@DATASETS.register_module()
class ForecastDataset(Dataset):
    """Every window whose future lies within one split. Its past may reach back into the split before.

    Each series is scaled by the mean and standard deviation of its training rows. An item holds views of the one table:
    `inputs` (series, lookback) and `data_samples` (series, horizon).

    Args:
        data_root: The folder of `data_file`, or else the file itself.
        split: 'train', 'val' or 'test'.
        split_sizes: Of those three, in that order: shares that sum to 1, or numbers of rows from the file's start.
        reading: `date_order`, `decimal` and `regular`, as for `read_table`.
    """

    def __init__(
        self,
        data_root: str,
        split: str,
        lookback: int,
        horizon: int,
        data_file: str = '',
        split_sizes: Sequence[float] = (0.7, 0.1, 0.2),
        **reading: Any,
    ) -> None:
        check_counts(1, lookback=lookback, horizon=horizon)
        if split not in SPLITS:
            raise ValueError(f'split must be one of {SPLITS}, got {split!r}')
        path = Path(data_root, data_file)
        table = read_table(path, **reading)
        if table.left_out and split == 'train':
            print_log(f'{path}: columns that hold no series are left out: {table.left_out}', 'current')
        rows, sizes = len(table.values), _count_rows(len(table.values), split_sizes)
        if sum(sizes) > rows:
            raise TableError(f'{path}: has too few rows: {rows}, and split_sizes asks for {sum(sizes)}.')
        # All three are checked, so that a run does not train only to find that it cannot be tested.
        for name, size, needed in zip(SPLITS, sizes, (lookback + horizon, horizon, horizon), strict=True):
            if size < needed:
                raise TableError(
                    f'{path}: has too few rows: {size} of its {rows} are for {name}, which needs {needed}. Lower them '
                    f'in --cfg-options lookback={lookback} horizon={horizon}, or give a longer file.'
                )
        start, end = list(accumulate(sizes, initial=0))[SPLITS.index(split) :][:2]
        mean, deviation = _fit_scaling(table.values[: sizes[0]])
        changes = table.values[: sum(sizes)] - mean
        if (far := np.abs(changes) / FARTHEST > deviation).any():
            row, column = np.unravel_index(far.argmax(), far.shape)
            raise TableError(
                f'{path}: column {quoted(table.names[column])} at {spell(table.times[[row]])[0]}: '
                f'{table.values[row, column]:g} is too far from its training rows. Does it stand for a missing value?'
            )
        scaled = changes[max(0, start - lookback) : end] / deviation
        self.series = torch.from_numpy(np.ascontiguousarray(scaled.T, np.float32))
        self.lookback, self.horizon = lookback, horizon
        self.metainfo = dict(task='forecasting', step=str(table.step))

    def __len__(self) -> int:
        return self.series.shape[1] - self.lookback - self.horizon + 1

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        start = range(len(self))[index]
        now = start + self.lookback
        return dict(inputs=self.series[:, start:now], data_samples=self.series[:, now : now + self.horizon])


def _fit_scaling(training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. One that is constant but for rounding errors is only shifted."""
    _, exponent = np.frexp(np.abs(training).max(0))
    unit = np.ldexp(training, -exponent)  # exact, and below 1, so that no square overflows or vanishes
    mean, deviation = np.ldexp([unit.mean(0), unit.std(0)], exponent)
    varies = np.ptp(unit, axis=0) > 4 * np.finfo(float).eps
    return np.where(varies, mean, training[0]), np.where(varies, deviation, 1)


def _count_rows(rows: int, sizes: Sequence[float]) -> list[int]:
    if len(sizes) == 3 and all(isinstance(size, int) and size > 0 for size in sizes):
        return list(map(int, sizes))
    if len(sizes) != 3 or min(sizes) <= 0 or abs(sum(sizes) - 1) > 1e-6:
        raise ValueError(f'split_sizes must be three shares that sum to 1, or three numbers of rows, got {sizes!r}')
    train, test = int(rows * sizes[0]), int(rows * sizes[2])  # rounded as in the field's loaders
    return [train, rows - train - test, test]
