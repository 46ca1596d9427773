"""The usual augmentation of small images, in one step."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS


@TRANSFORMS.register_module()
class PadCropFlip(BaseTransform):
    """mmpretrain's `RandomCrop` with padding, then `RandomFlip(prob=0.5)`, from the same random numbers.

    At 32 px those two spend far longer on their options than on the pixels.

    Args:
        crop_size: The side of the result.
        padding: The black pixels added on each side first.
    """

    def __init__(self, crop_size: int, padding: int) -> None:
        if crop_size < 1 or padding < 0:
            raise ValueError(f'crop_size must be positive and padding at least 0, got {crop_size} and {padding}')
        self.crop_size, self.padding = crop_size, padding

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        size, pad = self.crop_size, self.padding
        image = cv2.copyMakeBorder(results['img'], pad, pad, pad, pad, cv2.BORDER_CONSTANT, value=0)
        if min(image.shape[:2]) < size:
            raise ValueError(f'an image of shape {results["img"].shape}, padded by {pad}, has no crop of {size} px')
        top, left = np.random.randint(image.shape[0] - size + 1), np.random.randint(image.shape[1] - size + 1)
        image, flip = image[top : top + size, left : left + size], np.random.random_sample() < 0.5
        results['img'] = cv2.flip(image, 1) if flip else image
        results.update(img_shape=results['img'].shape, flip=flip, flip_direction='horizontal' if flip else None)
        return results
