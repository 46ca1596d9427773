"""What every panel over the picture shares: its backdrop, the prediction's outline and the point."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage

from .explanation import Explanation
from .frames import Box, Frame

SIDE = 768  # more pixels than this are not drawn
DENSE = 4  # an outline of more perimeters of the view than this, as of vessels or nuclei, would hide a map


class Scene:
    """The part `view` of an explanation's picture. Axes count in its pixels."""

    def __init__(self, explanation: Explanation, view: Box) -> None:
        self.explanation, self.view = explanation, view
        self.shape = (view.bottom - view.top) * explanation.aspect / (view.right - view.left)  # height over width

    def show(self, axes: Axes, values: np.ndarray, box: Box, **style: Any) -> AxesImage:
        # Cells stay sharp when enlarged; matplotlib averages them only where there are more than it can draw.
        style.setdefault('interpolation', 'nearest' if max(values.shape) <= 256 else 'antialiased')
        image = axes.imshow(values, extent=(box.left, box.right, box.bottom, box.top), aspect='auto', **style)
        axes.set(xlim=(self.view.left, self.view.right), ylim=(self.view.bottom, self.view.top))
        return image

    def backdrop(self, axes: Axes, grey: bool = False) -> None:
        pixels, box = self._pixels
        pixels = pixels.mean(-1) if grey and pixels.ndim == 3 else pixels
        self.show(axes, pixels, box, cmap='gray', vmin=0, vmax=255, interpolation='antialiased')

    def picture(self, axes: Axes) -> None:
        self.backdrop(axes)
        if self._dense:
            axes.add_collection(LineCollection(self._outline, colors='#56B4E9', linewidths=0.4), autolim=False)
        self.mark(axes)

    def mark(self, axes: Axes, point: bool = True) -> None:
        """White on black, to stand out from any colour."""
        for colour, width in () if self._dense else (('black', 1.5), ('white', 0.7)):
            axes.add_collection(LineCollection(self._outline, colors=colour, linewidths=width), autolim=False)
        if point:
            x, y = np.add(self.explanation.point, 0.5)
            for colour, width in ('black', 2.8), ('white', 1.4):
                axes.plot(x, y, 'o', ms=10, mfc='none', mec=colour, mew=width, scalex=False, scaley=False)

    @cached_property
    def _pixels(self) -> tuple[np.ndarray, Box]:
        picture = self.explanation.picture
        pixels, box = self._cut(picture, Frame().box(picture.shape), cv2.INTER_AREA)
        return np.clip(pixels, 0, 255).astype(np.uint8), box

    @cached_property
    def _outline(self) -> list[np.ndarray]:
        labels, box = self.explanation.prediction.labels, self.explanation.prediction.box
        if box is None:
            return []
        if labels is None:
            return [ring(box)]
        labels, box = self._cut(labels, box, cv2.INTER_NEAREST)
        frame = Frame(box[:2], np.subtract(box[2:], box[:2]) / labels.shape[::-1])
        masks = (np.pad(labels == label, 1, 'edge') for label in np.unique(labels[labels > 0]))
        lines = (line for mask in masks for line in contour_generator(z=mask, line_type='Separate').lines(0.5))
        return [frame.to_picture(np.asarray(line) - 0.5) for line in lines]

    @cached_property
    def _dense(self) -> bool:
        sides = np.subtract(self.view[2:], self.view[:2])
        return sum(np.hypot(*(np.diff(line, axis=0) / sides).T).sum() for line in self._outline) > 4 * DENSE

    def _cut(self, values: np.ndarray, box: Box, interpolation: int) -> tuple[np.ndarray, Box]:
        """The cells of an array over `box` that are in view, no more of them than are drawn, and what they cover."""
        cell, view = np.subtract(box[2:], box[:2]) / values.shape[1::-1], self.view.within(box)
        left, top = np.floor(np.subtract(view[:2], box[:2]) / cell).astype(int)
        right, bottom = np.ceil(np.subtract(view[2:], box[:2]) / cell).astype(int)
        part = values[top:bottom, left:right]
        size = np.minimum(part.shape[1::-1], SIDE).tolist()
        covered = Frame(box[:2], cell).shifted((left, top)).box(part.shape)
        return cv2.resize(part, size, interpolation=interpolation), covered


def ring(box: Box) -> np.ndarray:
    return np.array(box)[[0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(5, 2)
