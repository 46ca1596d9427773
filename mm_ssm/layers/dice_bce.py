"""GeoSemba's objective, supplement eq. 30-32."""

import torch
import torch.nn.functional as F
from torch import Tensor


def dice_bce(
    logits: Tensor,
    target: Tensor,
    dice_weight: float = 1.0,
    bce_weight: float = 1.0,
    ignore_index: int = 255,
    eps: float = 1e-5,
) -> Tensor:
    """`dice_weight` · Dice + `bce_weight` · BCE, for logits (batch, classes, H, W) and class ids (batch, H, W).

    Class 0 is the background. With two classes, the cross-entropy is BCE on the difference of the logits. Dice has
    the squared denominator, and is averaged over images and foreground classes. Ignored pixels count in neither.
    """
    if logits.ndim != 4 or logits.shape[1] < 2:
        raise ValueError(f'logits must have shape (batch, classes >= 2, H, W), got {tuple(logits.shape)}')
    if target.shape != logits[:, 0].shape:
        raise ValueError(f'target must have shape {tuple(logits[:, 0].shape)}, got {tuple(target.shape)}')
    log_p = F.log_softmax(logits.to(torch.promote_types(logits.dtype, torch.float32)), dim=1)
    valid = (target != ignore_index)[:, None]
    labels = torch.where(valid, target[:, None], 0).long()
    # gather refuses a class id that the logits do not have.
    bce = -(log_p.gather(1, labels) * valid).sum() / valid.sum().clamp(min=1)

    p = log_p[:, 1:].exp() * valid
    y = labels == torch.arange(1, logits.shape[1], device=logits.device)[:, None, None]
    dice = 1 - (2 * (p * y).sum((2, 3)) + eps) / (y.sum((2, 3)) + p.square().sum((2, 3)) + eps)
    seen = valid.flatten(1).any(1)  # an image that is all ignored must not dilute the mean
    return dice_weight * dice.mean(1).sum() / seen.sum().clamp(min=1) + bce_weight * bce
