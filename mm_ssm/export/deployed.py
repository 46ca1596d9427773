"""A host's model with its test pipeline, as one module from images to logits and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.dataset import pseudo_collate
from torch import Tensor, nn

from ..engine import LoadedModel
from .steps import NO_PIXEL_CHANGES, ExportError, graph_step
from .windows import slide

LOADERS = ('LoadImageFromFile', 'LoadAnnotations')
SWAP_FLAGS = ('channel_conversion', '_channel_conversion', 'to_rgb')  # in mmseg, its fork and mmpretrain


class Deployed(nn.Module):
    """`forward` is what the graph does, and `expected` what the host does. Both take (batch, H, W, C), colour as RGB.

    `shape` is the one size of image that the graph takes, or None for any. `example` is a size that it takes.
    """

    def __init__(self, loaded: LoadedModel, shape: Sequence[int] | None = None) -> None:
        super().__init__()
        self.model, self.segments = loaded.model, loaded.description['scope'] == 'mmseg'
        if loaded.description['scope'] not in ('mmseg', 'mmpretrain'):
            raise ExportError('it is neither a segmentor nor a classifier')
        self.reading, self.parse_reading = loaded.reading(), loaded.reading
        self.channels = getattr(self.model.backbone, 'in_channels', 3)
        self.dtype = np.dtype('float32' if self.reading.get('deep') else 'uint8')
        self.loads_bgr = self.channels == 3 and not self.reading.get('modalities')
        self.loads_floats = any(step.get('to_float32') for step in loaded.description['test_pipeline'])
        self.pipeline = loaded.pipeline(skip=LOADERS)
        steps = [step for step in self.pipeline.transforms if type(step).__name__ not in NO_PIXEL_CHANGES]
        self.steps = [graph_step(step, self.dtype == np.uint8 and not self.loads_floats) for step in steps]
        self.slides = self.segments and self.model.test_cfg.get('mode') == 'slide'

        # The network has one size, so images can have any only if windows or the pipeline bring them to it.
        pads = self.segments and self.model.data_preprocessor.test_cfg
        any_size = (self.slides and not pads) or len({self._sizes(probe) for probe in ((611, 977), (829, 523))}) == 1
        self.shape = tuple(shape) if shape else None if any_size else _usual_shape(steps, loaded.description['model'])
        self.example = self.shape or self._smallest_example()
        self.resized, self.padded = self._sizes(self.example)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        x, preprocessor = images.permute(0, 3, 1, 2).float(), self.model.data_preprocessor
        for step in self.steps:
            x = step(x)
        swaps = any(getattr(preprocessor, flag, False) for flag in SWAP_FLAGS)
        if self.channels == 3 and swaps != self.loads_bgr:
            x = x.flip(1)
        if hasattr(preprocessor, 'mean'):
            x = (x - preprocessor.mean) / preprocessor.std
        if self.shape or not self.slides:
            x = x.reshape(-1, self.channels, *self.resized)  # from here on, the tracer knows the sizes
        if self.padded != self.resized:
            padding = 0, self.padded[1] - self.resized[1], 0, self.padded[0] - self.resized[0]
            x = F.pad(x, padding, value=preprocessor.pad_val if self.segments else preprocessor.pad_value)
        if not self.segments:
            logits = self.model(x, mode='tensor')
            return logits, logits.argmax(1)
        logits = self._segment(x)
        if self.padded != self.resized:
            logits = logits[..., : self.resized[0], : self.resized[1]]
        logits = F.interpolate(logits, images.shape[1:3], mode='bilinear', align_corners=self.model.align_corners)
        if self.model.out_channels == 1:
            return logits, (logits[:, 0].sigmoid() > self.model.decode_head.threshold).long()
        return logits, logits.argmax(1)

    def _segment(self, x: Tensor) -> Tensor:
        size = tuple(map(min, self.model.test_cfg.crop_size, self.padded)) if self.slides else self.padded

        def network(x: Tensor) -> Tensor:
            return self.model.encode_decode(x, [dict(img_shape=size)])

        return slide(network, x, size, self.model.test_cfg.stride) if self.slides else network(x)

    @torch.no_grad()
    def expected(self, images: np.ndarray) -> tuple[Tensor, Tensor]:
        """With one output channel, mmseg gives the logit's sigmoid."""
        batch = self._load(images)
        if not self.segments:
            logits = self.model(self.model.data_preprocessor(batch)['inputs'], mode='tensor')
            return logits, logits.argmax(1)
        samples = self.model.test_step(batch)
        return torch.stack([one.seg_logits.data for one in samples]), torch.cat(
            [one.pred_sem_seg.data for one in samples]
        )

    def takes(self, size: Sequence[int]) -> bool:
        if self.shape:
            return tuple(size) == self.shape
        return not self.slides or all(np.greater_equal(self._sizes(size)[0], self.model.test_cfg.crop_size))

    def _load(self, images: np.ndarray) -> dict[str, Any]:
        images = images[..., ::-1] if self.loads_bgr else images[..., 0] if self.channels == 1 else images
        images = np.array(images, np.float32 if self.loads_floats else None, order='C')
        size = images.shape[1:3]
        return pseudo_collate([self.pipeline(dict(img=image, img_shape=size, ori_shape=size)) for image in images])

    def _sizes(self, size: Sequence[int]) -> tuple[tuple[int, ...], ...]:
        """What the pipeline makes of an image of this size, and then the preprocessor's padding."""
        batch = self._load(np.zeros((1, *size, self.channels), self.dtype))
        return tuple(batch['inputs'][0].shape[1:]), tuple(self.model.data_preprocessor(batch)['inputs'].shape[2:])

    def _smallest_example(self) -> tuple[int, ...]:
        sizes = [(3 << power, 4 << power) for power in range(6, 12)]
        if not (taken := next(filter(self.takes, sizes), None)):
            raise ExportError(
                "its pipeline makes images smaller than its window, so give the images' size with --shape"
            )
        return taken


def _usual_shape(steps: list[Any], model: dict[str, Any]) -> tuple[int, ...]:
    scales = [np.min(step.scale) for step in steps if getattr(step, 'scale', None)]
    return tuple(np.broadcast_to(scales[0] if scales else model['backbone'].get('img_size', 224), 2).tolist())
