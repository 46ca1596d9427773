"""HAMSA's classification head."""

import math
from collections.abc import Sequence
from typing import Any

from mmengine.registry import MODELS
from mmpretrain.models.heads import ClsHead
from torch import Tensor, nn

from ..layers.class_attention import ClassAttentionBlock
from ..layers.maps import to_nhwc


def init_linears(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            nn.init.trunc_normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)


@MODELS.register_module()
class HAMSAClsHead(ClsHead):
    """The mean token as class token, one class-attention block, LayerNorm, linear.

    It reads the last of the backbone's NCHW maps, so the classifier has no neck.

    Args:
        num_classes: Number of classes.
        in_channels: Channels of that map.
        num_heads: Attention heads; by default each is 32 wide, or the widest power of two below that fits.
        drop_rate: Dropout after the block's linear layers.
        loss, topk, cal_acc, init_cfg: As for mmpretrain's `ClsHead`.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        num_heads: int | None = None,
        drop_rate: float = 0.0,
        loss: dict[str, Any] | None = None,
        topk: int | Sequence[int] = (1,),
        cal_acc: bool = False,
        init_cfg: dict[str, Any] | list[dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(loss or dict(type='CrossEntropyLoss'), topk, cal_acc, init_cfg)
        if num_classes < 1:
            raise ValueError(f'num_classes must be at least 1, got {num_classes}')
        self.num_classes, self.in_channels = num_classes, in_channels
        heads = in_channels // math.gcd(in_channels, 32) if num_heads is None else num_heads
        self.block = ClassAttentionBlock(in_channels, heads, drop_rate=drop_rate)
        self.norm = nn.LayerNorm(in_channels)
        self.fc = nn.Linear(in_channels, num_classes)
        init_linears(self)

    def pre_logits(self, feats: Sequence[Tensor]) -> Tensor:
        last = feats[-1]
        if last.ndim != 4 or last.shape[1] != self.in_channels:
            raise ValueError(
                f'{type(self).__name__} needs a map of shape (batch, in_channels = {self.in_channels}, H, W), got '
                f"{tuple(last.shape)}. Set in_channels to the backbone's last width, and neck=None."
            )
        return self.norm(self.block(last.flatten(2).transpose(1, 2)))

    def forward(self, feats: Sequence[Tensor]) -> Tensor:
        return self.fc(self.pre_logits(feats))


@MODELS.register_module()
class TokenLabelingHead(HAMSAClsHead):
    """`HAMSAClsHead` with a second linear layer that classifies each token, for `TokenLabelingClassifier`.

    Its logits are the class token's plus `token_weight` times the maximum over the other tokens.

    Args:
        token_weight: The tokens' weight, in the logits and in the loss.
        Others: As for `HAMSAClsHead`. `loss` gets soft targets, for the class and for the tokens.
    """

    def __init__(self, num_classes: int, in_channels: int, token_weight: float = 0.5, **arguments: Any) -> None:
        super().__init__(num_classes, in_channels, **arguments)
        self.token_weight = token_weight
        self.token_fc = nn.Linear(in_channels, num_classes)
        init_linears(self.token_fc)

    def split_logits(self, feats: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The class token's logits, (batch, classes), and the other tokens', (batch, H, W, classes)."""
        return super().forward(feats), self.token_fc(self.norm(to_nhwc(feats[-1])))

    def forward(self, feats: Sequence[Tensor]) -> Tensor:
        image, tokens = self.split_logits(feats)
        return image + self.token_weight * tokens.amax((1, 2))
