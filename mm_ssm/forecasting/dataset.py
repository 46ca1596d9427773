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
from .errors import TableError
from .table import read_table

SPLITS = ('train', 'val', 'test')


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
            print_log(f'{path}: columns without numbers are left out: {table.left_out}', 'current')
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
        training = table.values[: sizes[0]]
        # The deviation of a constant is its rounding error, which is not always 0.
        deviation = np.where(np.ptp(training, axis=0) > 0, training.std(0), 1)
        scaled = (table.values[max(0, start - lookback) : end] - training.mean(0)) / deviation
        self.series = torch.from_numpy(np.ascontiguousarray(scaled.T, np.float32))
        self.lookback, self.horizon = lookback, horizon
        self.metainfo = dict(task='forecasting', step=str(table.step))

    def __len__(self) -> int:
        return self.series.shape[1] - self.lookback - self.horizon + 1

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        start = range(len(self))[index]
        now = start + self.lookback
        return dict(inputs=self.series[:, start:now], data_samples=self.series[:, now : now + self.horizon])


def _count_rows(rows: int, sizes: Sequence[float]) -> list[int]:
    if len(sizes) == 3 and all(isinstance(size, int) and size > 0 for size in sizes):
        return list(map(int, sizes))
    if len(sizes) != 3 or min(sizes) <= 0 or abs(sum(sizes) - 1) > 1e-6:
        raise ValueError(f'split_sizes must be three shares that sum to 1, or three numbers of rows, got {sizes!r}')
    train, test = int(rows * sizes[0]), int(rows * sizes[2])  # rounded as in the field's loaders
    return [train, rows - train - test, test]
