"""What every forecaster shares: the window, the loss, and mmengine's three modes."""

from abc import abstractmethod
from typing import Any

import torch
from mmengine.model import BaseModel
from torch import Tensor


def check_counts(least: int, **counts: Any) -> None:
    for name, value in counts.items():
        if not isinstance(value, int) or value < least:
            raise ValueError(f'{name} must be a whole number from {least} up, got {value!r}')


class BaseForecaster(BaseModel):
    """From the last `lookback` values of a series to its next `horizon`. Each series is forecast on its own.

    Args:
        spectral_loss: The share of the loss that is the error's mean magnitude over frequencies. The rest is its mean
            magnitude over time.
    """

    def __init__(
        self,
        lookback: int,
        horizon: int,
        spectral_loss: float = 0.5,
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(data_preprocessor, init_cfg)
        check_counts(1, lookback=lookback, horizon=horizon)
        if not 0 <= spectral_loss <= 1:
            raise ValueError(f'spectral_loss must be from 0 to 1, got {spectral_loss!r}')
        self.lookback, self.horizon, self.spectral_loss = lookback, horizon, spectral_loss

    @abstractmethod
    def forecast(self, past: Tensor) -> Tensor:
        """(n, lookback) to (n, horizon)."""

    def forward(self, inputs: Tensor, data_samples: Any = None, mode: str = 'tensor') -> Any:
        """`inputs` is (batch, series, lookback); `data_samples`, what follows them, is (batch, series, horizon)."""
        given = inputs.shape[-1], self.horizon if data_samples is None else data_samples.shape[-1]
        if given != (own := (self.lookback, self.horizon)):
            raise ValueError(f'lookback and horizon are {given} in the data, but {own} in the model')
        future = self.forecast(inputs.flatten(0, -2)).unflatten(0, inputs.shape[:-1])
        if mode == 'loss':
            error = future - data_samples
            over_time, over_frequencies = error.abs().mean(), torch.fft.rfft(error, norm='ortho').abs().mean()
            return dict(loss=torch.lerp(over_time, over_frequencies, self.spectral_loss))
        # Pickled, each view would bring the whole batch along.
        return [one.clone() for one in future] if mode == 'predict' else future
