"""The figures: a heading beside the picture, then a column for each block and a row for each thing that it computed."""

import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import Locator, LogLocator, MaxNLocator, NullLocator

from . import panels
from .explanation import Block, Explanation
from .frames import Frame
from .scenes import Scene, ring

COLUMNS = 4
# Inches. They are laid out by hand, since matplotlib's own layout takes longer than all the rest.
PANEL, COLUMN, LEFT, MARGIN, TITLE, LABEL, LINE = 2.3, 3.35, 0.85, 0.25, 0.45, 0.45, 0.19


class Row(NamedTuple):
    key: str  # the array that a block needs for it
    paint: Callable[[Axes, Scene, Block], Any]
    label: str
    meaning: str
    chart: bool = False  # it has axes of its own, and does not lie over the picture


# fmt: off
SHEETS = {
    'groups': ('Prototype groups', [
        Row('groups', panels.groups, 'Group', 'the prototype that each token went to. Each block has prototypes of its '
            'own, so a colour or number means nothing from one panel to the next.'),
    ]),
    'steps': ('Step sizes', [
        Row('steps', panels.steps, 'Step size Δ', 'the mean over channels. A large step writes its token into the '
            'state and forgets what came before.'),
        Row('scan', panels.scan, 'Scan weight', "each token's part in the scan's output at the point, over the "
            'largest. The scan runs row by row, so all after the point is black.'),
    ]),
    'affinity': ('Affinity maps, as means over the channel groups', [
        Row('affinity', panels.affinity, 'Affinity', "each token's score for the key region that holds the point."),
        Row('scores', panels.scores, 'Kept scores', "the point's scores for all key regions after the top-K cut. A "
            'cross marks a region that most groups cut.'),
        Row('gathered', panels.gathered, 'Gathered', 'the weights with which the point gathers from the support, '
            'where 1 is an even share.'),
    ]),
    'filters': ('Filters, which do not depend on the image', [
        Row('taps', panels.taps, 'Taps', "the kernel's size at each displacement, as RMS over channels.", True),
        Row('response', panels.response, 'Response', 'its gain at each frequency, the lowest in the middle.', True),
        Row('response', panels.curves, 'Gain', 'the same by frequency alone: the median channel, and the band from '
            'the 10th to the 90th percentile.', True),
    ]),
    'gates': ('Gates', [
        Row('pulse_gate', panels.pulse_gate, 'SpectralPulseNet', 'the share of each frequency that reaches the '
            'filter, as a mean over channels. The lowest frequency is in the middle.', True),
        Row('sagu_gate', panels.sagu_gate, 'SAGU', 'the share that passes after the filter.', True),
        Row('branch_gate', panels.branch_gate, 'Gating branch', "the size of the gate on each token's result, as RMS "
            'over channels.'),
    ]),
    'attention': ('Attention maps', [
        Row('attention', panels.attention, 'Weight', "each token's weight for the point, or for the class token, "
            'where 1 is an even share. A spectral block has no softmax: its weights are those of the convolution '
            'that its filter and gates make for this image.'),
    ]),
    'field': ('Effective receptive field', [
        Row('field', panels.field, 'Gradient', "how much each pixel changes a block's output at the point, over the "
            "largest. For 'output', it is the winning logit's lead over the next."),
    ]),
}
# fmt: on


def draw(explanation: Explanation, name: str) -> Figure:
    if name == 'input':
        return _draw_input(explanation)
    title, rows = SHEETS[name]
    blocks = [item for item in explanation.blocks.items() if any(row.key in item[1].arrays for row in rows)]
    rows = [row for row in rows if any(row.key in block.arrays for _, block in blocks)]
    bands = [blocks[start : start + COLUMNS] for start in range(0, len(blocks), COLUMNS)]
    if len(bands) > 1 and len(bands[-1]) == 1:
        bands[-2:] = [bands[-2] + bands[-1]]
    scene = Scene(explanation, explanation.seen)
    size = _fitted(scene, PANEL)
    sizes = [(PANEL, PANEL * 0.9) if row.chart else size for row in rows]
    width = LEFT + COLUMN * max(3, *map(len, bands))
    text = [f'{row.label}: {row.meaning}' for row in rows]
    lines = _caption(explanation, text, width - LEFT - size[0] - 2 * MARGIN)
    top = 2 * MARGIN + max(size[1], TITLE + LINE * len(lines))
    figure = _figure(width, top + len(bands) * (TITLE + sum(height + LABEL for _, height in sizes)))
    _heading(figure, LEFT + size[0] + MARGIN, title, lines)
    scene.picture(_axes(figure, LEFT, MARGIN, *size))
    for band in bands:
        top += TITLE
        for row, (across, down) in zip(rows, sizes, strict=True):
            _text(figure, MARGIN, top + down / 2, row.label, rotation=90, va='center', weight='bold', size=10)
            for column, (block_name, block) in enumerate(band):
                left = LEFT + column * COLUMN
                if row is rows[0]:
                    _text(figure, left, top - TITLE + 0.05, _describe(explanation, block_name), size=9)
                if row.key in block.arrays and (
                    image := row.paint(_axes(figure, left, top, across, down, row.chart), scene, block)
                ):
                    _colour_bar(figure, image, _axes(figure, left + across + 0.06, top, 0.09, down, True))
            top += down + LABEL
    return figure


