"""The field's two scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.registry import METRICS


@METRICS.register_module()
class ForecastMetric(BaseMetric):
    """`mse` and `mae` over every window, series and step, on the scaled values."""

    default_prefix = ''

    def process(self, data_batch: Any, data_samples: Sequence[Any]) -> None:
        forecasts = torch.stack(list(data_samples))
        error = (forecasts - data_batch['data_samples'].to(forecasts.device)).flatten(1)
        # One result a window, by which mmengine drops those that pad the ranks' shares.
        self.results += torch.stack([error.square().mean(1), error.abs().mean(1)], 1).tolist()

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        mse, mae = np.mean(results, axis=0).tolist()
        return dict(mse=mse, mae=mae)
