"""Stochastic depth."""

from torch import Tensor, nn


class DropPath(nn.Module):
    """Drop a residual branch for whole images in training, and scale up the rest."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f'drop_path_rate must be in [0, 1), got {rate}')
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        return x * x.new_empty(len(x), *[1] * (x.ndim - 1)).bernoulli_(1 - self.rate).div_(1 - self.rate)


def rising_rates(rate: float, depths: list[int]) -> list[list[float]]:
    """For each stage, its blocks' rates: from 0 at the first block to `rate` at the last."""
    rates = iter(rate * block / max(sum(depths) - 1, 1) for block in range(sum(depths)))
    return [[next(rates) for _ in range(depth)] for depth in depths]
