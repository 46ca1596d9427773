"""One array of one block, drawn in one axes. Each painter returns what its colour bar is to describe, if anything."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, ListedColormap, LogNorm, Normalize
from matplotlib.image import AxesImage

from .choices import deepest
from .explanation import Block
from .frames import Box
from .scenes import Scene

# Okabe and Ito's colours. The maps are ordered by lightness, or run from orange to purple.
GROUP_COLOURS = ('#E69F00', '#56B4E9', '#009E73', '#F0E442', '#0072B2', '#D55E00', '#CC79A7', '#BBBBBB')
SIZES, WEIGHTS, SIGNED = 'viridis', colormaps['magma'].with_extremes(bad='black'), 'PuOr_r'
DECADES = 4


def groups(axes: Axes, scene: Scene, block: Block) -> None:
    members, box = block.arrays['groups'], _tokens(scene, block)
    count = max(len(GROUP_COLOURS), members.max() + 1)
    colours = ListedColormap(GROUP_COLOURS) if count == len(GROUP_COLOURS) else colormaps[SIZES]
    scene.backdrop(axes, grey=True)
    scene.show(axes, members, box, cmap=colours, vmin=-0.5, vmax=count - 0.5, alpha=0.85, interpolation='nearest')
    scene.mark(axes, point=False)
    view, tag = scene.view, dict(boxstyle='circle,pad=0.15', facecolor='white', linewidth=0.4)
    margin = np.subtract(view[2:], view[:2]) / 25
    for group in np.unique(members):
        centre = scene.explanation.frame.to_picture((np.flip(deepest(members == group)) + 0.5) * block.stride)
        x, y = np.clip(centre, view[:2] + margin, view[2:] - margin)
        axes.text(x, y, str(group), ha='center', va='center', size=7, bbox=tag)


def steps(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    return _over(axes, scene, block, block.arrays['steps'].mean(-1), point=False, cmap=SIZES)


def scan(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    return _over(axes, scene, block, _relative(_rms(block.arrays['scan'])), cmap=WEIGHTS, norm=_decades())


def affinity(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    return _over(axes, scene, block, block.arrays['affinity'].mean(-1), cmap=SIZES)


def scores(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    kept, box = block.arrays['kept'], _tokens(scene, block)
    image = _over(axes, scene, block, (block.arrays['scores'] * kept).mean(-1), cmap=SIGNED, norm=CenteredNorm())
    shares = (np.argwhere(kept.mean(-1) < 0.5)[:, ::-1] + 0.5) / len(kept)
    x, y = (box[:2] + shares * np.subtract(box[2:], box[:2])).T
    axes.plot(x, y, 'X', ms=5, mfc='black', mec='white', mew=0.4, scalex=False, scaley=False)
    return image


def gathered(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    weights = block.arrays['gathered'].mean(-1)
    return _over(axes, scene, block, weights * weights.size, cmap=WEIGHTS)


def attention(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    weights, pools = block.arrays['attention'], block.cell is None
    kind = 'class attention' if pools else 'self-attention'
    heads = f'{weights.shape[-1]} head{"s" * (weights.shape[-1] > 1)}'
    axes.set_xlabel('spectral mixing' if 'mixing' in block.arrays else f'{kind}, {heads}')
    weights = weights.mean(-1) * weights[..., 0].size
    return _over(axes, scene, block, weights, point=not pools, cmap=WEIGHTS, norm=_fitting(weights))


def branch_gate(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    return _over(axes, scene, block, _rms(block.arrays['branch_gate']), point=False, cmap=SIZES)


def field(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    values, explanation = block.arrays['field'], scene.explanation
    if block.cell and values.any():
        axes.set_xlabel('half within {} px, 90 % within {} px'.format(*explanation.radii(values)))
    image = scene.show(axes, _relative(values), explanation.frame.box(values.shape), cmap=WEIGHTS, norm=_decades())
    scene.mark(axes, point=block.cell is not None)
    return image


def taps(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    values = _rms(block.arrays['taps'])
    axes.set_xlabel('displacement in tokens')
    axes.locator_params(nbins=4, integer=True)
    return _centred(axes, values, (1, 1), cmap=WEIGHTS, norm=_fitting(values))


def response(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    return _spectrum(axes, _rms(block.arrays['response']))


def pulse_gate(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    return _spectrum(axes, block.arrays['pulse_gate'].mean(-1))


def sagu_gate(axes: Axes, scene: Scene, block: Block) -> AxesImage:
    return _spectrum(axes, block.arrays['sagu_gate'].mean(-1))


def curves(axes: Axes, scene: Scene, block: Block) -> None:
    gains = np.abs(block.arrays['response'])
    rings = max(max(gains.shape[:2]) // 2, 1)
    y, x = (np.fft.fftshift(np.fft.fftfreq(size)) for size in gains.shape[:2])
    ring = np.rint(np.hypot(y[:, None], x) * 2 * rings).astype(int).ravel()
    used = np.unique(ring[ring <= rings])
    means = (
        np.array([np.bincount(ring, gain)[used] for gain in gains.reshape(len(ring), -1).T]) / np.bincount(ring)[used]
    )
    low, median, high = np.percentile(means, (10, 50, 90), axis=0)
    axes.fill_between(used / (2 * rings), low, high, color=GROUP_COLOURS[1], alpha=0.4, linewidth=0)
    axes.plot(used / (2 * rings), median, color=GROUP_COLOURS[4], marker='.' if len(used) < 12 else '')
    axes.set(xlabel='cycles per token', xlim=(0, 0.5), xticks=(0, 0.25, 0.5), ylim=(0, None))
    axes.locator_params('y', nbins=4)


def _over(axes: Axes, scene: Scene, block: Block, values: np.ndarray, point: bool = True, **style: Any) -> AxesImage:
    """`values` covers what the block's tokens do, with a cell for each or pooled."""
    image = scene.show(axes, values, _tokens(scene, block), **style)
    scene.mark(axes, point)
    return image


