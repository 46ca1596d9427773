"""Augmentations that keep an image's depth and its alignment with the mask."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    shrinks = image.shape[1] > size[0] or image.shape[0] > size[1]
    return _in_fours(
        image, lambda x: cv2.resize(x, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    )


def _warp(image: np.ndarray, warp: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return _in_fours(image, lambda part: cv2.warpAffine(part, warp[:2], size, flags=cv2.INTER_LINEAR))


def _in_fours(image: np.ndarray, step: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """OpenCV interpolates at most four channels at once."""
    if image.ndim == 2 or image.shape[2] <= 4:
        return step(image)
    return np.dstack([step(image[..., start : start + 4]) for start in range(0, image.shape[2], 4)])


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
        return self._apply(results, self.size, self._draw())

    def _apply(self, results: dict, resized: tuple[int, int], warp: np.ndarray) -> dict:
        """Resize to `resized`, and from there map to the output."""
        image = results['img'] if results['img'].shape[1::-1] == resized else resize(results['img'], resized)
        results['img'] = _warp(image, warp, self.size)
        results['img_shape'] = self.size[::-1]
        for key in results.get('seg_fields', []):
            x, y = np.divide(resized, results[key].shape[::-1])
            scaling = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
            results[key] = cv2.warpAffine(
                results[key], (warp @ scaling)[:2], self.size, flags=cv2.INTER_NEAREST, borderValue=self.seg_pad_val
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
class RandomPatch(RandomWarp):
    """Crops `size` (width, height) at the image's own resolution, for structures that resizing would erase.

    Args:
        foreground: Share of the patches that hold a foreground pixel, of a class drawn evenly from those present.
        scale: Factor on the resolution; give the test pipeline's `Resize` the same.
        degrees, zoom, stretch, seg_pad_val: As in `RandomWarp`.
    """

    def __init__(
        self,
        size: Sequence[int],
        foreground: float = 0.33,
        scale: float = 1.0,
        degrees: float = 0.0,
        zoom: Sequence[float] = (1.0, 1.0),
        stretch: float = 1.0,
        seg_pad_val: int = 255,
    ) -> None:
        if not (0 <= foreground <= 1 and scale > 0):
            raise ValueError(f'foreground={foreground} must be from 0 to 1, and scale={scale} above 0')
        super().__init__(size, degrees, zoom, stretch, seg_pad_val=seg_pad_val)
        self.foreground, self.scale = foreground, scale

    def transform(self, results: dict) -> dict:
        width, height = (max(int(side * self.scale + 0.5), 1) for side in results['img'].shape[1::-1])
        spare = np.subtract((width, height), self.size)
        corner = np.floor(self._centre(results.get('gt_seg_map')) * (width, height) - np.divide(self.size, 2) + 0.5)
        crop = np.eye(3)
        # Whole pixels, so that a patch without rotation or zoom is not blurred.
        crop[:2, 2] = -np.clip(corner, np.minimum(spare, 0), np.maximum(spare, 0))
        return self._apply(results, (width, height), self._draw() @ crop)

    def _centre(self, labels: np.ndarray | None) -> np.ndarray:
        """(x, y), as shares of the image."""
        if labels is not None and np.random.uniform() < self.foreground:
            marked = np.flatnonzero((labels > 0) & (labels != self.seg_pad_val))
            if len(marked):
                classes = labels.ravel()[marked]
                chosen = np.random.choice(marked[classes == np.random.choice(np.flatnonzero(np.bincount(classes)))])
                return ((np.array(np.unravel_index(chosen, labels.shape)) + 0.5) / labels.shape)[::-1]
        return np.random.uniform(size=2)


@TRANSFORMS.register_module()
class RandomIntensity(BaseTransform):
    """Changes gamma, contrast and brightness at random, in float32 and without clipping.

    Args:
        gamma: Largest factor on the exponent, up or down.
        contrast: Largest factor on the distance from the image's mean, up or down.
        brightness: Largest offset, as a share of the 0 to 255 range.
        colour: Largest factor on each channel alone, up or down.
    """

    def __init__(self, gamma: float = 1.0, contrast: float = 1.0, brightness: float = 0.0, colour: float = 1.0) -> None:
        if min(gamma, contrast, colour) <= 0:
            raise ValueError(f'gamma={gamma}, contrast={contrast} and colour={colour} are factors and must be above 0')
        self.gamma, self.contrast, self.brightness, self.colour = gamma, contrast, brightness, colour

    def transform(self, results: dict) -> dict:
        gamma, contrast, brightness = np.random.uniform(-1, 1, 3).tolist()
        image, few = results['img'], results['img'].dtype == np.uint8  # then 256 powers serve all pixels
        levels = (np.arange(256) if few else image).astype(np.float32) / 255
        levels = np.copysign(np.abs(levels) ** self.gamma**gamma, levels)
        image = levels.take(image) if few else levels
        mean = image.mean()
        image = ((image - mean) * self.contrast**contrast + mean + self.brightness * brightness) * 255
        if self.colour != 1:
            gains = self.colour ** np.random.uniform(-1, 1, image.shape[2:]).astype(np.float32)
            # Row by row, since NumPy's inner loop would otherwise be one pixel long.
            image = (image.reshape(len(image), -1) * np.tile(gains, image.shape[1])).reshape(image.shape)
        results['img'] = image
        return results
