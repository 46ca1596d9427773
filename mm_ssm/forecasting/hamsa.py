"""HAMSA as a forecaster. The design is ours: the paper gives none."""

from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..layers import HSS, SASS, HAMSABlock
from .base import BaseForecaster, check_counts


@MODELS.register_module()
class HAMSAForecaster(BaseForecaster):
    """Repeats the window's mean cycle, and adds what HAMSA blocks make of the latest departures from it.

    Args:
        period: The rows of one cycle, such as 24 for hourly values; 1 if there is none.
        context: The latest rows that the blocks see, cut to `lookback` and to whole patches.
        patch_size: The rows of one token.
        depth: The number of blocks. With 0 the model is linear.
        drop_rate: Dropout before the head.
        symmetric: Forecast a series that is turned upside down as the same curve, upside down.
        settings: Those of `BaseForecaster`.
    """

    def __init__(
        self,
        lookback: int,
        horizon: int,
        period: int,
        context: int = 168,
        patch_size: int = 12,
        width: int = 16,
        depth: int = 1,
        ffn_ratio: float = 2,
        drop_rate: float = 0.2,
        symmetric: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__(lookback, horizon, **settings)
        if period is None:
            raise ValueError(
                'give the rows of one cycle, as in --cfg-options model.period=24 for hourly values, 7 for daily, '
                '12 for monthly, or 1 for no cycle'
            )
        check_counts(1, period=period, context=context, patch_size=patch_size, width=width)
        check_counts(0, depth=depth)
        if period > lookback or patch_size > min(context, lookback):
            raise ValueError(
                f'lookback ({lookback}) must hold a period ({period}), and both it and context ({context}) a patch '
                f'({patch_size})'
            )
        tokens = min(context, lookback) // patch_size
        self.period, self.context, self.patch_size, self.symmetric = period, tokens * patch_size, patch_size, symmetric
        self.embed = nn.Linear(2 * patch_size, width, bias=False)
        blocks: list[Any] = [HAMSABlock(width, HSS(width, SASS(width, (1, tokens))), ffn_ratio) for _ in range(depth)]
        self.blocks = nn.Sequential(*blocks)
        self.drop = nn.Dropout(drop_rate)
        self.head = nn.Linear(tokens * width, horizon, bias=False)
        # Training starts from the mean cycle, and each block from the identity.
        for layer in self.head, *(last for block in blocks for last in (block.mixer.w_o, block.ffn.reduce)):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def forecast(self, past: Tensor) -> Tensor:
        level = past.mean(1, keepdim=True)
        past = past - level
        scale = (past.square().mean(1, keepdim=True) + 1e-10).sqrt()
        cycle = past[:, self.lookback % self.period :].unflatten(1, (-1, self.period)).mean(1)
        phases = torch.arange(-self.context, self.horizon, device=past.device) % self.period
        usual, coming = cycle.index_select(1, phases).split([self.context, self.horizon], 1)

        rows = torch.stack([past[:, -self.context :] - usual, usual], 2) / scale[..., None]  # (n, context, 2)
        x = self.embed(rows.view(len(past), 1, -1, 2 * self.patch_size))  # a map of one row: (n, 1, tokens, width)
        if self.symmetric:
            upright, flipped = self.blocks(torch.cat([x, -x])).chunk(2)
            x = (upright - flipped) / 2
        else:
            x = self.blocks(x)
        return level + coming + scale * self.head(self.drop(x.flatten(1)))
