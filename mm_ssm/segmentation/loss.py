"""Dice + BCE as a loss that any mmseg head can use."""

from mmengine.registry import MODELS
from torch import Tensor, nn

from mm_ssm.layers import dice_bce


@MODELS.register_module()
class DiceBCELoss(nn.Module):
    """`loss_weight * (dice_weight * Dice + bce_weight * BCE)` on logits with one channel a class, background first.

    `batch_dice` pools the batch. The Dice of one image has next to no gradient for a class that it lacks, as many
    slices of a volume do.
    """

    def __init__(
        self,
        dice_weight: float = 1.0,
        bce_weight: float = 1.0,
        loss_weight: float = 1.0,
        loss_name: str = 'loss_dice_bce',
        batch_dice: bool = False,
    ) -> None:
        super().__init__()
        if min(dice_weight, bce_weight) < 0 or dice_weight + bce_weight == 0:
            raise ValueError(f'dice_weight={dice_weight} and bce_weight={bce_weight} must be >= 0 and not both 0')
        self.dice_weight = dice_weight
        self.bce_weight = bce_weight
        self.loss_weight = loss_weight
        self.loss_name = loss_name
        self.batch_dice = batch_dice

    def forward(self, logits: Tensor, target: Tensor, weight: Tensor | None = None, ignore_index: int = 255) -> Tensor:
        """`weight` is a pixel sampler's choice: pixels where it is 0 are ignored."""
        if logits.shape[1] < 2:
            raise ValueError('DiceBCELoss needs one channel a class: give the head num_classes=2 and out_channels=2')
        if weight is not None:
            target = target.masked_fill(weight == 0, ignore_index)
        if self.batch_dice:  # as one tall image
            logits, target = logits.transpose(0, 1).flatten(1, 2)[None], target.flatten(0, 1)[None]
        return self.loss_weight * dice_bce(logits, target, self.dice_weight, self.bce_weight, ignore_index)
