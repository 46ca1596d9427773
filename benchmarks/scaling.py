"""The backbones' time and memory for one image against its size, beside Swin-T's, as a CSV and a plot.

python -m benchmarks.scaling
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import torch
from matplotlib.figure import Figure
from mmpretrain.models import SwinTransformer

from mm_ssm.backbones import HAMSA, GeoSemba

from .measure import median_seconds, peak_bytes
from .recording import write_rows

SIDES = (256, 384, 512, 750, 1024)
BACKBONES = {
    'HAMSA-S': partial(HAMSA, 's'),
    'GeoSemba-tiny': partial(GeoSemba, 'tiny'),
    'GeoSemba-base': partial(GeoSemba, 'base'),
    'Swin-T': partial(SwinTransformer, 'tiny', out_indices=range(4), pad_small_map=True),
}


@torch.no_grad()
def measure() -> Iterator[dict[str, object]]:
    backbones = {name: build() for name, build in BACKBONES.items()}
    for backbone in backbones.values():
        backbone.eval()
    for side in SIDES:
        image = torch.randn(1, 3, side, side)
        steps = {name: partial(backbone, image) for name, backbone in backbones.items()}
        for step in steps.values():
            step()
        for name, seconds in median_seconds(steps, 'cpu', 2).items():
            megabytes = peak_bytes(steps[name], 'cpu') / 1e6
            yield {'backbone': name, 'side': side, 'ms': round(seconds * 1000, 1), 'mb': round(megabytes, 1)}


def plot(rows: list[dict], path: Path) -> None:
    figure = Figure((8, 3.2), layout='constrained')
    for axes, column, label in zip(figure.subplots(1, 2), ('ms', 'mb'), ('Time, ms', 'Activations, MB'), strict=True):
        for name, group in groupby(sorted(rows, key=itemgetter('backbone')), itemgetter('backbone')):
            axes.loglog(SIDES, [row[column] for row in group], 'o--' if name == 'Swin-T' else 'o-', label=name)
        axes.set_xticks(SIDES, map(str, SIDES))
        axes.set_xticks([], minor=True)
        axes.set(xlabel='Side of the image, px', ylabel=label)
    axes.legend(frameon=False, loc='upper left')
    figure.savefig(path, dpi=100)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--out', type=Path, default=Path('work_dirs/scaling.csv'), help='the plot goes beside it')
    out = parser.parse_args().out
    plot(write_rows(out, measure(), 'cpu'), out.with_suffix('.png'))
