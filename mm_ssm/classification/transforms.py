"""Augmenting an image so that its label map follows.

The host's transforms move an image of coordinates along with the picture. Afterwards that image says where each
pixel came from, and the map is sampled once, there.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from mmcv.transforms import BaseTransform, CenterCrop, Compose, RandomFlip, RandomGrayscale, Resize
from mmengine.registry import TRANSFORMS
from mmpretrain.datasets import transforms as host
from mmpretrain.registry import TRANSFORMS as HOST_TRANSFORMS

from .label_maps import LabelMapError, map_path, read_map

MOVING = (
    *(CenterCrop, RandomFlip, Resize, host.RandomCrop, host.RandomResizedCrop, host.ResizeEdge),
    *(host.Rotate, host.Shear, host.Translate),
)
RECOLOURING = (
    *(host.AutoContrast, host.Brightness, host.ColorJitter, host.ColorTransform, host.Contrast, host.Cutout),
    *(host.Equalize, host.GaussianBlur, host.Invert, host.Lighting, host.Posterize, host.RandomErasing),
    *(host.Sharpness, host.Solarize, host.SolarizeAdd, RandomGrayscale),
)


class _MoveBoth:
    """Runs a transform on the picture, then with the same random numbers on the coordinates."""

    def __init__(self, transform: BaseTransform) -> None:
        self.transform, self.twin = transform, copy.copy(transform)
        vars(self.twin).update(pad_val=0, interpolation='bilinear', backend='cv2')

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        state = np.random.get_state()
        results = self.transform(results)
        np.random.set_state(state)
        results['origins'] = self.twin(dict(img=results['origins']))['img']
        return results


def _following(transform: Any) -> Callable:
    if isinstance(transform, MOVING):
        return _MoveBoth(transform)
    if isinstance(transform, host.RandAugment):
        transform.transforms = [_following(policy) for policy in transform.transforms]
    elif isinstance(transform, host.AutoAugment):
        transform.transforms = [Compose([_following(step) for step in policy]) for policy in transform.transforms]
    elif not isinstance(transform, RECOLOURING):
        raise ValueError(
            f'a label map cannot follow {type(transform).__name__}. If it moves no pixel, put it after WithLabelMap.'
        )
    return transform


def _origins(height: int, width: int) -> np.ndarray:
    """(x, y, 1) for each pixel, from -1 to 1 across the image. Padding brings in (0, 0, 0)."""
    xs, ys = (np.arange(1, 2 * size, 2, dtype=np.float32) / size - 1 for size in (width, height))
    return cv2.merge([np.tile(xs, (height, 1)), np.tile(ys[:, None], (1, width)), np.ones((height, width), np.float32)])


def _align(logits: torch.Tensor, origins: np.ndarray, grid: tuple[int, int]) -> torch.Tensor:
    """RoIAlign through any warp: each cell is the mean of bilinear samples, at least one for each cell of the map."""
    ratio = max(math.ceil(size / cells) for size, cells in zip(logits.shape[1:], grid, strict=True))
    points = torch.from_numpy(cv2.resize(origins, (grid[1] * ratio, grid[0] * ratio)))
    inside = points[..., 2]
    places = points[..., :2] / inside[..., None].clamp(min=1e-6)
    samples = F.grid_sample(logits[None], places[None], padding_mode='border', align_corners=False)[0]
    return F.avg_pool2d(samples * inside, ratio)


@TRANSFORMS.register_module()
class WithLabelMap(BaseTransform):
    """Reads the image's label map, applies `transforms` to the image, and gives each token the logits under it.

    Adds `token_labels`, for `PackInputs(algorithm_keys=['token_labels'])`: the ids of n classes, and their logits
    as (n, H / stride, W / stride). Padding has logits of 0, and so no preferred class.

    Args:
        data_root: The folder of label maps.
        transforms: Every step that crops, flips or warps, and any that recolour among them.
        stride: Pixels to a token of the backbone's last map: 32 for `HAMSA`, 16 for `PlainHAMSA`.
    """

    def __init__(self, data_root: str, transforms: Sequence[dict[str, Any]] = (), stride: int = 32) -> None:
        self.data_root, self.stride = data_root, stride
        self.steps = Compose([_following(HOST_TRANSFORMS.build(step)) for step in transforms])

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if not results.get('img_path'):
            raise LabelMapError(f"{self.data_root}: maps are found by the image's file name, and this image has none.")
        path = map_path(self.data_root, results['img_path'])
        if results['img'].shape[:2] != tuple(results['ori_shape']) or results.get('flip'):
            raise LabelMapError(f'{path}: covers the whole image, so every crop and flip belongs inside WithLabelMap.')
        classes, logits = read_map(path)
        results = self.steps({**results, 'origins': _origins(*results['ori_shape'])})
        height, width = (math.ceil(size / self.stride) for size in results['img'].shape[:2])
        # Arrays, since each tensor that leaves a loader's worker takes a file descriptor.
        results['token_labels'] = classes.numpy(), _align(logits, results.pop('origins'), (height, width)).numpy()
        return results
