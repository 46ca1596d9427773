"""The report's charts, as SVG."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .curves import Curve

BLUE = '#2166ac'


def loss_chart(loss: Curve) -> bytes:
    axes = _axes('Iteration', 'Training loss', width=5.4)
    axes.plot(*zip(*loss, strict=True), color=BLUE, marker='.' if len(loss) < 30 else '')
    _count_from_zero(axes)
    return _svg(axes)


def validation_chart(curves: dict[str, Curve]) -> bytes:
    axes = _axes('Iteration', 'Validation Dice', width=5.4)
    drawn: list[Curve] = []
    for name, curve in sorted(curves.items()):
        if curve not in drawn:  # lesion_Dice is Dice where no truth is empty
            axes.plot(*zip(*curve, strict=True), marker='.', label=name, color=None if drawn else BLUE)
            drawn.append(curve)
    if len(drawn) > 1:
        axes.legend(frameon=False)
    _count_from_zero(axes)
    return _svg(axes)


def spread_chart(values: np.ndarray, heading: str, percent: bool) -> bytes:
    """A histogram of the cases' scores, with their mean and median."""
    axes = _axes(heading, 'Cases', width=3.6)
    axes.hist(values, bins=25, range=(0, 100 if percent else max(values.max(), 1)), color=BLUE, rwidth=0.9)
    for name, middle, style in (('mean', values.mean(), '-'), ('median', np.median(values), ':')):
        axes.axvline(middle, color='#c2410c', linestyle=style, linewidth=1.2, label=f'{name} {middle:.1f}')
    axes.legend(frameon=False, loc='lower center', bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _svg(axes)


def _count_from_zero(axes: Axes) -> None:
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _axes(x_label: str, y_label: str, width: float) -> Axes:
    axes = Figure(figsize=(width, 2.7)).add_axes((0.17, 0.18, 0.79, 0.71))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[['top', 'right']].set_visible(False)
    return axes


def _svg(axes: Axes) -> bytes:
    file = io.BytesIO()
    axes.figure.savefig(file, format='svg', metadata={'Date': None, 'Creator': None})  # type: ignore[union-attr]
    return file.getvalue()
