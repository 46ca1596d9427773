"""Augmentations that keep an image's depth and its alignment with the mask."""

from collections.abc import Sequence

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS


@TRANSFORMS.register_module()
class RandomWarp(BaseTransform):
    """Resizes to `size` (width, height), then rotates, zooms, stretches and shifts at random.

    The mask is sampled once, from its original, at the pixel centres that the image has. `Resize` takes the nearest
    pixel up and to the left, which moves the mask by up to half a pixel.

    Args:
        degrees: Largest rotation.
        zoom: Range of the magnification, drawn log-uniformly.
        stretch: Largest factor between the two axes' magnifications.
        shift: Largest shift, as a share of the size.
        seg_pad_val: Label of what comes from outside the image, which is black there.
    """

    def __init__(
        self,
        size: Sequence[int],
        degrees: float = 0.0,
        zoom: Sequence[float] = (1.0, 1.0),
        stretch: float = 1.0,
        shift: float = 0.0,
        seg_pad_val: int = 255,
    ) -> None:
        if len(size) != 2 or len(zoom) != 2 or min(*size, *zoom, stretch) <= 0:
            raise ValueError(f'size={size} and zoom={zoom} must be pairs above 0, and stretch={stretch} above 0')
        self.size = (size[0], size[1])
        self.degrees, self.zoom, self.stretch, self.shift, self.seg_pad_val = degrees, zoom, stretch, shift, seg_pad_val

    def transform(self, results: dict) -> dict:
        warp = self._draw()
        shrinks = results['img'].shape[1] > self.size[0] or results['img'].shape[0] > self.size[1]
        image = cv2.resize(results['img'], self.size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
        results['img'] = cv2.warpAffine(image, warp[:2], self.size, flags=cv2.INTER_LINEAR)
        results['img_shape'] = self.size[::-1]
        for key in results.get('seg_fields', []):
            x, y = np.divide(self.size, results[key].shape[::-1])
            resize = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
            results[key] = cv2.warpAffine(
                results[key], (warp @ resize)[:2], self.size, flags=cv2.INTER_NEAREST, borderValue=self.seg_pad_val
            )
        return results

    def _draw(self) -> np.ndarray:
        angle = np.deg2rad(self.degrees) * np.random.uniform(-1, 1)
        zoom = np.exp(np.random.uniform(*np.log(self.zoom)))
        stretch = self.stretch ** np.random.uniform(-0.5, 0.5)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        centre = (np.array(self.size) - 1) / 2
        warp = np.eye(3)
        warp[:2, :2] = rotation @ np.diag([zoom * stretch, zoom / stretch])
        warp[:2, 2] = centre - warp[:2, :2] @ centre + self.shift * np.random.uniform(-1, 1, 2) * self.size
        return warp


@TRANSFORMS.register_module()
class RandomIntensity(BaseTransform):
    """Changes gamma, contrast and brightness at random, in float32 and without clipping.

    Args:
        gamma: Largest factor on the exponent, up or down.
        contrast: Largest factor on the distance from the image's mean, up or down.
        brightness: Largest offset, as a share of the 0 to 255 range.
    """

    def __init__(self, gamma: float = 1.0, contrast: float = 1.0, brightness: float = 0.0) -> None:
        if min(gamma, contrast) <= 0:
            raise ValueError(f'gamma={gamma} and contrast={contrast} are factors and must be above 0')
        self.gamma, self.contrast, self.brightness = gamma, contrast, brightness

    def transform(self, results: dict) -> dict:
        gamma, contrast, brightness = np.random.uniform(-1, 1, 3).tolist()
        image = results['img'].astype(np.float32) / 255
        image = np.copysign(np.abs(image) ** self.gamma**gamma, image)
        mean = image.mean()
        results['img'] = ((image - mean) * self.contrast**contrast + mean + self.brightness * brightness) * 255
        return results
