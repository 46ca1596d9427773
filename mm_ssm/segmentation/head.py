"""GeoSemba's decoder as an mmseg decode head."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.structures import SegDataSample
from torch import Tensor

from mm_ssm.engine.migrations import earlier_name, refuse_training, take_layers
from mm_ssm.layers import GeoSembaDecoder

STRIDE = 4


@MODELS.register_module()
class GeoSembaHead(BaseDecodeHead):
    """The mirrored decoder and a 1 x 1 classifier. Give it the backbone's `arch`; `detail` needs its `out_stem`.

    There is always one output channel a class: mmseg's one-channel path has a threshold of 0.3 and a broken TTA.
    """

    def __init__(
        self,
        arch: str | dict[str, Any] = 'base',
        num_classes: int = 2,
        drop_path_rate: float = 0.0,
        with_cp: bool = False,
        ssr: bool = True,
        car: bool = True,
        scan_backend: str = 'auto',
        in_index: Sequence[int] | None = None,
        dropout_ratio: float = 0.0,
        loss_decode: dict | Sequence[dict] | None = None,
        ignore_index: int = 255,
        sampler: dict | None = None,
        align_corners: bool = False,
        init_cfg: dict | list[dict] | None = None,
        detail: bool = False,
    ) -> None:
        if num_classes < 2:
            raise ValueError(f'num_classes={num_classes} must count the background: use 2 for one kind of lesion')
        decoder = GeoSembaDecoder(arch, drop_path_rate, with_cp, ssr, car, scan_backend, detail)
        super().__init__(
            in_channels=list(decoder.in_channels),
            channels=decoder.out_channels,
            num_classes=num_classes,
            out_channels=num_classes,
            in_index=list(range(len(decoder.in_channels)) if in_index is None else in_index),
            input_transform='multiple_select',
            dropout_ratio=dropout_ratio,
            loss_decode=loss_decode or dict(type='DiceBCELoss'),
            ignore_index=ignore_index,
            sampler=sampler,
            align_corners=align_corners,
            init_cfg=init_cfg,
        )
        self.decoder = decoder
        self._switches: dict[str, Any] = dict(ssr=ssr, car=car, scan_backend=scan_backend)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Logits of the image's size, rounded up to a multiple of 4, or of 2 with `detail`."""
        # The decoder explains a missing map better than an IndexError would.
        return self.decoder([inputs[index] for index in self.in_index if index < len(inputs)], self.cls_seg)

    def loss_by_feat(self, seg_logits: Tensor, batch_data_samples: list[SegDataSample]) -> dict:
        return super().loss_by_feat(_crop(seg_logits, batch_data_samples[0].gt_sem_seg.shape), batch_data_samples)

    def predict_by_feat(self, seg_logits: Tensor, batch_img_metas: list[dict]) -> Tensor:
        meta = batch_img_metas[0]
        sliding = isinstance(meta['img_shape'], torch.Size)  # how mmseg marks a window
        size = meta['img_shape'] if sliding else meta.get('pad_shape', meta['img_shape'])
        return super().predict_by_feat(_crop(seg_logits, size), batch_img_metas)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any, **kwargs: Any) -> None:
        earlier = f'{prefix}decoder.expand.norm.bias' in state_dict and not self.decoder.detail
        if earlier and (name := earlier_name(self.decoder.arch)):
            take_layers(self, GeoSembaHead(name, self.num_classes, **self._switches))
            refuse_training(self.decoder)  # mmseg calls a head's `forward` past its hooks
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def _crop(logits: Tensor, size: Sequence[int]) -> Tensor:
    """Cut off the network's padding. mmseg would stretch the logits over it, and so shift the mask."""
    height, width = size[:2]
    if 0 <= logits.shape[2] - height < STRIDE and 0 <= logits.shape[3] - width < STRIDE:
        return logits[..., :height, :width]
    return logits
