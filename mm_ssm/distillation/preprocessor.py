"""A batch of views as the teacher and the student each see it."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from mmengine.registry import MODELS
from torch import Tensor


@MODELS.register_module()
class DistillationPreprocessor(BaseDataPreprocessor):
    """Gives the teacher the RGB views as they are, and the student a normalised copy.

    Args:
        mean, std: The student's, on the scale of 0 to 255: one value, or one for each of R, G and B.
        jitter: The largest relative change to the student's brightness, contrast and saturation in training. Each
            channel's gain changes by up to half of it.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float], jitter: float = 0.0) -> None:
        super().__init__()
        if not ({len(mean), len(std)} <= {1, 3} and min(std) > 0 and 0 <= jitter < 1):
            raise ValueError(
                f'mean={mean} and std={std} need 1 or 3 values, std above 0, and jitter={jitter} in [0, 1)'
            )
        self.jitter = jitter
        for name, values in ('mean', mean), ('std', std):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32).view(-1, 1, 1), persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        images = torch.stack(list(data['inputs'])).to(self.device).permute(0, 3, 1, 2).float()
        seen = self._recolour(images) if training and self.jitter else images
        return dict(inputs=(seen - self.mean) / self.std, images=images, views=list(map(int, data['views'])))

    def _recolour(self, images: Tensor) -> Tensor:
        changes = self.jitter * (2 * torch.rand(len(images), 6, 1, 1, device=images.device) - 1)
        brightness, contrast, saturation, gains = changes.split([1, 1, 1, 3], dim=1)
        grey = images.mean(dim=1, keepdim=True)
        level = grey.mean(dim=(2, 3), keepdim=True)
        images = torch.lerp(level, torch.lerp(grey, images, 1 + saturation), 1 + contrast)
        return (images * ((1 + brightness) * (1 + gains / 2))).clamp_(0, 255)
