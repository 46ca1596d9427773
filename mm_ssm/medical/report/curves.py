"""A run's loss and validation scores, from the files that mmengine's logger leaves."""

import json
from collections.abc import Iterator
from pathlib import Path

Curve = list[tuple[int, float]]


def read_curves(run: Path) -> tuple[Curve, dict[str, Curve]]:
    """The training loss and each validation Dice, by iteration. A later launch replaces the iterations it repeats."""
    curves: dict[str, Curve] = {}
    for path in sorted(run.glob('*/vis_data/scalars.json')):
        launch = list(_points(path))
        start = next((iteration for name, iteration, _ in launch if name == 'loss'), None)
        if start is None:  # it only validated
            continue
        curves = {name: [point for point in curve if point[0] < start] for name, curve in curves.items()}
        reached = max((curve[-1][0] for curve in curves.values() if curve), default=0)
        for name, iteration, value in launch:
            curves.setdefault(name, []).append((max(iteration, reached), value))
    return curves.pop('loss', []), {name: curve for name, curve in curves.items() if curve}


def _points(path: Path) -> Iterator[tuple[str, int, float]]:
    iteration = 0
    for line in path.read_text(errors='replace').splitlines():
        try:
            record = json.loads(line)
        except ValueError:  # the last line of a run that was killed
            continue
        if 'loss' in record:
            iteration = record['step']
            yield 'loss', iteration, record['loss']
        else:
            # A validation's step may count epochs. It then stands at the last iteration that was logged.
            for name, value in record.items():
                if name.rpartition('/')[2] in ('Dice', 'lesion_Dice', 'mDice'):
                    yield name, max(iteration, record['step']), value
