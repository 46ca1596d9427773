"""mmseg's segmentor, for predicting in batches: of resized images, or of an image's windows."""

from itertools import product

import torch
from mmengine.registry import MODELS
from mmseg.models import EncoderDecoder
from torch import Tensor

PIXELS_AT_ONCE = 2**18


@MODELS.register_module()
class BatchedEncoderDecoder(EncoderDecoder):
    """The stock class's windows and mean, which it runs one by one, padding each to the whole image."""

    def inference(self, inputs: Tensor, batch_img_metas: list[dict]) -> Tensor:
        # The stock check warns of every batch whose images had different sizes before they were resized.
        return super().inference(inputs, batch_img_metas[:1])

    def slide_inference(self, inputs: Tensor, batch_img_metas: list[dict]) -> Tensor:
        rows, columns = map(_spans, inputs.shape[2:], self.test_cfg.crop_size, self.test_cfg.stride)
        windows = [(image, slice(None), y, x) for image, y, x in product(range(len(inputs)), rows, columns)]
        size = inputs[windows[0]].shape[1:]
        at_once = max(PIXELS_AT_ONCE // size.numel(), 1)
        total = inputs.new_zeros(len(inputs), self.out_channels, *inputs.shape[2:])
        count = torch.zeros_like(total[:, :1])
        for start in range(0, len(windows), at_once):
            batch = windows[start : start + at_once]
            crops = torch.stack([inputs[window] for window in batch])
            for window, logits in zip(batch, self.encode_decode(crops, [{'img_shape': size}]), strict=True):
                total[window] += logits
                count[window] += 1
        return total.div_(count)


def _spans(length: int, crop: int, stride: int) -> list[slice]:
    if stride > crop:
        raise ValueError(f'test_cfg: stride {stride} is above crop_size {crop}, which would leave gaps')
    last = max(length - crop, 0)
    return [slice(start, start + crop) for start in (*range(0, last, stride), last)]