def _draw_input(explanation: Explanation) -> Figure:
    whole, seen = Scene(explanation, Frame().box(explanation.picture.shape)), Scene(explanation, explanation.seen)
    (across, down), size, side = _fitted(whole, 2 * PANEL), _fitted(seen, 2 * PANEL), 2 * PANEL + LEFT
    lines = _caption(explanation, [], 2 * side - LEFT)
    top = MARGIN + 2 * TITLE + LINE * len(lines)
    figure = _figure(2 * side + MARGIN, top + max(down, size[1]) + LABEL + MARGIN)
    _heading(figure, LEFT, 'Input and prediction', lines)
    whole.picture(axes := _axes(figure, LEFT, top, across, down, True))
    axes.set(xlabel='x', ylabel='y')
    part = not np.allclose(seen.view, whole.view)
    axes.set_title('The image' + ', and the part that the figures show' * part, size=9, loc='left')
    if part:
        axes.plot(*ring(seen.view).T, '--', color=panels.GROUP_COLOURS[3], scalex=False, scaley=False)
    height, width = explanation.inputs.shape[1:]
    box = explanation.frame.box((height, width))
    seen.show(axes := _axes(figure, LEFT + side, top, *size), explanation.inputs.mean(0), box, cmap='gray')
    seen.mark(axes)
    axes.set_title(f"The network's input: {width} × {height}, as a mean over channels", size=9, loc='left')
    return figure


def _caption(explanation: Explanation, text: list[str], inches: float) -> list[str]:
    where = '' if explanation.slice_index is None else f', slice {explanation.slice_index}'
    x, y = explanation.point
    about = f'{explanation.name}{where}, through {explanation.model}'
    marks = f'Ring: the point, at x = {x}, y = {y}; {explanation.prediction.text}.'
    printable = (line.encode(errors='replace').decode() for line in (about, marks, *text))
    return [line for paragraph in printable for line in textwrap.wrap(paragraph, min(int(inches * 13.5), 135))]


def _describe(explanation: Explanation, name: str) -> str:
    block = explanation.blocks[name]
    height, width = explanation.grid(block)
    return f'{name}\n{width} × {height} {"pixels" if block.stride == 1 else "tokens"}'


def _fitted(scene: Scene, side: float) -> tuple[float, float]:
    """A panel's width and height. Only a mere strip of a picture is stretched."""
    shape = float(np.clip(scene.shape, 0.25, 4))
    return side / max(shape, 1), side * min(shape, 1)


def _figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=120, facecolor='white', layout='none')  # type: ignore[arg-type]


def _heading(figure: Figure, left: float, title: str, lines: list[str]) -> None:
    _text(figure, left, MARGIN, title, size=14, weight='bold')
    _text(figure, left, MARGIN + TITLE - 0.08, '\n'.join(lines), size=9.5, linespacing=1.45)


def _text(figure: Figure, left: float, top: float, text: str, va: str = 'top', **style: Any) -> None:
    width, height = figure.get_size_inches()
    figure.text(left / width, 1 - top / height, text, va=va, parse_math=False, usetex=False, **style)


def _axes(figure: Figure, left: float, top: float, across: float, down: float, ticks: bool = False) -> Axes:
    width, height = figure.get_size_inches()
    axes = figure.add_axes((left / width, 1 - (top + down) / height, across / width, down / height))
    axes.xaxis.label.set_fontsize(8.5)
    axes.tick_params(labelsize=8, length=2, pad=2)
    if not ticks:
        axes.set(xticks=[], yticks=[])
    return axes


def _colour_bar(figure: Figure, image: Any, axes: Axes) -> None:
    values, (low, high) = image.get_array(), image.get_clim()
    ticks: Locator = MaxNLocator(4)
    if isinstance(image.norm, LogNorm):
        ticks = LogLocator(subs=(1, 3) if high < 300 * low else (1,))
    beyond = ('neither', 'min', 'max', 'both')[int(values.min() < low) + 2 * int(values.max() > high)]
    figure.colorbar(image, axes, ticks=ticks, format='%.4g', extend=beyond).ax.yaxis.set_minor_locator(NullLocator())