def _tokens(scene: Scene, block: Block) -> Box:
    return scene.explanation.frame.scaled(block.stride).box(scene.explanation.grid(block))


def _spectrum(axes: Axes, values: np.ndarray) -> AxesImage:
    axes.set(xlabel='cycles per token', xticks=(-0.4, 0, 0.4), yticks=(-0.4, 0, 0.4))
    # Frequency 0 and its neighbours hold most of an image's energy, and would leave one colour for all the rest.
    low, high = np.percentile(values, 1, method='higher'), np.percentile(values, 99, method='lower')
    return _centred(axes, values, 1 / np.array(values.shape), cmap=SIZES, vmin=min(low, high), vmax=max(low, high))


def _centred(axes: Axes, values: np.ndarray, steps: Any, **style: Any) -> AxesImage:
    """Cell (H // 2, W // 2) is the origin."""
    (top, bottom), (left, right) = (
        (np.array([0, size]) - size // 2 - 0.5) * step for size, step in zip(values.shape, steps, strict=True)
    )
    return axes.imshow(values, extent=(left, right, bottom, top), aspect='auto', interpolation='nearest', **style)


def _rms(values: np.ndarray) -> np.ndarray:
    return np.linalg.norm(values, axis=-1) / values.shape[-1] ** 0.5


def _relative(values: np.ndarray) -> np.ndarray:
    return values / (values.max() or 1)


def _decades() -> LogNorm:
    return LogNorm(10.0**-DECADES, 1)


def _fitting(values: np.ndarray) -> Normalize:
    """Logarithmic where a few large values would otherwise leave the rest black."""
    low, high = max(values.min(), values.max() / 10**DECADES), values.max()
    return LogNorm(low, high) if high > 10 * low else Normalize()
