"""HAMSA's feed-forward network."""

from torch import Tensor, nn

from ..ops.depthwise_gelu import depthwise_gelu


class ConvFFN(nn.Module):
    """Linear, depthwise 3×3, GELU, linear."""

    def __init__(self, width: int, hidden: int, drop_rate: float = 0.0) -> None:
        super().__init__()
        self.expand = nn.Linear(width, hidden)
        self.depthwise = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.drop = nn.Dropout(drop_rate)
        self.reduce = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        assert self.depthwise.bias is not None
        return self.reduce(self.drop(depthwise_gelu(self.expand(x), self.depthwise.weight, self.depthwise.bias)))
