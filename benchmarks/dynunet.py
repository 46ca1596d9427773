"""MONAI's DynUNet, which is nnU-Net's network, as a backbone and a head for mmseg."""

from collections.abc import Sequence

import torch.nn.functional as F
from mmengine.registry import MODELS
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.structures import SegDataSample
from monai.networks.nets import DynUNet
from torch import Tensor, nn

LEVELS = 6


@MODELS.register_module()
class DynUNetBackbone(nn.Module):
    """The whole network. In training it gives the logits of its three finest levels, for deep supervision."""

    def __init__(self, width: int, in_channels: int, num_classes: int) -> None:
        super().__init__()
        strides, filters = [1] + [2] * (LEVELS - 1), [min(width << level, 8 * width) for level in range(LEVELS)]
        shape = [3] * LEVELS, strides, strides[1:], filters
        self.network = DynUNet(2, in_channels, num_classes, *shape, deep_supervision=True, deep_supr_num=2)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        height, width = images.shape[2:]
        multiple = 2 ** (LEVELS - 1)
        logits = self.network(F.pad(images, (0, -width % multiple, 0, -height % multiple)))[..., :height, :width]
        return logits.unbind(1) if self.training else (logits,)


@MODELS.register_module()
class DynUNetHead(BaseDecodeHead):
    """Only the loss, in which each coarser level counts half, as in nnU-Net."""

    def __init__(self, num_classes: int, loss_decode: dict) -> None:
        super().__init__(num_classes, num_classes, num_classes=num_classes, loss_decode=loss_decode, init_cfg=None)
        del self.conv_seg

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return inputs[0]

    def loss(self, inputs: Sequence[Tensor], batch_data_samples: list[SegDataSample], train_cfg: dict) -> dict:
        truth = self._stack_batch_gt(batch_data_samples)[:, 0]
        return {'loss_levels': sum(self.loss_decode(logits, truth) / 2**level for level, logits in enumerate(inputs))}
